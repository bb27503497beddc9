"""Any byte of a variable gives its name and its declaration."""

import itertools
from pathlib import Path

import pytest
from harness import (
    BARE,
    ask,
    build,
    bytes_of,
    line_of,
    run,
    sh,
    stack,
    stacks,
    start_of,
    strip_to_debug_file,
    symbol_table,
    write,
)

from testkit.dwarf import Die, Dwarf, Lines
from testkit.elf import STT_OBJECT, TEXT, X86_64, Symbol, write_elf

C_NAMES = ["limit", "table", "hits", "calls", "banner", "corners"]


def symbol_of(binary, name):
    [symbol] = [symbol for symbol in symbol_table(binary) if name in symbol]
    return symbol


def declared(name, source="variables.c", mark=None):
    return [(name, line_of(source, mark or name))]


def every_byte(binary):
    """Returns the addresses of the C variables, and the answer for each."""
    pairs = [(a, declared(n)) for n in C_NAMES for a in bytes_of(binary, symbol_of(binary, n))]
    return [list(column) for column in zip(*pairs, strict=True)]


@pytest.mark.parametrize(
    "compiler",
    ["gcc -gdwarf-2", "gcc -g -O2 -gz", "gcc -g -flto", "gcc -gdwarf-4 -gsplit-dwarf",
     "gcc -g -gsplit-dwarf", "gcc -g -fuse-ld=gold", "clang -gdwarf-5", "clang -g -gsplit-dwarf",
     f"clang -g --target=mips-linux-gnu -fuse-ld=lld {BARE}",
     f"clang -g -O2 --target=aarch64-linux-gnu -mglobal-merge -fuse-ld=lld {BARE}"],
)  # fmt: skip
def test_every_byte(compiler):
    build(f"{compiler} -c", "variables.c", "a.o")
    sh(f"{compiler} a.o -o prog")
    addresses, expected = every_byte("prog")
    assert stacks("prog", addresses) == expected


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_without_symbols_the_type_gives_the_size(compiler):
    build(f"{compiler} -g", "variables.c")
    addresses, expected = every_byte("prog")
    after = bytes_of("prog", "banner").stop
    sh("objcopy --strip-all --keep-section='.debug_*' prog")
    assert stacks("prog", addresses) == expected
    assert stack("prog", after)[0][0] != "banner"


def test_a_stripped_file_with_debug_and_dwz_files():
    build("gcc -g", "variables.c")
    addresses, expected = every_byte("prog")
    sh("cp prog twin; dwz -m common.debug -M common.debug prog twin")
    strip_to_debug_file("prog", "prog.debug")
    assert stacks("prog", addresses) == expected


def test_a_pe_file():
    build("x86_64-w64-mingw32-gcc -g", "variables.c", "prog.exe")
    start = start_of("prog.exe", "table")
    assert stacks("prog.exe", [start, start + 95]) == [declared("table")] * 2


@pytest.mark.parametrize("flags", ["", "-fdata-sections"])
def test_a_module(flags):
    build(f"gcc -g -c {flags}", "variables.c", "mod.ko")
    queries = [f"{symbol_of('mod.ko', name)}+3" for name in C_NAMES]
    assert stacks("mod.ko", queries) == [declared(name) for name in C_NAMES]


def test_in_an_object_variables_do_not_hide_code_at_the_same_address():
    write("a.c", "char data[64] = {1};\nint f(int v) { return data[v]; }\n")
    sh("gcc -g -ffunction-sections -c a.c")
    assert stacks("a.o", [0, 1, 63]) == [[("data", "a.c:1")], [("f", "a.c:2")], [("data", "a.c:1")]]


@pytest.mark.parametrize("compiler", ["g++ -g", "g++ -g -O2 -fdebug-types-section", "clang++ -g"])
def test_cxx(compiler):
    build(f"{compiler} -std=c++17", "variables.cc")
    names = {
        "depth": "disk::depth",
        "count": "disk::Queue::count",
        "spare": "disk::Pool<int>::spare",
    }
    for mark, name in names.items():
        found = stack("prog", f"{symbol_of('prog', mark)}+1", "-C")
        # gcc gives a static member the line of its definition, and clang that in its class.
        in_class = mark == "count" and "clang" in compiler
        assert found == declared(name, "variables.cc", "member" if in_class else mark)
    for mark in ("inlined", "nested"):
        [(name, place)] = stack("prog", f"{symbol_of('prog', mark)}+1", "-C")
        assert name.endswith(mark) and place == line_of("variables.cc", mark)

    vtable = "-Cfp -e prog _ZTVN4disk5QueueE+16"
    assert ask(vtable) == "vtable for disk::Queue at ??:?\n"
    assert b"does not describe this variable" in run(f"--explain {vtable}").stderr


