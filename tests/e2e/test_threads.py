"""Batches and background inflation. CI runs these under ThreadSanitizer too."""

import random
import zlib
from pathlib import Path

import pytest
from harness import as_lines, ask, build, stacks, with_preload, write

from testkit.dwarf import Die, Dwarf, Lines, function, inlined
from testkit.elf import TEXT, compressed, write_elf

UNITS = 1100
REFUSE_THREADS = "int pthread_create(void) { return 11; }"
FORBID_THREADS = "void abort(void); int pthread_create(void) { abort(); }"


def many_units(compress):
    """Each unit inlines a function that is named in the unit before it. Half are in no aranges."""
    dwarf = Dwarf()
    origin = Die("subprogram", name=("strp", "shared0"))
    dwarf.unit(Die("compile_unit", origin))
    for n in range(UNITS):
        low = TEXT + 16 * n
        call = inlined("", low, 8, 5)
        call.attributes[0] = ("abstract_origin", ("ref_addr", origin))
        origin = Die("subprogram", name=("strp", f"shared{n + 1}"))
        children = [
            Die("variable", location=("block", bytes(2000))),
            origin,
            function(f"f{n}", low, 16, call),
        ]
        offset = dwarf.unit(dwarf.root(f"{n}.c", children, [Lines([(low, n + 1)], low + 16)]))
        if n % 2:
            dwarf.aranges(offset, [(low, low + 16)])
    sections = dwarf.sections()
    if compress:
        sections = {name: compressed(zlib.compress(s), len(s)) for name, s in sections.items()}
    return write_elf(Path("prog"), sections)


def expected(n):
    return f"shared{n} at {n}.c:{n + 1}\n (inlined by) f{n} at {n}.c:5\n"


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("threads", [True, False])
def test_a_batch_keeps_its_order(compress, threads):
    many_units(compress)
    order = random.Random(1).choices(range(UNITS), k=5000)
    env = None if threads else with_preload(REFUSE_THREADS)
    output = ask(
        "-fips -e prog", as_lines([TEXT + 16 * n for n in order] + [TEXT + 0xFFFF]), env=env
    )
    assert output == "".join(map(expected, order)) + "?? ??:0\n"


def test_units_share_one_line_table():
    dwarf = Dwarf()
    rows = [Lines([(TEXT + n, n + 1) for n in range(40_000)], TEXT + 40_000)]
    shared = ("sec_offset", dwarf.line_table("all.c", rows))
    for low in range(TEXT, TEXT + 40_000, 100):
        extent = [Lines([(low, 0)], low + 100)]
        dwarf.unit(dwarf.root("a.c", [function(f"f{low}", low, 100)], extent, stmt_list=shared))
    write_elf(Path("prog"), dwarf.sections())
    starts = range(TEXT, TEXT + 40_000, 100)
    assert stacks("prog", starts) == [[(f"f{low}", f"all.c:{low - TEXT + 1}")] for low in starts]
    assert ask("--all -e prog").count("all.c") == 40_000


def test_leaving_while_a_section_inflates():
    assert ask(f"-fips -e {many_units(compress=True)} {TEXT + 16:x}") == expected(1)


def test_a_few_addresses_start_no_thread():
    many_units(compress=False)
    output = ask(
        f"-fips -e prog {TEXT:x} {TEXT + 16:x} {TEXT + 0xFFFF:x}", env=with_preload(FORBID_THREADS)
    )
    assert output == expected(0) + expected(1) + "?? ??:0\n"


def test_nothing_inflates_before_a_query_needs_dwarf():
    many_units(compress=True)
    env = with_preload(FORBID_THREADS)
    assert ask("-e prog", "", env=env) == ""
    assert ask("-e prog", ",\n", env=env) == "??:0\n"


def test_workers_open_split_units_and_symbols():
    stores = "port = 1;" * 800
    for n in range(8):
        write(
            f"u{n}.c",
            f"extern volatile int port; void f{n}(void) {{ port = 2; }}"
            f" void dead{n}(void) {{ {stores} }}",
        )
    keep = ",".join(f"-u,f{n}" for n in range(8))
    build(
        f"gcc -O2 -g -gsplit-dwarf -ffunction-sections -Wl,--gc-sections,{keep} u?.c", "inlines.c"
    )
    found = stacks("prog", [f"f{n}+0" for n in range(8)] * 20)
    assert found == [[(f"f{n}", f"u{n}.c:1")] for n in range(8)] * 20
