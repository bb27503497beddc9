"""Compares this program, as llvm-symbolizer, with LLVM 22."""

import bisect
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus import peers, sampling
from corpus.commands import answer_all, output_of
from corpus.program import link_to

# The members of a frame in the JSON style. The other styles have some of them.
Frame = dict[str, Any]
Stack = list[Frame]

LOCATIONS = {
    "LLVM": re.compile(r"(?P<FileName>.*):(?P<Line>\d+):(?P<Column>\d+)"),
    "GNU": re.compile(
        r"(?P<FileName>.*):(?P<Line>\d+)(?: \(discriminator (?P<Discriminator>\d+)\))?"
    ),
}
STYLES = [*LOCATIONS, "JSON"]


def parse_text(style: str, output: str) -> Iterator[Stack]:
    for answer in re.split(r"^0x[0-9a-f]+\n", output, flags=re.MULTILINE)[1:]:
        lines = answer.removesuffix("\n\n" if style == "LLVM" else "\n").split("\n")
        stack = []
        for name, location in zip(lines[::2], lines[1::2], strict=True):
            match = LOCATIONS[style].fullmatch(location)
            if not match:
                raise ValueError(f"not a location in the style {style}: {location}")
            stack.append({"FunctionName": name, **match.groupdict()})
        yield stack


def parse(style: str, output: bytes) -> list[Stack]:
    text = output.decode(errors="surrogateescape")
    if style == "JSON":
        return [json.loads(line)["Symbol"] for line in text.splitlines()]
    return list(parse_text(style, text))


class Symbols:
    def __init__(self, binary: Path) -> None:
        self.names: dict[int, set[str]] = {}
        self.extents: dict[str, list[range]] = {}
        for line in output_of(["nm", "--portability", "--defined-only", binary]).splitlines():
            name, _, value, *size = line.split()
            start = int(value, 16)
            self.names.setdefault(start, set()).add(name)
            self.extents.setdefault(name, []).extend(range(start, start + int(n, 16)) for n in size)
        self.starts = sorted(self.names)

    def nearest(self, address: int) -> set[str]:
        return self.names[self.starts[bisect.bisect_right(self.starts, address) - 1]]

    def covers(self, name: str, address: int) -> bool:
        return any(address in extent for extent in self.extents.get(name, []))


@dataclass(frozen=True)
class Difference:
    """One member of one frame."""

    member: str
    ours: Any
    theirs: Any
    is_outermost: bool
    address: int
    symbols: Symbols

    def is_their_symbol(self) -> bool:
        """LLVM names the outermost frame by the nearest symbol, whatever the DWARF says."""
        is_name = self.member == "FunctionName" and self.is_outermost
        return is_name and self.theirs in self.symbols.nearest(self.address)


def without_variant(name: str) -> str:
    """gcc describes all variants of a constructor or destructor as one, C4 or D4."""
    return re.sub(r"([CD])[0-2](?=[EIB])", r"\g<1>4", name)


def is_clone(d: Difference) -> bool:
    if not d.is_their_symbol():
        return False
    stems = {name.partition(".")[0] for name in d.symbols.nearest(d.address) if "." in name}
    return without_variant(d.ours) in map(without_variant, stems)


def is_other_symbol(d: Difference) -> bool:
    return d.is_their_symbol() and d.symbols.covers(d.ours, d.address)


def is_doubled_slash(d: Difference) -> bool:
    return d.member.endswith("FileName") and d.ours.replace("//", "/") == d.theirs


def is_lost_declaration(d: Difference) -> bool:
    return d.member == "StartFileName" and d.theirs == ""


# Each is a row of "Differences from LLVM" in docs/compatibility.md.
RULES: dict[str, Callable[[Difference], bool]] = {
    "a clone or cold part has its function's name": is_clone,
    "the name is another symbol that covers the address": is_other_symbol,
    "a path keeps a doubled slash": is_doubled_slash,
    "LLVM has no file for the declaration": is_lost_declaration,
}


def rules_for(ours: Stack, theirs: Stack, address: int, symbols: Symbols) -> set[str | None]:
    """Returns the rules that the differences fall under, and None if one falls under none."""
    if [list(frame) for frame in ours] != [list(frame) for frame in theirs]:
        return {None}
    differences = (
        Difference(member, value, their_frame[member], frame is ours[-1], address, symbols)
        for frame, their_frame in zip(ours, theirs, strict=True)
        for member, value in frame.items()
        if value != their_frame[member]
    )
    return {next((name for name, fits in RULES.items() if fits(d)), None) for d in differences}


def check_styles(program: Path, name: str, binary: Path, count: int) -> bool:
    """Names stay mangled, as the two demanglers spell them differently."""
    addresses = sampling.draw_addresses(binary, count)
    queries = sampling.code_lines(binary, addresses)
    symbols = Symbols(binary)
    passed = True
    for style in STYLES:
        flags = ["--addresses", "--no-demangle", f"--output-style={style}"]
        ours = parse(style, answer_all([link_to(program), *flags], queries))
        theirs = parse(style, peers.reference_output([peers.llvm_symbolizer(), *flags], queries))
        tally: Counter[str | None] = Counter()
        examples = []
        for address, our_stack, their_stack in zip(addresses, ours, theirs, strict=True):
            rules = rules_for(our_stack, their_stack, address, symbols)
            tally.update(rules)
            if None in rules:
                examples.append(
                    f"{address:#x}\n       ours:   {our_stack}\n       theirs: {their_stack}"
                )
        verdict = "FAIL" if examples else "ok  "
        print(f"{verdict} {name}, style {style} against LLVM 22: {len(examples)} of {count} differ")
        for rule in filter(tally.get, RULES):
            print(f"     and {tally[rule]} where {rule}")
        for example in examples[:3]:
            print(f"     {example}")
        passed &= not examples
    return passed
