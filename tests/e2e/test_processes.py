"""Run-time addresses, through a process, its saved maps or its core, and offsets in a file."""

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import (
    ADDR2LINE,
    PATIENCE,
    as_lines,
    ask,
    build,
    cannot_run,
    conversation,
    line_of,
    memory_cap,
    refusal,
    run,
    sh,
    start_of,
    write,
)

from testkit.core import Mapping, format_maps, make_core, parse_maps

LINE = line_of("mapped.c", "function")
LAYOUTS = {
    "bfd": "",
    "lld": "-fuse-ld=lld",
    "bfd-64k": "-Wl,-z,max-page-size=65536",
    "lld-64k": "-fuse-ld=lld -Wl,-z,max-page-size=65536",
    "joined": "-Wl,-z,noseparate-code,-z,max-page-size=0x200000",
    "based": "-Wl,-Ttext-segment=0x30000000",
}


def library(name, flags=""):
    return build(f"gcc -g -shared -fPIC -DLIBRARY -Wl,--build-id {flags}", "mapped.c", name)


def program(flags="-fPIE -pie"):
    return build(f"gcc -g -Wl,--build-id {flags}", "mapped.c")


class Process:
    """A run of mapped.c. `places` has the file and the address in it for run-time addresses."""

    def __init__(self, child):
        self.child, self.pid, self.places = child, child.pid, {}
        self.function = self.note("prog")
        self.as_data, self.heap, self.jit = self.read_addresses()

    def read_addresses(self):
        return [int(word, 16) for word in self.child.stdout.readline().split()]

    def note(self, file):
        function, *others = self.read_addresses()
        bias = function - start_of(file, "function")
        self.places |= {at: (os.path.abspath(file), at - bias) for at in (function, *others)}
        return function

    def load(self, file):
        self.child.stdin.write(f"{os.path.abspath(file)}\n".encode())
        return self.note(file)

    def maps(self, name="maps"):
        return Path(f"/proc/{self.pid}/{name}").read_text()


@contextmanager
def running():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["./prog"], bufsize=0, **pipes) as child:
        yield Process(child)


def places(flags, addresses, **options):
    """Returns the file and the address in it for each address, or None."""
    lines = run(f"--json {flags}", as_lines(addresses), **options).stdout.splitlines()
    found = [json.loads(line) for line in lines]
    return {
        address: (row["module"], int(row["module_address"], 16))
        if row.get("module_address")
        else None
        for address, row in zip(addresses, found, strict=True)
    }


def lines(flags, *addresses):
    return run(f"-s {flags}", as_lines(addresses)).stdout.decode().split()


def problem(flags, address):
    result = run(f"--json --explain {flags} {address:#x}")
    assert not json.loads(result.stdout).get("module_address")
    return result.stderr.decode()


def save_core(mappings, **options):
    Path("core").write_bytes(make_core(mappings, **options))
    return "--core=core"


def segments(file):
    """Returns the offset, address, size in the file, size and flags of each loadable segment."""
    rows = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) (\w+) (...)", sh(f"readelf -lW {file}"))
    return [(*(int(number, 16) for number in row[:4]), row[4]) for row in rows]


def imagine_loading(file, bias, page):
    return [
        Mapping(
            bias + address & -page,
            bias + address + size + page - 1 & -page,
            "r" + "-w"["W" in flags] + "-x"["E" in flags] + "p",
            offset & -page,
            os.path.abspath(file),
        )
        for offset, address, size, _, flags in segments(file)
        if size
    ]


@pytest.mark.parametrize(
    "flags", ["-fPIE -pie", "-no-pie", "-fPIE -pie -fuse-ld=lld -Wl,-z,max-page-size=65536"]
)
def test_program(flags):
    program(flags)
    with running() as process:
        write("maps", process.maps())
        for source in (f"--pid={process.pid}", "--maps=maps"):
            assert places(source, process.places) == process.places
            assert lines(source, process.function) == [LINE]
            assert "mapped as data" in problem(source, process.as_data + 0x1100)


