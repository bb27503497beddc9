"""Asks a saved index and its binary the same questions."""

import hashlib
import random
import re
from pathlib import Path

from corpus import sampling
from corpus.commands import answer_all, output_of
from corpus.program import index_of

SAMPLE_SIZE = 1_000_000


def digests(ours: Path, binary: Path, scratch: Path) -> tuple[list[str], list[str]]:
    """Returns digests of several outputs from the index, and of the same from the binary."""
    headers = output_of(["objdump", "--section-headers", "--wide", binary])
    sections = re.findall(r"^ *\d+ (\S+) +(\w+) +(\w+) .*ALLOC", headers, re.MULTILINE)
    generator = random.Random(sampling.SEED)
    bytes_of = [
        range(int(start, 16), int(start, 16) + int(size, 16) + 1) for _, size, start in sections
    ]
    drawn = generator.choices(bytes_of, [len(extent) for extent in bytes_of], k=SAMPLE_SIZE)
    addresses = sampling.address_lines([generator.choice(extent) for extent in drawn])
    names = "".join(
        f"{f.name}+{f.size // 2:#x}/{f.size:#x}\n" for f in sampling.functions_of(binary)
    )
    questions = [("--json", addresses), ("-afi", names.encode()), ("--all", b"")]

    def ask(file: Path) -> list[str]:
        outputs = (answer_all([ours, flags, "-e", file], text) for flags, text in questions)
        return [hashlib.sha256(output).hexdigest() for output in outputs]

    return ask(index_of(ours, binary, scratch)), ask(binary)
