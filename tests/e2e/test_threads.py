"""Each kind of work that threads share. CI runs these under ThreadSanitizer too."""

import os
import random
import subprocess
import zlib
from pathlib import Path

import pytest
from harness import (
    ADDR2LINE,
    IS_FOREIGN,
    as_lines,
    ask,
    build,
    conversation,
    run,
    stacks,
    with_preload,
    write,
)

from testkit import answers, split
from testkit.dwarf import Die, Dwarf, Lines, function, inlined, uleb
from testkit.elf import SHF_DATA, STT_OBJECT, TEXT, Symbol, allocated, compressed, write_elf

pytestmark = pytest.mark.threads

UNITS = 1100
DATA = range(0x600000, 0x600000 + 8 * UNITS)
DW_OP_ADDR, DW_OP_PLUS_UCONST, DW_LNS_NEGATE_STMT = b"\3", b"\x23", b"\6"
REFUSE_THREADS = "int pthread_create(void) { return 11; }"
FORBID_THREADS = "void abort(void); int pthread_create(void) { abort(); }"
# It shows two processors even on a machine with one.
EXIT_AT_A_THREAD = """
#include <string.h>
#include <unistd.h>
int pthread_create(void) { _exit(77); }
int sched_getaffinity(int pid, size_t size, char *set) { memset(set, 0, size); *set = 3; return 0; }
"""


