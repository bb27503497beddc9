"""A profile of the JVM, with frame pointers: millions of frames at few addresses."""

import shlex
from collections.abc import Callable
from pathlib import Path

from bench.contests import Contest, Entrant, us
from corpus.cache import cached
from corpus.commands import Command, output_of, path_with_addr2line
from corpus.program import OURS

# It compiles itself again and again, which keeps the JVM's own compilers busy too.
WORK = """public class Work {
    public static void main(String[] arguments) {
        var compiler = javax.tools.ToolProvider.getSystemJavaCompiler();
        for (long start = System.nanoTime(); System.nanoTime() - start < 10_000_000_000L;)
            compiler.run(null, null, null, "-d", "classes", "Work.java");
    }
}
"""
# Without this, later releases of perf find no DWARF in their own copy of libjvm.so.
SCRIPT = ["perf", "--buildid-dir", "/nonexistent", "script"]


def profile() -> Path:
    def record(folder: Path) -> None:
        output_of([Path(__file__).absolute().parent.parent / "scripts/install-packages", "jvm"])
        (folder / "Work.java").write_text(WORK)
        perf = ["perf", "record", "-N", "-e", "cpu-clock", "-F", "7000", "-g", "-o", "perf.data"]
        output_of([*perf, "java", "-XX:+PreserveFramePointer", "Work.java"], folder)
        (folder / "text").write_text(output_of([*SCRIPT, "--no-inline"], folder))

    return cached("jvm-profile", record)


def printing(*options: str) -> Command:
    return [*SCRIPT, "-i", profile() / "perf.data", *options]


def has_every_sample(output: bytes) -> bool:
    periods = (
        int(line.split()[-2]) for line in (profile() / "text").open() if "cpu-clock:" in line
    )
    total = sum(int(line.rpartition(b" ")[2]) for line in output.splitlines())
    return total == sum(periods) and b";Compile::Optimize;" in output and b"_[i];" in output


def from_data(scratch: Path) -> Contest:
    script = shlex.join(map(str, printing("--no-inline")))
    pipe = f"{script} | {shlex.quote(str(OURS))} --fold 2>/dev/null"
    rival = printing("--inline", "-F", "+srcline")
    return Contest(
        "A profile of the JVM, from `perf.data` to folded stacks",
        Entrant("ours", ["sh", "-c", pipe]),
        Entrant(
            "`perf script --inline -F +srcline`, through us",
            rival,
            path_with_addr2line(OURS, scratch / "us"),
        ),
        has_every_sample,
        least_limit=90,
    )


def from_text(option: str, check: Callable[[bytes], bool]) -> Contest:
    return Contest(
        f"`{option}` on its text",
        Entrant("ours", ["sh", "-c", 'exec "$@" 2>/dev/null', "sh", *us(option).command]),
        Entrant("`perf script --no-inline`, printing it", printing("--no-inline")),
        check,
        profile() / "text",
    )


CONTESTS: dict[str, Callable[[Path], Contest]] = {
    "fold": from_data,
    "fold-text": lambda _: from_text("--fold", has_every_sample),
    "annotate-profile": lambda _: from_text(
        "--annotate", lambda output: b"-> Compile::Optimize()" in output
    ),
}