def test_libraries_of_every_layout():
    program()
    with running() as process:
        functions = [process.load(library(f"{name}.so", flags)) for name, flags in LAYOUTS.items()]
        maps = process.maps()
        assert places(f"--pid={process.pid}", process.places) == process.places
    mappings = parse_maps(maps)
    write("maps", maps)
    write("code", format_maps([m for m in mappings if "x" in m.rights]))

    def check_all(flags=""):
        assert places(f"--maps=maps {flags}", process.places) == process.places
        assert lines(f"--maps=code {flags}", *functions) == [LINE] * len(functions)

    check_all()
    Path("kernel.core").write_bytes(make_core(mappings))
    Path("gdb.core").write_bytes(make_core(mappings, like_gdb=True))
    for core in ("kernel.core", "gdb.core"):
        assert places(f"--core={core}", process.places) == process.places

    os.mkdir("debug")
    for name in LAYOUTS:
        sh(f"objcopy --only-keep-debug {name}.so debug/{name}.so && rm {name}.so")
    check_all("--search=debug")
    for core in ("kernel.core", "gdb.core"):
        assert places(f"--core={core} --search=debug", process.places) == process.places


def test_memory_of_no_file():
    program()
    with running() as process:
        source = f"--pid={process.pid}"
        labelled = {m.path: m.start for m in parse_maps(process.maps())}
        assert "[heap]" in problem(source, process.heap)
        assert "JIT" in problem(source, process.jit)
        assert "[stack]" in problem(source, labelled["[stack]"])
        assert "nothing is mapped" in problem(source, 2**64 - 1)
    write("maps", "7000-8000 r-xp 00000000 00:00 0 [vdso]\n")
    assert "[vdso]" in problem("--maps=maps", 0x7000)


def test_library_loaded_during_a_conversation():
    program()
    library("late.so")
    with running() as process, conversation(f"-s --pid={process.pid}") as client:
        client.send(as_lines([0x10] * 100 + [process.function]))
        assert [client.line() for _ in range(101)] == ["??:0"] * 100 + [LINE]
        client.send(as_lines([process.load("late.so")]))
        assert client.line() == LINE


def test_replaced_files_are_not_used():
    program()
    with running() as process:
        function = process.load(library("lib.so"))
        write("before", process.maps())
        core = save_core(parse_maps(process.maps()))
        os.mkdir("kept")
        shutil.copy("lib.so", "kept")
        library("new.so", "-Dfunction=impostor")
        os.replace("new.so", "lib.so")
        os.remove("prog")
        write("after", process.maps())

        assert lines(f"--pid={process.pid}", process.function) == [LINE]
        # Only a privileged user can still open the library.
        assert lines(f"-f --pid={process.pid}", function)[0] in ("function", "??")
        for source in (f"--pid={process.pid}", "--maps=before", "--maps=after", core):
            assert lines(f"-f {source} --search=kept", function) == ["function", LINE]
            assert lines(f"-f {source} -e kept/lib.so", function) == ["function", LINE]
    for source in ("--maps=before", "--maps=after", "--maps=after --search=. -e lib.so"):
        assert "deleted or replaced" in problem(source, function)
    assert "build" in problem(core, function)


def test_mapping_of_another_size_is_refused():
    library("lib.so", "-Wl,-z,separate-code")
    [code] = [m for m in imagine_loading("lib.so", 1 << 30, 4096) if "x" in m.rights]
    write("maps", format_maps([code._replace(end=code.end + (1 << 20))]))
    assert "does not fit" in problem("--maps=maps", (1 << 30) + start_of("lib.so", "function"))


