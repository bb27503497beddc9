"""DWARF that is odd but harmless. It must answer, and draw no warning."""

import itertools
import os
import struct
from pathlib import Path

import pytest
from harness import (
    BARE,
    IS_32_BIT,
    as_lines,
    ask,
    build,
    check_inlines,
    run,
    sh,
    stack,
    stacks,
    write,
)

from testkit.dwarf import Die, Dwarf, Lines, function, inlined
from testkit.elf import TEXT, X86_64, Machine, Symbol, write_elf

ROWS = [Lines([(TEXT, 3), (TEXT + 8, 4)], TEXT + 16)]
MAIN = "int main(void) { return 0; }\n"


def save(dwarf, symbols=()):
    return write_elf(Path("prog"), dwarf.sections(), symbols, dwarf.machine)


def lines_at(binary, offsets):
    return [frames[0][1] for frames in stacks(binary, [TEXT + offset for offset in offsets])]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
def test_compilation_directories_of_reproducible_builds(compiler, version):
    write("a.c", MAIN)
    write("src/a.c", MAIN)
    for directory, source in (("", "src/a.c"), ("./lib", "a.c"), ("C:/work", "a.c")):
        sh(f"{compiler} -gdwarf-{version} -ffile-prefix-map=$PWD={directory} {source} {BARE}")
        assert ask("main+0") == f"{os.path.join(directory, source)}:1\n"


@pytest.mark.parametrize(
    ("comp_dir", "directory", "name", "path"),
    [
        ("C:\\work", "D:\\sdk", "a.c", "D:\\sdk/a.c"),
        ("C:\\work", "..\\sdk", "a.c", "C:\\work/..\\sdk/a.c"),
        ("C:/work", "sdk", "d:/a.c", "d:/a.c"),
        ("C:\\work", "\\\\host\\share", "a.c", "\\\\host\\share/a.c"),
        ("/work", "sdk", "\\\\host\\a.c", "\\\\host\\a.c"),
        ("/work", "c:sdk", "a.c", "/work/c:sdk/a.c"),
        ("./lib", "../sdk", "a.c", "./lib/../sdk/a.c"),
        ("", "sdk", "a.c", "sdk/a.c"),
        ("host.:/work", "sdk", "a.c", "/work/sdk/a.c"),
    ],
)
def test_joining_paths(comp_dir, directory, name, path):
    for version in (4, 5):
        dwarf = Dwarf(version)
        table = ("sec_offset", dwarf.line_table(name, ROWS, directory))
        dwarf.unit(dwarf.root("a.c", [], ROWS, comp_dir=("string", comp_dir), stmt_list=table))
        assert ask(f"-e {save(dwarf)} {TEXT:x}") == f"{path}:3\n"


def split_pair(version, dwo_name="a.dwo", dwo_id=7):
    """Returns a skeleton's DWARF and root, and those of its .dwo. Neither root is written."""
    linked, dwo = Dwarf(version), Dwarf(version)
    link = {"dwo_name": ("string", dwo_name), "dwo_id": ("data8", dwo_id)}
    skeleton = linked.root("a.c", [], ROWS, comp_dir=("string", ""), **link)
    outer = function("outer", TEXT, 16, inlined("inner", TEXT, 8, 9))
    return linked, skeleton, dwo, Die("compile_unit", outer, dwo_id=link["dwo_id"])


def dwo_sections(dwarf):
    return {f"{name}.dwo": data for name, data in dwarf.sections().items()}


SPLIT_ANSWER = [("inner", "a.c:3"), ("outer", "a.c:9")]


@pytest.mark.parametrize(
    ("name", "place"),
    [("obj/a.dwo", "obj/a.dwo"), ("obj\\a.dwo", "obj/a.dwo"), ("C:\\obj\\a.dwo", "bin/a.dwo")],
)
def test_finding_a_dwo_without_a_compilation_directory(name, place):
    linked, skeleton, dwo, root = split_pair(4, name)
    linked.unit(skeleton)
    dwo.unit(root)
    sh(f"mkdir bin obj; mv {save(linked)} bin")
    write_elf(Path(place), dwo_sections(dwo))
    assert stack("bin/prog", TEXT) == SPLIT_ANSWER


def test_split_files_of_gccs_first_dwarf_5():
    """Range lists are in the linked file, and the string offsets have no header."""
    linked, skeleton, dwo, root = split_pair(5)
    base = linked.append("rnglists", linked.offset(4))
    linked.range_list([(TEXT, TEXT + 8)])
    skeleton.attributes.append(("rnglists_base", ("sec_offset", base)))
    dwo.append("str", b"first\0inner\0")
    dwo.append("str_offsets", dwo.offset(0) + dwo.offset(6))
    root.children[0].children[0].attributes[:3] = [
        ("name", ("strx", 1)),
        ("ranges", ("rnglistx", 0)),
    ]
    linked.unit(skeleton)
    dwo.unit(root)
    write_elf(Path("a.dwo"), dwo_sections(dwo))
    assert stack(save(linked), TEXT) == SPLIT_ANSWER


