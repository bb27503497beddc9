"""Writes DWARF 5 line tables as the GNU assembler does: with special opcodes and many files."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from testkit.dwarf import Dwarf, sleb, uleb

LINE_BASE, LINE_RANGE, OPCODE_BASE = -5, 14, 13
OPERAND_COUNTS = bytes([0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1])
ADVANCE_PC, ADVANCE_LINE, SET_FILE, SET_COLUMN, NEGATE_STMT = (bytes([n]) for n in range(2, 7))
SET_DISCRIMINATOR, END_SEQUENCE = b"\0\2\4", b"\0\1\1"


class Row(NamedTuple):
    address: int
    file: int
    line: int
    column: int
    is_statement: bool = True
    discriminator: int = 0  # under 128


def step(last: Row, row: Row) -> bytes:
    """Returns the opcodes that lead from one row to the next."""
    opcodes = b""
    if row.file != last.file:
        opcodes += SET_FILE + uleb(row.file)
    if row.column != last.column:
        opcodes += SET_COLUMN + uleb(row.column)
    if row.discriminator:
        opcodes += SET_DISCRIMINATOR + uleb(row.discriminator)
    if row.is_statement != last.is_statement:
        opcodes += NEGATE_STMT
    lines, distance = row.line - last.line, row.address - last.address
    if not LINE_BASE <= lines < LINE_BASE + LINE_RANGE:
        opcodes += ADVANCE_LINE + sleb(lines)
        lines = 0
    special = OPCODE_BASE + lines - LINE_BASE
    if special + LINE_RANGE * distance > 0xFF:
        return opcodes + ADVANCE_PC + uleb(distance) + bytes([special])
    return opcodes + bytes([special + LINE_RANGE * distance])


def write_table(
    dwarf: Dwarf, paths: Sequence[str], rows: Sequence[Row], end: int, intern: Callable[[str], int]
) -> int:
    """Writes one sequence, and returns its table's offset. The paths are absolute, and `intern`
    gives a string's offset in .debug_line_str."""
    files = [path.rpartition("/") for path in paths]
    folders = list(dict.fromkeys(folder for folder, _, _ in files))
    header = bytes([1, 1, 1, LINE_BASE & 0xFF, LINE_RANGE, OPCODE_BASE]) + OPERAND_COUNTS
    header += b"\1\1\x1f" + uleb(len(folders))
    header += b"".join(dwarf.offset(intern(folder)) for folder in folders)
    header += b"\2\1\x1f\2\x0f" + uleb(len(files))
    for folder, _, name in files:
        header += dwarf.offset(intern(name)) + uleb(folders.index(folder))

    start = Row(rows[0].address, file=1, line=1, column=0)
    program = dwarf.move(-1, start.address) + b"".join(map(step, [start, *rows], rows))
    program += dwarf.move(rows[-1].address, end) + END_SEQUENCE
    version = dwarf.machine.uint(5, 2) + bytes([dwarf.machine.address_size, 0])
    return dwarf.append(
        "line", dwarf.record(version + dwarf.offset(len(header)) + header + program)
    )
