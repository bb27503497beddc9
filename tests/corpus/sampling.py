"""Draws seeded queries from the functions and variables of a binary."""

import bisect
import itertools
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from corpus.commands import output_of

SEED = 1


def shuffled(count: int) -> list[int]:
    return random.Random(SEED).sample(range(count), count)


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


class Variable(NamedTuple):
    name: str
    address: int
    size: int


def variables_of(binary: Path) -> list[Variable]:
    """Lists the data symbols that have a size, and share their bytes with no other symbol."""
    pattern = re.compile(r"([0-9a-f]+) .{6}(.) ([^*\s]\S*)\s+([0-9a-f]+) .*?(\S+)$")
    found: dict[tuple[str, int], Variable | None] = {}
    for line in output_of(["objdump", "--syms", binary]).splitlines():
        if match := pattern.match(line):
            variable = Variable(match[5], int(match[1], 16), int(match[4], 16))
            place = (match[3], variable.address)
            is_usable = match[2] == "O" and variable.size > 0 and place not in found
            found[place] = variable if is_usable else None
    starts = sorted(found)
    return [
        alone
        for (section, start), following in itertools.pairwise(starts)
        if (alone := found[section, start]) and following >= (section, start + alone.size)
    ]


def draw_variables(binary: Path, count: int) -> list[Variable]:
    variables = variables_of(binary)
    return random.Random(SEED).sample(variables, min(count, len(variables)))


def address_lines(addresses: Sequence[int]) -> bytes:
    return "".join(f"0x{address:x}\n" for address in addresses).encode()


def code_lines(binary: Path, addresses: list[int]) -> bytes:
    return "".join(f'CODE "{binary}" {address:#x}\n' for address in addresses).encode()