def test_maps_as_users_save_them():
    program()
    with running() as process:
        process.load(shutil.copy(library("lib.so"), "lib.so.1"))
        maps, smaps = process.maps(), process.maps("smaps")
    rows = maps.splitlines()
    variants = [
        smaps,
        maps + maps,
        "\r\n\r\n".join(reversed(rows)),
        "".join(f"2024-01-02 03:04:05 host-1 app[12]:  {row}\n" for row in rows),
        re.sub(r"(?m)^\w+-\w+", lambda span: "  " + span[0].upper(), maps),
        maps.replace("\n", "\r"),
        maps.replace(" ", "\N{NO-BREAK SPACE}"),
        maps.replace("\n", "\N{NO-BREAK SPACE}\n"),
        maps.replace("\n", "\x1b[0m\n").replace("prog", "\x1b[01;31mprog\x1b[m\x1b[K"),
    ]
    for text in variants:
        assert places(f"--maps={write('maps', text)}", process.places) == process.places
    reader, writer = os.pipe()
    with open(reader), open(writer, "w") as pipe:
        pipe.write("\n".join(row for row in rows if "lib.so.1" in row or "/prog" in row))
        pipe.close()
        found = places(f"--maps=/dev/fd/{reader}", [process.function], pass_fds=[reader])
    assert found[process.function]

    os.rename("prog", "a b\nc\N{NO-BREAK SPACE}d")
    write("maps", maps.replace("/prog\n", "/a b\\012c\N{NO-BREAK SPACE}d\n"))
    assert LINE in ask(f"--maps=~/maps {process.function:x}", env={**os.environ, "HOME": "."})
    assert lines("--maps=maps", process.function) == [LINE]
    write("maps", maps + maps.replace("/prog\n", "/other\n"))
    assert "several mappings" in problem("--maps=maps", process.function)


FOREIGN = """int variable = 1;
void function(void) { variable++; }
"""


def foreign_library(target):
    flags = "-g -fPIC -shared -nostdlib -fuse-ld=lld -Wl,--build-id,-z,max-page-size=65536"
    sh(f"clang --target={target} {flags} {write('foreign.c', FOREIGN)} -o lib.so")
    return "lib.so"


@pytest.mark.parametrize(
    ("target", "bits", "order", "page"),
    [
        ("i386-linux-gnu", 32, "<", 4096),
        ("powerpc-linux-gnu", 32, ">", 4096),
        ("aarch64_be-linux-gnu", 64, ">", 65536),
        ("aarch64-linux-gnu", 64, "<", 16384),
    ],
)
def test_foreign_core_with_a_library_loaded_twice(target, bits, order, page):
    file = foreign_library(target)
    biases = (0xF7000000, 0xF7100000)
    mappings = [m for bias in biases for m in imagine_loading(file, bias, page)]
    core = save_core(mappings, bits=bits, order=order)
    linked = [start_of(file, name) for name in ("function", "variable")]
    expected = {bias + at: (os.path.abspath(file), at) for bias in biases for at in linked}
    assert places(core, expected) == expected

    # Only the build ID can lead to this name.
    sh("mkdir found && llvm-objcopy --only-keep-debug lib.so found/renamed && rm lib.so")
    assert places(f"{core} --search=found", expected) == expected


def test_signed_return_address():
    file, bias = foreign_library("aarch64-linux-gnu"), 0xFFFF80000000
    write("maps", format_maps(imagine_loading(file, bias, 4096)))
    signed = 0x2A35 << 48 | bias + start_of(file, "function") + 12
    assert lines("--maps=maps --return-address", signed) == ["foreign.c:2"]
    assert lines("--maps=maps", signed) == ["??:0"]


def test_truncated_and_huge_cores():
    file, bias = library("lib.so"), 1 << 30
    core = save_core(imagine_loading(file, bias, 4096))
    function = bias + start_of(file, "function")
    notes_end = Path("core").read_bytes().index(b"\x7fELF", 1)
    for size in (1 << 36, notes_end + 100, notes_end):
        os.truncate("core", size)
        assert lines(core, function) == [LINE]
    os.truncate("core", 100)
    assert "truncated" in refusal(f"{core} 0")


