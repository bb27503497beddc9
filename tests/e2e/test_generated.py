"""Valid DWARF that compilers rarely write."""

import itertools
from pathlib import Path

import pytest
from harness import ADDR2LINE, ask, sh, stack, stacks

from testkit.dwarf import FORMS, Die, Dwarf, Lines, function, inlined, uleb
from testkit.elf import TEXT, Machine, write_elf

ROWS = [Lines([(TEXT, 3), (TEXT + 8, 4)], TEXT + 64)]
MACHINES = [Machine(), Machine(3, 4), Machine(22, 8, True), Machine(20, 4, True)]


def save(dwarf):
    return write_elf(Path("prog"), dwarf.sections(), machine=dwarf.machine)


@pytest.mark.parametrize(
    ("version", "offset_size", "machine"), list(itertools.product([2, 3, 4, 5], [4, 8], MACHINES))
)
def test_every_encoding_skips_every_form_and_refers_across_units(version, offset_size, machine):
    dwarf = Dwarf(version, offset_size, machine)
    values = {"string": "s", "indirect": ("udata", 300), "exprloc": b"\1\2", "sdata": -300}
    noise = [
        Die("variable", location=(form, values.get(form, b"\1\2" if "block" in form else 1)))
        for form in FORMS
    ]
    origin = Die("subprogram", name=("strp", "far"))
    dwarf.unit(Die("compile_unit", origin, language=("data1", 12)), first_code=500)
    call = inlined("", TEXT + 8, 8, 9)
    call.attributes[0] = ("abstract_origin", ("ref_addr", origin))
    dwarf.listed_unit("a.c", [*noise, function("outer", TEXT, 64, *noise, call)], ROWS)
    assert stack(save(dwarf), TEXT + 8) == [("far", "a.c:4"), ("outer", "a.c:9")]


@pytest.mark.parametrize("suffix", ["", "1", "2", "3", "4"])
@pytest.mark.parametrize("machine", MACHINES[::3])
def test_indexed_forms_and_every_range_list_entry(suffix, machine):
    dwarf = Dwarf(5, 4, machine)
    name = dwarf.append("str", b"\0indexed\0") + 1
    dwarf.append("str_offsets", bytes(12) + dwarf.offset(name))
    dwarf.append("addr", bytes(8) + b"".join(dwarf.address(TEXT + n) for n in (0, 8, 10, 16)))
    entries = b"\1\0\4\2\4" + b"\2\1\2" + b"\3\3\2" + b"\5" + dwarf.address(TEXT + 24) + b"\4\0\2"
    entries += b"\7" + dwarf.address(TEXT + 32) + uleb(2) + b"\0"
    dwarf.append("rnglists", bytes(12) + dwarf.offset(4) + entries)

    call = Die("inlined_subroutine", name=(f"strx{suffix}", 1), ranges=("rnglistx", 0))
    outer = function("outer", 0, 0, call, low_pc=(f"addrx{suffix}", 0), high_pc=("udata", 64))
    bases = {"str_offsets_base": 8, "addr_base": 8, "rnglists_base": 12}
    dwarf.unit(dwarf.root("a.c", [outer], ROWS, **{k: ("sec_offset", v) for k, v in bases.items()}))
    found = stacks(save(dwarf), range(TEXT, TEXT + 64))
    covered = [offset for offset, frames in enumerate(found) if frames[0][0] == "indexed"]
    assert covered == [2, 3, 8, 9, 16, 17, 24, 25, 32, 33]
    assert found[2][1] == ("outer", "??:?")


def nest(depth):
    call = inlined(f"f{depth}", TEXT, 8, depth)
    for level in range(depth - 1, 0, -1):
        call = inlined(f"f{level}", TEXT, 8, level, call)
    dwarf = Dwarf()
    dwarf.listed_unit("a.c", [function("f0", TEXT, 64, call)], ROWS)
    return save(dwarf)


@pytest.mark.parametrize("resolver", ["auto", "bfd"])
def test_at_most_1024_callers(resolver):
    found = stack(nest(1500), TEXT, f"--resolver={resolver}")
    assert len(found) == 1025
    if resolver == "auto":  # libbfd breaks ties between equal ranges by heap address.
        assert [name for name, _ in found] == [f"f{level}" for level in range(1500, 475, -1)]
    assert stack("prog", TEXT, f"--resolver={resolver} --outermost") == [("f0", "a.c:1")]


def test_deep_nesting_needs_no_stack():
    nest(100_000)
    assert sh(f"ulimit -s 256; {ADDR2LINE} -f -e prog {TEXT:x}").startswith("f100000\n")


