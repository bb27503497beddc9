"""Counts the instructions of each job, and compares them with instructions.txt."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.budgets import callgrind
from bench.budgets.jobs import JOBS, Inputs

BUDGET_FILE = Path(__file__).absolute().with_name("instructions.txt")
SLACK_PERCENT = 2
# A smaller gain may be no more than the difference between two machines.
LEAST_GAIN_PERCENT = 0.5


def read_budgets() -> dict[str, int]:
    rows = (line.partition("#")[0].split() for line in BUDGET_FILE.read_text().splitlines())
    return {name: int(count) for name, count in filter(None, rows)}


def write_budgets(budgets: dict[str, int]) -> None:
    comments = [line for line in BUDGET_FILE.read_text().splitlines() if line.startswith("#")]
    rows = [f"{name:<14} {budgets[name]:>11}" for name in JOBS if name in budgets]
    BUDGET_FILE.write_text("\n".join([*comments, *rows, ""]))


def judge(name: str, count: int, budget: int | None) -> bool:
    if not budget:
        print(f"FAIL {name:<14} {count:>13,} instructions, and no budget", flush=True)
        return False
    passed = 100 * count <= (100 + SLACK_PERCENT) * budget
    line = f"{name:<14} {count:>13,} instructions, {count / budget:.4f} of {budget:,}"
    if not passed:
        line += f": over by more than {SLACK_PERCENT}%"
    elif 100 * count < (100 - LEAST_GAIN_PERCENT) * budget:
        line += ": the budget could be lowered"
    print(f"{'ok  ' if passed else 'FAIL'} {line}", flush=True)
    return passed


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench.budgets.run", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"only these: {', '.join(JOBS)}")
    parser.add_argument("--program", type=Path, default="addr2line", help="the build to measure")
    parser.add_argument("--write", action="store_true", help="make the counts the new budgets")
    parser.add_argument(
        "--profiles", type=Path, metavar="DIR", help="keep DIR/JOB.out, for callgrind_annotate"
    )
    options = parser.parse_args()
    if not set(options.jobs) <= set(JOBS):
        parser.error(f"the jobs are: {', '.join(JOBS)}")
    if not (options.program.is_file() and os.access(options.program, os.X_OK)):
        parser.error(f"{options.program} is not a program")
    return options


def leave_unless_able() -> None:
    if platform.machine() != "x86_64":
        print(f"budgets: cannot run: the counts are x86-64's, and this is {platform.machine()}")
        sys.exit(0)
    if obstacle := callgrind.obstacle():
        print(f"budgets: cannot run: {obstacle}")
        sys.exit(bool(os.environ.get("CI")))


def main() -> None:
    options = parse_options()
    leave_unless_able()
    program = options.program.absolute()
    budgets = read_budgets()
    counts, results = {}, []
    # The length of the folder's path counts, so TMPDIR has no say.
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        inputs = Inputs(program, Path(scratch))
        for name in options.jobs or JOBS:
            try:
                job = JOBS[name](inputs)
                counts[name] = callgrind.count_instructions(program, job, inputs.folder)
            except (callgrind.JobFailed, subprocess.CalledProcessError, OSError) as problem:
                sys.exit(f"FAIL {name}: {problem}")
            results.append(judge(name, counts[name], budgets.get(name)))
            if options.profiles:
                options.profiles.mkdir(parents=True, exist_ok=True)
                shutil.copy(inputs.folder / callgrind.PROFILE, options.profiles / f"{name}.out")
    if options.write:
        write_budgets(budgets | counts)
        print(f"Written to {BUDGET_FILE}.")
    elif not all(results):
        sys.exit(1)


if __name__ == "__main__":
    main()
