"""Damaged and hostile files, and the stated limits."""

import itertools
import os
import random
import re
import zlib
from pathlib import Path

import pytest
from harness import (
    ADDR2LINE,
    PATIENCE,
    POKE,
    as_lines,
    ask,
    build,
    bytes_of,
    conversation,
    is_sanitized,
    line_of,
    memory_cap,
    poke_address,
    refusal,
    relocation_warning,
    run,
    section_bytes,
    sh,
    spoil_first_relocation,
    stack,
    with_preload,
    write,
)

from testkit import answers, split
from testkit.dwarf import Die, Dwarf, Lines, function, inlined, uleb
from testkit.elf import TEXT, X86_64, Symbol, compressed, write_elf

NAMES = ["first", "second", "third"]
SYMBOLS = [Symbol(f"{name}_symbol", TEXT + 16 * n, 16) for n, name in enumerate(NAMES)]
ADDRESSES = [symbol.address for symbol in SYMBOLS]
ROWS = [Lines([(TEXT, 3)], TEXT + 16)]


def three_units():
    """Returns the DWARF, and where the second unit's part of each section starts."""
    dwarf = Dwarf()
    for name, low in zip(NAMES, ADDRESSES, strict=True):
        if name == "second":
            starts = {section: len(data) for section, data in dwarf.data.items()}
        dwarf.listed_unit(f"{name}.c", [function(name, low, 16)], [Lines([(low, 3)], low + 16)])
    return dwarf, starts


def answers_and_warning(sections, section, addresses=ADDRESSES):
    write_elf(Path("prog"), sections, SYMBOLS)
    result = run("-fps -e prog", as_lines(addresses), **memory_cap(400))
    assert result.returncode == 0
    [warning] = result.stderr.decode().splitlines()
    assert re.search(rf"warning: prog: \.debug_{section} at offset 0x[0-9a-f]+: ", warning)
    return result.stdout.decode().splitlines(), warning


@pytest.mark.parametrize(
    ("section", "offset", "patch", "second"),
    [
        ("info", 0, b"\xf0\xff\xff\x7f", "second_symbol at ??:?"),
        ("info", 4, b"\x63", "second_symbol at ??:?"),
        ("info", 10, b"\0", "second_symbol at ??:?"),
        ("info", 11, b"\x7f", "second_symbol at ??:?"),
        ("info", 43, b"\x7f", "second_symbol at second.c:3"),
        ("line", 0, b"\xf0\xff\xff\x7f", "second at ??:?"),
        ("line", 4, b"\x63", "second at ??:?"),
        ("line", 14, b"\0", "second at ??:?"),
        ("line", 43, b"\x7f", "second at ??:?"),
        ("aranges", 0, b"\xf0\xff\xff\x7f", "second at second.c:3"),
        ("aranges", 10, b"\x63", "second at second.c:3"),
    ],
)
def test_damage_costs_only_what_it_described(section, offset, patch, second):
    dwarf, starts = three_units()
    start = starts[section] + offset
    dwarf.data[section][start : start + len(patch)] = patch
    found, _ = answers_and_warning(dwarf.sections(), section)
    assert found == ["first at first.c:3", second, "third at third.c:3"]


def one_function(*children, version=4, **attributes):
    dwarf = Dwarf(version)
    outer = function("first", TEXT, 16, *children, **attributes)
    dwarf.unit(dwarf.root("a.c", [outer], ROWS), passes=2)
    return dwarf.sections()


@pytest.mark.parametrize(
    ("section", "attributes", "expected"),
    [
        ("ranges", {"ranges": ("sec_offset", 0x9999)}, "first"),
        ("str", {"name": ("strp", 0x9999)}, "first_symbol"),
        ("str_offsets", {"name": ("strx", 2**63)}, "first_symbol"),
        ("addr", {"low_pc": ("addrx", 7)}, "first_symbol"),
        ("info", {"abstract_origin": ("ref4", 0x9999)}, "first"),
        ("info", {"specification": ("ref_addr", 0x9999)}, "first"),
    ],
)
def test_references_that_lead_nowhere(section, attributes, expected):
    found, _ = answers_and_warning(one_function(**attributes), section, [TEXT])
    assert found == [f"{expected} at a.c:3"]


@pytest.mark.parametrize("link", ["abstract_origin", "specification"])
def test_a_cycle_of_origins(link):
    call = inlined("cyclic", TEXT, 4, 9)
    call.attributes.append((link, ("ref4", call)))
    found, warning = answers_and_warning(one_function(call), "info", [TEXT])
    assert found == ["cyclic at a.c:3"]
    assert "circular" in warning


