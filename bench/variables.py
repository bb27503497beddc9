"""Variables of real binaries, and how our answers for them compare with GNU's."""

import itertools
import random
import re
from pathlib import Path
from typing import NamedTuple

from bench import inputs
from testkit import answers


class Variable(NamedTuple):
    name: str
    address: int
    size: int


def variables_of(binary: Path) -> list[Variable]:
    """Lists the data symbols that have a size, and share their bytes with no other symbol."""
    pattern = re.compile(r"([0-9a-f]+) .{6}(.) ([^*\s]\S*)\s+([0-9a-f]+) .*?(\S+)$")
    found: dict[tuple[str, int], Variable | None] = {}
    for line in inputs.output_of(["objdump", "--syms", binary]).splitlines():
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


def draw(binary: Path, count: int) -> list[Variable]:
    variables = variables_of(binary)
    return random.Random(inputs.SEED).sample(variables, min(count, len(variables)))


def locations(output: bytes) -> list[str]:
    return [answer[0].location for answer in answers.parse(output)]


def first_and_last_bytes(ours: Path, binary: Path) -> tuple[list[str], list[str]]:
    """Returns our locations for both ends of each variable that GNU 2.46 has a line for, and GNU's
    for its first byte."""
    variables = draw(binary, 2000)
    firsts = inputs.address_lines([variable.address for variable in variables])
    lasts = inputs.address_lines([variable.address + variable.size - 1 for variable in variables])
    found = locations(inputs.answer_all([ours, "-afs", "-e", binary], firsts + lasts))
    gnu: inputs.Command = [inputs.gnu_246(), "-afs", "-e", binary]
    gnus = locations(inputs.reference_output(gnu, firsts))
    known = [i for i, location in enumerate(gnus) if answers.short_location(location) != "?"]
    for i in known:
        # Between a weak definition and a strong one, GNU chooses by what it was asked before.
        if found[i] != gnus[i]:
            alone = inputs.address_lines([variables[i].address])
            [gnus[i]] = locations(inputs.reference_output(gnu, alone))
    both_ends = [found[i + shift] for shift in (0, len(variables)) for i in known]
    return both_ends, [gnus[i] for i in known] * 2