def test_errors():
    assert "no mapping" in refusal(f"--maps={write('text', 'not-a-map 1-2')} 0")
    assert "No such file" in refusal("--maps=missing 0")
    many = write("many", "1-2 r--p 0 0:0 0\n" * (2**20 + 2))
    assert "more mappings than the limit" in refusal(f"--maps={many} 0")
    assert "no such process" in refusal(f"--pid={2**22 + 1} 0")
    assert "not a core" in refusal("--core=text 0")
    assert "not a core" in refusal(f"--core={library('lib.so')} 0")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_file_offsets(layout):
    file = library("lib.so", LAYOUTS[layout])
    sh("objcopy --only-keep-debug lib.so lib.debug")
    function, variable = (
        offset + address - start
        for address in (start_of(file, "function"), start_of(file, "variable"))
        for offset, start, size, _, _ in segments(file)
        if 0 <= address - start < size
    )
    names = ask("-f --file-offset -e lib.so", as_lines([function, variable, 1 << 40])).split()[::2]
    assert names == ["function", "variable", "??"]
    names = lines("-f --file-offset -e lib.debug", function, variable)[::2]
    assert names == ["function", "??"]


def test_file_offset_in_pe():
    flags = "-gdwarf -nostdlib -fuse-ld=lld -Wl,-entry:function,-subsystem:console,-debug:dwarf"
    sh(f"clang --target=x86_64-windows-msvc {flags} {write('foreign.c', FOREIGN)} -o prog.exe")
    offset = re.search(r"PointerToRawData: (\w+)", sh("llvm-readobj -S prog.exe"))[1]
    assert lines("--file-offset -e prog.exe", offset) == ["foreign.c:2"]


def test_a_missing_file_costs_no_memory_for_each_address():
    path = "/nowhere" * 470
    Path("maps").write_text(f"10000-20000 r-xp 00000000 00:00 0 {path}\n")
    count = 130_000
    Path("queries").write_text("10000\n" * count)
    with open("queries") as queries:
        command = [ADDR2LINE, "--maps=maps"]
        options = {"capture_output": True, "timeout": PATIENCE, **memory_cap(200)}
        result = subprocess.run(command, stdin=queries, **options)
    assert (result.returncode, result.stdout) == (0, b"??:0\n" * count)


SWAPPER = r"""
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int NAME(void) { return 1; }
static void *serve(void *unused) {
    char line[99], *arguments[] = {"./prog", NULL};
    printf("%p\n", (void *)NAME);
    for (void *library = NULL; fflush(stdout) == 0 && scanf("%98s", line) == 1;) {
        if (strcmp(line, "exec") == 0)
            execv(*arguments, arguments);
        if (library)
            dlclose(library);
        library = dlopen(line, RTLD_NOW);
        printf("%p\n", dlsym(library, "entry"));
    }
    return unused;
}
int main(int count, char **arguments) {
    pthread_t thread;
    if (count == 1)
        return serve(NULL) != NULL;
    pthread_create(&thread, NULL, serve, NULL);
    pthread_exit(NULL);
}
"""


def build_swapper(name, flags=""):
    sh(f"gcc -g -pthread -DNAME={name} {flags} {write('swapper.c', SWAPPER)} -o new && mv new prog")


