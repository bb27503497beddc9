"""A program that faults under ASan, which then starts a symbolizer."""

import os
from pathlib import Path

from corpus import inputs
from corpus.cache import cached
from corpus.commands import output_of

SOURCES = Path(__file__).absolute().parent


def faulting_program() -> Path:
    """Builds a program with ASan, against the debug builds of CPython and libstdc++."""

    def build(folder: Path) -> None:
        python = next(inputs.debian_package("libpython3.11-dbg").rglob("libpython3.11d.so.1.0"))
        package = inputs.debian_package(r"libstdc\+\+6-\d+-dbg", "libstdc++6-dbg")
        cxx = next(package.rglob("debug/libstdc++.so.6"))
        compiler = ["clang++", "-g", "-O1", "-fsanitize=address", "-o", str(folder / "fault")]
        search = f"-Wl,-rpath,{python.parent}:{cxx.parent}"
        output_of([*compiler, SOURCES / "programs/fault.cc", python, search])

    return cached("asan-fault", build) / "fault"


def fault_environment(symbolizer: Path) -> dict[str, str]:
    libc = inputs.debian_package("libc6-dbg") / "usr/lib/debug"
    settings = f"exitcode=0:log_path=stdout:external_symbolizer_path={symbolizer}"
    return {
        **os.environ,
        "ASAN_OPTIONS": settings,
        "LLVM_SYMBOLIZER_OPTS": f"--debug-file-directory={libc}",
    }
