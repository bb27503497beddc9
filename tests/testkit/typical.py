"""Writes the debug file of an imagined C program, shaped like what `gcc -O2 -g` makes.

It is the same on every machine, as a compiler's would not be, and it comes with its answers.
"""

import bisect
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from testkit import elf, line_program
from testkit.answers import Answer, Frame
from testkit.dwarf import LANG_C99, Die, Dwarf, c_string
from testkit.line_program import Row

ROOT = "/build/project-1.0"
WORDS = (
    *("alloc", "block", "buffer", "cache", "check", "device", "entry", "event", "flush", "get"),
    *("handle", "init", "list", "lock", "map", "node", "page", "queue", "read", "request"),
    *("set", "state", "table", "update", "write"),
)
CODE_SECTIONS = (".init", ".plt", ".plt.got", ".plt.sec", ".fini")
DATA_SECTIONS = (
    *(".interp", ".gnu.hash", ".dynsym", ".dynstr", ".gnu.version", ".gnu.version_r", ".rela.dyn"),
    *(".rela.plt", ".rodata", ".eh_frame_hdr", ".eh_frame", ".init_array", ".fini_array"),
    *(".data.rel.ro", ".dynamic", ".got", ".got.plt", ".data", ".bss"),
)
SECTION_SIZE = 0x10000
DATA_START = 0x10000000
BSS_NUMBER = 3 + len(CODE_SECTIONS) + len(DATA_SECTIONS)
BSS_START = DATA_START + (len(CODE_SECTIONS) + len(DATA_SECTIONS) - 1) * SECTION_SIZE
# Where addr2line puts the first section of an object file, and so what relocation would write.
MODULE_START = 1 << 24
DEEPEST_INLINING = 5
PRESENT = ("flag_present", None)
DW_OP_ADDR, DW_OP_CALL_FRAME_CFA = b"\x03", b"\x9c"


@dataclass
class Program:
    path: Path
    functions: list[range] = field(default_factory=list)
    # The answer at each start holds until the next start.
    starts: list[int] = field(default_factory=list)
    answers: list[tuple[Answer, int]] = field(default_factory=list)

    def answer_at(self, address: int) -> Answer:
        """Returns what -f -i prints for an address in a function. GNU repeats the innermost
        frame's discriminator for the callers."""
        frames, discriminator = self.answers[bisect.bisect_right(self.starts, address) - 1]
        note = f" (discriminator {discriminator})" if discriminator else ""
        return tuple(Frame(name, location + note) for name, location in frames)


class Routine(NamedTuple):
    """A function of the source text."""

    name: str
    file: int
    line: int


class Writer:
    """Holds what the units share."""

    def __init__(self, path: Path, start: int) -> None:
        self.program = Program(path)
        self.chance = random.Random(1)
        self.dwarf = Dwarf(version=5)
        self.symbols: list[elf.Symbol] = []
        self.strings: dict[tuple[str, str], int] = {}
        self.address = start
        self.next_variable = BSS_START
        self.headers = [f"{ROOT}/include/{self.name(1)}/{self.name(2)}.h" for _ in range(200)]

    def number(self, low: int, high: int) -> int:
        """Only random() is promised to give the same numbers in every version of Python."""
        return low + int(self.chance.random() * (high - low + 1))

    def name(self, word_count: int) -> str:
        return "_".join(WORDS[self.number(0, len(WORDS) - 1)] for _ in range(word_count))

    def intern(self, text: str, section: str = "line_str") -> int:
        if (section, text) not in self.strings:
            self.strings[section, text] = self.dwarf.append(section, c_string(text))
        return self.strings[section, text]

    def string(self, text: str) -> tuple[str, int]:
        return "strp", self.intern(text, "str")


