"""The saved index answers as its file does, lasts, and notices damage."""

import json
import os
import pty
import random
import resource
import shutil
from pathlib import Path

import pytest
from harness import (
    ADDR2LINE,
    BARE,
    ROOT,
    allocated_bytes,
    as_lines,
    ask,
    build,
    check_index,
    poke_address,
    refusal,
    run,
    section_bytes,
    sh,
    start_of,
    strip_to_debug_file,
    symbol_table,
    with_preload,
    write,
)
from logs import added, are_refused

from testkit.dwarf import Dwarf, Lines, function, inlined
from testkit.elf import TEXT, write_elf
from testkit.index import with_checksums, without_checksums

DATA = ROOT / "tests/data"


def same_from_both(binary, arguments, stdin=""):
    from_file = run(f"{arguments} -e {binary}", stdin)
    from_index = run(f"{arguments} -e index", stdin)
    assert from_index.stdout == from_file.stdout and from_file.stdout
    return from_file.stdout


@pytest.mark.threads
def test_every_option():
    build("g++ -O2 -g", "containers.cc")
    check_index("prog")
    addresses = as_lines(section_bytes("prog"))
    for flags in ("", "-fp", "-Cfis", "-af --outermost", "-i --relativenames",
                  "-fi --return-address", "-f --file-offset", "-i --context=1"):  # fmt: skip
        same_from_both("prog", flags, addresses)
    same_from_both("prog", "-afi -j .text", as_lines(range(300)))
    same_from_both(
        "prog",
        "-afi --load-address=7000000",
        as_lines(a + 0x7000000 for a in range(0x1000, 0x1400)),
    )
    same_from_both("prog", "-afi", as_lines(f"{name}+1" for name in symbol_table("prog")))
    for flags in ("--all -fi", "--all -j .text", "--all --load-address=7000000"):
        same_from_both("prog", flags)


def test_the_llvm_front_end_gets_the_same_details():
    build("g++ -O2 -g", "containers.cc")
    ask("--write-index=index -e prog")
    os.symlink(ADDR2LINE, "llvm-symbolizer")
    queries = "".join(
        f"{kind} {a:#x}\n" for a in allocated_bytes("prog") for kind in ("CODE", "DATA")
    )
    for flags in ("--output-style=JSON", "--functions=short"):
        found = [
            ask(f"{flags} --obj={name}", queries, tool="./llvm-symbolizer")
            for name in ("prog", "index")
        ]
        assert found[1].replace('"ModuleName":"index"', '"ModuleName":"prog"') == found[0]


@pytest.mark.parametrize(
    "command",
    ["gcc -g -c", "gcc -g -O2 -ffunction-sections -fdata-sections -c", "gcc -O2",
     f"clang -g -O2 --target=thumbv7m-none-eabi -fuse-ld=lld {BARE} -Wl,-Ttext=0",
     f"clang -g -O2 --target=mips-linux-gnu -fuse-ld=lld {BARE}"],
)  # fmt: skip
@pytest.mark.parametrize("source", ["variables.c", "inlines.c"])
def test_objects_other_machines_and_files_without_dwarf(command, source):
    build(command, source)
    check_index("prog")
    same_from_both(
        "prog", "--json", as_lines(f"{n}+{k}" for n in symbol_table("prog") for k in range(9))
    )


def test_overlays():
    write("a.c", """volatile int sink; void _start(void) {}
        __attribute__((section(".one"))) void draw(int x) { sink = x; sink = x * 5; }
        __attribute__((section(".two"))) void play(int x) { sink = x * 7; }""")  # fmt: skip
    write(
        "fw.ld",
        "SECTIONS { . = 0x10000; .text : { *(.text) }"
        " OVERLAY 0x20000 : AT(0x30000) { .one { *(.one) } .two { *(.two) } } }",
    )
    sh("gcc -O1 -g -nostdlib -static -Wl,--build-id=none,-T,fw.ld a.c -o prog")
    check_index("prog")
    assert b"play" in same_from_both("prog", "-f -j .two", as_lines(range(20)))
    same_from_both("prog", "--all -f")


