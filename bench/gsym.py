"""GSYM files of the real binaries, which are the saved index's peer."""

import shutil
from pathlib import Path

from corpus import peers
from corpus.cache import cached
from corpus.commands import Command, output_of


def convert_command(binary: Path, output: Path) -> Command:
    return [
        peers.peer_tool("llvm-gsymutil"),
        "--quiet",
        f"--convert={binary}",
        f"--out-file={output}",
    ]


def gsym_of(binary: Path) -> Path:
    """Returns a GSYM file, beside a stripped copy of the binary, for llvm-addr2line."""

    def convert(folder: Path) -> None:
        output_of(convert_command(binary, folder / "binary.gsym"))
        shutil.copy(binary, folder / "binary")
        output_of(["objcopy", "--strip-debug", folder / "binary"])

    return cached(f"gsym-{binary.name}", convert) / "binary.gsym"
