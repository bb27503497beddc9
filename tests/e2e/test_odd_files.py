"""ELF and PE files that take a rule of their own, and files of formats that we do not read."""

import re
import struct
from pathlib import Path

import pytest
from harness import (
    ADDR2LINE,
    POKE,
    all_section_bytes,
    answer_as_json,
    as_llvm_symbolizer,
    ask,
    build,
    build_id,
    bytes_of,
    cannot_run,
    check_cache,
    check_index,
    check_inlines,
    line_of,
    poke_address,
    refusal,
    run,
    sh,
    stack,
    start_of,
    strip_to_debug_file,
    write,
)

from testkit import elf
from testkit.dwarf import sleb, uleb


@pytest.mark.parametrize("by_link", [True, False])
def test_a_debug_file_that_has_only_symbols(by_link):
    build("gcc -O2 -Wl,--build-id", "inlines.c")
    address = start_of("prog", "drive")
    strip_to_debug_file("prog", "prog.debug" if by_link else "far/prog.sym", link=by_link)
    assert stack("prog", address, "" if by_link else "--search=far")[0][0] == "drive"


def test_a_sym_file_stands_for_its_library():
    build("gcc -O2 -g -shared -fPIC -Wl,--build-id=none", "inlines.c", "libx.so.sym")
    assert stack("libx.so", poke_address("libx.so.sym"), "--search=.") == POKE


def test_a_program_that_patchelf_rewrote():
    build("gcc -O2 -g -no-pie", "inlines.c")
    sh(f"strip prog -o patched && patchelf --set-rpath /{'x' * 5000} patched")
    rows = re.findall(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) (...)", sh("readelf -lW patched"))
    maps = "".join(
        f"{int(start, 16) & -4096:x}-{int(start, 16) + int(size, 16) + 4095 & -4096:x}"
        f" r{'w' if 'W' in rights else '-'}{'x' if 'E' in rights else '-'}p"
        f" {int(offset, 16) & -4096:08x} 08:01 12 /opt/prog\n"
        for offset, start, size, rights in rows
    )
    flags = f"-f --maps={write('maps', maps)} --search=."
    assert ask(f"{flags} {poke_address('prog'):x}").startswith("poke\n")


def make_relocations_compact(path):
    """Rewrites each RELA section of a 64-bit object as CREL, in place."""
    data = bytearray(Path(path).read_bytes())
    first, count = struct.unpack_from("<Q", data, 40)[0], struct.unpack_from("<H", data, 60)[0]
    for header in range(first, first + 64 * count, 64):
        kind, start, size = struct.unpack_from("<4xI16xQQ", data, header)
        if kind != 4:
            continue
        entries = list(struct.iter_unpack("<QIIq", data[start : start + size]))
        table, last = uleb(len(entries) << 3 | 4), (0, 0, 0)
        last_offset = 0
        for offset, kind, symbol, addend in entries:
            changes = [new - old for new, old in zip((symbol, kind, addend), last, strict=True)]
            flags = sum(1 << n for n, change in enumerate(changes) if change)
            table += uleb((offset - last_offset) % 2**64 << 3 | flags)
            table += b"".join(sleb(change) for change in changes if change)
            last_offset, last = offset, (symbol, kind, addend)
        data[start : start + len(table)] = table
        struct.pack_into("<I", data, header + 4, 0x40000014)
        struct.pack_into("<Q", data, header + 32, len(table))
    Path(path).write_bytes(data)


def test_compact_relocations():
    build("clang -O2 -g -c", "inlines.c", "a.o")
    addresses = bytes_of("a.o", "drive")
    make_relocations_compact("a.o")
    check_inlines("a.o", addresses)


def test_an_object_for_a_graphics_processor():
    build("clang --target=amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -O2 -g -c", "inlines.c", "a.o")
    check_inlines("a.o")


def test_padding_names_no_file():
    write(
        "a.s",
        '.file "last.c"\n.text\n.type __pfx_f,@function\n__pfx_f: .fill 16\n.size __pfx_f,16',
    )
    sh("gcc -c a.s")
    assert stack("a.o", "__pfx_f+3") == [("__pfx_f", "??:?")]


@pytest.mark.parametrize("flags", ["-g", "", "-g -s"])
def test_an_index_of_mingws_program(flags):
    build(f"x86_64-w64-mingw32-gcc -O2 {flags} -Wl,--build-id", "inlines.c", "prog.exe")
    check_index("prog.exe", all_section_bytes("prog.exe"))
    if flags == "-g":
        check_cache("prog.exe", start_of("prog.exe", "drive"))


@pytest.mark.parametrize(
    ("start", "kind"),
    [
        (b"MDMP", "minidump"),
        (b"PK\3\4", "ZIP"),
        (b"BC\xc0\xde", "bitcode"),
        (b"#!/bin/sh", "script"),
    ],
)
def test_a_format_that_we_do_not_read_is_named(start, kind):
    Path("file").write_bytes(start + bytes(200))
    assert re.search(f"file format not recognized: it is .*{kind}", refusal("-e file 0"))


