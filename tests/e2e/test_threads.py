"""Each kind of work that threads share. CI runs these under ThreadSanitizer too."""

import random
import zlib
from pathlib import Path

import pytest
from harness import ADDR2LINE, IS_FOREIGN, as_lines, ask, build, run, stacks, with_preload, write

from testkit import answers, split
from testkit.dwarf import Die, Dwarf, Lines, function, inlined
from testkit.elf import SHF_DATA, STT_OBJECT, TEXT, Symbol, allocated, compressed, write_elf

UNITS = 1100
DATA = range(0x600000, 0x600000 + 8 * UNITS)
DW_OP_ADDR, DW_LNS_NEGATE_STMT = b"\3", b"\6"
REFUSE_THREADS = "int pthread_create(void) { return 11; }"
FORBID_THREADS = "void abort(void); int pthread_create(void) { abort(); }"
# It shows two processors even on a machine with one.
EXIT_AT_A_THREAD = """
#include <string.h>
#include <unistd.h>
int pthread_create(void) { _exit(77); }
int sched_getaffinity(int pid, size_t size, char *set) { memset(set, 0, size); *set = 3; return 0; }
"""


def with_processors(count):
    return with_preload(f"""
#include <string.h>
int sched_getaffinity(int pid, size_t size, unsigned *set)
{{ memset(set, 0, size); *set = (1u << {count}) - 1; return 0; }}
""")


def variable(name, line, location):
    place = {"decl_file": ("data1", 1), "decl_line": ("udata", line)}
    return Die("variable", name=("string", name), location=("exprloc", location), **place)


def many_units(compress, line_padding=0):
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
            variable(f"v{n}", n + 1, DW_OP_ADDR + dwarf.address(DATA[8 * n])),
            origin,
            function(f"f{n}", low, 16, call),
        ]
        rows = Lines([(low, n + 1)], low + 16, DW_LNS_NEGATE_STMT * line_padding)
        offset = dwarf.unit(dwarf.root(f"{n}.c", children, [rows]))
        if n % 2:
            dwarf.aranges(offset, [(low, low + 16)])
    sections = dwarf.sections()
    if compress:
        sections = {name: compressed(zlib.compress(s), len(s)) for name, s in sections.items()}
    symbols = [Symbol(f"v{n}", DATA[8 * n], 8, STT_OBJECT, section=4) for n in range(UNITS)]
    return write_elf(Path("prog"), {".bss": allocated(DATA, SHF_DATA), **sections}, symbols)


def expected(n):
    return f"shared{n} at {n}.c:{n + 1}\n (inlined by) f{n} at {n}.c:5\n"


def expected_variable(n):
    return f"v{n} at {n}.c:{n + 1}\n"


def ask_threads(arguments, stdin="", **options):
    """Like ask(), but first shows that the work is large enough to start a thread."""
    if not IS_FOREIGN:
        env = with_preload(EXIT_AT_A_THREAD)
        assert run(arguments, stdin, env=env, **options).returncode == 77, "no thread was started"
    return ask(arguments, stdin, **options)


def some_units(count):
    return random.Random(1).choices(range(UNITS), k=count)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("threads", [True, False])
def test_a_batch_keeps_its_order(compress, threads):
    many_units(compress)
    order = some_units(5000)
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


@pytest.mark.parametrize("count", [1, 2, 16])
def test_one_address_inflates_only_its_parts_again(count):
    many_units(compress=True, line_padding=10_000)
    for n in (1, UNITS // 2 + 1, UNITS - 1):
        assert ask(f"-fips -e prog {TEXT + 16 * n:x}", env=with_processors(count)) == expected(n)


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


def test_workers_inflate_split_files():
    split.write_program(Path("prog"), 300)
    order = random.Random(1).choices(range(300), k=1000)
    output = ask_threads("-afis -e prog", as_lines(map(split.address_in, order)))
    assert answers.parse(output.encode()) == [split.answer_in(unit) for unit in order]


@pytest.mark.parametrize("compress", [False, True])
def test_writing_an_index_and_a_batch_from_it(compress):
    ask_threads(f"--write-index=index -e {many_units(compress)}")
    order = some_units(5000)
    queries = as_lines([TEXT + 16 * n for n in order] + [DATA[8 * n] for n in order])
    output = ask_threads("-fips -e index", queries)
    assert output == "".join([*map(expected, order), *map(expected_variable, order)])


@pytest.mark.parametrize("compress", [False, True])
def test_listing_all_rows(compress):
    output = ask_threads(f"--all -fips -e {many_units(compress)}")
    assert output == "".join(f"{TEXT + 16 * n:#018x}: {expected(n)}" for n in range(UNITS))


@pytest.mark.parametrize("compress", [False, True])
def test_the_first_variable_scans_all_units(compress):
    order = some_units(10)  # too few to be a threaded batch
    output = ask_threads(f"-fps -e {many_units(compress)}", as_lines(DATA[8 * n] for n in order))
    assert output == "".join(map(expected_variable, order))


@pytest.mark.parametrize("compress", [False, True])
def test_an_address_without_a_line_surveys_all_tables(compress):
    many_units(compress, line_padding=1000)
    output = ask_threads(f"-fips -e prog {TEXT + 0xFFFF:x} {TEXT + 16:x}")
    assert output == "?? ??:0\n" + expected(1)


def test_a_batch_as_llvm_symbolizer():
    many_units(compress=False)
    Path("llvm-symbolizer").symlink_to(ADDR2LINE)
    order = some_units(2000)
    queries = as_lines(f"CODE prog {TEXT + 16 * n:#x}" for n in order)
    output = ask_threads("--basenames", queries, tool="./llvm-symbolizer")
    assert output == "".join(f"shared{n}\n{n}.c:{n + 1}:0\nf{n}\n{n}.c:5:0\n\n" for n in order)


def test_a_batch_of_frames_in_a_log():
    many_units(compress=False)
    order = some_units(2000)
    log = as_lines(f"./prog()[{TEXT + 16 * n + 4:#x}]" for n in order)
    output = ask_threads("--annotate -s", log)
    added = [line.partition("-> ")[2] for line in output.splitlines() if "-> " in line]
    assert added == [line.strip() for n in order for line in expected(n).splitlines()]
