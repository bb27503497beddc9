"""Code that the linker discarded never answers, and never hides live code."""

from pathlib import Path

import pytest
from harness import (
    NOT_FOUND,
    ask,
    build,
    bytes_of,
    check_inlines,
    section_bytes,
    sh,
    stack,
    stacks,
    start_of,
    symbol_table,
    write,
)

from testkit.dwarf import Dwarf, Lines, function
from testkit.elf import TEXT, Symbol, write_elf

STORES = "".join(f"port = {n};\n" for n in range(1200))


def check_only_live_code_answers(dead_names, addresses, is_dead_place):
    for frames in stacks("prog", addresses):
        assert not any(name in dead_names or is_dead_place(place) for name, place in frames)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize(
    "compiler", ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5"]
)
@pytest.mark.parametrize("same_unit", [False, True])
def test_large_dead_functions_reach_over_live_ones_in_a_pie(linker, compiler, same_unit):
    """They share a section, so gold leaves all but the first at 0 plus an addend."""
    dead = "extern volatile int port;\n" + '#define DEAD __attribute__((section(".text.dead")))\n'
    dead += "static inline __attribute__((always_inline)) void dead_inline(void) { port++; }\n"
    dead += "".join(
        f"DEAD void dead{n}(void) {{ dead_inline(); port = {n}; }}\n" for n in range(300)
    )
    write("dead.h", dead + f"void dead_large(void) {{ {STORES} }}")
    extra = "-include dead.h" if same_unit else "-x c dead.h"
    build(
        f"{compiler} -O1 -ffunction-sections -fuse-ld={linker} -Wl,--gc-sections {extra}",
        "inlines.c",
    )
    check_inlines("prog")
    names = {"dead_large", "dead_inline", *(f"dead{n}" for n in range(300))}
    check_only_live_code_answers(names, range(0x5000), lambda place: place.startswith("dead.h"))
    assert "dead.h" not in ask("--all -e prog")


@pytest.mark.parametrize("same_unit", [False, True])
@pytest.mark.threads
def test_gold_leaves_dead_code_wholly_within_live_code(same_unit):
    """Bytes without DWARF come first in the dead section, so nothing of it starts at 0."""
    command = "gcc -O1 -g -ffunction-sections -fuse-ld=gold -Wl,--gc-sections"
    addend = start_of(build(command, "inlines.c"), "drive") + 2
    write("dead.h", f"""__asm__(".pushsection .text.dead; .skip {addend}; .popsection");
        extern volatile int port; void dead(void) {{ port = 1; }}""")  # fmt: skip
    build(f"{command} {'-include' if same_unit else '-x c'} dead.h", "inlines.c")
    check_inlines("prog")
    check_only_live_code_answers({"dead"}, section_bytes("prog"), lambda place: "dead" in place)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_comdat_leftovers(linker):
    write("shared.h", f"extern volatile int port;\ninline void shared() {{\n{STORES} }}\n")
    write("a.cc", '#include "shared.h"\nvoid (*a)() = shared;\n')
    write("b.cc", '#include "shared.h"\nvoid (*b)() = shared;\n')
    build("gcc -O2 -g -c", "inlines.c", "main.o")
    sh(f"g++ -g -c a.cc && g++ -g -O1 -c b.cc && g++ -fuse-ld={linker} main.o a.o b.o -o prog")
    check_inlines("prog")
    check_only_live_code_answers(
        {"_Z6sharedv"}, bytes_of("prog", "_start"), lambda p: "shared" in p
    )
    assert stack("prog", "_Z6sharedv+0") == [("_Z6sharedv", "shared.h:2")]


FIRMWARE = """volatile int port;
    void unused_small(void) { port = 1; }
    __attribute__((section(".boot"))) void reset(void) { port = 2; }
    void unused_same(void) { port = 3; }
    void unused_large(void) { port = 1; port = 2; port = 3; port = 4; port = 5; port = 6; }
    void blink(void) { port ^= 1; }
    __attribute__((section(".vectors"))) void (*const vectors[])(void) = {reset, blink};
"""


