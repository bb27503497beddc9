"""A small and a large input for each interface."""

import atexit
import functools
import subprocess
from pathlib import Path

from corpus import inputs, peers
from corpus.cache import cached
from corpus.commands import Command, output_of

SOURCES = Path(__file__).absolute().parent / "programs"
SMALL = SOURCES / "waiting.c"
MAPPED_OBJECT_COUNT = 100


def built(name: str, *commands: Command) -> Path:
    """Runs the commands in a folder of the cache, and returns the file `out` that they make."""
    return cached(name, lambda folder: [output_of(c, folder) for c in commands]) / "out"


def small_program() -> Path:
    return built("waiting", ["gcc", "-g", "-O2", "-o", "out", SMALL])


def small_object() -> Path:
    return built("waiting-object", ["gcc", "-g", "-O1", "-c", "-o", "out", SMALL])


def large_object() -> Path:
    """All its code is in .text, since LLVM cannot be told a section."""
    root = inputs.debian_package("googletest") / "usr/src/googletest/googletest"
    flags = ["-g", "-O2", "-fno-weak", "-fno-reorder-functions", f"-I{root}", f"-I{root}/include"]
    return built("gtest-object", ["g++", *flags, "-c", "-o", "out", root / "src/gtest-all.cc"])


def small_dwz() -> Path:
    copies: list[Command] = [["cp", small_program(), name] for name in ("out", "twin")]
    return built("waiting-dwz", *copies, ["dwz", "-m", "common", "out", "twin"])


def go_pprof() -> Path:
    """Its sources are installed with the compiler."""
    return built("go-pprof", ["go", "build", "-o", "out", "cmd/pprof"])


def with_debug_map(source: Path, count: int) -> Path:
    """Links renamed copies of one Mach-O object, which is compiled with the host's headers."""

    def build(folder: Path) -> None:
        search = output_of(["sh", "-c", "clang++ -E -v -xc++ /dev/null 2>&1"]).splitlines()
        headers = [f"-isystem{line.strip()}" for line in search if line.startswith(" /usr/")]
        target = ["--target=x86_64-apple-macos11", "-U__APPLE__", "-U__nonnull", "-nostdinc"]
        flags = [*target, *headers, "-g", "-O2", "-fno-exceptions"]
        output_of(["clang", *flags, "-c", source, "-o", "unit"], folder)
        for number in range(count):
            copy = (folder / "unit").read_bytes().replace(b"__detail", b"__d%05d" % number)
            copy = copy.replace(b"entry99999", b"entry%05d" % number)
            (folder / f"copy{number}.o").write_bytes(copy)

    objects = sorted(cached(f"mach-o-objects-{source.stem}", build).glob("*.o"))
    linker = [
        "lld",
        "-flavor",
        "darwin",
        "-arch",
        "x86_64",
        "-platform_version",
        "macos",
        "11",
        "11",
    ]
    library = ["-dylib", "-undefined", "dynamic_lookup", "-o", "out"]
    return built(f"debug-map-{source.stem}", [*linker, *library, *objects])


def small_debug_map() -> Path:
    return with_debug_map(SMALL, 1)


def large_debug_map() -> Path:
    return with_debug_map(SOURCES / "heavy.cc", MAPPED_OBJECT_COUNT)


def dsym_of(binary: Path) -> Path:
    command: Command = [peers.peer_tool("dsymutil"), "--flat", "-o", "out", binary]
    return built(f"{binary.parent.name}-dsym", command)


@functools.cache
def running(program: Path) -> int:
    """Starts the small program or Python, which waits until we exit, and returns its ID."""
    script = "import sys; print('ready', flush=True); sys.stdin.read()"
    child = subprocess.Popen(
        [program, "-ISc", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    atexit.register(child.communicate)
    assert child.stdout and child.stdout.readline() == b"ready\n"
    return child.pid