@contextmanager
def swapping(*arguments):
    """Yields the process, and a function that tells it something and names what it then prints."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["./prog", *arguments], bufsize=0, **pipes) as child:
        address = child.stdout.readline().decode()
        while arguments and Path(f"/proc/{child.pid}/maps").read_text():
            time.sleep(0.001)
        with conversation(f"-fps --pid={child.pid}") as client:

            def tell(command=None):
                nonlocal address
                if command:
                    child.stdin.write(f"{command}\n".encode())
                    address = child.stdout.readline().decode()
                client.send(address)
                return client.line()

            yield child, tell


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_library_that_takes_anothers_place(build_id):
    build_swapper("host")
    for name in "ab":
        source = write(f"{name}.c", "int entry(void) { return 1; }")
        sh(f"gcc -g -shared -fPIC -Wl,--build-id={build_id} {source} -o {name}.so")
    with swapping() as (_, tell):
        for name in "ab" * 50:
            assert tell(f"./{name}.so") == f"entry at {name}.c:1"
        for name in "ab" * 5:
            sh(f"rm -f same.so; cp {name}.so same.so")
            assert tell("./same.so") == f"entry at {name}.c:1"


@pytest.mark.parametrize("flags", ["", "-no-pie", "-no-pie -Wl,--build-id=none"])
def test_exec_is_followed(flags):
    build_swapper("version1", flags)
    with swapping() as (_, tell):
        assert tell().startswith("version1 at")
        for name in ("version2", "version3"):
            build_swapper(name, flags)
            assert tell("exec").startswith(f"{name} at")


def test_main_thread_may_have_ended():
    build_swapper("host")
    sh(f"gcc -g -shared -fPIC {write('a.c', 'int entry(void) { return 1; }')} -o a.so")
    with swapping("in a thread") as (_, tell):
        assert tell().startswith("host at")
        assert tell("./a.so") == "entry at a.c:1"


def test_ended_process_is_not_mistaken_for_a_later_one():
    """In a namespace of its own, the shell can choose the next ID."""
    build_swapper("first", "-no-pie")
    os.rename("prog", "first")
    build_swapper("second", "-no-pie")
    address = start_of("first", "first")
    script = f"""mkfifo hold asks answers; exec 3<>hold 4<>asks 5<>answers
        ./first <&3 >&5 & id=$!; read -r ready <&5
        {ADDR2LINE} -fps --pid=$id <&4 >&5 &
        echo {address:x} >&4; read -r before <&5
        kill $id; wait $id; echo $((id - 1)) >/proc/sys/kernel/ns_last_pid
        ./prog <&3 >&5 & read -r ready <&5; [ $! = $id ] || exit
        echo {address:x} >&4; read -r after <&5; echo $before; echo $after"""
    result = run(["-rpf", "--mount-proc", "sh", "-c", script], tool="unshare")
    if result.stderr.startswith(b"unshare:"):
        cannot_run(result.stderr.decode())
    assert [line.split()[0] for line in result.stdout.decode().splitlines()] == ["first"] * 2


@pytest.mark.parametrize("packer", ["cat", "zstd -c", "xz -c", "gzip -c"])
def test_file_without_an_id_in_the_core_must_not_be_newer(packer):
    file, bias = library("lib.so"), 1 << 30
    save_core(imagine_loading(file, bias, 4096))
    function = bias + start_of(file, "function")
    notes_end = Path("core").read_bytes().index(b"\x7fELF", 1)
    sh(f"{packer} core >whole; head -c {notes_end} core | {packer} >cut")
    assert ask(f"-s --core=whole {function:x}") == f"{LINE}\n"
    result = run(f"-s --core=cut {function:x}")
    assert result.stdout.decode() == f"{LINE}\n" and b"cut: the core is truncated" in result.stderr

    os.utime(file, (time.time() + 5,) * 2)
    assert lines("--core=whole", function) == [LINE]
    assert "newer than the core" in problem("--core=cut", function)
    library("lib.so", "-g3")
    assert "wrong build ID" in problem("--core=whole", function)


def test_packed_core_may_be_larger_than_memory():
    program()
    with running() as process:
        function = process.load(library("lib.so"))
        mappings = parse_maps(process.maps())
    core = bytearray(make_core(mappings))
    # The last segment gets a gigabyte of zeros.
    last = 64 + 56 * len(mappings)
    core[last + 32 : last + 40] = (1 << 30).to_bytes(8, "little")
    Path("core").write_bytes(core)
    sh("truncate -s +1G core; zstd -q -1 core")
    assert ask(f"-s --core=core.zst {function:x}", **memory_cap(200)) == f"{LINE}\n"
