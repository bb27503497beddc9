"""Benchmark inputs that are built here."""

import random
from pathlib import Path

from bench.inputs import SEED, SOURCES, cached, output_of
from testkit.dwarf import Die, Dwarf, Lines, function
from testkit.elf import TEXT, Symbol, write_elf

FUNCTION_SIZE = 48
FUNCTION_SPACING = 64
FUNCTIONS_PER_UNIT = 95


def start_of(index: int) -> int:
    return TEXT + index * FUNCTION_SPACING


def symbol_name(index: int) -> str:
    return f"module{index % 997}_function{index}"


def shuffled(count: int) -> list[int]:
    return random.Random(SEED).sample(range(count), count)


def small_program() -> Path:
    def build(folder: Path) -> None:
        output_of(["gcc", "-g", "-O2", "-o", folder / "small", SOURCES / "programs/small.c"])

    return cached("small", build) / "small"


def symbols_only(count: int) -> Path:
    def build(folder: Path) -> None:
        symbols = (Symbol(symbol_name(i), start_of(i), FUNCTION_SIZE) for i in shuffled(count))
        write_elf(folder / "program", {}, symbols, text=range(TEXT, start_of(count)))

    return cached(f"symbols-{count}", build) / "program"


def interleaved(unit_count: int) -> Path:
    """Neighbouring functions belong to different units, as after a linker has ordered them."""

    def build(folder: Path) -> None:
        dwarf = Dwarf()
        total = unit_count * FUNCTIONS_PER_UNIT
        for unit in range(unit_count):
            functions: list[Die] = []
            sequences = []
            for index in range(unit, total, unit_count):
                low, line = start_of(index), 10 * len(functions) + 1
                functions.append(function(symbol_name(index), low, FUNCTION_SIZE))
                rows = [(low + 12 * row, line + row) for row in range(4)]
                sequences.append(Lines(rows, low + FUNCTION_SIZE))
            dwarf.listed_unit(f"unit{unit}.c", functions, sequences)
        write_elf(folder / "program", dwarf.sections(), text=range(TEXT, start_of(total)))

    return cached(f"interleaved-{unit_count}", build) / "program"