def test_a_chain_of_origins_at_the_limit():
    chain = [Die("subprogram", name=("string", "far"))]
    for _ in range(99):
        chain.append(Die("subprogram", specification=("ref4", chain[-1])))
    call = inlined("", TEXT, 4, 9)
    call.attributes[0] = ("abstract_origin", ("ref4", chain[-1]))
    write_elf(Path("prog"), one_function(*chain, call))
    assert stack("prog", TEXT)[0][0] == "far"


@pytest.mark.parametrize("sibling", [0, 11, 0x7FFFFFFF])
def test_a_sibling_that_does_not_lead_forward_is_ignored(sibling):
    dwarf = Dwarf()
    decoy = Die("variable", Die("variable"), sibling=("ref4", sibling))
    outer = function("first", TEXT, 16, Die("variable"), sibling=("ref4", sibling))
    dwarf.listed_unit("a.c", [decoy, outer], ROWS)
    assert stack(write_elf(Path("prog"), dwarf.sections()), TEXT) == [("first", "a.c:3")]


def test_the_attribute_limit():
    def with_attributes(count):
        variable = Die("variable")
        variable.attributes = [("location", ("flag_present", 0))] * count
        return one_function(variable)

    assert stack(write_elf(Path("prog"), with_attributes(256)), TEXT) == [("first", "a.c:3")]
    assert answers_and_warning(with_attributes(257), "abbrev", [TEXT])[0] == ["first at a.c:3"]


def test_the_limit_on_reading_the_same_bytes_again():
    dwarf = Dwarf()
    shared = dwarf.range_list([(1, 1)] * 50_000)
    calls = [Die("inlined_subroutine", ranges=("sec_offset", shared)) for _ in range(100_000)]
    dwarf.listed_unit("a.c", [function("first", TEXT, 16, *calls)], ROWS)
    found, warning = answers_and_warning(dwarf.sections(), "ranges", [TEXT])
    assert found == ["first at a.c:3"]
    assert "too often" in warning


def test_the_same_limit_on_origins_and_symbol_names():
    origin = Die("subprogram", name=("string", "n" * 300_000))
    calls = [Die("inlined_subroutine", abstract_origin=("ref4", origin)) for _ in range(2000)]
    for outer, inner in itertools.pairwise(calls):
        outer.children = [inner]
    calls[-1].attributes += [("low_pc", ("addr", TEXT)), ("high_pc", ("addr", TEXT + 1))]
    assert "too often" in answers_and_warning(one_function(origin, calls[0]), "info", [TEXT])[1]

    symbols = [Symbol("n" * 400_000, TEXT, 1), *[Symbol("", TEXT, 1)] * 5000]
    data = write_elf(Path("prog"), {}, symbols).read_bytes()
    Path("prog").write_bytes(re.sub(rb"(?s)...\0(?=\x12\0\x01\0)", lambda _: b"\1\0\0\0", data))
    result = run("-e prog nosuch+0", **memory_cap(400))
    assert result.stdout == b"??:0\n"
    assert b"too often" in result.stderr


def test_the_limits_of_a_row():
    dwarf = Dwarf()
    sequences = [
        Lines([(TEXT + n, 1)], TEXT + n + 1, extra=opcode + uleb(value) + b"\1")
        for n, (opcode, value) in enumerate(
            [(b"\5", 99999), (b"\5", 2**32 + 1), (b"\4", 2**32 + 1)]
        )
    ]
    dwarf.listed_unit("a.c", [], [*sequences, Lines([(TEXT + 8, 1)], TEXT + 2**32 + 8)])
    write_elf(Path("prog"), dwarf.sections())
    result = run("--json -e prog", as_lines(range(TEXT, TEXT + 3)), **memory_cap(400))
    fits, too_wide, no_file = result.stdout.decode().splitlines()
    assert '"column":99999' in fits and '"column":null' in too_wide and "<unknown>" in no_file
    assert b"bad line sequence" in result.stderr


def test_rows_at_one_address_take_no_memory_in_a_sequence_that_steps_back():
    dwarf = Dwarf()
    dwarf.listed_unit("a.c", [], [Lines([(TEXT + 1, 2), (TEXT, 1)], TEXT + 2, b"\1" * 20_000_000)])
    write_elf(Path("prog"), dwarf.sections())
    assert ask(f"-se prog {TEXT:x} {TEXT + 1:x}", **memory_cap(200)) == "a.c:1\na.c:2\n"