@pytest.mark.parametrize(("version", "index_version"), [(4, 2), (5, 5)])
@pytest.mark.parametrize("wraps", [0, 1, 2])
@pytest.mark.skipif(IS_32_BIT, reason="a 32-bit host cannot map the file")
def test_a_package_of_more_than_4_gib(version, index_version, wraps):
    linked, skeleton, dwo, root = split_pair(version)
    linked.unit(skeleton)
    dwo.unit(root)
    unit, abbrevs = bytes(dwo.data["info"]), bytes(dwo.data["abbrev"])
    index = X86_64.pack("4I2Q2I", index_version, 2, 1, 2, 0, 7, 0, 1)
    index += X86_64.pack("6I", 1, 3, 0, 0, len(unit), len(abbrevs))
    parts = {".debug_info.dwo": b"", ".debug_abbrev.dwo": abbrevs, ".debug_cu_index": index}
    image = bytearray(write_elf(Path("prog.dwp"), parts).read_bytes())

    # The section moves to the end of a sparse file. Another unit lies where the index points.
    info_header = struct.unpack_from("<Q", image, 0x28)[0] + 4 * 64
    struct.pack_into("<QQ", image, info_header + 24, len(image), (2 << 32) + len(unit))
    with open("prog.dwp", "wb") as file:
        file.write(image + unit.replace(X86_64.uint(7, 8), X86_64.uint(8, 8)))
        file.seek(len(image) + (wraps << 32))
        file.write(unit)
        file.truncate(len(image) + (2 << 32) + len(unit))
    assert stack(save(linked), TEXT) == SPLIT_ANSWER
    Path("prog.dwp").unlink()


@pytest.mark.parametrize("flags", ["", "-gsplit-dwarf"])
def test_addresses_as_an_index_and_an_offset(flags):
    build(f"clang -O2 -gdwarf-5 -mllvm -minimize-addr-in-v5=Form {flags} -c", "inlines.c", "a.o")
    assert "LLVM_addrx_offset" in sh(f"llvm-dwarfdump --debug-abbrev a.{'dwo' if flags else 'o'}")
    sh("gcc a.o -o prog")
    check_inlines("prog")


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize(("file_size", "dwarf_size"), [(4, 8), (8, 4)])
@pytest.mark.parametrize("has_aranges", [False, True])
def test_sign_extended_mips_addresses(version, file_size, dwarf_size, has_aranges):
    low = 0xFFFFFFFF80100000
    dwarf = Dwarf(version, machine=Machine(8, dwarf_size, True))
    call = inlined("inner", 0, 0, 9)
    call.attributes[1:3] = [("ranges", ("sec_offset", dwarf.range_list([(low + 8, low + 12)])))]
    rows = [Lines([(low, 3), (low + 8, 4)], low + 16)]
    offset = dwarf.unit(dwarf.root("a.c", [function("outer", low, 16, call)], rows))
    if has_aranges:
        dwarf.aranges(offset, [(low, low + 16)])
    start = low % (1 << 8 * file_size)
    machine = Machine(8, file_size, True)
    write_elf(Path("prog"), dwarf.sections(), machine=machine, text=range(start, start + 16))
    assert stack("prog", low + 8) == [("inner", "a.c:4"), ("outer", "a.c:9")]


def test_the_parts_of_a_scattered_function_leave_the_code_between_them_alone():
    names = {"f.cold": 0, "g.cold": 16, "plain": 32, "f": 0x1000, "g": 0x1010, "bare": 0x1020}
    names |= {"f.warm": 0x2000, "last": 0x2010}
    symbols = [Symbol(name, TEXT + offset, 16) for name, offset in names.items()]
    f = [(0x1000, 10), (0x1008, 11), (0x2000, 12), (0, 13), (8, 14)]
    g = [(0x1010, 20), (16, 21), (32, 22)]
    sequences = [
        Lines([(TEXT + offset, line) for offset, line in rows], TEXT + end)
        for rows, end in ((f, 16), (g, 32), ([(32, 30)], 48))
    ]
    dwarf = Dwarf()
    dwarf.listed_unit("a.c", [], sequences)
    expected = {0: 13, 15: 14, 16: 21, 31: 21, 32: 30, 0x1000: 10, 0x100F: 11, 0x101F: 20}
    expected |= {0x200F: 12}
    assert lines_at(save(dwarf, symbols), expected) == [f"a.c:{n}" for n in expected.values()]
    assert lines_at("prog", [48, 0x1020, 0x2010]) == ["??:?"] * 3
    assert lines_at(save(dwarf), [8, 0x1004, 0x2000]) == ["a.c:14", "a.c:10", "a.c:12"]