def test_it_needs_no_other_file():
    build("gcc -O2 -g -gsplit-dwarf", "inlines.c")
    queries = as_lines([*section_bytes("prog"), "drive+3", "limit+1"])
    expected = ask("-afi -e prog", queries)
    strip_to_debug_file("prog", "prog.debug")
    ask("--write-index=index -e prog")
    sh("rm prog prog.debug *.dwo")
    assert ask("-afi -e index", queries) == expected


def test_it_keeps_the_reasons_and_warns_of_a_missing_debug_file(program):
    address = poke_address(program)
    strip_to_debug_file(program, "elsewhere/prog.debug")
    result = run("--write-index=index -e prog")
    assert result.returncode == 0 and b"the index is incomplete" in result.stderr
    for arguments in (f"{address:x}", "--all"):
        reasons = [run(f"--explain -e {name} {arguments}").stderr for name in ("prog", "index")]
        assert reasons[1].splitlines()[-1] == reasons[0].splitlines()[-1]


def test_the_same_input_gives_the_same_bytes():
    build("g++ -O2 -g -static-libstdc++", "containers.cc")
    ask("--write-index=first -e prog")
    sh("mkdir other; cp prog other/renamed")
    ask(
        "--write-index=second -e other/renamed",
        env=with_preload("int pthread_create(void) { return 11; }"),
    )
    assert Path("first").read_bytes() == Path("second").read_bytes()


@pytest.mark.parametrize("name", ["version1", "1.1.0-elf", "1.1.0-pdb", "1.2.0-kernel", "1.2.0-pe"])
def test_what_a_release_wrote_is_read_for_ever(name):
    """The indexes were written from tests/programs/inlines.c, and must never be written again."""
    shutil.copy(DATA / f"{name}.a2l", "index")
    for arguments, expected in json.loads((DATA / f"{name}.json").read_text()).items():
        assert ask(f"-e index {arguments}").splitlines() == expected


def test_the_calls_and_checksums_that_a_release_wrote():
    shutil.copy(DATA / "1.1.0-elf.a2l", "index")
    assert added("#0 0x401020\n#1 0x40103c\n", "-e index")[-1] == "main at inlines.c:25"
    assert are_refused(added("#0 0x401020\n#1 0x401034\n#2 0x401035\n", "-e index"))
    Path("inlines.c").write_text(30 * "int drive;\n")
    assert b"its checksum differs" in run("--context=0 -e index drive+0").stderr


def test_the_kernel_release_and_time_stamp_that_a_release_wrote():
    shutil.copy(DATA / "1.2.0-kernel.a2l", "vmlinux.a2l")
    oops = "CPU: 0 Not tainted {} #1\nRIP: 0010:drive+0x0/0x2e\n"
    assert "inlines.c:" in added(oops.format("6.1.0-9"), "-e vmlinux.a2l")[0]
    assert "6.1.0-9" in added(oops.format("6.1.0-10"), "-e vmlinux.a2l")[0]
    shutil.copy(DATA / "1.2.0-pe.a2l", "app.exe.a2l")
    event = "Faulting module name: app.exe, version: 1.0, time stamp: {}\nFault offset: 0x1030\n"
    assert added(event.format("0x12345678"), "--search=.")[0] == "poke at inlines.c:7"
    assert are_refused(added(event.format("0x12345679"), "--search=."))


def patched(offset, value):
    data = bytearray(without_checksums(Path("index").read_bytes()))
    data[offset : offset + len(value)] = value
    Path("patched").write_bytes(with_checksums(bytes(data)))
    return "patched"


def test_later_versions_and_sections(program):
    ask("--write-index=index -e prog")
    query = f"{poke_address(program):x}"
    assert "format version 2" in refusal(f"-e {patched(8, bytes([2]))} {query}")
    last_entry = 24 + 10 * 24
    assert ask(f"-e {patched(last_entry, bytes([99, 0, 0, 0, 0]))} {query}") == ask(
        f"-e prog {query}"
    )
    assert "newer release" in refusal(f"-e {patched(last_entry, bytes([99, 0, 0, 0, 1]))} {query}")