def with_processors(count, more=""):
    return with_preload(f"""
{more}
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


@pytest.mark.parametrize("count", [1, UNITS])
def test_zlib_inflates_where_isal_cannot_be_loaded(count):
    write("lib/libisal.so.2", "not a library")
    order = some_units(count)
    queries = as_lines(DATA[8 * n] for n in order)
    output = ask(
        f"-fps -e {many_units(True)}", queries, env={**os.environ, "LD_LIBRARY_PATH": "lib"}
    )
    assert output == "".join(map(expected_variable, order))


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


def test_workers_seek_split_files_that_have_moved_or_gone():
    split.write_program(Path("prog"), 300)
    Path("tree/below").mkdir(parents=True)
    files = sorted(Path().rglob("*.dwo"))
    for file in files[::3]:
        file.rename(Path("tree/below") / file.name)
    for file in files[1::30]:
        file.unlink()
    queries = as_lines(map(split.address_in, range(300)))
    found = answers.parse(run("-afis --search=tree -e prog", queries).stdout)
    assert len(found) == 300
    assert sum(a != split.answer_in(unit) for unit, a in enumerate(found)) == len(files[1::30])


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
@pytest.mark.parametrize("count", [10, 500])  # too few to be a threaded batch, and enough
def test_the_first_variable_scans_all_units(compress, count):
    order = some_units(count)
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


def awkward_names():
    """Some names are too long for a worker's stack, and one for its buffer."""
    names = [f"_ZN5space{len(str(n)) + 1}f{n}Ev" for n in range(300)]
    names += [f"_D{'1a' * 3000}i", "x" * 600_000, "new\nline"]
    names += [f"_Z1fIiEvFvNSa{'IE' * 200}E{'RT_' * 140}ESDC_", f"_Z1f{'P' * 1000}i"]
    names += [f"_D1a{'P' * 2000}i", f"_RINvC1a1b{'R' * 1000}uE", f"_Z1f{'1aI' * 240}i{'E' * 240}"]
    dwarf = Dwarf()
    for n, name in enumerate(names):
        low = TEXT + 32 * n
        dwarf.listed_unit(f"{n}.c", [function(name, low, 16)], [Lines([(low, n % 7)], low + 16)])
    symbols = [Symbol(name, TEXT + 32 * n, 32) for n, name in enumerate(names)]
    write_elf(Path("prog"), dwarf.sections(), symbols)
    return [*range(TEXT, TEXT + 32 * len(names), 8), ",", f"{names[1]}+1/1", 1]


@pytest.mark.parametrize("flags", ["-afiC", "-fCp --json", "-f --explain", "-fC -r"])
def test_the_bytes_are_the_same_for_any_number_of_threads(flags):
    queries = awkward_names()
    queries = as_lines(queries * 2 + queries[:1000] * 32)
    results = set()
    for count in (1, 2, 16):
        env = with_processors(count)
        assert ask("--write-index=index -e prog", env=env) == ""
        runs = [run(f"{flags} -e {file}", queries, env=env) for file in ("prog", "index")]
        assert all(result.returncode == 0 for result in runs)
        assert runs[0].stdout == runs[1].stdout
        results.add((runs[0].stdout, runs[0].stderr, Path("index").read_bytes()))
    assert len(results) == 1


def ask_one_by_one(client, units):
    for n in units:
        client.send(f"{TEXT + 16 * n:x}\n")
        assert f"{client.line()}\n{client.line()}\n" == expected(n)


@pytest.mark.parametrize(("count", "more"), [(1, FORBID_THREADS), (2, ""), (16, "")])
def test_units_are_read_ahead_only_with_a_spare_processor(count, more):
    many_units(compress=False)
    with conversation("-fips -e prog", env=with_processors(count, more)) as client:
        ask_one_by_one(client, some_units(600))
        client.send(f"{DATA[80]:x}\n")
        assert f"{client.line()}\n" == expected_variable(10)


def test_reading_ahead_stops_when_the_client_does():
    """Reading the last unit would draw a warning."""
    dwarf = Dwarf()
    for n, low in enumerate(range(TEXT, TEXT + 16 * UNITS, 16)):
        dwarf.listed_unit(f"{n}.c", [], [Lines([(low, 1)], low + 16)])
    sections = dwarf.sections()
    write_elf(Path("prog"), {**sections, ".debug_line": sections[".debug_line"][:-8]})
    with conversation("-s -e prog", env=with_processors(2)) as client:
        for n in range(200):
            client.send(f"{TEXT + 16 * n:x}\n")
            assert client.line() == f"{n}.c:1"
        assert b"warning" in run(f"-e prog {TEXT + 16 * (UNITS - 1):x}").stderr
        assert client.process.communicate() == (b"", b"")


@pytest.mark.parametrize("count", [1, 16])
def test_one_address_goes_to_the_first_root_that_claims_it(count):
    dwarf = Dwarf()
    padding = Die("variable", location=("block", bytes(120_000)))
    for n, slot in enumerate([*range(149, -1, -1), *range(150)]):
        low = TEXT + 16 * slot
        dwarf.unit(dwarf.root(f"{n}.c", [padding], [Lines([(low, 1)], low + 16)]))
    write_elf(Path("prog"), dwarf.sections())
    env = with_processors(count)
    for slot in (0, 1, 70, 149):
        assert ask(f"-s -e prog {TEXT + 16 * slot:x}", env=env) == f"{149 - slot}.c:1\n"


def test_one_variable_is_found_by_its_bytes_as_by_a_scan():
    dwarf = Dwarf()
    padding = Die("variable", location=("block", bytes(700_000)))
    places = {
        "plain": dwarf.address(DATA[4000]),
        "merged": dwarf.address(DATA[0]) + DW_OP_PLUS_UCONST + uleb(4016),
        "twice": dwarf.address(DATA[0]) + (DW_OP_PLUS_UCONST + uleb(2016)) * 2,
        "far": dwarf.address(DATA[5000]),
    }
    for line, (name, place) in enumerate(places.items(), 1):
        dwarf.unit(dwarf.root("a.c", [padding, variable(name, line, DW_OP_ADDR + place)], []))
    starts = {"plain": 4000, "merged": 4016, "twice": 4032, "bare": 4100, "far": 5000}
    symbols = [
        Symbol(name, DATA[at], 3000 if name == "far" else 8, STT_OBJECT, section=4)
        for name, at in starts.items()
    ]
    write_elf(Path("prog"), {".bss": allocated(DATA, SHF_DATA), **dwarf.sections()}, symbols)
    queries = [f"{DATA[at]:x}" for at in (0, 4000, 4007, 4008, 4017, 4032, 4100, 7999, 8500)]
    singly = "".join(ask(f"-fps -e prog {query}") for query in queries)
    assert singly == ask(f"-fps -e prog {' '.join(queries)}")
    assert "merged at a.c:2\ntwice at a.c:3\nbare at ??:?\nfar at a.c:4\n" in singly


# The first look-up of a file without .debug_aranges gives this advice.
def test_a_large_log_is_searched_in_parts():
    many_units(compress=False)
    filler, order = "Nothing is wrong here.\n" * 500, some_units(300)
    log = write("log", "".join(f"{filler}PC = {TEXT + 16 * n:#x}\n" for n in order))
    output = ask_threads(f"--annotate -s -e prog {log}")
    added = [line.removeprefix("    -> ") for line in output.splitlines() if "->" in line]
    assert added == [line.strip() for line in "".join(map(expected, order)).splitlines()]


SLOW_LOOK_UP = """
#include <sys/mman.h>
#include <unistd.h>
int madvise(void *start, size_t size, int advice) { return advice == MADV_RANDOM && sleep(3); }
"""


def test_a_client_that_times_out_as_perf_does_waits_for_a_slow_answer():
    many_units(compress=False)
    expected_lines = ask(f"-aif -e prog {TEXT:x} ,").splitlines()
    one_core = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
    with subprocess.Popen(["sh", "-c", "while :; do :; done"], **one_core) as load:
        try:
            with conversation("-aif -e prog", env=with_preload(SLOW_LOOK_UP), **one_core) as client:
                client.send(",\n")
                assert [client.line() for _ in range(3)] == expected_lines[-3:]
                client.timeout = 1
                for _ in range(2):
                    client.send(f"{TEXT:016x}\n,\n")
                    assert [client.line() for _ in expected_lines] == expected_lines
        finally:
            load.kill()


def test_no_byte_leaves_early_if_a_warning_could_land_behind_it():
    many_units(compress=False)
    env = with_preload(FORBID_THREADS)
    with conversation("-aif -e prog", env=env, stderr=subprocess.STDOUT) as client:
        client.send(",\n")
        assert [client.line() for _ in range(3)][1] == "??"
        client.send(f"{TEXT:x}\n")
        assert client.line() == f"{TEXT:#018x}"


@pytest.mark.parametrize(("flags", "first"), [("-aif", "0"), ("-aifp", ","), ("-af", ",")])
def test_other_clients_than_perf_get_whole_answers(flags, first):
    many_units(compress=False)
    with conversation(f"{flags} -e prog", env=with_preload(FORBID_THREADS)) as client:
        for query in (first, f"{TEXT:x}"):
            client.send(query + "\n")
            assert os.read(client.process.stdout.fileno(), 4096).endswith(b"\n")
