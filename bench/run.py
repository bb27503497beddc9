"""Times ./addr2line and its peers in turn, and writes bench.md and bench.svg."""

import argparse
import functools
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from bench import (
    contests,
    format_contests,
    index_contests,
    interface_contests,
    kernel_contests,
    probes,
    profile_contests,
    results,
    store_contests,
)
from bench.contests import Contest
from bench.results import US, Timing
from bench.workloads import WORKLOADS, Workload, does_the_work
from corpus import inputs, peers
from corpus.commands import Command, path_with_addr2line, progress
from corpus.program import OURS
from testkit import gnu

EXIT_TIMED_OUT = 124
FEWEST_RUNS, MOST_RUNS = 5, 101
# A tool takes its turns until it has used this many seconds.
TIME_FOR_EACH_TOOL = 6
CONTESTS = {
    **contests.CONTESTS,
    **format_contests.CONTESTS,
    **index_contests.CONTESTS,
    **interface_contests.CONTESTS,
    **kernel_contests.CONTESTS,
    **profile_contests.CONTESTS,
    **store_contests.CONTESTS,
}
EXTRAS = ["perf", "index-size", "trie", "long-pipe"]


@dataclass(frozen=True)
class Bench:
    tools: dict[str, Path]
    limit: int
    scratch: Path

    def measure(
        self,
        command: Command,
        mode: str = "batch",
        stdin: Path = Path(os.devnull),
        transcript: Path | None = None,
        env: dict[str, str] | None = None,
    ) -> Timing:
        harness: Command = ["bench/measure", mode, str(self.limit), stdin, transcript or "-"]
        result = subprocess.run([*harness, *command], capture_output=True, env=env, check=False)
        if result.returncode == EXIT_TIMED_OUT:
            return Timing(cut_off_at=self.limit)
        if result.returncode != 0:
            return Timing(failed=True)
        seconds, kilobytes, cpu_seconds, client_seconds = map(float, result.stdout.split())
        share = results.serial_share(seconds, cpu_seconds, client_seconds)
        return Timing([seconds], int(kilobytes), serial_shares=[share])

    def run_once(self, workload: Workload, tool: Path, output: bytearray | None = None) -> Timing:
        """Adds what the tool printed to `output`, if that is given."""
        command: Command = [tool, *workload.arguments()]
        transcript = None if output is None else self.scratch / "transcript"

        def run(command: Command, mode: str) -> Timing:
            timing = self.measure(command, mode, self.scratch / "queries", transcript)
            if transcript and output is not None:
                output.extend(transcript.read_bytes())
            return timing

        if workload.mode != "each":
            return run(command, workload.mode)
        runs = []
        for query in workload.queries.decode().split():
            runs.append(run([*command, query], "batch"))
            if not runs[-1].seconds:
                return runs[-1]
        mean = statistics.mean(run.seconds[0] for run in runs)
        shares = [run.serial_shares[0] for run in runs]
        return Timing([mean], max(run.peak_kilobytes for run in runs), serial_shares=shares)

    def planned_runs(self, seconds_each: float) -> int:
        wanted = min(max(math.ceil(TIME_FOR_EACH_TOOL / seconds_each), FEWEST_RUNS), MOST_RUNS)
        return min(wanted, math.ceil(self.limit / seconds_each))

    def take_turns(self, title: str, runners: dict[str, Callable[[], Timing]]) -> dict[str, Timing]:
        """A machine's speed drifts, so each tool's runs are spread over the same period."""
        timings = {name: Timing() for name in runners}
        spent = dict.fromkeys(runners, 0.0)
        share_done = dict.fromkeys(runners, 0.0)
        while min(share_done.values()) < 1:
            name = min(share_done, key=share_done.__getitem__)
            timing = timings[name]
            if not timing.seconds:
                progress(f"{title}: {name}")
            started = time.monotonic()
            run = runners[name]()
            spent[name] += time.monotonic() - started
            if not run.seconds:
                timings[name] = run
                share_done[name] = 1
                continue
            timing.seconds += run.seconds
            timing.serial_shares += run.serial_shares
            timing.peak_kilobytes = max(timing.peak_kilobytes, run.peak_kilobytes)
            count = len(timing.seconds)
            share_done[name] = count / self.planned_runs(spent[name] / count)
        return timings

    def time_workload(self, workload: Workload) -> dict[str, Timing]:
        """Each tool first has a trial, which checks its answers and warms the page cache."""
        (self.scratch / "queries").write_bytes(workload.queries)
        subprocess.run(["cat", workload.binary], stdout=subprocess.DEVNULL, check=True)
        ours = bytearray()
        self.run_once(workload, self.tools[US], ours)
        if not workload.is_answered_by(bytes(ours)):
            sys.exit(f"{workload.title}: our answers are wrong")
        runners: dict[str, Callable[[], Timing]] = {}
        timings = {}
        for name, tool in self.tools.items():
            output = bytearray()
            trial = self.run_once(workload, tool, output)
            if not trial.seconds:
                timings[name] = trial
            elif not does_the_work(bytes(output), bytes(ours)):
                timings[name] = Timing(failed=True)
            else:
                runners[name] = functools.partial(self.run_once, workload, tool)
        return timings | self.take_turns(workload.title, runners)

    def time_contest(self, contest: Contest) -> list[str]:
        """Returns a row of the table."""
        bench = replace(self, limit=max(self.limit, contest.least_limit))
        runners = {
            entrant.name: functools.partial(
                bench.measure,
                entrant.command,
                contest.mode,
                entrant.stdin or contest.stdin,
                env=entrant.env,
            )
            for entrant in (contest.ours, contest.rival, *contest.other_rivals)
        }
        transcript = self.scratch / "transcript"
        runners[contest.ours.name](transcript=transcript)
        if not contest.check(transcript.read_bytes()):
            sys.exit(f"{contest.title}: our answers are wrong")
        timings = self.take_turns(contest.title, dict(runners))
        timings[US] = timings.pop(contest.ours.name)
        return [contest.title, *results.against_best_peer(timings)]

    def time_perf(self) -> dict[str, Timing]:
        command = inputs.perf_script_command()
        runners: dict[str, Callable[[], Timing]] = {}
        for index, (name, tool) in enumerate(self.tools.items()):
            env = path_with_addr2line(tool, self.scratch / f"path{index}")
            runners[name] = functools.partial(self.measure, command, env=env)
        alone: Command = [
            "perf",
            "script",
            "-i",
            inputs.perf_profile(),
            "--no-inline",
            "-F",
            "ip,sym",
        ]
        runners["perf alone"] = functools.partial(self.measure, alone)
        return self.take_turns("perf script", runners)


