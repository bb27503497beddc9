"""Windows programs and their PDBs."""

import os
import re
import shutil
import struct
from pathlib import Path

import pytest
from harness import (
    NOT_FOUND,
    POKE,
    PROGRAMS,
    all_section_bytes,
    answer_as_json,
    as_lines,
    as_llvm_symbolizer,
    ask,
    build,
    check_cache,
    check_index,
    line_of,
    refusal,
    run,
    sh,
    stack,
    stack_and_warnings,
    stacks,
    write,
)
from logs import added, at

from testkit import answers, pdb

BASE = 0x140000000
TEXT = 0x1000


def build_program(source="inlines.c", flags="-O0", link="", machine="x86_64"):
    """With -O2, clang 14 gives a function no line where it starts with an inlined call."""
    build(f"clang --target={machine}-pc-windows-msvc -g -gcodeview {flags} -c", source, "a.obj")
    options = r"/debug /nodefaultlib /entry:main /pdbaltpath:'C:\out\prog.pdb'"
    sh(f"lld-link {options} a.obj {link} /out:prog.exe")
    return "prog.exe"


def code_of(program):
    size, start = re.search(r"\.text +(\w+) (\w+)", sh(f"llvm-objdump -h {program}")).groups()
    return range(int(start, 16), int(start, 16) + int(size, 16))


def poke_in(program):
    return code_of(program)[stacks(program, code_of(program)).index(POKE)]


def store_key():
    return re.search(r"GUID: {(.*)}", sh("llvm-pdbutil dump -summary prog.pdb"))[1].replace("-", "")


def read_streams():
    return pdb.read(Path("prog.pdb").read_bytes())


def save(streams, name="prog.pdb"):
    Path(name).write_bytes(pdb.write(streams))


def id_of(function):
    listing = sh("llvm-pdbutil dump -ids prog.pdb")
    return int(re.search(rf"(0x\w+) \| LF_FUNC_ID.*\n *name = {function},", listing)[1], 16)


@pytest.mark.parametrize("machine", ["i686", "x86_64", "aarch64"])
@pytest.mark.parametrize("flags", ["-O0", "-O2 -ffunction-sections -gcolumn-info"])
@pytest.mark.parametrize("source", ["inlines.c", "members.cc"])
def test_agrees_with_llvm(machine, flags, source):
    program = build_program(source, flags, machine=machine)
    code = code_of(program)
    options, queries = f"-a --functions=short -e {program}", "".join(f"{a:#x}\n" for a in code)
    outputs = [as_llvm_symbolizer(options, queries), ask(options, queries, tool="llvm-symbolizer")]
    if "version 14." in sh("llvm-symbolizer --version"):
        # It gives an inlined call the line of its next row. `make conformance` has a later one.
        outputs = [re.sub(r"(?m):\d+:\d+$(?!\n\n)", "", output) for output in outputs]
    ours, theirs = (output.split("\n0x") for output in outputs)
    pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if "\n??" not in b]
    pairs = [(a, b) for a, b in pairs if not a.endswith(":0:0\n")]  # LLVM takes the next line.
    assert len(pairs) > len(code) / 2 and [pair for pair in pairs if pair[0] != pair[1]][:1] == []
    rvas = range(TEXT, TEXT + len(code))
    assert stacks("prog.pdb", rvas) == stacks(program, code)
    check_index(program, all_section_bytes(program))
    check_index("prog.pdb", rvas)


def test_names_are_qualified():
    program = build_program("members.cc")
    names = {"audit": "bank::audit", "post": "bank::Ledger<int>::post"}
    names["deposit"] = "bank::Account::deposit"
    expected = [(name, line_of("members.cc", mark)) for mark, name in names.items()]
    assert expected in stacks(program, code_of(program), "-C")
    for name in ("bank::Account::deposit", "?deposit@Account@bank@@QEAAXH@Z"):
        assert stack(program, f"{name}+1")[-1][0] == "bank::Account::deposit"
    assert stack(program, "bank::savings+3") == [("bank::savings", "??:?")]
    start = answer_as_json(f"-e {program} main+0")["address"]
    assert answer_as_json(f"-e {program} main+3")["frames"][-1]["function_address"] == start