def test_fortran_modules_and_common_blocks():
    write("a.f90", """module m
        integer :: grid(3, 0:4) = 1
        end module
        subroutine s()
        integer :: first, second(2)
        common /shared/ first, second
        second(1) = first
        end subroutine
    """)  # fmt: skip
    sh("gfortran -g -shared -fPIC a.f90 -o prog")
    found = stacks("prog", ["__m_MOD_grid+59", "shared_+3", "shared_+11"])
    assert found == [[("__m_MOD_grid", "a.f90:2")], [("first", "a.f90:5")], [("second", "a.f90:5")]]


def test_a_symbol_without_dwarf_gives_the_name():
    build("gcc", "variables.c")
    assert stacks("prog", ["limit+0", "table+95"]) == [[("limit", "??:?")], [("table", "??:?")]]


def test_the_first_unit_wins_whatever_was_asked_before():
    write("a.c", "__attribute__((weak)) int config[1] = {1};\nint main(void) { return *config; }")
    write("b.c", "\n\n\nint config[4] = {2};\nint last = 3;")
    sh("gcc -g a.c b.c -o prog")
    expected = {"config+0": "a.c:1", "config+15": "a.c:1", "last+0": "b.c:5"}
    for order in itertools.permutations(expected):
        assert [frames[0][1] for frames in stacks("prog", order)] == [expected[q] for q in order]


def test_an_empty_variable_yields_to_the_one_at_its_address():
    write("a.c", "struct {} key = {};\nint value = 0;\nint main(void) { return value; }")
    sh("gcc -g -fno-toplevel-reorder -fno-zero-initialized-in-bss a.c -o prog")
    assert start_of("prog", "key") == start_of("prog", "value")
    assert stack("prog", "value+0") == [("value", "a.c:2")]


def test_a_discarded_variable_does_not_answer_for_memory_at_0():
    write("a.c", "char unused[64] = {1};\nint live = 2;\nint main(void) { return live; }")
    write("pad.s", ".section .data.pad\n.globl pad\npad: .skip 32\n")
    write("fw.ld", "SECTIONS { .data 0 : { *(.data.pad) *(.data*) } .text 0x1000 : { *(.text*) } }")
    sh("gcc -g -fdata-sections -c a.c pad.s; ld --gc-sections -emain -upad -Tfw.ld *.o -o prog")
    assert [frames[0][0] for frames in stacks("prog", [0, 8, "live+0"])] == ["pad", "pad", "live"]


def test_constants_among_the_code():
    write("fw.ld", "SECTIONS { .text 0x1000 : { *(.text*) *(.rodata*) } .data : { *(.data*) } }")
    build(f"gcc -g {BARE} -T fw.ld", "variables.c")
    assert stack("prog", "banner+4") == declared("banner")


def test_pieces_and_locations_that_are_no_address():
    def variable(name, expression):
        return Die("variable", name=("string", name), decl_file=("data1", 1),
                   decl_line=("data1", 7), location=("exprloc", expression))  # fmt: skip

    def at(offset):
        return b"\3" + X86_64.uint(TEXT + offset, 8)

    piece, stack_value, thread_local = b"\x93\4", b"\x9f", b"\xe0"
    children = [
        variable("split", at(0) + piece + piece + at(8) + piece),
        variable("pointer", at(16) + stack_value),
        variable("local", at(24) + thread_local),
    ]
    dwarf = Dwarf()
    dwarf.listed_unit("a.c", children, [Lines([(TEXT + 64, 1)], TEXT + 65)])
    symbols = [Symbol(f"s{n}", TEXT + 8 * n, 4, STT_OBJECT) for n in range(4)]
    write_elf(Path("prog"), dwarf.sections(), symbols)
    found = stacks("prog", range(TEXT + 3, TEXT + 32, 8))
    assert found == [[("split", "a.c:7")]] * 2 + [[("s2", "??:?")], [("s3", "??:?")]]


@pytest.mark.parametrize("sibling", ["right", 0, 11, 0x7FFFFFFF])
def test_a_type_is_jumped_over_only_by_a_sibling_that_leads_forward(sibling):
    """The members make the unit long enough for the scan's quick path."""
    location = b"\3" + X86_64.uint(TEXT, 8)
    variable = Die("variable", name=("string", "after"), decl_file=("data1", 1),
                   decl_line=("data1", 7), location=("exprloc", location))  # fmt: skip
    members = [Die("member", byte_size=("data4", 1)) for _ in range(100)]
    link = ("ref4", variable if sibling == "right" else sibling)
    dwarf = Dwarf()
    children = [Die("structure_type", *members, sibling=link), variable]
    dwarf.listed_unit("a.c", children, [Lines([(TEXT + 64, 1)], TEXT + 65)])
    write_elf(Path("prog"), dwarf.sections(), [Symbol("after", TEXT, 4, STT_OBJECT)])
    assert stack("prog", TEXT + 3) == [("after", "a.c:7")]
