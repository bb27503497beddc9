"""Packed files, unusual but valid ones, and files that change while in use."""

import gzip
import lzma
import os
import random
import shutil
import struct
import zlib
from pathlib import Path

import pytest
from harness import (
    PATIENCE,
    POKE,
    ask,
    build,
    check_inlines,
    conversation,
    memory_cap,
    poke_address,
    run,
    sh,
    stack,
    stacks,
    start_of,
    strip_to_debug_file,
    write,
)

from testkit.dwarf import Dwarf, Lines, function
from testkit.elf import (
    SHF_DATA,
    SHT_NOBITS,
    STT_OBJECT,
    TEXT,
    Symbol,
    allocated,
    compressed,
    typed,
    write_elf,
)

SKIPPABLE = struct.pack("<II", 0x184D2A5E, 3) + b"abc"


def zstd(data):
    return run("-c", data, tool="zstd").stdout


def one_function(name="f"):
    dwarf = Dwarf()
    named = function("", TEXT, 16, name=("strp", name))
    dwarf.listed_unit("a.c", [named], [Lines([(TEXT, 3)], TEXT + 16)])
    return dwarf.sections()


@pytest.mark.parametrize(
    ("pack", "before", "between", "after"),
    [(zstd, SKIPPABLE, SKIPPABLE, SKIPPABLE), (lzma.compress, b"", bytes(4), bytes(8)),
     (gzip.compress, b"", b"", bytes(513)), (gzip.compress, b"", b"", b"a signature")],
    ids=["zstd", "xz", "gzip", "gzip-trailer"],
)  # fmt: skip
def test_padding_and_concatenation(pack, before, between, after):
    data = write_elf(Path("prog"), one_function()).read_bytes()
    Path("packed").write_bytes(before + pack(data[:99]) + between + pack(data[99:]) + after)
    assert stack("packed", TEXT) == [("f", "a.c:3")]


def test_a_packed_file_takes_the_room_that_it_needs():
    sections = {".filler": random.Random(1).randbytes(16 << 20), **one_function()}
    Path("packed").write_bytes(zstd(write_elf(Path("prog"), sections).read_bytes()))
    assert ask(f"-se packed {TEXT:x}", **memory_cap(200)) == "a.c:3\n"


@pytest.mark.parametrize("name", ["ZLIB_level", "ZLIB"])
def test_a_first_string_that_looks_like_a_compression_header(name):
    sections = one_function(name)
    sections[".debug_str"] += b"another string\0"
    assert stack(write_elf(Path("prog"), sections), TEXT) == [(name, "a.c:3")]


def test_a_pe_debug_file_without_code():
    build("x86_64-w64-mingw32-gcc -O2 -g -nostdlib -Wl,-e,drive -Dmain=other", "inlines.c", "a.exe")
    sh("llvm-objcopy --only-keep-debug a.exe a.debug")
    start = start_of("a.exe", "drive")
    check_inlines("a.debug", range(start, start + 24))


def patch_section_header(path, number, offset, value):
    image = bytearray(path.read_bytes())
    struct.pack_into(
        "<I", image, struct.unpack_from("<Q", image, 0x28)[0] + 64 * number + offset, value
    )
    path.write_bytes(image)


@pytest.mark.parametrize("resolver", ["auto", "bfd"])
def test_libbfd_keeps_its_remarks_to_itself(resolver):
    path = write_elf(Path("pro\033g"), {".unused": b"", **one_function()})
    patch_section_header(path, 4, 32, 1 << 20)  # Its size reaches past the end of the file.
    assert ask(["-s", f"--resolver={resolver}", "-e", path, f"{TEXT:x}"]) == "a.c:3\n"


def test_a_debug_file_that_keeps_empty_headers_as_mold_does():
    empty = {
        ".dynsym": typed(bytes(24), SHT_NOBITS, link=5, info=1, item_size=24),
        ".dynstr": typed(bytes(1), SHT_NOBITS),
        ".rela.dyn": typed(bytes(24), SHT_NOBITS, link=4, item_size=24),
        ".gnu_debuglink": typed(bytes(12), SHT_NOBITS),
    }
    assert stack(write_elf(Path("prog"), empty | one_function()), TEXT) == [("f", "a.c:3")]