def test_symbols_whose_ends_wrap_round_name_nothing_before_them():
    huge = 2**64 - 2**24
    extents = [(0x2F0, huge), (0x20, huge + 0x3F1), (0xC0, huge), (0x380, huge)]
    symbols = [Symbol(f"at_{start:x}", TEXT + start, size) for start, size in extents]
    image = bytearray(write_elf(Path("prog"), {}, symbols).read_bytes())
    size_of_text = int.from_bytes(image[0x28:0x30], "little") + 64 + 32
    image[size_of_text : size_of_text + 8] = X86_64.uint(2**64 - 1, 8)
    Path("prog").write_bytes(image)
    assert ask(f"-f -e prog {TEXT:x} {TEXT + 0x30:x}") == "??\n??:0\nat_20\n??:?\n"


def test_a_count_of_files_is_not_believed():
    sections = one_function(version=5)
    sections[".debug_line"] = sections[".debug_line"].replace(b"\1/src\0", b"\xff" * 5 + b"\x7f")
    assert answers_and_warning(sections, "line", [TEXT])[0] == ["first at ??:?"]


@pytest.mark.parametrize(
    "spoil",
    [lambda z, n: compressed(z[:-9], n), lambda z, n: compressed(z[:-1] + b"?", n),
     lambda z, n: compressed(z, n + 1), lambda z, n: compressed(z, n - 1),
     lambda z, n: compressed(z, 2**33), lambda z, n: compressed(z, 2**62),
     lambda z, n: compressed(z, n, algorithm=2), lambda z, n: compressed(z, n, algorithm=9)],
)  # fmt: skip
def test_a_damaged_compressed_section(spoil):
    sections = one_function()
    lines = sections[".debug_line"]
    sections[".debug_line"] = spoil(zlib.compress(lines), len(lines))
    assert answers_and_warning(sections, "line", [TEXT])[0] == ["first at ??:?"]


def test_concatenated_zlib_streams():
    sections = one_function()
    info = sections[".debug_info"]
    sections[".debug_info"] = compressed(
        zlib.compress(info[:9]) + zlib.compress(info[9:]), len(info)
    )
    assert stack(write_elf(Path("prog"), sections), TEXT) == [("first", "a.c:3")]