def find_tools(others: list[str], left_out: list[str]) -> dict[str, Path]:
    tools = {US: OURS}
    if "GNU" not in left_out:
        if system := gnu.find():
            tools[f"GNU {gnu.version_of(system)} (system)"] = system
        else:
            progress("the system has no GNU addr2line, so that column is left out")
        tools["GNU 2.46"] = peers.gnu_246()
    if "LLVM" not in left_out:
        tools["LLVM 22"] = peers.llvm_22()
    if "gimli" not in left_out:
        tools[peers.gimli_name()] = peers.gimli()
    if "elfutils" not in left_out:
        tools["elfutils 0.194"] = peers.peer_tool("eu-addr2line")
    for other in others:
        name, _, path = other.partition("=")
        tools[name] = Path(path).absolute()
    return tools


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else os.uname().machine}, {len(os.sched_getaffinity(0))} cores\n"


def parse_options() -> argparse.Namespace:
    names = [*WORKLOADS, *CONTESTS, *EXTRAS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="WORK", help=", ".join(names)
    )
    parser.add_argument("--limit", type=int, default=16, help="seconds allowed for one run")
    parser.add_argument(
        "--also",
        action="append",
        default=[],
        metavar="NAME=PATH",
        help="another tool, such as an earlier build",
    )
    parser.add_argument(
        "--without",
        nargs="+",
        default=[],
        metavar="PEER",
        help="leave out peers: GNU, LLVM, gimli, elfutils",
    )
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    tools = find_tools(options.also, options.without)
    timings: results.Results = {}
    notes = []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(tools, options.limit, Path(scratch))
        for name in WORKLOADS:
            if name in options.only:
                workload = WORKLOADS[name]()
                timings[workload.title] = bench.time_workload(workload)
        if "perf" in options.only:
            row = timings["perf script --inline with lines"] = bench.time_perf()
            notes.append(
                f"perf without addr2line: {results.duration(row.pop('perf alone').median())}\n"
            )
        chosen = [make for name, make in CONTESTS.items() if name in options.only]
        if rows := [bench.time_contest(make(bench.scratch)) for make in chosen]:
            notes.append(results.markdown([["Work", US, "Serial", "Peer", "Its time"], *rows]))
        if "index-size" in options.only:
            notes.append(index_contests.sizes(bench.scratch))
    if "trie" in options.only:
        progress("the trie alone")
        notes.append(probes.trie_against_binary_search())
    if "long-pipe" in options.only:
        progress("ten million queries")
        notes.append(probes.memory_over_a_long_pipe(tools[US]))

    text = "\n".join([machine(), results.table(timings, list(tools)), *notes])
    Path("bench.md").write_text(text)
    Path("bench.svg").write_text(results.chart(timings, list(tools)))
    print(f"{text}\nWritten to bench.md and bench.svg.")


if __name__ == "__main__":
    main()
