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

# The library that calls back has a function for each alignment of its return address.
ALIGNMENTS = 16
LIBRARY = "".join(
    f"__attribute__((aligned(16), noinline)) static int pass{n}(int (*f)(void *, void *))"
    f'{{ __asm__(".rept {n}\\n nop\\n .endr"); int r = f(0, 0); __asm__(""); return r; }}\n'
    f"void *const back{n} = pass{n};\n"
    for n in range(ALIGNMENTS)
)
PASSES = (
    "extern int (*const "
    + ")(void *), (*const ".join(f"back{n}" for n in range(ALIGNMENTS))
    + ")(void *);"
)


@dataclass(frozen=True)
class Target:
    compilers: list[str]
    runner: list[str]


TARGETS = {
    "native": Target(COMPILERS, []),
    "aarch64": Target(
        [
            name.replace("gcc", "aarch64-linux-gnu-gcc").replace(
                "clang", "clang --target=aarch64-linux-gnu"
            )
            for name in COMPILERS
        ],
        ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
    ),
}

# The share of the frames that each count may reach. All others must be 0. A change that moves no
# frame's code leaves no trace in a log without a build ID. Without the C library that ran, a crash
# just after a call looks like a callback, and gets both readings.
BOUNDS = {
    "frames": 1.0,
    "comment added: wrong": 1.0,
    "statement added: wrong": 0.05,
    **{f"{files}: or": 0.02 for files in ("right files", "index only", "debug file only")},
    **{
        f"libc {state}: {count}": 0.06
        for state in ("missing", "swapped")
        for count in ("or", "wrong")
    },
}

