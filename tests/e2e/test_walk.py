"""An index agrees with its file even where units, functions, rows and symbols overlap at random."""

import random
from pathlib import Path

import pytest
from harness import ask, check_index

from testkit.dwarf import Dwarf, Lines, function, inlined
from testkit.elf import TEXT, Symbol, write_elf

pytestmark = pytest.mark.threads

SIZE = 400
STT_NOTYPE, STT_OBJECT, STT_FUNC = range(3)
LANG_C99, LANG_CXX = 0xC, 0x4


def extent(rng, text):
    return rng.choice([text.start, *text[::7]]), rng.randrange(1, 70)


def some(rng, most, make):
    return [make() for _ in range(rng.randint(0, most))]


def random_scope(rng, text, low, size, depth):
    """Returns a call or a nested function, which is usually inside its parent."""
    low, size = (
        (low + rng.randrange(size), size // 2 + 1) if rng.random() < 0.8 else extent(rng, text)
    )
    children = some(rng, 2 - depth, lambda: random_scope(rng, text, low, size, depth + 1))
    name = f"inner{rng.randrange(1000)}"
    if rng.random() < 0.2:
        return function(name, low, size, *children)
    return inlined(name, low, size, rng.randrange(99), *children)


def random_function(rng, text):
    low, size = extent(rng, text)
    children = some(rng, 3, lambda: random_scope(rng, text, low, size, 0))
    line = ("udata", rng.randrange(9))
    return function(f"f{rng.randrange(9)}", low, size, *children, decl_line=line)


def random_sequences(rng, text):
    """Returns one sequence, or two that look folded. Some step backwards."""
    low, size = extent(rng, text)
    sequences = []
    for _ in range(rng.choice([1, 1, 2])):
        addresses = some(rng, 40, lambda: low + rng.randrange(size))
        if rng.random() < 0.8:
            addresses.sort()
        sequences.append(Lines([(a, rng.randrange(9)) for a in [low, *addresses]], low + size))
    return sequences


def add_random_unit(rng, text, dwarf, name):
    functions = some(rng, 5, lambda: random_function(rng, text))
    sequences = sum(some(rng, 4, lambda: random_sequences(rng, text)), [])
    language = ("data1", rng.choice([LANG_C99, LANG_CXX]))
    offset = dwarf.unit(dwarf.root(name, functions, sequences, language=language))
    if rng.random() < 0.6:
        claims = some(rng, 4, lambda: extent(rng, text))
        dwarf.aranges(offset, [(low, low + size) for low, size in claims])


def random_symbol(rng, text):
    low, size = extent(rng, text)
    kind = rng.choice([STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_FUNC])
    return Symbol(f"_Z2f{rng.randrange(9)}v", low, rng.choice([0, size, size]), kind)


def write_random_program(path, seed):
    rng = random.Random(seed)
    start = rng.choice([0, 0x400000])
    text = range(start, start + SIZE)
    dwarf = Dwarf()
    for number in range(rng.randint(1, 5)):
        add_random_unit(rng, text, dwarf, f"unit{number}.c")
    write_elf(path, dwarf.sections(), some(rng, 20, lambda: random_symbol(rng, text)), text=text)


@pytest.mark.parametrize("first_seed", [0, 20, 40])
def test_random_overlaps(first_seed):
    for seed in range(first_seed, first_seed + 20):
        write_random_program(Path(f"prog{seed}"), seed)
        check_index(f"prog{seed}")


def test_padding_in_a_backward_sequence_does_not_depend_on_earlier_queries():
    dwarf = Dwarf()
    rows = [(TEXT + 16, 2), (TEXT, 1)]
    dwarf.listed_unit("a.s", [], [Lines(rows, TEXT + 24)])
    symbols = [Symbol("first", TEXT, 8), Symbol("second", TEXT + 16, 8)]
    write_elf(Path("prog"), dwarf.sections(), symbols, text=range(TEXT, TEXT + 24))
    ask("--write-index=index -e prog")
    for file in ("prog", "index"):
        assert ask(f"-e {file} {TEXT + 12:x}") == "/src/a.s:1\n"