def test_json_has_the_function_and_the_reason():
    build("gcc -O2 -g -Wl,--build-id", "inlines.c")
    answer = answer_as_json(f"-e prog {poke_address('prog'):x}")
    start, line = (
        f"{start_of('prog', 'drive'):#018x}",
        int(line_of("inlines.c", "drive").split(":")[1]),
    )
    assert [(f["function_address"], f["function_line"]) for f in answer["frames"]][1:] == [
        (None, 10), (start, line - 2)
    ]  # fmt: skip
    assert (answer["reason"], answer["problem"]) == (None, None)
    assert answer_as_json("-e prog 99999999")["reason"] == "outside-file"
    assert answer_as_json("-e prog nothing+0")["reason"] == "not-looked-up"
    sh("strip prog")
    answer = answer_as_json(f"-e prog {start}")
    assert answer["reason"] == "debug-file-missing" and build_id("prog") in answer["problem"]


def demangled(name):
    if b"invocation function for block" not in Path(ADDR2LINE).read_bytes():
        cannot_run("this build was configured --without-llvm-demangler")
    sh(f"gcc -c {write('a.s', f'.text{chr(10)}{name}: .byte 0{chr(10)}')}")
    return run("-Cf -e a.o 0").stdout.decode().splitlines()[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("_Z5twiceITk5SmalliET_S0_", "int twice<int>(int)"),
        ("_Z8constantITnDaLi3EEiv", "int constant<3>()"),
        ("_ZNH4Cell3getERKS_", "Cell::get(this Cell const&)"),
        ("_Z1fITnDaLi3EJEEvDpT0_", "void f<3>()"),
        ("___Z1fv_block_invoke", "invocation function for block in f()"),
    ],
)
def test_names_from_new_releases_of_clang(name, expected):
    assert demangled(name) == expected


def substitution(number):
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return f"S{digits[number // 36].lstrip('0')}{digits[number % 36]}_"


def test_llvms_demangler_is_bounded_too():
    doubling = "".join(f"Fv{substitution(n) * 2}E" for n in range(1, 60))
    erased = "".join(f"DpFT0_{substitution(1 + 3 * n) * 2}E" for n in range(60))
    for name in (f"_Z1fITnDaLi3EEv1a1b{doubling}", f"_Z1fITnDaLi3EJEEv1a1b{erased}"):
        assert demangled(name) == name
    for nesting in ("P", "F", "1aI", "A_", "Dp"):
        assert demangled(f"_Z1fITnDaLi3EEv{nesting * (16000 // len(nesting))}i")


@pytest.mark.parametrize("machine", ["aarch64", "x86_64"])
@pytest.mark.parametrize("flags", ["-g", ""])
def test_variables_whose_symbols_hwasan_has_tagged(machine, flags):
    write("table.c", "int table[10] = {1};\nstatic char note[40];\nchar *peek() { return note; }")
    sh(f"clang --target={machine}-linux -fsanitize=hwaddress {flags} -fPIC -c table.c")
    sh("ld.lld -shared table.o -o prog")
    for line, name in enumerate(["table", "note"], 1):
        tag, start = divmod(start_of("prog", name), 1 << 56)
        assert tag != 0
        assert as_llvm_symbolizer("-e prog", f"DATA {start + 39}\n").startswith(
            f"{name}\n{start} 40\n"
        )
        assert int(answer_as_json(f"-e prog {name}+0")["address"], 16) == start
        for file in ["prog", "table.o"] if flags else []:
            assert stack(file, f"{name}+1") == [(name, f"table.c:{line}")]
    if not flags:
        answer = as_llvm_symbolizer("-e prog", f"DATA {start_of('prog', 'table') % (1 << 56)}\n")
        assert answer.endswith("\n??:?\n\n")
    check_index("prog")


def test_a_symbol_file_whose_sections_have_no_sizes():
    """As Dart writes it."""
    build("clang --target=x86_64-linux -fuse-ld=lld -nostdlib -shared -fPIC -O2 -g", "inlines.c")
    sh("llvm-objcopy --only-keep-debug prog symbols")
    data = bytearray(Path("symbols").read_bytes())
    table, count = struct.unpack_from("<Q12xH", data, 0x28)
    for header in range(table, table + 64 * count, 64):
        if struct.unpack_from("<I", data, header + 4)[0] == elf.SHT_NOBITS:
            struct.pack_into("<Q", data, header + 32, 0)
    Path("symbols").write_bytes(data)
    check_inlines("symbols", bytes_of("prog", "drive"))
    assert stack("symbols", "limit+1") == [("limit", line_of("inlines.c", "limit"))]
    check_index("symbols", bytes_of("prog", "drive"))