def test_row_rules():
    dwarf = Dwarf()
    sequences = [
        Lines([(TEXT, 1), (TEXT, 2), (TEXT + 4, 0)], TEXT + 8),
        Lines([(TEXT + 16, 10)], TEXT + 32),
        Lines([(TEXT + 20, 20)], TEXT + 24),
        Lines([(TEXT + 28, 30)], TEXT + 40),
        Lines([(TEXT + 48, 40)], TEXT + 50),
        Lines([(TEXT + 48, 41)], TEXT + 50),
        Lines([(TEXT + 60, 51), (TEXT + 56, 50)], TEXT + 64, extra=b"\0\3\x80ab\x0c\5\x09\0\0"),
    ]
    dwarf.listed_unit("a.c", [], sequences)
    expected = {0: "a.c:2", 4: "a.c:?", 8: "??:0", 20: "a.c:10", 30: "a.c:10", 32: "a.c:30"}
    expected |= {48: "a.c:41", 56: "a.c:50", 60: "a.c:51", 64: "??:0"}
    found = stacks(save(dwarf), [TEXT + offset for offset in expected])
    assert [frames[0][1] for frames in found] == list(expected.values())


def test_the_smallest_range_wins_whatever_its_depth():
    dwarf = Dwarf()
    small = inlined("small", TEXT, 4, 7, inlined("wide", TEXT, 16, 8))
    inner = function("nested", TEXT + 32, 4)
    after = Die("variable")
    outer = function("outer", TEXT, 64, small, inner, sibling=("ref4", after))
    dwarf.unit(dwarf.root("a.c", [outer, after], ROWS), passes=2)
    found = stacks(save(dwarf), [TEXT, TEXT + 4, TEXT + 32, TEXT + 36])
    assert [frames[0][0] for frames in found] == ["small", "wide", "nested", "outer"]


def test_units_that_claim_too_much_too_little_or_nothing():
    dwarf = Dwarf()

    def root(name, offset, **more):
        low = TEXT + offset
        return dwarf.root(
            f"{name}.c", [function(name, low, 8)], [Lines([(low, 1)], low + 8)], **more
        )

    dwarf.aranges(dwarf.unit(root("greedy", 0)), [(TEXT, TEXT + 64)])
    dwarf.aranges(dwarf.unit(root("hidden", 8)), [(TEXT + 8, TEXT + 16)])
    dwarf.aranges(dwarf.unit(root("modest", 64)), [(TEXT + 64, TEXT + 65)])
    dwarf.unit(root("unlisted", 72))
    dwarf.unit(root("silent", 80, ranges=("sec_offset", dwarf.range_list([]))))
    dwarf.unit(root("duplicate", 72))
    save(dwarf)
    expected = {0: "greedy", 8: "hidden", 68: "modest", 72: "unlisted", 80: "silent"}
    for offset, name in expected.items():
        assert stack("prog", TEXT + offset) == [(name, f"{name}.c:1")]
    found = stacks("prog", [TEXT + offset for offset in expected])
    assert [frames[0][0] for frames in found] == list(expected.values())


def test_files_defined_in_the_program_and_bad_file_numbers():
    dwarf = Dwarf()
    defined = Lines([(TEXT, 1)], TEXT + 8, extra=b"\0\x08\3b.c\0\0\0\0" + b"\4\2\1")
    missing = Lines([(TEXT + 8, 1)], TEXT + 16, extra=b"\4\x09\1")
    dwarf.listed_unit("a.c", [], [defined, missing])
    assert ask(f"-e {save(dwarf)} {TEXT:x} {TEXT + 8:x}") == "/src/b.c:1\n<unknown>:1\n"


# The second pair has one value of libiberty's iterative_hash().
@pytest.mark.parametrize("directories", [(None, ""), ("/build/195494", "/build/87009")])
def test_units_that_share_a_line_table_keep_their_own_directories(directories):
    dwarf = Dwarf()
    shared = ("sec_offset", dwarf.line_table("a.c", ROWS))
    expected = {}
    for low, directory in zip((TEXT, TEXT + 32), directories, strict=True):
        extent = {"low_pc": ("addr", low), "high_pc": ("addr", low + 32)}
        place = {} if directory is None else {"comp_dir": ("string", directory)}
        root = Die("compile_unit", function("f", low, 32), stmt_list=shared, **extent, **place)
        dwarf.aranges(dwarf.unit(root), [(low, low + 32)])
        expected[f"{low + 8:x}"] = f"{directory}/a.c:4\n" if directory else "a.c:4\n"
    save(dwarf)
    for count in (1, 2):
        for queries in itertools.permutations(expected, count):
            assert ask(["-e", "prog", *queries]) == "".join(map(expected.get, queries))
