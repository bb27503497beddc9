"""Compares our answers for the variables of real binaries with GNU's."""

from pathlib import Path

from corpus import peers, sampling
from corpus.commands import Command, answer_all
from testkit import answers


def locations(output: bytes) -> list[str]:
    return [answer[0].location for answer in answers.parse(output)]


def first_and_last_bytes(ours: Path, binary: Path) -> tuple[list[str], list[str]]:
    """Returns our locations for both ends of each variable that GNU 2.46 has a line for, and GNU's
    for its first byte."""
    variables = sampling.draw_variables(binary, 2000)
    firsts = sampling.address_lines([variable.address for variable in variables])
    lasts = sampling.address_lines([variable.address + variable.size - 1 for variable in variables])
    found = locations(answer_all([ours, "-afs", "-e", binary], firsts + lasts))
    gnu: Command = [peers.gnu_246(), "-afs", "-e", binary]
    gnus = locations(peers.reference_output(gnu, firsts))
    known = [i for i, location in enumerate(gnus) if answers.short_location(location) != "?"]
    for i in known:
        # Between a weak definition and a strong one, GNU chooses by what it was asked before.
        if found[i] != gnus[i]:
            alone = sampling.address_lines([variables[i].address])
            [gnus[i]] = locations(peers.reference_output(gnu, alone))
    both_ends = [found[i + shift] for shift in (0, len(variables)) for i in known]
    return both_ends, [gnus[i] for i in known] * 2