class Unit:
    def __init__(self, writer: Writer, number: int) -> None:
        self.writer = writer
        self.number = writer.number
        source = f"{ROOT}/src/{writer.name(1)}/{writer.name(2)}{number}.c"
        first = self.number(0, len(writer.headers) - 30)
        self.paths = [source, source, *writer.headers[first : first + 30]]
        self.rows: list[Row] = []
        size, encoding = ("data1", 8), ("data1", 5)
        self.types = [Die("base_type", byte_size=size, encoding=encoding, name=("string", "long"))]
        self.inlines: list[tuple[Routine, Die]] = []

    def routine(self, name: str, file: int | None = None) -> Routine:
        return Routine(name, file or self.number(2, len(self.paths) - 1), self.number(10, 2000))

    def declared(self, tag: str, what: Routine, *children: Die, **more: Any) -> Die:
        return Die(
            tag,
            *children,
            name=self.writer.string(what.name),
            decl_file=("data1", what.file),
            decl_line=("data1" if what.line < 256 else "data2", what.line),
            decl_column=("data1", self.number(1, 40)),
            **more,
        )

    def typed(self, tag: str, **more: Any) -> Die:
        kind = ("ref4", self.types[self.number(0, len(self.types) - 1)])
        return self.declared(tag, self.routine(self.writer.name(2)), type=kind, **more)

    def add_structure(self) -> None:
        count = self.number(2, 16)
        members = [
            self.typed("member", data_member_location=("data1", n * 8)) for n in range(count)
        ]
        what = self.routine(self.writer.name(2))
        structure = self.declared("structure_type", what, *members, byte_size=("data1", count * 8))
        pointer = Die("pointer_type", byte_size=("implicit_const", 8), type=("ref4", structure))
        self.types += [structure, pointer]

    def add_inline(self) -> None:
        what = self.routine(self.writer.name(3))
        parameter = self.typed("formal_parameter")
        die = self.declared("subprogram", what, parameter, prototyped=PRESENT, inline=("data1", 3))
        self.inlines.append((what, die))

    def variable(self) -> Die:
        writer = self.writer
        name, address = f"{writer.name(2)}_{len(writer.symbols)}", writer.next_variable
        writer.next_variable += 8
        writer.symbols.append(elf.Symbol(name, address, 8, elf.STT_OBJECT, BSS_NUMBER))
        place = ("exprloc", DW_OP_ADDR + writer.dwarf.address(address))
        kind = ("ref4", self.types[0])
        return self.declared("variable", self.routine(name, 1), type=kind, location=place)

    def add_rows(self, what: Routine, callers: Answer) -> None:
        """Several rows often share an address, and then the last one counts."""
        writer = self.writer
        for _ in range(self.number(1, 3)):
            for is_statement in (True, False)[: self.number(1, 2)]:
                line, column = what.line + self.number(0, 9), self.number(1, 40)
                discriminator = self.number(1, 4) if self.number(0, 9) == 0 else 0
                row = Row(writer.address, what.file, line, column, is_statement, discriminator)
                self.rows.append(row)
            frame = Frame(what.name, f"{self.paths[what.file]}:{line}")
            writer.program.starts.append(writer.address)
            writer.program.answers.append(((frame, *callers), discriminator))
            writer.address += self.number(2, 20)

    def body(self, what: Routine, callers: Answer, call_count: int) -> list[Die]:
        """Writes the rows of some code, and returns the entries for the calls in it."""
        self.add_rows(what, callers)
        children = []
        for _ in range(call_count):
            if self.number(0, 2) == 0:
                children.append(Die("call_site", call_return_pc=("addr", self.writer.address)))
            elif len(callers) < DEEPEST_INLINING:
                children.append(self.inlined_call(what, callers))
            self.add_rows(what, callers)
        return children

    def inlined_call(self, caller: Routine, callers: Answer) -> Die:
        """The caller's code interrupts half of the calls, which then need a list of ranges."""
        writer = self.writer
        callee, origin = self.inlines[self.number(0, len(self.inlines) - 1)]
        line = caller.line + self.number(0, 9)
        stack = (Frame(caller.name, f"{self.paths[caller.file]}:{line}"), *callers)
        low = writer.address
        children = self.body(callee, stack, self.number(0, 2))
        extent: dict[str, Any] = {
            "low_pc": ("addr", low),
            "high_pc": ("data8", writer.address - low),
        }
        if self.number(0, 1):
            first = (low, writer.address)
            self.add_rows(caller, callers)
            resumed = writer.address
            self.add_rows(callee, stack)
            ranges = writer.dwarf.range_list([first, (resumed, writer.address)])
            extent = {"entry_pc": ("addr", low), "ranges": ("sec_offset", ranges)}
        return Die(
            "inlined_subroutine",
            Die("formal_parameter", abstract_origin=("ref4", origin.children[0])),
            *children,
            abstract_origin=("ref4", origin),
            **extent,
            call_file=("data1", caller.file),
            call_line=("data2", line),
            call_column=("data1", self.number(1, 40)),
        )

    def function(self) -> Die:
        writer = self.writer
        what = self.routine(f"{writer.name(3)}_{len(writer.symbols)}", 1)
        low = writer.address = writer.address + 15 & -16
        names = [self.typed(tag) for tag in ("formal_parameter", "formal_parameter", "variable")]
        calls = self.body(what, (), self.number(0, 6))
        size = writer.address - low
        writer.program.functions.append(range(low, low + size))
        writer.symbols.append(elf.Symbol(what.name, low, size))
        if calls and self.number(0, 2) == 0:
            extent = {"low_pc": ("addr", low), "high_pc": ("data8", size)}
            calls = [Die("lexical_block", self.typed("variable"), *calls, **extent)]
        return self.declared(
            "subprogram",
            what,
            *names,
            *calls,
            external=PRESENT,
            prototyped=PRESENT,
            low_pc=("addr", low),
            high_pc=("data8", size),
            frame_base=("exprloc", DW_OP_CALL_FRAME_CFA),
        )

    def write(self) -> None:
        writer, dwarf = self.writer, self.writer.dwarf
        for _ in range(self.number(10, 30)):
            self.add_structure()
        for _ in range(self.number(5, 20)):
            self.add_inline()
        variables = [self.variable() for _ in range(self.number(0, 8))]
        functions = [self.function() for _ in range(self.number(4, 36))]
        low, high = self.rows[0].address, writer.address
        lines = line_program.write_table(dwarf, self.paths, self.rows, high, writer.intern)
        root = Die(
            "compile_unit",
            *self.types,
            *variables,
            *reversed(functions),
            *(die for _, die in self.inlines),
            producer=writer.string("GNU C17 12.2.0 -mtune=generic -march=x86-64 -g -O2"),
            language=("data1", LANG_C99),
            name=("line_strp", writer.intern(self.paths[0])),
            comp_dir=("line_strp", writer.intern(ROOT)),
            low_pc=("addr", low),
            high_pc=("data8", high - low),
            stmt_list=("sec_offset", lines),
        )
        link_siblings(root.children)
        dwarf.aranges(dwarf.unit(root, passes=2), [(low, high)])


