"""Parses the output of `addr2line -a -f -i`, from any implementation."""

import re
from typing import NamedTuple


class Frame(NamedTuple):
    function: str
    location: str


Answer = tuple[Frame, ...]


def parse(output: bytes) -> list[Answer]:
    blocks = re.split(r"^0x[0-9a-f]+\n", output.decode(errors="replace"), flags=re.MULTILINE)
    answers = []
    for block in blocks[1:]:
        lines = block.splitlines()
        answers.append(tuple(map(Frame, lines[0::2], lines[1::2])))
    return answers


def locations(answer: Answer) -> list[str]:
    return [frame.location for frame in answer]


def inlined_names(answer: Answer) -> list[str]:
    return [frame.function for frame in answer[:-1]]


def short_location(location: str) -> str:
    """Drops what tools spell differently: directories, discriminators and unknown lines."""
    path, _, line = location.split(" (discriminator")[0].rpartition(":")
    return "?" if line in ("0", "?") else f"{path.rpartition('/')[2]}:{line}"


def short_locations(answer: Answer) -> list[str]:
    return [short_location(frame.location) for frame in answer]
