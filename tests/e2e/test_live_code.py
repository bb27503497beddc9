"""Live code answers wherever it lies, and however oddly it is described."""

import re
from pathlib import Path

import pytest
from harness import (
    BARE,
    POKE,
    ask,
    build,
    bytes_of,
    check_inlines,
    section_bytes,
    sh,
    stack,
    stacks,
    symbol_table,
    write,
)

from testkit import dwarf as dwarf_names
from testkit.dwarf import Die, Dwarf, Lines, function, inlined
from testkit.elf import TEXT, Symbol, write_elf

LATE_ROW = """.globl mix; .type mix, @function
mix: .byte 0xf3, 0x0f, 0x1e, 0xfa
    ret
    .size mix, . - mix
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_gold_and_a_first_row_inside_a_function(compiler):
    sh(f"{compiler} -g -shared -nostdlib -fuse-ld=gold {write('mix.S', LATE_ROW)} -o prog")
    assert stack("prog", "mix+4") == [("mix", "mix.S:3")]
    assert "mix.S:3" in ask("--all -e prog")


@pytest.mark.parametrize("language", [0x0C, 0x18])
def test_gold_and_functions_that_start_before_their_symbols(language):
    """As GHC's do. The sequence also ends inside a symbol."""
    text = range(0x1000, 0x1100)
    dwarf = Dwarf()
    functions = [function("a_info", 0xFFF, 0x21), function("b_info", 0x102F, 0x11)]
    lines = Lines([(0xFFF, 3), (0x102F, 7)], 0x1040)
    dwarf.unit(dwarf.root("a.hs", functions, [lines], language=("data1", language)))
    symbols = [Symbol("a_info", 0x1000, 0x30), Symbol("b_info", 0x1030, 0x20)]
    sections = {**dwarf.sections(), ".note.gnu.gold-version": bytes(4)}
    write_elf(Path("prog"), sections, symbols, text=text)
    assert stacks("prog", [0x1000, 0x1030]) == [[("a_info", "a.hs:3")], [("b_info", "a.hs:7")]]


@pytest.mark.parametrize("flags", [BARE, "-pie -fPIE", "-pie -fPIE -fuse-ld=gold", "-c"])
def test_code_in_a_read_only_section(flags):
    build(f"gcc -O1 -g {flags}", "inlines.c")
    sh("objcopy --rename-section .text=.flash,alloc,load,readonly,contents prog")
    check_inlines("prog", bytes_of("prog", "drive"), "-j .flash" if flags == "-c" else "")
    assert POKE[0][1] in ask("--all -e prog")


@pytest.mark.parametrize("flags", ["a", "aw"])
def test_data_section_whose_code_only_a_line_table_describes(flags):
    write("a.c", "int main(void) { return 0; }")
    sh("gcc -g -S a.c")
    with open("a.s", "a") as source:
        source.write('.section .flash,"ax"\n.globl boot\nboot:\n.loc 1 40\nnop\nret\n')
    sh(f"gcc {BARE} a.s -o prog")
    sh(f"objcopy --set-section-flags .flash=alloc,load{',readonly' * (flags == 'a')} prog")
    assert stack("prog", "boot+1") == [("boot", "a.c:40")]


OVERLAYS = ("draw", "play", "save")


