"""Saved indexes of the real binaries, whether they answer alike, and GSYM files beside them."""

import hashlib
import random
import re
import shutil
from pathlib import Path

from bench import inputs

SAMPLE_SIZE = 1_000_000


def index_of(ours: Path, binary: Path, scratch: Path) -> Path:
    """Each build of the program writes its own."""
    index = scratch / f"{binary.parent.name}-{binary.name}.a2l"
    if not index.exists():
        inputs.output_of([ours, f"--write-index={index}", "-e", binary])
    return index


def convert_command(binary: Path, output: Path) -> inputs.Command:
    return [
        inputs.peer_tool("llvm-gsymutil"),
        "--quiet",
        f"--convert={binary}",
        f"--out-file={output}",
    ]


def gsym_of(binary: Path) -> Path:
    """Returns a GSYM file, beside a stripped copy of the binary, for llvm-addr2line."""

    def convert(folder: Path) -> None:
        inputs.output_of(convert_command(binary, folder / "binary.gsym"))
        shutil.copy(binary, folder / "binary")
        inputs.output_of(["objcopy", "--strip-debug", folder / "binary"])

    return inputs.cached(f"gsym-{binary.name}", convert) / "binary.gsym"


def digests(ours: Path, binary: Path, scratch: Path) -> tuple[list[str], list[str]]:
    """Returns digests of several outputs from the index, and of the same from the binary."""
    headers = inputs.output_of(["objdump", "--section-headers", "--wide", binary])
    sections = re.findall(r"^ *\d+ (\S+) +(\w+) +(\w+) .*ALLOC", headers, re.MULTILINE)
    generator = random.Random(inputs.SEED)
    bytes_of = [
        range(int(start, 16), int(start, 16) + int(size, 16) + 1) for _, size, start in sections
    ]
    drawn = generator.choices(bytes_of, [len(extent) for extent in bytes_of], k=SAMPLE_SIZE)
    addresses = inputs.address_lines([generator.choice(extent) for extent in drawn])
    names = "".join(f"{f.name}+{f.size // 2:#x}/{f.size:#x}\n" for f in inputs.functions_of(binary))
    questions = [("--json", addresses), ("-afi", names.encode()), ("--all", b"")]

    def ask(file: Path) -> list[str]:
        outputs = (inputs.answer_all([ours, flags, "-e", file], text) for flags, text in questions)
        return [hashlib.sha256(output).hexdigest() for output in outputs]

    return ask(index_of(ours, binary, scratch)), ask(binary)
