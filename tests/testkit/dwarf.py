"""Writes DWARF that no compiler would: huge, deep, damaged, or in rare forms."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from testkit.elf import X86_64, Machine

TAGS = {
    "formal_parameter": 0x05, "lexical_block": 0x0B, "member": 0x0D, "pointer_type": 0x0F,
    "compile_unit": 0x11, "structure_type": 0x13, "inlined_subroutine": 0x1D, "base_type": 0x24,
    "subprogram": 0x2E, "variable": 0x34, "call_site": 0x48,
}  # fmt: skip
ATTRIBUTES = {
    "sibling": 0x01, "location": 0x02, "name": 0x03, "stmt_list": 0x10, "low_pc": 0x11,
    "high_pc": 0x12, "language": 0x13, "comp_dir": 0x1B, "abstract_origin": 0x31,
    "decl_file": 0x3A, "decl_line": 0x3B, "specification": 0x47, "ranges": 0x55,
    "call_file": 0x58, "call_line": 0x59, "linkage_name": 0x6E, "str_offsets_base": 0x72,
    "addr_base": 0x73, "rnglists_base": 0x74, "byte_size": 0x0B, "inline": 0x20, "producer": 0x25,
    "prototyped": 0x27, "data_member_location": 0x38, "decl_column": 0x39, "encoding": 0x3E,
    "external": 0x3F, "frame_base": 0x40, "type": 0x49, "entry_pc": 0x52, "call_column": 0x57,
    "call_return_pc": 0x7D,
    "dwo_name": 0x2130, "dwo_id": 0x2131,  # GNU's, for DWARF 4
}  # fmt: skip
FORMS = {
    "addr": 0x01, "block2": 0x03, "block4": 0x04, "data2": 0x05, "data4": 0x06, "data8": 0x07,
    "string": 0x08, "block": 0x09, "block1": 0x0A, "data1": 0x0B, "flag": 0x0C, "sdata": 0x0D,
    "strp": 0x0E, "udata": 0x0F, "ref_addr": 0x10, "ref1": 0x11, "ref2": 0x12, "ref4": 0x13,
    "ref8": 0x14, "ref_udata": 0x15, "indirect": 0x16, "sec_offset": 0x17, "exprloc": 0x18,
    "flag_present": 0x19, "strx": 0x1A, "addrx": 0x1B, "ref_sup4": 0x1C, "strp_sup": 0x1D,
    "data16": 0x1E, "line_strp": 0x1F, "ref_sig8": 0x20, "implicit_const": 0x21,
    "loclistx": 0x22, "rnglistx": 0x23, "ref_sup8": 0x24, "strx1": 0x25, "strx2": 0x26,
    "strx3": 0x27, "strx4": 0x28, "addrx1": 0x29, "addrx2": 0x2A, "addrx3": 0x2B, "addrx4": 0x2C,
}  # fmt: skip
LANG_C99, LANG_CXX = 0x0C, 0x04


def uleb(value: int) -> bytes:
    data = bytearray()
    while value > 0x7F:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*data, value])


def sleb(value: int) -> bytes:
    data = bytearray()
    while not -0x40 <= value < 0x40:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*data, value & 0x7F])


def c_string(text: str | bytes) -> bytes:
    return (text.encode() if isinstance(text, str) else text) + b"\0"


class Die:
    """An entry. Each keyword is an attribute, given as (form, value)."""

    def __init__(self, tag: str, *children: "Die", **attributes: tuple[str, Any]) -> None:
        self.tag = tag
        self.children = list(children)
        self.attributes = list(attributes.items())
        self.offset = 0  # in .debug_info, once it is written

    def walk(self) -> Iterator["Die | None"]:
        """Yields the entries in file order, with None at the end of each list of children."""
        pending: list[Die | None] = [self]
        while pending:
            die = pending.pop()
            yield die
            if die and die.children:
                pending += [None, *reversed(die.children)]


def function(name: str | bytes, low: int, size: int, /, *children: Die, **more: Any) -> Die:
    extent: dict[str, Any] = {"low_pc": ("addr", low), "high_pc": ("addr", low + size)}
    return Die("subprogram", *children, **{"name": ("string", name), **extent, **more})


def inlined(name: str, low: int, size: int, line: int, *children: Die) -> Die:
    die = function(name, low, size, *children, call_file=("data1", 1), call_line=("udata", line))
    die.tag = "inlined_subroutine"
    return die


@dataclass
class Lines:
    """One sequence: (address, line) rows, then `extra` opcodes, then its end."""

    rows: Sequence[tuple[int, int]]
    end: int
    extra: bytes = b""


@dataclass
class Dwarf:
    version: int = 4
    offset_size: int = 4
    machine: Machine = X86_64
    data: defaultdict[str, bytearray] = field(default_factory=lambda: defaultdict(bytearray))

    def append(self, section: str, data: bytes) -> int:
        offset = len(self.data[section])
        self.data[section] += data
        return offset

    def address(self, value: int) -> bytes:
        return self.machine.uint(value, self.machine.address_size)

    def offset(self, value: int) -> bytes:
        return self.machine.uint(value, self.offset_size)

    def record(self, body: bytes) -> bytes:
        return b"\xff" * (self.offset_size - 4) + self.offset(len(body)) + body

    def sections(self) -> dict[str, bytes]:
        return {f".debug_{name}": bytes(data) for name, data in self.data.items()}

    def line_table(self, file: str | bytes, sequences: Sequence[Lines], directory: str = "") -> int:
        header = b"\1" + b"\1" * (self.version >= 4) + bytes([1, 0xFB, 14, 13])
        header += bytes([0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1])
        if self.version >= 5:
            header += b"\1\1\x08\1" + c_string(directory or "/src")
            header += b"\1\1\x08\2" + c_string(file) * 2
        elif directory:
            header += c_string(directory) + b"\0" + c_string(file) + b"\1" + bytes(3)
        else:
            header += b"\0" + c_string(file) + bytes(4)
        program = bytearray()
        for sequence in sequences:
            address, line = -1, 1
            for next_address, next_line in sequence.rows:
                program += self.move(address, next_address) + b"\3" + sleb(next_line - line) + b"\1"
                address, line = next_address, next_line
            program += sequence.extra + self.move(address, sequence.end) + b"\0\1\1"
        sizes = bytes([self.machine.address_size, 0]) * (self.version >= 5)
        start = self.machine.uint(self.version, 2) + sizes + self.offset(len(header))
        return self.append("line", self.record(start + header + program))

    def move(self, address: int, to: int) -> bytes:
        if 0 <= address <= to:
            return b"\2" + uleb(to - address)
        return bytes([0, self.machine.address_size + 1, 2]) + self.address(to)

    def range_list(self, ranges: Sequence[tuple[int, int]]) -> int:
        pairs = [self.address(low) + self.address(high) for low, high in ranges]
        if self.version >= 5:
            return self.append("rnglists", b"".join(b"\6" + pair for pair in pairs) + b"\0")
        return self.append("ranges", b"".join(pairs) + self.address(0) * 2)

    def aranges(self, unit_offset: int, ranges: Sequence[tuple[int, int]]) -> None:
        size = self.machine.address_size
        body = self.machine.uint(2, 2) + self.offset(unit_offset) + bytes([size, 0])
        body += bytes(-len(self.record(body)) % (2 * size))
        body += b"".join(self.address(low) + self.address(high - low) for low, high in ranges)
        self.append("aranges", self.record(body + self.address(0) * 2))

    def encode(self, form: str, value: Any, unit_offset: int) -> bytes:
        if isinstance(value, Die):
            value = value.offset - (0 if form == "ref_addr" else unit_offset)
        if form == "indirect":
            return uleb(FORMS[value[0]]) + self.encode(value[0], value[1], unit_offset)
        if form == "string":
            return c_string(value)
        if form in ("strp", "line_strp") and not isinstance(value, int):
            return self.offset(self.append(form[:-1], c_string(value)))
        if form.startswith("block") or form == "exprloc":
            length_form = "data" + form[-1] if form[-1].isdigit() else "udata"
            return self.encode(length_form, len(value), 0) + bytes(value)
        if form in ("flag_present", "implicit_const"):
            return b""
        if form == "addr" or (form == "ref_addr" and self.version == 2):
            return self.address(value)
        if form in ("strp", "line_strp", "strp_sup", "sec_offset", "ref_addr"):
            return self.offset(value)
        digits = "1" if form == "flag" else form.lstrip("abcdefghijklmnopqrstuvwxyz_")
        if digits:
            return self.machine.uint(value, int(digits))
        return sleb(value) if form == "sdata" else uleb(value)

    @staticmethod
    def declaration(die: Die) -> bytes:
        text = uleb(TAGS[die.tag]) + bytes([bool(die.children)])
        for name, (form, value) in die.attributes:
            text += uleb(ATTRIBUTES[name]) + uleb(FORMS[form])
            text += sleb(value) if form == "implicit_const" else b""
        return text + b"\0\0"

    def unit(self, root: Die, first_code: int = 1, passes: int = 1) -> int:
        """Writes a unit and returns its offset. Forward references need two passes."""
        start = len(self.data["info"])
        table, size = self.offset(len(self.data["abbrev"])), bytes([self.machine.address_size])
        header = self.machine.uint(self.version, 2)
        header += b"\1" + size + table if self.version >= 5 else table + size
        first = start + len(self.record(header))
        codes: dict[bytes, bytes] = {}
        for _ in range(passes):
            body = bytearray()
            for die in root.walk():
                if not die:
                    body.append(0)
                    continue
                die.offset = first + len(body)
                body += codes.setdefault(self.declaration(die), uleb(first_code + len(codes)))
                for _, (form, value) in die.attributes:
                    body += self.encode(form, value, start)
        self.append("abbrev", b"".join(code + text for text, code in codes.items()) + b"\0")
        return self.append("info", self.record(header + body))

    def root(
        self,
        file: str | bytes,
        children: Sequence[Die],
        sequences: Sequence[Lines],
        **more: tuple[str, Any],
    ) -> Die:
        """Writes a line table, and returns a root entry that covers its sequences."""
        pointer = "sec_offset" if self.version >= 4 else f"data{self.offset_size}"
        ranges = [(sequence.rows[0][0], sequence.end) for sequence in sequences]
        attributes = {
            "name": ("string", file),
            "comp_dir": ("string", "/src"),
            "language": ("data1", LANG_C99),
            "stmt_list": (pointer, self.line_table(file, sequences)),
            "low_pc": ("addr", 0),
            "ranges": (pointer, self.range_list(ranges)),
        }
        return Die("compile_unit", *children, **{**attributes, **more})

    def listed_unit(self, file: str, children: Sequence[Die], sequences: Sequence[Lines]) -> int:
        """Writes a whole unit, with its entry in .debug_aranges."""
        offset = self.unit(self.root(file, children, sequences))
        self.aranges(offset, [(sequence.rows[0][0], sequence.end) for sequence in sequences])
        return offset