@pytest.mark.parametrize("resolver", ["auto", "bfd"])
def test_a_name_outside_the_string_table(resolver):
    path = write_elf(Path("prog"), {}, [Symbol("f", TEXT, 16)])
    path.write_bytes(path.read_bytes().replace(b"\1\0\0\0\x12\0", b"\1\1\0\0\x12\0"))
    assert run(f"-f --resolver={resolver} -e prog {TEXT:x}").stdout.startswith(b"??\n")


@pytest.mark.parametrize("padding", [400_000, 9_000_000])
def test_no_answer_comes_from_a_section_with_a_bad_checksum(padding):
    sections = one_function()
    strings = sections[".debug_str"] + random.Random(1).randbytes(padding)
    sections[".debug_str"] = compressed(zlib.compress(strings)[:-1] + b"?", len(strings))
    write_elf(Path("prog"), sections)
    result = run(f"-f -e prog {TEXT:x}")
    assert b"bad compressed data" in result.stderr and result.stdout.startswith(b"??\n")


def overwrite(path):
    with open(path, "r+b") as file:
        file.seek(2048)
        file.write(bytes(os.path.getsize(path) - 2048))


def overwrite_and_keep_the_time(path):
    before = os.stat(path)
    with open(path, "r+b") as file:
        file.write(bytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(path):
    os.replace(write("other", "something else"), path)


def rename(path):
    shutil.move(path, "other")


@pytest.mark.parametrize("path", ["prog", "prog.debug"])
@pytest.mark.parametrize(
    "change", [overwrite, overwrite_and_keep_the_time, replace, rename, os.remove]
)
def test_a_file_that_changes_while_in_use(program, path, change):
    query = f"{poke_address(program):x}\n"
    strip_to_debug_file(program, "prog.debug")
    os.utime(path, (0, 0))
    with conversation("-s -e prog") as client:
        client.send(query)
        assert client.line() == POKE[0][1]
        change(path)
        output, errors = client.process.communicate(query.encode(), PATIENCE)
    if change in (overwrite, overwrite_and_keep_the_time):
        assert (client.process.returncode, output) == (1, b"")
        assert errors.endswith(
            f"{path}: the file was truncated or overwritten while in use\n".encode()
        )
    else:
        assert (client.process.returncode, output.decode(), errors) == (0, f"{POKE[0][1]}\n", b"")


def test_a_dwo_file_that_stays_open_is_watched_too():
    members = "".join(f"int member{n}_{'x' * 200};" for n in range(2000))
    source = f"struct {{ {members} }} large; int main(void) {{ return 0; }}"
    Path("a.c").write_text(source)
    sh("gcc -g -gsplit-dwarf -c a.c && gcc a.o -o prog")
    os.utime("a.dwo", (0, 0))
    with conversation("-s -e prog") as client:
        client.send("main\n")
        assert client.line() == "a.c:1"
        overwrite("a.dwo")
        output, errors = client.process.communicate(b"main\n", PATIENCE)
    assert (client.process.returncode, output) == (1, b"")
    assert errors.endswith(b"a.dwo: the file was truncated or overwritten while in use\n")


@pytest.mark.parametrize("overlap", [0, 8])
def test_the_first_of_many_sections_that_has_an_answer_gives_it(overlap):
    starts = [0x700000 - 32 * n for n in range(300)]
    sections = {
        f".d{n}": allocated(range(a, a + 32 + overlap), SHF_DATA) for n, a in enumerate(starts)
    }
    symbols = [
        Symbol(f"v{n}", a + 8, 24 + overlap, STT_OBJECT, section=4 + n)
        for n, a in enumerate(starts)
    ]
    write_elf(Path("prog"), sections, symbols)
    names = [frames[0][0] for frames in stacks("prog", [starts[5] + 8, starts[5], starts[-1] - 1])]
    assert names == ["v5", "v6" if overlap else "??", "??"]