def test_printed_names_can_be_asked():
    program = build_program("members.cc")
    names = {frames[-1][0] for frames in stacks(program, code_of(program))} - {"??"}
    assert {"bank::mix<int,unsigned char>", "`anonymous namespace'::Sum::operator+"} < names
    for name in names:
        assert stack(program, f"{name}+2")[-1][0] == name
        log = f"00 000000a1`2b3ff6c0 00007ff6`1234107a     prog!{name}+0x2\n"
        assert added(log, f"-e {program}")[-1].startswith(f"{name} at members.cc:")


def test_paths_split_at_backslashes():
    shutil.copy(PROGRAMS / "inlines.c", ".")
    sh("clang --target=x86_64-pc-windows-msvc -g -gcodeview -fdebug-compilation-dir=. -c *.c")
    sh(r"lld-link /debug /nodefaultlib /entry:main /pdbsourcepath:'C:\src' *.o /out:prog.exe")
    address = poke_in("prog.exe")
    assert ask(f"-e prog.exe {address:x}") == f"C:\\src\\{POKE[0][1]}\n"
    check_cache("prog.exe", address)
    ask("--write-index=index -e prog.exe")
    for file in ("prog.exe", "index"):
        assert stack(file, address) == POKE
        original = (PROGRAMS / "inlines.c").read_bytes()
        for text, is_shown in ((original.replace(b"\n", b"\r\n"), True), (b"\n" + original, False)):
            Path("inlines.c").write_bytes(text)
            assert (b"@poke" in run(f"--context=1 -e {file} {address:x}").stdout) == is_shown


def test_variables():
    program = build_program("variables.c")
    ask(f"--write-index=index -e {program}")
    local = re.search(r"`(.*calls)`", sh("llvm-pdbutil dump -symbols -globals prog.pdb"))[1]
    for name, size in {"limit": 4, "table": 96, "hits": 4, "banner": 5, local: 4}.items():
        start = int(answer_as_json(f"-e {program} {name}+0")["address"], 16)
        for file in (program, "index"):
            answer = as_llvm_symbolizer("", f"DATA {file} {start + size - 1}\n")
            assert answer.startswith(f"{name}\n{start} {size}\n")
            assert stack(file, start + size)[0][0] != name


@pytest.mark.parametrize(("machine", "prefix"), [("i686", "_"), ("x86_64", "")])
def test_public_symbols_name_code_without_debug_information(machine, prefix):
    write("b.c", "int counts[9] = {1}; int plain(int n) { return counts[n]; }")
    write("c.c", "static int hidden(int n) { return n * 3; } int (*hook)(int) = hidden;")
    sh(f"clang --target={machine}-pc-windows-msvc -O1 -c b.c c.c")
    program = build_program(link="b.o c.o", machine=machine)
    for name in ("plain", "counts"):
        assert stack(program, f"{prefix}{name}+5", "-C") == [(prefix + name, "??:?")]
    assert stack(program, code_of(program)[-1]) == NOT_FOUND
    assert answer_as_json(f"-e {program} {prefix}plain+5")["reason"] == "no-line"
    check_index(program, all_section_bytes(program))


def test_folded_functions_keep_name_and_line_together():
    write("twins.c", "int one(int n) { return n * 5; }\nint two(int n) { return n * 5; }\n")
    sh("clang --target=x86_64-pc-windows-msvc -O2 -g -gcodeview -ffunction-sections -c twins.c")
    program = build_program(link="twins.o /opt:icf /include:one /include:two")
    assert stack(program, "two+0") in ([("one", "twins.c:1")], [("two", "twins.c:2")])


@pytest.mark.parametrize(
    ("place", "flags"),
    [
        ("PROG.PDB", ""),
        ("store/prog.pdb/{key}1/prog.pdb", "--search=store"),
        ("store/prog.pdb/{key}1/prog.pdb", "--debug-file-directory=store"),
        ("tree/deep/Renamed.pdb", "--search=tree"),
    ],
)
def test_finds_the_pdb(place, flags):
    program = build_program()
    address, path = poke_in(program), Path(place.format(key=store_key()))
    path.parent.mkdir(parents=True, exist_ok=True)
    os.rename("prog.pdb", "aside")
    answer = answer_as_json(f"{flags} -e {program} {address:x}")
    assert answer["reason"] == "debug-file-missing" and "'prog.pdb'" in answer["problem"]
    run(f"--cache=cache --write-index {flags} -e {program}")
    os.rename("aside", path)
    assert (
        stack(program, address, flags) == stack(program, address, f"--cache=cache {flags}") == POKE
    )