def link_siblings(dies: Sequence[Die]) -> None:
    for position, die in enumerate(dies, 1):
        link_siblings(die.children)
        if die.children and position < len(dies):
            die.attributes.append(("sibling", ("ref4", dies[position])))


def sections_without_dwarf() -> dict[str, bytes]:
    sections: dict[str, bytes] = {}
    for position, name in enumerate(CODE_SECTIONS + DATA_SECTIONS):
        start = DATA_START + position * SECTION_SIZE
        flags = elf.SHF_CODE if name in CODE_SECTIONS else elf.SHF_DATA
        sections[name] = elf.allocated(range(start, start + SECTION_SIZE), flags)
    note = elf.X86_64.pack("III", 4, 20, 3) + b"GNU\0" + bytes(range(20))
    sections[".note.gnu.build-id"] = elf.typed(note, elf.SHT_NOTE)
    sections[".comment"] = c_string("GCC: 12.2.0")
    return sections


def leave_to_relocations(sections: dict[str, bytes], spacing: int) -> None:
    """Moves a word of .debug_info into a relocation every so many bytes. As in a kernel module,
    the table is only nearly in order."""
    absolute_32 = 10
    info = bytearray(sections[".debug_info"])
    entries = []
    for at in range(0, len(info) - 4, spacing):
        entries.append(
            elf.Relocation(at, absolute_32, 0, int.from_bytes(info[at : at + 4], "little"))
        )
        info[at : at + 4] = bytes(4)
    for at in range(0, len(entries) // 2, 997):
        entries[at], entries[-1 - at] = entries[-1 - at], entries[at]
    sections[".debug_info"] = bytes(info)
    number = 4 + list(sections).index(".debug_info")
    sections[".rela.debug_info"] = elf.relocation_table(entries, number, elf.X86_64)


def write_program(path: Path, unit_count: int, is_module: bool = False) -> Program:
    writer = Writer(path, MODULE_START if is_module else elf.TEXT)
    # The lists have one header, whose length is known only at the end.
    lists = writer.dwarf.data["rnglists"]
    lists += writer.dwarf.record(elf.X86_64.pack("HBBI", 5, 8, 0, 0))
    for number in range(unit_count):
        Unit(writer, number).write()
    lists[:4] = writer.dwarf.offset(len(lists) - 4)
    sections = {**sections_without_dwarf(), **writer.dwarf.sections()}
    # A linker lists global symbols in the order of its hash table.
    symbols = sorted(writer.symbols, key=lambda _: writer.chance.random())
    text = range(elf.TEXT, writer.address)
    if is_module:
        leave_to_relocations(sections, spacing=11)
        text = range(writer.address - MODULE_START)
        symbols = [replace(s, address=s.address - MODULE_START) for s in symbols]
        writer.program.starts = [start - MODULE_START for start in writer.program.starts]
    elf.write_elf(path, sections, symbols, text=text, relocatable=is_module)
    return writer.program
