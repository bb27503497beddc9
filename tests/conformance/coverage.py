"""Draws addresses from all of a binary's code, padding and assembler included."""

import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from corpus import sampling
from corpus.commands import output_of
from testkit import answers

# GNU searches every unit for an address that has no line, so these are few.
COUNT = 2000


def code_sections(binary: Path) -> dict[str, range]:
    pattern = r"^ *\d+ (\S+) +([0-9a-f]+) +([0-9a-f]+) .*\bCODE\b"
    found = re.findall(pattern, output_of(["objdump", "-hw", binary]), re.MULTILINE)
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for name, size, at in found}


def gaps_in(section: range, functions: Sequence[sampling.Function]) -> Iterator[range]:
    """Yields the stretches that no function with a size covers."""
    covered = section.start
    for function in functions:
        if function.start in section:
            yield range(covered, function.start)
            covered = max(covered, function.start + function.size)
    yield range(covered, section.stop)


def draw_from(sections: Sequence[range], functions: Sequence[sampling.Function]) -> list[int]:
    """Draws from all bytes, from those outside functions, and from each section however small."""
    generator = random.Random(sampling.SEED)
    gaps = [gap for section in sections for gap in gaps_in(section, functions) if gap]
    chosen = generator.choices(sections, k=COUNT // 10)
    for stretches in filter(None, (sections, gaps)):
        chosen += generator.choices(stretches, list(map(len, stretches)), k=COUNT)
    return sorted({generator.choice(stretch) for stretch in chosen})


def draw(binary: Path) -> Iterator[tuple[list[str], list[int]]]:
    """Yields addresses with the flags to ask them under. A module's sections all start at 0."""
    sections = {name: extent for name, extent in code_sections(binary).items() if extent}
    if re.search("EXEC_P|DYNAMIC", output_of(["objdump", "-f", binary])):
        yield [], draw_from(list(sections.values()), sampling.functions_of(binary))
        return
    for name, extent in sections.items():
        yield ["-j", name], draw_from([extent], sampling.functions_of(binary, name))


def with_lines(output: bytes) -> set[str]:
    """Returns the addresses for which `addr2line -a` printed a line number."""
    lines = output.decode(errors="replace").splitlines()
    pairs = zip(lines[0::2], lines[1::2], strict=True)
    return {address for address, place in pairs if answers.short_location(place) != "?"}