def set_age(age, file):
    if file == "prog.pdb":
        streams = read_streams()
        struct.pack_into("<I", streams[pdb.DBI], 8, age)
        struct.pack_into("<I", streams[pdb.INFO], 8, age + 3)  # as source indexing leaves it
        save(streams)
    else:
        data = bytearray(Path(file).read_bytes())
        struct.pack_into("<I", data, data.index(b"RSDS") + 20, age)
        Path(file).write_bytes(data)


def test_guid_and_age_must_match():
    build_program(flags="-O2")
    os.rename("prog.pdb", "other")
    program = build_program()
    address, key = poke_in(program), store_key()
    os.mkdir("indexes")
    ask(f"--write-index=indexes/prog.a2l -e {program}")
    set_age(18, program)
    frames, [warning] = stack_and_warnings(program, address)
    assert frames == NOT_FOUND and "another build" in warning
    answer = answer_as_json(f"--search=indexes -e {program} {address:x}")
    assert answer["reason"] == "debug-file-mismatched"
    set_age(18, "prog.pdb")
    assert stack(program, address) == POKE
    assert ask(f"-fs --search=. --build-id={key}12 {address:x}").split() == list(POKE[0])
    assert ask(f"-fs --search=indexes --build-id={key}1 {address:x}").split() == list(POKE[0])
    os.rename("other", "prog.pdb")
    set_age(1, program)
    assert stack_and_warnings(program, address)[0] == NOT_FOUND


@pytest.mark.parametrize("age", [1, 2, 18])
@pytest.mark.parametrize("machine", ["i686", "x86_64"])
def test_an_id_means_the_same_with_and_without_the_program(age, machine, monkeypatch):
    program = build_program(machine=machine)
    address, key = poke_in(program), f"{store_key()}{age:X}"
    rva = address - code_of(program).start + TEXT
    set_age(age, program)
    set_age(age, "prog.pdb")
    sh("mkdir both only index && cp prog.pdb only && cp prog.pdb prog.exe both")
    ask(f"--write-index=index/prog.a2l -e {program}")
    starts = set()
    for store in ("both", "only", "index"):
        options = f"-fs --search={store} --build-id={key}"
        assert ask(f"{options} {rva:x} {address:x}").split() == 2 * list(POKE[0])
        starts.add(ask(f"{options} -a main+0"))
        monkeypatch.setenv("ADDR2LINE_OPTIONS", f"--search={store}")
        found = as_llvm_symbolizer("", f"BUILDID:{key} {rva}\nBUILDID:{key} {address}\n")
        monkeypatch.delenv("ADDR2LINE_OPTIONS")
        assert found.count("poke\n") == 2
    assert len(starts) == 1


def test_annotates_with_the_program_or_only_its_pdb():
    program = build_program()
    rva = poke_in(program) + 2 - BASE
    logs = [
        f"#0 {0x7FF6A0000000 + rva:#x} (C:\\app\\PROG.EXE+{rva:#x})\n",
        f"#0 {0x7FF6A0000000 + rva:#x} (C:\\app\\prog.exe+{BASE + rva:#x})\n",
        f"prog 0x00007ff6a0000000 + {rva:x}\n",
    ]
    for _ in range(2):
        for log in logs:
            assert added(log, "--search=.")[0] == at("poke", "poke", "inlines.c")
        Path(program).unlink(missing_ok=True)


def test_an_index_of_the_pdb_serves_its_program():
    program = build_program()
    queries = [*all_section_bytes(program), "drive+9", "limit+1"]
    expected = ask(f"--json -e {program}", as_lines(queries))
    os.mkdir("indexes")
    ask("--write-index=indexes/any -e prog.pdb")
    os.remove("prog.pdb")
    assert ask(f"--json --search=indexes -e {program}", as_lines(queries)) == expected


def test_a_program_with_dwarf_and_a_pdb():
    write("b.c", "int plain(int n)\n{ return n * 3; }")
    sh("clang --target=x86_64-pc-windows-msvc -O1 -gdwarf -c b.c")
    program = build_program(link="b.o")
    found = stacks(program, code_of(program))
    assert POKE in found and [("plain", "b.c:2")] in found
    check_index(program, code_of(program))


