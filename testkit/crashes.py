"""Generates programs that crash at known lines, and counts what --annotate gets wrong in the
backtraces that they print."""

import random
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

COMPILERS = [
    f"{name} {level}" for name in ("gcc", "clang") for level in ("-O0", "-O1", "-O2", "-Os")
]

PROLOGUE = """#include <execinfo.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define OPAQUE __attribute__((noinline))
volatile int steps, zero; int *volatile slot; char *volatile text;
OPAQUE int *find_slot(void) { steps++; return slot; }
static void report(int number) { void *frames[64];
    int count = backtrace(frames, 64);
    backtrace_symbols_fd(frames, count, 1); _exit(0); }"""
HANDLER_LINE = 10

# A change that moves no frame's code leaves no trace in a log without a build ID.
ALLOWED_COUNTS = {"frames", "libc frames", "statement added: wrong", "comment added: wrong"}

# The line that is on the stack is marked with a $.
FAULTS = [
    "$*slot = 1;",
    "int *found = find_slot();\n$*found = 1;",
    "int *found = malloc(zero - 1);\n$*(volatile int *)found = 1;",
    "$steps = steps / zero;",
    "$steps = strlen(text);",
    "$abort();",
]
CALLS = [
    "${}(0, 0);",
    "int (*volatile next)(const void *, const void *) = {};\n$next(0, 0);",
    "if (!zero)\n$steps += {}(0, 0);",
    "int pair[2] = {{1, 2}};\n$qsort(pair, 2, sizeof *pair, {});",
]
WORK = [
    "steps++;",
    "steps ^= zero * 7;",
    "for (int i = 0; i < zero; i++) steps += i;",
    "find_slot();",
]


@dataclass(frozen=True)
class Program:
    lines: list[str]
    # From the handler outwards, as "function at crash.c:line".
    frames: list[str]


def generate(chance: random.Random) -> Program:
    lines = PROLOGUE.splitlines()
    frames = [f"report at crash.c:{HANDLER_LINE}"]
    depth = chance.randint(2, 6)
    for level in range(depth + 1):
        name = f"f{level}" if level < depth else "main"
        if name == "main":
            lines.append("int main(void) {")
            lines += [f"signal(SIG{signal}, report);" for signal in ("SEGV", "FPE", "ABRT")]
        else:
            storage = chance.choice(["", "static "])
            lines.append(f"{storage}OPAQUE int {name}(const void *a, const void *b) {{")
        lines += chance.choices(WORK, k=chance.randint(0, 3))
        event = chance.choice(CALLS).format(f"f{level - 1}") if level else chance.choice(FAULTS)
        for line in event.splitlines():
            lines.append(line.removeprefix("$"))
            if line.startswith("$"):
                frames.append(f"{name} at crash.c:{len(lines)}")
        lines += [*chance.choices(WORK, k=chance.randint(1, 2)), "return steps; }"]
    return Program(lines, frames)


def compile_program(lines: list[str], compiler: str, folder: Path) -> None:
    (folder / "crash.c").write_text("\n".join(lines) + "\n")
    command = [*compiler.split(), "-g", "-w", "crash.c", "-o", "crash"]
    subprocess.run(command, cwd=folder, check=True)


def answers(tool: Path, log: str, folder: Path, path: str) -> list[str]:
    """Returns what is said of the frames in one file, other than that they are unknown."""
    command: list[str | Path] = [tool, "--annotate", "-s", "--outermost"]
    output = subprocess.run(
        command, cwd=folder, input=log, text=True, capture_output=True, check=True
    )
    found = re.findall(rf"{re.escape(path)}.*\n +-> (\w\S* at \S+)", output.stdout)
    return [answer for answer in found if not answer.startswith("_start ")]


def with_other_libc(log: str, chance: random.Random) -> str:
    """Moves the C library's functions, as another build of it would have them."""

    def move(frame: re.Match[str]) -> str:
        shift = 16 * chance.randint(1, 4000)
        offset = int(frame[2], 16) + (0 if frame[1] else shift)
        return f"libc.so.6({frame[1]}+{offset:#x}) [{int(frame[3], 16) + shift:#x}]"

    return re.sub(r"libc\.so\.6\((\w*)\+(\w+)\) ?\[(\w+)\]", move, log)


def other_builds(
    program: Program, compiler: str, chance: random.Random
) -> dict[str, tuple[list[str], str]]:
    starts = [
        n + 1 for n, line in enumerate(program.lines) if line.endswith("{") and n > HANDLER_LINE
    ]
    at = chance.choice(starts)
    flags = compiler.split(maxsplit=2)[2:]
    other = chance.choice([c for c in COMPILERS if not compiler.startswith(c)])
    return {
        "other compiler or level": (program.lines, " ".join([other, *flags])),
        "statement added": (
            [*program.lines[:at], chance.choice(WORK), *program.lines[at:]],
            compiler,
        ),
        "comment added": ([*program.lines[:at], "/* new */", *program.lines[at:]], compiler),
    }


def count_errors(tool: Path, seed: int, folder: Path) -> Counter[str]:
    """Crashes one program. For each situation, it counts the frames that are wrong, and those that
    are lost although their file is the right one."""
    chance = random.Random(seed)
    program = generate(chance)
    compiler = COMPILERS[seed % len(COMPILERS)] + chance.choice(["", " -no-pie", " -rdynamic"])
    compile_program(program.lines, compiler, folder)
    log = subprocess.run(["./crash"], cwd=folder, text=True, capture_output=True, check=True).stdout
    expected = Counter(program.frames)
    counts = Counter({"frames": len(program.frames), "libc frames": log.count("libc.so.6")})

    other_libc = with_other_libc(log, chance)
    for situation, text in [
        ("right files", log),
        ("libc missing", re.sub(r"\S*/libc\.so\.6", "/elsewhere/libc.so.6", log)),
        ("libc swapped", other_libc),
    ]:
        found = Counter(answers(tool, text, folder, "./crash"))
        counts[f"{situation}: wrong"] += (found - expected).total()
        counts[f"{situation}: lost"] += (expected - found).total()
    counts["libc swapped: wrong"] += len(answers(tool, other_libc, folder, "libc.so.6"))

    for situation, (lines, other) in other_builds(program, compiler, chance).items():
        compile_program(lines, other, folder)
        counts[f"{situation}: wrong"] += (
            Counter(answers(tool, log, folder, "./crash")) - expected
        ).total()
    return counts