def zstd_zeros(size):
    """A frame of run-length blocks."""
    block = 128 << 10
    blocks = [X86_64.uint(block << 3 | 2 | last, 3) + b"\0" for last in (0, 1)]
    return b"\x28\xb5\x2f\xfd\0\x38" + blocks[0] * (size // block - 1) + blocks[1]


def test_the_limit_on_unpacking_a_file(program):
    Path("bomb.zst").write_bytes(run("-c prog", tool="zstd").stdout + zstd_zeros(5 << 30))
    assert "limit of 4 GiB" in refusal("-e bomb.zst 0", **memory_cap(200))
    for start in ("", "\x7fELF"):
        Path("junk.zst").write_bytes(run("-c", start, tool="zstd").stdout + zstd_zeros(3 << 30))
        assert "not recognized" in refusal("-e junk.zst 0", **memory_cap(200))
    Path("honest.zst").write_bytes(run("-c prog", tool="zstd").stdout + zstd_zeros(20 << 20))
    assert stack("honest.zst", poke_address(program)) == POKE


def test_the_limit_on_a_compressed_section():
    size = 17 << 30
    sections = one_function() | {".debug_line": compressed(zstd_zeros(size), size, algorithm=2)}
    found, warning = answers_and_warning(sections, "line", [TEXT])
    assert found == ["first at ??:?"]
    assert "limit of 16 GiB" in warning


def test_running_out_of_memory():
    sections = {".debug_info": compressed(zstd_zeros(1 << 30), 1 << 30, algorithm=2)}
    write_elf(Path("prog"), sections)
    options = memory_cap(200)
    if is_sanitized():  # Their allocator needs mmap to work, so only large calls fail.
        options["env"] = with_preload("""
            long syscall(long, ...);
            #include <sys/syscall.h>
            long mmap64(long at, long size, long mode, long flags, long fd, long offset) {
                return size == 1 << 30 ? -1 : syscall(SYS_mmap, at, size, mode, flags, fd, offset);
            }
        """)
    assert refusal(f"-e prog {TEXT:x}", **options).endswith(": out of memory")


def test_a_file_truncated_while_in_use(program):
    address = poke_address(program)
    with conversation("-e prog") as client:
        client.send(",\n")
        assert client.line() == "??:0"
        os.truncate(program, 0)
        client.send(f"{address:x}\n")
        assert client.process.wait(PATIENCE) == 1
        [message] = client.process.stderr.read().splitlines()
    assert b"truncated" in message


def test_damage_elsewhere_costs_a_variable_nothing(program):
    queries = as_lines([poke_address(program), "limit+0"])
    sh("objcopy --dump-section .debug_aranges=a prog; printf '\\377\\377\\377\\177' >>a")
    sh("objcopy --update-section .debug_aranges=a prog")
    for resolver in ("auto", "bfd"):
        found = run(f"-s --resolver={resolver} -e prog", queries).stdout.decode()
        assert found.split() == [POKE[0][1], line_of("inlines.c", "limit")]


def test_a_damaged_package_index():
    build("gcc -O2 -gdwarf-4 -gsplit-dwarf -c", "inlines.c", "a.o")
    sh("gcc a.o -o prog; dwp a.dwo -o prog.dwp")
    address = poke_address("prog")
    sh("objcopy --update-section .debug_cu_index=inlines.c prog.dwp")
    result = run(f"-f -e prog {address:x}")
    assert result.stdout.startswith(b"poke\n")
    assert b".debug_cu_index at offset 0x0" in result.stderr


@pytest.mark.threads
def test_the_limit_on_probing_a_full_package_index():
    units, slots = range(300), 1 << 14
    split.write_program(Path("prog"), len(units))
    version, columns, rows = 2, 2, 1
    index = X86_64.pack("4I", version, columns, rows, slots)
    index += b"".join(X86_64.uint(2**40 + slot, 8) for slot in range(slots))
    index += X86_64.uint(1, 4) * slots
    # The one row has the only byte of .debug_info and of .debug_abbrev.
    index += X86_64.pack("6I", 1, 3, 0, 0, 1, 1)
    parts = {".debug_info.dwo": b"\0", ".debug_abbrev.dwo": b"\0"}
    write_elf(Path("prog.dwp"), {**parts, ".debug_cu_index": index})

    result = run("-afis -e prog", as_lines(map(split.address_in, units)))
    assert result.returncode == 0
    assert answers.parse(result.stdout) == list(map(split.answer_in, units))
    warning = rb".*warning: \S*prog\.dwp: \.debug_cu_index at offset \w+: .* too often\n"
    assert re.fullmatch(warning, result.stderr)


@pytest.mark.threads
def test_a_bad_relocation_in_a_dwo_costs_only_its_field():
    build("gcc -O2 -g -gsplit-dwarf -c -Dmain=other", "workload.c", "intact.o")
    build("gcc -O2 -g -gsplit-dwarf -S", "inlines.c", "bad.s")
    sh("gcc -gsplit-dwarf -c bad.s && gcc intact.o bad.o -o prog")
    intact = as_lines(bytes_of("prog", "work"))
    expected = ask("-fips -e prog", intact)
    assert "inlined by" in expected
    poke = as_lines([poke_address("prog")])
    poked = ask("-fips -e prog", poke)

    # Compilers put no relocations in a .dwo file.
    write("extra.s", ".section .debug_info.dwo\n.reloc 8, BFD_RELOC_32, 0\n")
    sh("as bad.s extra.s -o bad.dwo")
    spoil_first_relocation("bad.dwo", ".debug_info.dwo")
    result = run("-fips -e prog", poke + intact + poke)
    assert result.returncode == 0, result.stderr
    assert result.stdout.decode() == poked + expected + poked
    assert relocation_warning("bad.dwo", ".debug_info.dwo").fullmatch(result.stderr), result.stderr


@pytest.mark.parametrize("compiler", ["gcc -g", "clang -g", "gcc -g -gz", "gcc -g -c"])
def test_random_damage_never_crashes_or_loses_the_place(compiler):
    # The folder's name would move the damage from one run to the next.
    build(f"{compiler} -O2 -fdebug-prefix-map=$PWD=.", "workload.c")
    original = Path("prog").read_bytes()
    queries = as_lines([*section_bytes("prog")[::5], "work+9"])
    generator = random.Random(1)
    for _ in range(60):
        data = bytearray(original)
        for _ in range(generator.randrange(1, 20)):
            data[generator.randrange(len(data) // 2, len(data))] = generator.randrange(256)
        Path("bad").write_bytes(data)
        result = run("-f -e bad", queries)
        messages = result.stderr.splitlines()
        assert len(messages) <= 1, messages
        if result.returncode == 0:
            assert result.stdout.count(b"\n") == 2 * queries.count("\n"), messages
        else:
            assert (result.returncode, result.stdout) == (1, b""), messages
            assert messages[-1] == f"{ADDR2LINE}: bad: file format not recognized".encode()
            # size asks no more of libbfd than to open the file.
            assert b"file format not recognized" in run("bad", tool="size").stderr
