"""Work whose peers have command lines of their own."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import logs, sanitizer
from corpus import inputs, kernel, peers, sampling
from corpus.commands import Command, path_with_addr2line
from corpus.program import OURS, annotate_kernel_log, link_to


@dataclass(frozen=True)
class Entrant:
    name: str
    command: Command
    env: dict[str, str] | None = None
    stdin: Path | None = None  # if not the contest's


@dataclass(frozen=True)
class Contest:
    title: str
    ours: Entrant
    rival: Entrant
    # Says whether our output is right.
    check: Callable[[bytes], bool]
    stdin: Path = Path(os.devnull)
    mode: str = "batch"
    other_rivals: Sequence[Entrant] = ()  # The table has only the fastest rival.
    least_limit: int = 0  # in seconds, where the rival is known to outlast the usual limit


def us(*arguments: str | Path) -> Entrant:
    return Entrant("ours", [OURS, *arguments])


def answers_every_frame(log: Path, frame: bytes) -> Callable[[bytes], bool]:
    def check(output: bytes) -> bool:
        answered = len(re.findall(rb"    -> \S+ at ", output))
        return b"-> ??" not in output and answered == log.read_bytes().count(frame)

    return check


def kernel_trace(scratch: Path) -> Contest:
    log = logs.module_trace()
    script = peers.kernel_scripts() / "decode_stacktrace.sh"
    modules = kernel.debug_root() / "lib/modules"
    env = path_with_addr2line(peers.gnu_246(), scratch / "gnu")
    return Contest(
        "A kernel trace with module frames",
        Entrant("ours", annotate_kernel_log(OURS)),
        Entrant("decode_stacktrace.sh, GNU 2.46", [script, inputs.vmlinux(), "auto", modules], env),
        answers_every_frame(log, b"/0x"),
        log,
    )


def quiet_log(_scratch: Path) -> Contest:
    log = logs.quiet_log()
    return Contest(
        f"A log of {log.stat().st_size / 1e6:.0f} MB with few frames",
        Entrant("ours", annotate_kernel_log(OURS)),
        Entrant("cat", ["cat"]),
        answers_every_frame(log, b"/0x"),
        log,
    )


def sanitizer_log(_scratch: Path) -> Contest:
    log = logs.sanitizer_log()
    env = {**os.environ, "LLVM_SYMBOLIZER_PATH": str(peers.llvm_symbolizer())}
    return Contest(
        f"{logs.SANITIZER_FRAME_COUNT:,} ASan frames in python3.11d",
        us("--annotate"),
        Entrant("asan_symbolize, LLVM 22", [sys.executable, "/usr/bin/asan_symbolize"], env),
        answers_every_frame(log, b"+0x"),
        log,
    )


def llvm_lines(scratch: Path) -> Contest:
    count = 100_000
    queries = scratch / "code-lines"
    addresses = sampling.draw_addresses(inputs.vmlinux(), count)
    queries.write_bytes(sampling.code_lines(inputs.vmlinux(), addresses))
    return Contest(
        f"{count:,} `CODE` lines on vmlinux",
        Entrant("ours", [link_to(OURS)]),
        Entrant("llvm-symbolizer 22", [peers.llvm_symbolizer()]),
        lambda output: output.count(b"\n\n") == count and output.count(b"??:0:0") < count // 100,
        queries,
    )


def asan_report(_scratch: Path) -> Contest:
    # Older sanitizers cannot always live with address randomisation.
    command: Command = ["setarch", "-R", sanitizer.faulting_program()]
    sources = (b"fault.cc:", b"tsearch.c:", b"ostream.tcc:", b"ceval.c:")
    return Contest(
        "An ASan fault and its report, through three large libraries",
        Entrant("ours", command, sanitizer.fault_environment(link_to(OURS))),
        Entrant(
            "llvm-symbolizer 22", command, sanitizer.fault_environment(peers.llvm_symbolizer())
        ),
        lambda output: all(source in output for source in sources),
    )


CONTESTS: dict[str, Callable[[Path], Contest]] = {
    "kernel-trace": kernel_trace,
    "quiet-log": quiet_log,
    "sanitizer-log": sanitizer_log,
    "llvm-lines": llvm_lines,
    "asan-report": asan_report,
}
