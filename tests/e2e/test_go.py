"""Go programs without DWARF, from the table that their runtime uses."""

import os
import re
import shutil
import struct
from pathlib import Path

import pytest
from harness import (
    answer_as_json,
    as_lines,
    ask,
    check_cache,
    check_index,
    line_of,
    need,
    run,
    sh,
    stack,
    stacks,
    write,
)

from testkit import answers, golang

STRIPPED = "-ldflags='-s -w'"
SMALL = """package main
var n int
func add() { println(n) }
//go:noinline
func drive() { add() }
func main() { drive() }
"""


def build_go(flags, **variables):
    shutil.copy(golang.SOURCE, ".")
    return golang.build(need("go"), flags, Path.cwd(), {**os.environ, **variables})


def function_named(name):
    """Returns the addresses at which our own table has the function."""
    start = int(ask(f"-a -e prog {name}+0").split()[0], 16)
    return range(start, start + 64)


@pytest.mark.parametrize("flags", [STRIPPED, f"-buildmode=pie {STRIPPED}"])
def test_agrees_with_the_runtime(flags):
    program = build_go(flags)
    for arguments in ([], ["stack"]):
        expected = golang.own_frames(program, *arguments)
        found = answers.parse(run("-afi -e prog", as_lines(expected)).stdout)
        for ours, runtimes in zip(found, expected.values(), strict=True):
            assert ours[0].location == runtimes[0].location
            assert runtimes[0].function in ("", ours[0].function)
            assert not arguments or ours == runtimes
        assert len(expected) > (2 if arguments else 50_000)
    frames = [(name, place.rpartition("/")[2]) for stack in found for name, place in stack]
    assert ("main.generic[...]", line_of("frames.go", "generic")) in frames and len(frames) > len(
        found
    )


@pytest.mark.threads
def test_index_cache_and_json():
    build_go(STRIPPED)
    drive = function_named("main.drive")
    check_index("prog", range(drive.start - 50_000, drive.start + 20_000))
    check_cache("prog", drive.start)
    assert stack("index", "main.drive+4") == stack("prog", drive.start + 4)
    [frame] = answer_as_json(f"-e prog {drive.start + 1:x}")["frames"]
    assert int(frame["function_address"], 16) == drive.start


@pytest.mark.parametrize("target", ["darwin/arm64", "windows/amd64", "linux/mips"])
def test_other_formats_and_machines(target):
    system, machine = target.split("/")
    write("small.go", SMALL)
    sh(f"GOOS={system} GOARCH={machine} go build {STRIPPED} -o prog small.go")
    drive = function_named("main.drive")
    assert [("main.add", "small.go:3"), ("main.drive", "small.go:5")] in stacks("prog", drive)
    check_index("prog", drive)


CGO = """package main
// int twice(int);
import "C"
func add() int { return int(C.twice(2)) + 1 }
//go:noinline
func drive() int { return add() }
func main() { println(drive()) }
"""


@pytest.mark.parametrize("linker", ["bfd", "lld", "lld -Wl,--pack-dyn-relocs=android"])
def test_with_c_code(linker):
    write("main.go", CGO)
    write("twice.c", "int twice(int v) { return 2 * v; }")
    write("go.mod", "module example\n")
    sh(f"go build -buildmode=pie -ldflags='-w -extldflags \"-fuse-ld={linker}\"' -o prog")
    assert stack("prog", "twice+0")[0][0] == "twice"
    sh("llvm-strip prog")
    assert stack("prog", "main.drive+0") == [("main.drive", "main.go:6")]
    assert any(len(frames) > 1 for frames in stacks("prog", function_named("runtime.printlock")))
    entry = re.search(r"Entry.*(0x.*)", sh("readelf -h prog"))[1]
    answer = answer_as_json(f"-e prog {entry}")
    assert "C code" in answer["problem"]


def test_another_language_has_a_script_for_gdb():
    write("main.go", CGO.replace("// int twice(int);", "// static int twice(int v) { return v; }"))
    write(
        "script.c",
        r"""asm(".pushsection .debug_gdb_scripts, \"aMS\", %progbits, 1\n.byte 1\n"
                ".asciz \"gdb_load_rust_pretty_printers.py\"\n.popsection");""",
    )
    write("host.c", "int main(void) { return 0; }")
    sh("go build -buildmode=c-archive -ldflags=-w -o main.a main.go")
    sh("gcc -g host.c script.c -Wl,--whole-archive main.a -Wl,--no-whole-archive -pthread -o prog")
    assert ".debug_gdb_scripts" in sh("readelf -SW prog")
    assert stack("prog", "main+0") == [("main", "host.c:1")]
    assert stack("prog", "main.drive+0") == [("main.drive", "main.go:6")]


@pytest.mark.parametrize("change", [1 << 18, -4096, 1])
def test_a_damaged_start_of_a_function(change):
    """The first two break the order of the list."""
    write("small.go", SMALL)
    sh(f"GOOS=linux GOARCH=amd64 go build {STRIPPED} -o prog small.go")
    queries = as_lines(re.findall(r"(?m)^0x\w+", ask("--all -e prog")))
    sound = ask("-fp -e prog", queries).splitlines()
    data = bytearray(Path("prog").read_bytes())
    table = re.search(rb"[\xf0\xf1]\xff{3}\0\0\x01\x08", data).start()
    entry = table + struct.unpack_from("<Q", data, table + 64)[0] + 8 * 101
    struct.pack_into("<I", data, entry, struct.unpack_from("<I", data, entry)[0] + change)
    Path("prog").write_bytes(data)
    result = run("-fp -e prog", queries)
    assert result.stderr.count(b"Go's table") == 1
    pairs = zip(sound, result.stdout.decode().splitlines(), strict=True)
    changed = [(old.split()[0], new) for old, new in pairs if old != new]
    assert len({name for name, _ in changed}) <= (2 if change == 1 else 0)
    assert all("??:" in new for _, new in changed)


@pytest.mark.parametrize("magic", [b"\xfa", b"\x42"])
def test_an_old_or_unknown_table_is_named(magic):
    program = build_go(STRIPPED)
    address = function_named("main.drive").start
    program.write_bytes(
        re.sub(rb"[\xf0\xf1](?=\xff{3}\0\0[\1\4]\x08)", magic, program.read_bytes())
    )
    result = run(f"--explain -e prog {address:x}")
    assert result.stdout == b"??:0\n" and b"before Go 1.18" in result.stderr