def link_overlays(compiler, units, step):
    """Each has three functions, of which one is static. Returns where each is written."""
    places = {}
    for number, name in enumerate(OVERLAYS):
        file = "all.c" if units == "one" else f"{name}.c"
        helper = f"{name}_helper" if units == "one" else "helper"
        stores = "port = 1;" * (1 + number * step)
        mark = f'__attribute__((section(".ov_{name}"), used, noinline))'
        with open(file, "a") as source:
            source.write("extern volatile int port;\n")
            for kind, symbol in (("static", helper), ("", name), ("", f"{name}_end")):
                source.write(f"{mark} {kind} void {symbol}(void) {{ {stores} }}\n")
                source.flush()
                line = len(Path(file).read_text().splitlines())
                places.setdefault(name, set()).add((symbol, f"{file}:{line}"))
    write("main.c", "volatile int port; int main(void) { return 0; }")
    # The sections are in another order than the units.
    sections = " ".join(f".ov_{name} {{ *(.ov_{name}) }}" for name in ("play", "save", "draw"))
    write("fw.ld", f"""SECTIONS {{ . = 0x10000; .text : {{ *(.text*) }}
        OVERLAY 0x20000 : AT(0x30000) {{ {sections} }}
        . = 0x40000; .bss : {{ *(.bss) }} /DISCARD/ : {{ *(.eh_frame) }} }}""")  # fmt: skip
    sh(f"{compiler} -O1 -g {BARE} -Wl,--build-id=none,-T,fw.ld *.c -o prog")
    return places


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("units", ["one", "several"])
@pytest.mark.parametrize("step", [0, 2])
def test_overlays(compiler, units, step):
    places = link_overlays(compiler, units, step)
    for name in OVERLAYS:
        offsets = range(len(section_bytes("prog", f".ov_{name}")))
        found = stacks("prog", offsets, f"-j .ov_{name}")
        assert {frames[0] for frames in found} == places[name]
        [(symbol, place)] = stack("prog", f"{name}+1")
        assert symbol == name and (symbol, place) in places[name]
        listed = re.findall(r"\w+\.c:\d+", ask(f"--all -s -j .ov_{name} -e prog"))
        assert set(listed) == {place for _, place in places[name]}
    assert stack("prog", 0x20000)[0] in places["play"]


def test_overlays_without_symbols_go_by_extent():
    places = link_overlays("gcc", "several", 2)
    offsets = {name: symbol_table("prog")[name][0] - 0x20000 for name in OVERLAYS}
    sh("objcopy --strip-all --keep-section='.debug*' prog")
    for name, offset in offsets.items():
        assert stack("prog", offset, f"-j .ov_{name}")[0] in places[name]


def test_a_second_unit_answers_where_the_first_only_claims():
    dwarf = Dwarf()
    for name, functions in (("a.c", []), ("b.c", []), ("c.c", [function("c", TEXT + 32, 16)])):
        offset = dwarf.unit(dwarf.root(name, functions, [Lines([(TEXT, 3)], TEXT + 16)]))
        dwarf.aranges(offset, [(TEXT, TEXT + 64)])
    write_elf(Path("prog"), dwarf.sections())
    assert stack("prog", TEXT + 40) == [("c", "??:?")]


def test_a_function_in_a_partial_unit(monkeypatch):
    monkeypatch.setitem(dwarf_names.TAGS, "partial_unit", 0x3C)
    dwarf = Dwarf()
    dwarf.unit(Die("partial_unit", function("shared", TEXT + 32, 16)))
    offset = dwarf.unit(dwarf.root("a.c", [], [Lines([(TEXT, 3)], TEXT + 16)]))
    dwarf.aranges(offset, [(TEXT, TEXT + 64)])
    write_elf(Path("prog"), dwarf.sections())
    assert stack("prog", TEXT + 40) == [("shared", "??:?")]


def test_a_nested_function_in_a_unit_without_ranges_or_rows():
    dwarf = Dwarf()
    after = Die("variable")
    outer = function("outer", TEXT, 16, function("inner", TEXT + 32, 16), sibling=("ref4", after))
    dwarf.unit(Die("compile_unit", outer, after), passes=2)
    write_elf(Path("prog"), dwarf.sections())
    assert stack("prog", TEXT + 40) == [("inner", "??:?")]


def test_an_inlined_call_outside_its_function():
    dwarf = Dwarf()
    outer = function("outer", TEXT, 16, inlined("cold", TEXT + 32, 16, 5))
    dwarf.listed_unit("a.c", [outer], [Lines([(TEXT, 3), (TEXT + 32, 9)], TEXT + 48)])
    write_elf(Path("prog"), dwarf.sections())
    assert stack("prog", TEXT + 40) == [("cold", "a.c:9"), ("outer", "a.c:5")]


def test_ranges_that_start_before_their_section():
    dwarf = Dwarf()
    lines = Lines([(TEXT - 64, 3)], TEXT + 16)
    dwarf.listed_unit("a.c", [function("early", TEXT - 64, 80)], [lines])
    write_elf(Path("prog"), dwarf.sections())
    assert stack("prog", TEXT) == [("early", "a.c:3")]


