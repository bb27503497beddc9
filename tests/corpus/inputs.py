"""Real binaries, from Debian or from a compiler, and a profile of one."""

import re
import sys
from pathlib import Path

from corpus.cache import cached
from corpus.commands import output_of

SOURCES = Path(__file__).absolute().parent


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


def before_dwz() -> Path:
    files = debian_package("ceph-osd-dbg").rglob("*.debug")
    large = (path for path in files if path.stat().st_size > 32 << 20)
    return min(large, key=lambda path: path.stat().st_size)


def dwz_processed() -> Path:
    """Returns a C++ debug file that shares most of its entries with a twin, through a dwz file."""

    def process(folder: Path) -> None:
        for name in ("program", "twin"):
            output_of(["objcopy", "--decompress-debug-sections", before_dwz(), folder / name])
        output_of(["dwz", "-lnone", "-Lnone", "-m", "common", "program", "twin"], cwd=folder)

    return cached("dwz-processed", process) / "program"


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


def rust_program() -> Path:
    def build(folder: Path) -> None:
        output_of(["rustc", "-g", "-O", "-o", folder / "words", SOURCES / "programs/words.rs"])

    return cached("rust", build) / "words"


def go_program() -> Path:
    def build(folder: Path) -> None:
        output_of(["go", "build", "-o", folder / "words", SOURCES / "programs/words.go"])

    return cached("go", build) / "words"
