"""The build under test, and the ways to run it."""

import os
from pathlib import Path

from corpus import kernel
from corpus.commands import Command, output_of

OURS = Path(os.environ.get("ADDR2LINE", "addr2line")).absolute()


def link_to(program: Path) -> Path:
    """Returns a name under which the program is llvm-symbolizer."""
    link = program.parent / "tests/corpus/llvm-symbolizer"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(program)
    return link


def index_of(ours: Path, binary: Path, scratch: Path) -> Path:
    """Each build of the program writes its own."""
    index = scratch / f"{binary.parent.name}-{binary.name}.a2l"
    if not index.exists():
        output_of([ours, f"--write-index={index}", "-e", binary])
    return index


def annotate_kernel_log(ours: Path) -> Command:
    """It is told only where the debug package is, which it would know if that were installed."""
    return [ours, "--annotate", f"--debug-file-directory={kernel.debug_root()}"]
