"""Formats other than ELF with DWARF, each against the tool that people use for it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from bench.contests import Contest, Entrant, us
from corpus import formats, peers, sampling
from corpus.commands import Command, answer_all
from testkit import answers


@dataclass(frozen=True)
class Subject:
    name: str
    binary: Path
    rival_name: str
    rival: Command
    rival_origin: int = 0  # the address from which the rival counts
    compared_frame: int = 0

    def location(self, answer: answers.Answer) -> str:
        return answers.short_locations(answer)[self.compared_frame]

    def rival_lines(self, queries: bytes) -> list[str]:
        output = answer_all(self.rival, queries)
        if "-afi" in self.rival:
            return [self.location(answer) for answer in answers.parse(output)]
        places = output.decode().replace(":-1\n", ":0\n").splitlines()[1::2]
        return [*map(answers.short_location, places)]


def llvm_on(name: str, binary: Path, origin: int = 0) -> Subject:
    return Subject(name, binary, "LLVM 22", [peers.llvm_22(), "-afi", "-e", binary], origin)


def dsym() -> Subject:
    return llvm_on("An iOS dSYM", formats.dsym())


def webassembly() -> Subject:
    return llvm_on("ruby.wasm", formats.webassembly(), formats.code_of(formats.webassembly()).start)


def pdb() -> Subject:
    """LLVM loses a third of the inlined calls, so the outermost frames are compared."""
    return replace(llvm_on("python313.pdb", formats.python_for_windows()), compared_frame=-1)


def stripped_go() -> Subject:
    binary = formats.stripped_go()
    return Subject("Stripped Go", binary, "go tool addr2line", [formats.go_addr2line(), binary])


def contest(make_subject: Callable[[], Subject], count: int, scratch: Path) -> Contest:
    """`make conformance` accounts for each difference. Here a few in a hundred may differ."""
    subject = make_subject()
    addresses = formats.draw_addresses(subject.binary, count)
    ours, theirs = scratch / "our-queries", scratch / "their-queries"
    ours.write_bytes(sampling.address_lines(addresses))
    theirs.write_bytes(sampling.address_lines([a - subject.rival_origin for a in addresses]))

    def check(output: bytes) -> bool:
        found = [subject.location(answer) for answer in answers.parse(output)]
        pairs = zip(found, subject.rival_lines(theirs.read_bytes()), strict=True)
        return sum(a != b for a, b in pairs) <= count // 20

    return Contest(
        f"{subject.name}, {'one address' if count == 1 else f'{count:,} addresses'}",
        us("-afi", "-e", subject.binary),
        Entrant(subject.rival_name, subject.rival, stdin=theirs),
        check,
        ours,
    )


SUBJECTS = {"dsym": dsym, "wasm": webassembly, "pdb": pdb, "go": stripped_go}
CONTESTS: dict[str, Callable[[Path], Contest]] = {
    f"{name}-{work}": functools.partial(contest, subject, count)
    for name, subject in SUBJECTS.items()
    for work, count in (("one", 1), ("batch", 100_000))
}