def test_blocks_may_lie_anywhere():
    program = build_program("members.cc")
    addresses = all_section_bytes(program)
    expected, streams = stacks(program, addresses), read_streams()
    modules_size, size = struct.unpack_from("<2I", streams[pdb.DBI], 24)
    list_start = pdb.FIRST_MODULE + modules_size + 4
    entries = re.findall(b"(?s).{28}", streams[pdb.DBI][list_start:][: size - 4])
    streams[pdb.DBI][list_start : list_start + size - 4] = b"".join(reversed(entries))
    for block_size in (512, 8192):
        Path("prog.pdb").write_bytes(pdb.write(streams, block_size))
        assert stacks(program, addresses) == expected


def test_omap():
    program = build_program()
    size = len(code_of(program))
    before = stacks("prog.pdb", range(TEXT, TEXT + size))
    cut = before.index(POKE) + 1
    # The code's two parts change places, and its first byte is dropped.
    moves = [(TEXT, 0), (TEXT + 1, TEXT + size - cut + 1), (TEXT + cut, TEXT), (TEXT + size, 0)]
    back = [(TEXT, TEXT + cut), (TEXT + size - cut, 0), (TEXT + size - cut + 1, TEXT + 1)]
    streams = read_streams()
    pdb.optional_stream(streams, pdb.OMAP_FROM_LINKED, pdb.words(*sum(moves, ())))
    pdb.optional_stream(streams, pdb.OMAP_TO_LINKED, pdb.words(*sum(back, ())))
    pdb.optional_stream(streams, pdb.LINKED_SECTIONS, pdb.optional_stream(streams, pdb.SECTIONS))
    save(streams)
    assert stacks(program, code_of(program)) == [*before[cut:], NOT_FOUND, *before[1:cut]]
    assert stack(program, "main+0")[0][0] == "main"
    check_index(program, code_of(program))


def test_records_that_only_microsofts_compiler_writes():
    program = build_program()
    poke, pulse, streams = id_of("poke"), id_of("pulse"), read_streams()
    add_row, advance_line, add_row_of_length, set_part = 3, 6, 12, 2
    inner = pdb.inline_site(poke, [add_row_of_length, 1, 3])
    outer = [add_row, 2, advance_line, 2 << 1, add_row_of_length, 2, 2]
    outer += [set_part, 1, add_row_of_length, 1, 0]
    records = pdb.function("hot", range(8), pdb.inline_site(pulse, outer, inner))
    records += pdb.separated_code(
        range(16, 20), 0, pdb.inline_site(poke, [add_row_of_length, 1, 2])
    )
    records += pdb.function("next", range(8, 12)) + pdb.separated_code(range(20, 22), 4)
    lines = pdb.lines(range(8), [(0, 10), (7, 0xFEEFEE)]) + pdb.lines(range(16, 22), [(0, 20)])
    pdb.replace_first_module(streams, records, lines + pdb.inlinees({poke: 100, pulse: 200}))
    save(streams)
    expected = ["hot 10"] * 2 + ["pulse 200 hot 10", "poke 100 pulse 200 hot 10"]
    expected += ["pulse 202 hot 10"] * 2 + ["hot 10", "hot ?"] + ["next ?"] * 4 + ["?? 0"] * 4
    expected += ["pulse 202 hot 20", "hot 20", "poke 100 hot 20"] + ["hot 20"] * 3
    found = stacks(program, code_of(program)[:22])
    assert [" ".join(f"{f} {place.split(':')[1]}" for f, place in s) for s in found] == expected
    check_index(program, code_of(program))


def test_an_inlined_function_that_is_imported_from_another_module():
    program = build_program()
    poke, pulse, streams = id_of("poke"), id_of("pulse"), read_streams()
    first, second, absent = 0x80001000, 0x80001001, 0x80001002
    pdb.add_module(streams, "one.obj", pdb.exports({first: poke, second: pulse}))
    pdb.add_module(streams, "two.obj", pdb.exports({0x1000: poke, first: pulse}))
    pdb.add_module(streams, "twin.obj", pdb.exports({first: poke}))
    pdb.add_module(streams, "twin.obj", pdb.exports({first: pulse, second: pulse}))
    lists = {
        "ONE.obj": [second, first, absent],
        "two.obj": [first],
        "twin.obj": [first, second],
        "gone.obj": [first],
    }
    # By the numbers of a list and of an entry in it.
    names = {(0, 0): "pulse", (0, 1): "poke", (1, 0): "pulse", (2, 1): "pulse"}
    names |= dict.fromkeys([(0, 2), (0, 3), (2, 0), (3, 0), (4, 0)], "??")
    ids = [1 << 31 | module << 20 | entry for module, entry in names]
    add_row_of_length = 12
    sites = b"".join(pdb.inline_site(i, [add_row_of_length, 1, n]) for n, i in enumerate(ids))
    subsections = pdb.inlinees({i: 100 + n for n, i in enumerate(ids)})
    subsections += pdb.imports({pdb.add_name(streams, name): lists[name] for name in lists})
    pdb.replace_first_module(streams, pdb.function("hot", range(len(ids)), sites), subsections)
    save(streams)
    found = [frames[0] for frames in stacks(program, code_of(program)[: len(ids)])]
    assert found == [(name, f"inlines.c:{100 + n}") for n, name in enumerate(names.values())]
    check_index(program, code_of(program))