def test_a_variable_without_a_name_is_left_to_its_symbol():
    write("data.c", "int counter = 1; int main(void) { return counter; }")
    sh("gcc -g data.c -o prog")
    ask("--write-index=index -e prog")
    os.symlink(ADDR2LINE, "llvm-symbolizer")
    functions_entry = 24 + 2 * 24
    functions = int.from_bytes(Path("index").read_bytes()[functions_entry + 8 :][:8], "little")
    nameless = patched(functions + 1, bytes([0]))  # The table has no columns.
    query = f"DATA {start_of('prog', 'counter'):#x}\n"
    assert ask(f"--obj={nameless}", query, tool="./llvm-symbolizer").startswith("counter\n")


def test_no_flipped_bit_or_cut_gives_a_silent_wrong_answer():
    build("g++ -O0 -g", "containers.cc")
    ask("--write-index=index -e prog")
    intact = Path("index").read_bytes()
    queries = as_lines([*section_bytes("prog")[::40], "main+4"])
    expected = ask("-fp -e index", queries).splitlines()
    generator = random.Random(1)
    warned = 0
    for position in [*range(24), *generator.sample(range(len(intact)), 80)]:
        data = bytearray(intact)
        data[position] ^= 1 << generator.randrange(8)
        Path("bad").write_bytes(data)
        result = run("-fp -e bad", queries)
        found = result.stdout.decode().splitlines()
        if result.returncode == 1:
            assert not found and len(result.stderr.splitlines()) == 1
            continue
        assert result.returncode == 0
        assert all(line in (right, "?? ??:0") for line, right in zip(found, expected, strict=True))
        assert found == expected or b"wrong checksum" in result.stderr
        warned += b"wrong checksum" in result.stderr
    assert warned > 40  # Most of the file is read only when a query needs it.
    for size in (9, 24, 4096, len(intact) - 1):
        Path("bad").write_bytes(intact[:size])
        assert "truncated" in refusal("-e bad 0")


@pytest.mark.starves
def test_a_failed_write_leaves_the_old_index_and_no_litter(program):
    ask("--write-index=index -e prog")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))}
    assert "cannot write index: File too large" in refusal("--write-index=index -e prog", **limit)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_what_is_refused(program):
    ask("--write-index=index -e prog")
    assert "needs a name" in refusal("--write-index -e prog")
    assert "would replace a binary" in refusal("--write-index=prog -e prog")
    assert "not an ordinary file" in refusal("--write-index=. -e prog")
    assert "No such file" in refusal("--write-index=no/such -e prog")
    assert "an index already" in refusal("--write-index=again -e index")
    sh("objcopy -O srec prog records; objcopy --update-section .debug_line=inlines.c prog damaged")
    assert "libbfd" in refusal("--write-index=out -e records")
    assert "replace a binary" in refusal("--write-index=records -e prog")
    result = run("--write-index=out -e damaged")
    assert result.returncode == 1 and b"damaged" in result.stderr.splitlines()[-1]
    assert not Path("out").exists()


def test_inlining_at_the_limit():
    calls = [inlined(f"f{n}", TEXT, 8, n + 1) for n in range(1024)]
    for outer, inner in zip(calls, calls[1:], strict=False):
        outer.children = [inner]
    dwarf = Dwarf()
    dwarf.listed_unit("a.c", [function("f", TEXT, 8, calls[0])], [Lines([(TEXT, 1)], TEXT + 8)])
    write_elf(Path("prog"), dwarf.sections())
    ask("--write-index=index -e prog")
    assert same_from_both("prog", f"-i {TEXT:x}").count(b"\n") == 1025


def test_progress_on_a_terminal(program):
    screen, terminal = pty.openpty()
    assert run("--write-index=index -e prog", stderr=terminal).returncode == 0
    assert b"%" in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    assert ask(f"-f -e index {start_of(program, 'main'):x}").startswith("main\n")


def test_only_an_index_or_an_empty_file_is_replaced(program):
    ask("--write-index=index -e prog")
    sh("gcc -c inlines.c && ar rc lib.a inlines.o && gzip -k inlines.c && ln -s lib.a link")
    for name in ("lib.a", "inlines.c", "inlines.c.gz", "link"):
        before = Path(name).read_bytes()
        assert "not an index" in refusal(f"--write-index={name} -e prog")
        assert Path(name).read_bytes() == before
    sh("touch empty && head -c 100 index >cut")
    for name in ("empty", "cut"):
        ask(f"--write-index={name} -e prog")
        assert Path(name).read_bytes() == Path("index").read_bytes()