# The line that is on the stack is marked with a $.
FAULTS = [
    "$*slot = 1;",
    "int *found = find_slot();\n$*found = 1;",
    "int *found = malloc(zero - 1);\n$*(volatile int *)found = 1;",
    "$steps = steps / zero + *slot;",
    "$steps = strlen(text);",
    "$abort();",
]
CALLS = [
    "${f}(0, 0);",
    "int (*volatile next)(const void *, const void *) = {f};\n$next(0, 0);",
    "if (!zero)\n$steps += {f}(0, 0);",
    "int pair[2] = {{1, 2}};\n$qsort(pair, 2, sizeof *pair, {f});",
    "$steps += back{n}({f});",
    "$back{n}({f});",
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
    lines = [*PROLOGUE.splitlines(), PASSES]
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
        call = chance.choice(CALLS).format(f=f"f{level - 1}", n=chance.randrange(ALIGNMENTS))
        event = call if level else chance.choice(FAULTS)
        for line in event.splitlines():
            lines.append(line.removeprefix("$"))
            if line.startswith("$"):
                frames.append(f"{name} at crash.c:{len(lines)}")
        lines += [*chance.choices(WORK, k=chance.randint(1, 2)), "return steps; }"]
    return Program(lines, frames)


def run(command: list[str | Path], folder: Path, stdin: str = "") -> str:
    return subprocess.run(
        command, cwd=folder, input=stdin, text=True, capture_output=True, check=True
    ).stdout


def compile_program(lines: list[str], compiler: str, folder: Path) -> None:
    (folder / "crash.c").write_text("\n".join(lines) + "\n")
    run([*compiler.split(), "-g", "-w", "crash.c", "-o", "crash", "./libback.so"], folder)


def compile_library(compiler: str, folder: Path) -> None:
    flags = ["-O1", "-shared", "-fPIC", "-xc", "-", "-o", "libback.so"]
    run([*compiler.split(), *flags], folder, LIBRARY)


def answers(tool: Path, log: str, folder: Path, path: str, *flags: str) -> list[list[str]]:
    """Returns the readings of each frame in one file that is not unknown, the likeliest first."""
    output = run([tool, "--annotate", "-s", "--outermost", *flags], folder, log)
    added = re.findall(rf"{re.escape(path)}.*\n((?: +-> .*\n)+)", output)
    found = [re.findall(r"-> (?:\(or\) )?(\w\S* at \S+)", lines) for lines in added]
    return [readings for readings in found if readings and not readings[0].startswith("_start ")]


def with_other_libc(log: str, chance: random.Random) -> str:
    """Moves the C library's functions, as another build of it would have them."""

    def move(frame: re.Match[str]) -> str:
        shift = 16 * chance.randint(1, 4000)
        offset = int(frame[2], 16) + (0 if frame[1] else shift)
        return f"libc.so.6({frame[1]}+{offset:#x}) [{int(frame[3], 16) + shift:#x}]"

    return re.sub(r"libc\.so\.6\((\w*)\+(\w+)\) ?\[(\w+)\]", move, log)


def other_builds(
    program: Program, compiler: str, other_compiler: str, chance: random.Random
) -> dict[str, tuple[list[str], str]]:
    starts = [
        n + 1 for n, line in enumerate(program.lines) if line.endswith("{") and n > HANDLER_LINE
    ]
    at = chance.choice(starts)
    return {
        "other compiler or level": (program.lines, other_compiler),
        "statement added": (
            [*program.lines[:at], chance.choice(WORK), *program.lines[at:]],
            compiler,
        ),
        "comment added": ([*program.lines[:at], "/* new */", *program.lines[at:]], compiler),
    }


def count_errors(tool: Path, seed: int, folder: Path, target_name: str) -> Counter[str]:
    """Crashes one program. For each situation, it counts the frames whose first reading is wrong,
    those that have no right reading although their file is the right one, and those that have
    several."""
    target = TARGETS[target_name]
    chance = random.Random(seed)
    program = generate(chance)
    base = target.compilers[seed % len(target.compilers)]
    link = chance.choice(["", " -no-pie", " -rdynamic"])
    compile_library(base, folder)
    compile_program(program.lines, base + link, folder)
    log = run([*target.runner, "./crash"], folder)
    (folder / "libback.so").rename(folder / "gone")
    expected = Counter(program.frames)
    counts = Counter({"frames": len(program.frames)})

    def count(situation: str, text: str, *flags: str) -> None:
        found = answers(tool, text, folder, "./crash", *flags)
        first = Counter(readings[0] for readings in found)
        counts[f"{situation}: wrong"] += (first - expected).total()
        every = Counter(reading for readings in found for reading in readings)
        counts[f"{situation}: lost"] += (expected - every).total()
        counts[f"{situation}: or"] += sum(len(readings) > 1 for readings in found)

    count("right files", log)
    count("libc missing", re.sub(r"\S*/libc\.so\.6", "/elsewhere/libc.so.6", log))
    other_libc = with_other_libc(log, chance)
    count("libc swapped", other_libc)
    counts["lines from a swapped libc"] += len(answers(tool, other_libc, folder, "libc.so.6"))

    (folder / "copies").mkdir(exist_ok=True)
    run([tool, "--write-index=copies/crash.a2l", "-e", "crash"], folder)
    run(["llvm-objcopy", "--only-keep-debug", "crash", "copies/crash.debug"], folder)
    (folder / "crash").unlink()
    count("index only", log, "-e", "copies/crash.a2l")
    count("debug file only", log, "-e", "copies/crash.debug")

    (folder / "gone").rename(folder / "libback.so")
    other = chance.choice([compiler for compiler in target.compilers if compiler != base])
    for situation, (lines, compiler) in other_builds(
        program, base + link, other + link, chance
    ).items():
        compile_program(lines, compiler, folder)
        first = Counter(readings[0] for readings in answers(tool, log, folder, "./crash"))
        counts[f"{situation}: wrong"] += (first - expected).total()
    return counts


def exceeded_bounds(counts: Counter[str]) -> list[str]:
    return [
        f"{name}: {count}"
        for name, count in counts.items()
        if count > BOUNDS.get(name, 0) * counts["frames"]
    ]