def test_a_method_of_an_enum():
    """Only Rust has them, so this turns a class's record into an enum's."""
    program = build_program("members.cc")
    streams = read_streams()
    listing = sh("llvm-pdbutil dump -ids prog.pdb")
    owner = re.search(r"name = post, .*class type = (0x\w+)", listing)[1]
    types, [offset] = streams[pdb.TYPES], struct.unpack_from("<I", streams[pdb.TYPES], 4)
    for _ in range(0x1000, int(owner, 16)):
        offset += 2 + struct.unpack_from("<H", types, offset)[0]
    struct.pack_into("<3H2I11s", types, offset + 2, 0x1507, 0, 0, 0x74, 0, b"bank::Kind")
    save(streams)
    assert "bank::Kind::post" in {name for s in stacks(program, code_of(program)) for name, _ in s}


def test_damage_costs_only_its_module():
    write("b.c", "int plain(int n)\n{ return n * 3; }")
    sh("clang --target=x86_64-pc-windows-msvc -O1 -g -gcodeview -c b.c")
    program = build_program(link="b.o")
    address, last, streams = poke_in(program), code_of(program)[-1], read_streams()
    pdb.first_module(streams)[4:] = b"\xff" * (len(pdb.first_module(streams)) - 4)
    streams[pdb.TYPES][:] = streams[pdb.IDS][:] = b"\xff" * 99
    save(streams)
    assert stack(program, last) == [("plain", "b.c:2")]
    frames, [warning] = stack_and_warnings(program, address)
    assert frames == [("drive", "??:?")] and "prog.pdb" in warning
    assert "damaged" in run(f"--write-index=index -e {program}").stderr.decode()


@pytest.mark.parametrize("kind", ["portable", "before 2002", "FASTLINK", "only types", "damaged"])
def test_says_why_a_pdb_is_unreadable(kind):
    program = build_program()
    address, streams = poke_in(program), read_streams()
    fastlink = [*streams[:1], streams[pdb.INFO] + b"MINI", *streams[2:]]
    contents = {
        "portable": b"BSJB\1\0\1\0" + bytes(99),
        "before 2002": b"Microsoft C/C++ program database 2.00\r\n\x1aJG\0\0" + bytes(999),
        "FASTLINK": pdb.write(fastlink),
        "only types": pdb.write([*streams[: pdb.DBI], b""]),
        "damaged": pdb.write(streams)[:2000],
    }
    Path("prog.pdb").write_bytes(contents[kind])
    assert kind in refusal("-e prog.pdb 1000")
    frames, [warning] = stack_and_warnings(program, address)
    assert frames == NOT_FOUND and kind in warning


@pytest.mark.threads
def test_a_large_batch_is_answered_as_single_addresses_are():
    for n in range(4):
        names = "".join(
            f"#define {name} {name}{n}\n" for name in ("port", "limit", "drive", "main")
        )
        calls = "".join(f"void f{n}_{i}(int v) {{ pulse(v + {i}); }}\n" for i in range(100))
        write(f"m{n}.c", f'{names}#include "{PROGRAMS}/inlines.c"\n{calls}')
    sh("clang --target=x86_64-pc-windows-msvc -O2 -g -gcodeview -c m?.c")
    program = build_program(link="m?.o")
    save(read_streams())
    code = code_of(program)
    whole = answers.parse(ask(f"-afi -e {program}", as_lines(code)).encode())
    assert len(code) > 10_000
    assert whole[::37] == answers.parse(ask(f"-afi -e {program}", as_lines(code[::37])).encode())
    check_index(program, code)