def test_a_link_is_written_through(program):
    ask("--write-index=index -e prog")
    sh("touch old && ln -s old link && ln -s /proc/self/fd/1 stdout && ln -s absent broken")
    ask("--write-index=link -e prog")
    with open("out", "w") as output:
        assert run("--write-index=stdout -e prog", stdout=output).returncode == 0
    assert Path("old").read_bytes() == Path("out").read_bytes() == Path("index").read_bytes()
    assert "not an ordinary file" in refusal("--write-index=stdout -e prog")
    assert "leads to no file" in refusal("--write-index=broken -e prog")
    assert all(map(os.path.islink, ("link", "stdout", "broken")))


def test_partial_units_that_share_a_line_table_are_no_damage():
    sources = [write("main.c", "volatile int port; int main(void) { return 0; }")]
    for unit in range(250):
        names = [f"{unit}_{n}" for n in range(8)]
        for name in names:
            body = f"void in{name}(struct s{name} *p) {{ port = p->a; }}"
            text = f"struct s{name} {{ int a, b, c; }}; extern volatile int port;\n"
            write(f"declarations_of_component_{name}.h", f"{text}static inline {body}\n")
        includes = "".join(f'#include "declarations_of_component_{name}.h"\n' for name in names)
        calls = "".join(f"in{name}(p);" for name in names)
        sources.append(write(f"u{unit}.c", f"{includes}void f{unit}(void *p) {{ {calls} }}\n"))
    sh(f"gcc -O1 -g {' '.join(sources)} -o prog && cp prog twin && dwz -m common prog twin")
    ask("--write-index=index -e prog")
    assert ask("--all -fi -e index") == ask("--all -fi -e prog")


def keep_debug_file_apart():
    strip_to_debug_file("prog", "prog.debug")


@pytest.mark.parametrize(
    ("flags", "prepare", "loss"),
    [
        ("-g", keep_debug_file_apart, "rm prog.debug"),
        ("-g", keep_debug_file_apart, "truncate -s 100 prog.debug"),
        ("-g -Wl,--build-id=none", None, "strip -g prog"),
        ("-g -gsplit-dwarf", None, "rm *one.dwo"),
        ("-g -gsplit-dwarf", lambda: sh("mv *two.dwo away"), "rm *one.dwo"),
        ("", None, "strip prog"),
        ("-g", None, "objcopy --only-keep-debug prog"),
    ],
)
def test_an_index_is_not_replaced_by_a_poorer_one_of_its_build(flags, prepare, loss):
    write("one.c", "int two(void);\nint main(void) { return two(); }\n")
    write("two.c", "int two(void) { return 2; }\n")
    sh(f"gcc {flags} one.c two.c -o prog")
    if prepare:
        prepare()
    for _ in range(2):
        assert run("--write-index=kept -e prog").returncode == 0
    complete = Path("kept").read_bytes()
    sh(loss)
    result = run("--write-index=kept -e prog")
    assert result.returncode == 1
    assert b"cannot write kept: it is a more complete index" in result.stderr
    assert Path("kept").read_bytes() == complete

    sh("gcc -O2 -s one.c two.c -o another")
    assert run("--write-index=kept -e another").returncode == 0
    assert Path("kept").read_bytes() != complete


def test_a_poor_or_damaged_index_of_the_same_build_is_replaced():
    sh(f"gcc -g {write('one.c', 'int main(void) { return 0; }')} -o prog; strip prog -o bare")
    assert run("--write-index=kept -e bare").returncode == 0
    ask("--write-index=kept -e prog")
    assert ask("-s -e kept main") == "one.c:1\n"
    damaged = bytearray(Path("kept").read_bytes())
    damaged[-1] ^= 1
    Path("kept").write_bytes(damaged)
    assert run("--write-index=kept -e bare").returncode == 0