@pytest.mark.parametrize("compiler", ["clang --target=thumbv7m-none-eabi", "gcc -fno-pie"])
@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("order", ["*(.vectors) *(.boot)", "*(.boot) *(.vectors)"])
def test_firmware_at_address_0(compiler, version, order):
    write(
        "fw.ld",
        f"SECTIONS {{ .text 0 : {{ {order} *(.text*) }} .bss 0x20000000 : {{ *(.bss*) }} "
        "/DISCARD/ : { *(.ARM.exidx*) } }",
    )
    sh(f"{compiler} -O1 -gdwarf-{version} -ffunction-sections -c {write('fw.c', FIRMWARE)}")
    sh(f"ld.{'lld' if 'clang' in compiler else 'bfd'} --gc-sections -evectors -Tfw.ld fw.o -o prog")
    for name, line in (("reset", 3), ("blink", 6)):
        start, size = symbol_table("prog")[name]
        addresses = (
            range(start & ~1, (start & ~1) + size)
            if "clang" in compiler
            else bytes_of("prog", name)
        )
        assert {tuple(frames) for frames in stacks("prog", addresses)} == {
            ((name, f"fw.c:{line}"),)
        }
    names = {"unused_small", "unused_same", "unused_large"}
    check_only_live_code_answers(names, range(256), lambda place: place[-2:] in (":2", ":4", ":5"))


def test_dead_assembler_before_the_live_one_at_address_0():
    write("dead.s", '.section .text.dead,"ax"\nunused: nop\nret\n')
    write("boot.s", '.section .boot,"ax"\n.globl start\nstart: nop\nnop\nnop\nret\n')
    write("fw.ld", "SECTIONS { .text 0 : { *(.boot) *(.text*) } }")
    sh("gcc -g -c dead.s boot.s; ld.lld --gc-sections -e start -T fw.ld dead.o boot.o -o prog")
    assert stacks("prog", [0, 1]) == [[("start", "boot.s:3")], [("start", "boot.s:4")]]


def test_a_live_suspect_whose_cold_part_touches_it():
    write("a.c", """void abort(void); volatile int port;
        static inline void check(void) { if (port) abort(); }
        int main(void) { check(); }""")  # fmt: skip
    sh("gcc -O2 -g -fno-align-functions -fuse-ld=gold a.c -o prog")
    assert bytes_of("prog", "main.cold").stop == start_of("prog", "main")
    assert stack("prog", "main+0") == [("check", "a.c:2"), ("main", "a.c:3")]


def test_assembler_at_address_0():
    write("boot.s", '.section .boot,"ax"\n.globl start\nstart:\n nop\n call main\n')
    write("fw.ld", "SECTIONS { .text 0 : { *(.boot) *(.text*) } }")
    write("dead.c", f"extern volatile int port; void dead(void) {{ {STORES} }}")
    flags = "-nostdlib -static -Wl,--gc-sections,-e,start,-T,fw.ld,-z,noexecstack,--build-id=none"
    build(f"gcc -O2 -g -ffunction-sections {flags} dead.c boot.s", "inlines.c")
    assert stacks("prog", [0, 1]) == [[("start", "boot.s:4")], [("start", "boot.s:5")]]
    check_inlines("prog")


@pytest.mark.parametrize("tombstone", [0, 1, 0x40, 2**64 - 2, 2**64 - 1])
@pytest.mark.parametrize("symbols", [[], [Symbol("live", TEXT, 16)]])
def test_tombstones(tombstone, symbols):
    dwarf = Dwarf()
    size = TEXT + 0x100
    functions = [function("dead", tombstone, size), function("live", TEXT, 16)]
    dead = Lines([(tombstone, 90), (tombstone + TEXT + 4, 91)], tombstone + size)
    dwarf.listed_unit("a.c", functions, [dead, Lines([(TEXT, 3)], TEXT + 16)])
    write_elf(Path("prog"), dwarf.sections(), symbols)
    live, after = stacks("prog", [TEXT + 8, TEXT + 32])
    assert live == [("live", "a.c:3")]
    assert after == ([("live", "??:?")] if symbols else NOT_FOUND)