@pytest.mark.parametrize("discarded", [0, 2**64 - 1])
def test_a_sequence_whose_first_section_was_discarded(discarded):
    dwarf = Dwarf()
    live = dwarf.move(-1, TEXT) + b"\3\2\1" + dwarf.move(TEXT, TEXT + 16) + b"\0\1\1"
    dwarf.listed_unit("a.c", [], [Lines([(discarded, 1)], discarded, b"\2\4\1" + live)])
    assert lines_at(save(dwarf), [0, 15, 16]) == ["a.c:3", "a.c:3", "??:0"]


def test_offsets_in_a_discarded_section_do_not_come_to_life():
    dwarf = Dwarf()
    offsets = dwarf.move(-1, 4) + b"\1" + dwarf.move(-1, TEXT) + b"\1"
    dwarf.listed_unit("a.c", [], [Lines([(0, 1)], 8, offsets)])
    assert lines_at(save(dwarf), [0]) == ["??:0"]


def rewrite(dwarf, section, change):
    """Changes the body of the section's only record."""
    dwarf.data[section] = bytearray(dwarf.record(change(bytes(dwarf.data[section][4:]))))


def with_header_length(body, more):
    return body[:2] + X86_64.uint(int.from_bytes(body[2:6], "little") + more, 4) + body[6:]


def with_vendor_fields(body):
    end = 6 + int.from_bytes(body[2:6], "little")
    return with_header_length(body[:end] + b"\x55" * 3 + body[end:], 3)


ODDITIES = {
    "aranges-3": ("aranges", lambda body: b"\3" + body[1:]),
    "aranges-99": ("aranges", lambda body: b"\x63" + body[1:]),
    "no-end": ("line", lambda body: body[:-3]),
    "padded-program": ("line", lambda body: body + bytes(3)),
    "empty-sequence": ("line", lambda body: body + b"\0\1\1"),
    "empty-last-row": ("line", lambda body: body[:-3] + b"\1" + body[-3:]),
    "short-header": ("line", lambda body: with_header_length(body, -4)),
    "long-header": ("line", lambda body: with_header_length(body, 11)),
    "endless-header": ("line", lambda body: with_header_length(body, 1 << 20)),
    "vendor-header": ("line", with_vendor_fields),
}


@pytest.mark.parametrize(("section", "change"), ODDITIES.values(), ids=ODDITIES)
def test_odd_records(section, change):
    dwarf = Dwarf()
    dwarf.listed_unit("a.c", [], ROWS)
    rewrite(dwarf, section, change)
    save(dwarf, [Symbol("f", TEXT, 16)])
    assert lines_at("prog", [0, 15, 16]) == ["a.c:3", "a.c:4", "??:?"]


def test_padding_and_units_that_are_not_for_us():
    dwarf = Dwarf()
    header = X86_64.pack("HIB", 4, 0, 8)
    for body in (b"", bytes(20), header, header + bytes(9), b"\5\0\x80" + b"\x77" * 20):
        dwarf.append("info", dwarf.record(body))
    dwarf.listed_unit("a.c", [], ROWS)
    dwarf.append("info", bytes(3))
    dwarf.append("aranges", bytes(2))
    assert lines_at(save(dwarf), [0, 16]) == ["a.c:3", "??:0"]


def test_64_bit_lengths_without_an_escape():
    class Irix(Dwarf):
        def record(self, body):
            return self.offset(len(body)) + body

    dwarf = Irix(2, 8, Machine(8, 8, True))
    dwarf.listed_unit("a.c", [function("f", TEXT, 16)], ROWS)
    assert stack(save(dwarf), TEXT) == [("f", "a.c:3")]


@pytest.mark.parametrize(("version", "length"), itertools.product([4, 5], [0x7FFFFFF0, 20]))
def test_the_units_after_a_bad_length_are_found_without_aranges(version, length):
    dwarf = Dwarf(version)
    starts = range(TEXT, TEXT + 64, 16)
    offsets = [dwarf.unit(dwarf.root("a.c", [], [Lines([(a, 3)], a + 16)])) for a in starts]
    struct.pack_into("<I", dwarf.data["info"], offsets[1], length)
    result = run(f"-s -e {save(dwarf)}", as_lines(starts))
    assert result.stdout.split() == [b"a.c:3", b"??:0", b"a.c:3", b"a.c:3"]
    assert b".debug_info at offset" in result.stderr
