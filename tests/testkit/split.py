"""Writes programs with any number of small compressed .dwo files, faster than a compiler."""

import zlib
from pathlib import Path

from testkit.answers import Answer, Frame
from testkit.dwarf import LANG_C99, Die, Dwarf, Lines, function, inlined
from testkit.elf import TEXT, compressed, write_elf

FUNCTION_SIZE = 16
INNER_LINE, CALL_LINE = 3, 7


def address_in(unit: int) -> int:
    return TEXT + unit * FUNCTION_SIZE


def answer_in(unit: int) -> Answer:
    """Returns the frames at address_in(unit), as -s prints them. Only its .dwo has the names."""
    return (
        Frame(f"inner{unit}", f"unit{unit}.c:{INNER_LINE}"),
        Frame(f"outer{unit}", f"unit{unit}.c:{CALL_LINE}"),
    )


def write_dwo(path: Path, unit: int, dwo_id: int) -> None:
    low = address_in(unit)
    call = inlined(f"inner{unit}", low, FUNCTION_SIZE // 2, CALL_LINE)
    outer = function(f"outer{unit}", low, FUNCTION_SIZE, call)
    dwarf = Dwarf()
    dwarf.unit(Die("compile_unit", outer, language=("data1", LANG_C99), dwo_id=("data8", dwo_id)))
    sections = dwarf.sections().items()
    write_elf(path, {f"{name}.dwo": compressed(zlib.compress(s), len(s)) for name, s in sections})


def write_program(path: Path, unit_count: int) -> Path:
    """The .dwo files go beside the program. Their IDs count from 1."""
    dwarf = Dwarf()
    for unit in range(unit_count):
        low, high = address_in(unit), address_in(unit + 1)
        name, dwo_id = f"unit{unit}.dwo", unit + 1
        write_dwo(path.with_name(name), unit, dwo_id)
        rows = [Lines([(low, INNER_LINE)], high)]
        link = {"dwo_name": ("string", name), "dwo_id": ("data8", dwo_id)}
        skeleton = dwarf.root(f"unit{unit}.c", [], rows, comp_dir=("string", "."), **link)
        dwarf.aranges(dwarf.unit(skeleton), [(low, high)])
    return write_elf(path, dwarf.sections(), text=range(TEXT, address_in(unit_count)))