def test_an_object_whose_dwarf_needs_no_relocation():
    dwarf = Dwarf()
    functions = [function("first", 0, 16), function("second", 16, 16)]
    dwarf.listed_unit("a.c", functions, [Lines([(0, 3), (16, 7)], 32)])
    symbols = [Symbol("first", 0, 16), Symbol("second", 16, 16)]
    image = bytearray(
        write_elf(Path("a.o"), dwarf.sections(), symbols, text=range(32)).read_bytes()
    )
    image[16] = 1  # ET_REL
    Path("a.o").write_bytes(image)
    assert stacks("a.o", [0, 16]) == [[("first", "a.c:3")], [("second", "a.c:7")]]


def test_one_address_finds_the_last_byte_of_an_undeclared_sequence():
    """A lone address first measures the sequences, so this has each way to advance."""
    opcodes = {
        b"\x08": 17,  # const_add_pc
        b"\x09\x02\x01": 0x102,  # fixed_advance_pc
        b"\x02\x81\x01": 129,  # advance_pc
        b"\x02\x7f": 127,
        b"\x05\x82\x02\x00\x02\x04\x02\x0c\x02\x0a": 0,  # operands that look like advance_pc
        b"\xf3": 16,  # a special opcode
    }
    dwarf = Dwarf()
    lines = Lines([(TEXT, 3)], TEXT + 1, b"".join(opcodes))
    dwarf.unit(dwarf.root("a.c", [], [lines], ranges=("sec_offset", dwarf.range_list([(8, 9)]))))
    write_elf(Path("prog"), dwarf.sections())
    last = TEXT + sum(opcodes.values())
    assert stack("prog", last) == [("??", "a.c:4")]
    assert stack("prog", last + 1) == [("??", "??:0")]


def test_one_address_finds_a_row_above_the_end_of_its_sequence():
    step_back = b"\x02\x40\x01\x00\x09\x02" + (TEXT + 8).to_bytes(8, "little") + b"\x01"
    dwarf = Dwarf()
    lines = Lines([(TEXT, 3)], TEXT + 1, step_back)
    dwarf.unit(dwarf.root("a.c", [], [lines], ranges=("sec_offset", dwarf.range_list([(8, 9)]))))
    size = 0x20000
    write_elf(
        Path("prog"), dwarf.sections(), [Symbol("f", TEXT, size)], text=range(TEXT, TEXT + size)
    )
    last = TEXT + 0x40 + 0xFFFF
    expected = [[("f", "a.c:3")], [("f", "??:?")]]
    assert [stack("prog", last), stack("prog", last + 1)] == expected
    assert stacks("prog", [TEXT, last, last + 1])[1:] == expected


@pytest.mark.parametrize("address", [0, 0x20000])
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_overlays_of_assembler_and_of_inlined_calls(address, linker):
    write("boot.s", '.section .boot,"ax"\n.globl boot\nboot: nop\nret\n')
    write("idle.s", '.section .idle,"ax"\n\n\n.globl idle\nidle: nop\nnop\nret\n')
    write("fw.ld", f"""SECTIONS {{ OVERLAY {address} : AT(0x30000) {{
        .idle {{ *(.idle) }} .drive {{ *(.text.drive) }} .boot {{ *(.boot) }} }}
        . = 0x40000; .text : {{ *(.text*) }} .bss : {{ *(.bss*) }}
        /DISCARD/ : {{ *(.eh_frame) }} }}""")  # fmt: skip
    flags = f"-fuse-ld={linker} -Wl,--build-id=none,-T,fw.ld,-z,noexecstack"
    build(f"gcc -O1 -g -ffunction-sections {BARE} {flags} boot.s idle.s", "inlines.c")
    check_inlines("prog", range(len(bytes_of("prog", "drive"))), "-j .drive")
    assert stack("prog", "boot+1") == [("boot", "boot.s:4")]
    assert stack("prog", "idle+1") == [("idle", "idle.s:6")]
