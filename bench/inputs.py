"""Fetches real binaries and peer tools into a cache, and draws addresses from them."""

import bisect
import hashlib
import itertools
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

SEED = 1
PEER_PACKAGES = ["binutils_impl_linux-64=2.46", "llvm-tools=22", "elfutils=0.194"]
CACHE = Path(
    os.environ.get("ADDR2LINE_BENCH_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    / "fast-addr2line-development"
).absolute()
SOURCES = Path(__file__).absolute().parent

Command = Sequence[str | Path]


def progress(message: str) -> None:
    print(f"... {message}", file=sys.stderr, flush=True)


def output_of(command: Command, cwd: Path | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """Returns a folder of the cache, which `make` fills if it is new."""
    folder = CACHE / name
    if not folder.exists():
        progress(f"preparing {folder}")
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            partial = Path(scratch) / name
            partial.mkdir()
            make(partial)
            partial.rename(folder)
    return folder


def debian_package(pattern: str, name: str | None = None) -> Path:
    """Unpacks the newest package whose name matches, without installing it."""

    def unpack(folder: Path) -> None:
        names = [
            n for n in output_of(["apt-cache", "pkgnames"]).split() if re.fullmatch(pattern, n)
        ]
        if not names:
            sys.exit(f"no Debian package matches {pattern}; run apt-get update")
        newest = max(names, key=lambda n: [int(part) for part in re.findall(r"\d+", n)])
        output_of(["apt-get", "download", newest], cwd=folder)
        archive = next(folder.glob("*.deb"))
        output_of(["dpkg-deb", "--extract", archive, folder])
        (folder / "PACKAGE").write_text(archive.stem + "\n")
        archive.unlink()

    return cached(name or pattern, unpack)


def largest_debug_file(package: str) -> Path:
    return max(debian_package(package).rglob("*.debug"), key=lambda path: path.stat().st_size)


def kernel_package() -> Path:
    return debian_package(r"linux-image-6\.1\.0-\d+-cloud-amd64-dbg", "linux-image-dbg")


def vmlinux() -> Path:
    return next(kernel_package().glob("usr/lib/debug/boot/vmlinux-*"))


def xfs_module() -> Path:
    return next(kernel_package().rglob("xfs.ko"))


def python_debug() -> Path:
    return debian_package("python3.11-dbg") / "usr/bin/python3.11d"


def ceph() -> Path:
    return largest_debug_file("ceph-osd-dbg")


def peer_tool(name: str) -> Path:
    """Returns a program from conda-forge's builds of binutils, LLVM and elfutils."""
    prefix = CACHE / "peers"
    if not (prefix / "bin" / name).exists():
        if not shutil.which("micromamba"):
            sys.exit("the reference tools come from conda-forge: put micromamba on PATH")
        progress(f"installing {', '.join(PEER_PACKAGES)} in {prefix}")
        output_of(["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *PEER_PACKAGES])
    return prefix / "bin" / name


def gnu_246() -> Path:
    return peer_tool("x86_64-conda-linux-gnu-addr2line")


@dataclass(frozen=True)
class Function:
    name: str
    start: int
    size: int


def functions_of(binary: Path, section: str | None = None) -> list[Function]:
    """Lists the function symbols that have a size, one for each address."""
    pattern = re.compile(r"([0-9a-f]+) .{6}F (\S+)\s+([0-9a-f]+) .*?(\S+)$")
    found = {}
    for line in output_of(["objdump", "--syms", binary]).splitlines():
        match = pattern.match(line)
        if match and int(match[3], 16) and section in (None, match[2]) and match[2] != "*UND*":
            found[int(match[1], 16)] = Function(match[4], int(match[1], 16), int(match[3], 16))
    return [found[start] for start in sorted(found)]


def draw_addresses(binary: Path, count: int, section: str | None = None) -> list[int]:
    """Draws uniformly from the bytes of all functions. A shorter draw is a prefix of a longer."""
    functions = functions_of(binary, section)
    ends = list(itertools.accumulate(function.size for function in functions))
    generator = random.Random(SEED)
    addresses = []
    for _ in range(count):
        byte = generator.randrange(ends[-1])
        index = bisect.bisect_right(ends, byte)
        addresses.append(functions[index].start + functions[index].size - (ends[index] - byte))
    return addresses


def address_lines(addresses: Sequence[int]) -> bytes:
    return "".join(f"0x{address:x}\n" for address in addresses).encode()


def perf_profile() -> Path:
    """Records the debug build of Python at work, with call graphs."""

    def record(folder: Path) -> None:
        # Debian's extension modules are stripped, and there we differ from GNU on purpose.
        work = (
            "for i in range(12000):\n"
            "    text = repr({str(n): [n, n * 0.5] for n in range(i % 90)})\n"
            "    sorted(eval(text).items()), text.upper().split(',')\n"
        )
        perf = ["perf", "record", "-e", "cpu-clock:u", "--call-graph", "dwarf", "-F", "499"]
        output_of([*perf, "-N", "-o", folder / "perf.data", python_debug(), "-IS", "-c", work])

    return cached("perf-profile", record) / "perf.data"


def perf_script_command() -> list[str | Path]:
    return ["perf", "script", "-i", perf_profile(), "--inline", "-F", "ip,sym,srcline"]


def path_with_addr2line(program: Path, folder: Path) -> dict[str, str]:
    """Returns an environment in which `addr2line` is the program."""
    folder.mkdir(exist_ok=True)
    (folder / "addr2line").unlink(missing_ok=True)
    (folder / "addr2line").symlink_to(program.absolute())
    return {**os.environ, "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


def rust_program() -> Path:
    def build(folder: Path) -> None:
        output_of(["rustc", "-g", "-O", "-o", folder / "words", SOURCES / "programs/words.rs"])

    return cached("rust", build) / "words"


def go_program() -> Path:
    def build(folder: Path) -> None:
        output_of(["go", "build", "-o", folder / "words", SOURCES / "programs/words.go"])

    return cached("go", build) / "words"


def llvm_22() -> Path:
    return peer_tool("llvm-addr2line")


def answer_all(command: Command, queries: bytes) -> bytes:
    return subprocess.run(command, input=queries, capture_output=True, check=True).stdout


def reference_output(command: Command, queries: bytes) -> bytes:
    """Runs a reference tool, which can take minutes, once for each distinct question."""
    key = hashlib.sha256(repr(command).encode() + queries).hexdigest()[:16]

    def run(folder: Path) -> None:
        (folder / "output").write_bytes(answer_all(command, queries))

    return (cached(f"reference-{key}", run) / "output").read_bytes()


def kernel_scripts() -> Path:
    def unpack(folder: Path) -> None:
        archive = next(debian_package("linux-source-6.12").rglob("linux-source-*.tar.xz"))
        wanted = ["*/scripts/faddr2line", "*/scripts/decode_stacktrace.sh"]
        output_of(["tar", "xf", archive, "--strip-components=2", "--wildcards", *wanted], folder)

    return cached("kernel-scripts", unpack)
