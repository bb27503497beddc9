"""Queries by name: symbol+offset/size, versions, and a lone +address."""

import random
import re
from pathlib import Path

import pytest
from harness import as_lines, ask, run, sh, stack, stacks, start_of, write

from testkit.elf import STT_FUNC, STT_NOTYPE, STT_OBJECT, TEXT, Symbol, write_elf

# More than are answered by scanning the table, so that what follows comes from an index.
WARM_UP = 8

KERNEL = [
    Symbol("worker", TEXT, 0xB),
    Symbol("first", TEXT + 0x10, 0x10),
    Symbol("worker", TEXT + 0x20, 0x21),
    Symbol("second", TEXT + 0x50, 0x8),
    Symbol("__second_veneer", TEXT + 0x58, 0x8),
    Symbol("worker", TEXT + 0x60, 0x2A),
    Symbol("third", TEXT + 0x90, 0x20),
    Symbol("inner_label", TEXT + 0x98, 0, STT_NOTYPE),
    Symbol("last", TEXT + 0xB0, 0x4),
    Symbol("_etext", TEXT + 0xC0, 0, STT_NOTYPE),
]


def kernel():
    return write_elf(Path("vmlinux"), {}, KERNEL, text=range(TEXT, TEXT + 0xC0))


def outcome(binary, query, flags="", after=()):
    """Returns the last query's address and function, and all the warnings."""
    result = run(f"-af {flags} -e {binary}", as_lines([*after, query]))
    assert result.returncode == 0
    address, function, _ = result.stdout.decode().splitlines()[-3:]
    warnings = [line.partition("warning: ")[2] for line in result.stderr.decode().splitlines()]
    return int(address, 16), function, warnings


def ambiguous(chosen, *others):
    listed = ", ".join(f"{TEXT + other:#x}" for other in others)
    return f"'worker' is ambiguous: using the symbol at {TEXT + chosen:#x}, not {listed}"


def other_build(name, size, file="vmlinux"):
    return f"no symbol '{name}' has size {size:#x}; {file} is probably another build"


@pytest.mark.parametrize("earlier", [0, WARM_UP])
@pytest.mark.parametrize(
    ("query", "offset", "function", "warnings"),
    [
        ("worker+1/0xb", 0x1, "worker", []),
        ("worker+1/0x10", 0x1, "worker", []),
        ("worker+1/0x21", 0x21, "worker", []),
        ("worker+0x28/0x30", 0x88, "worker", []),
        ("worker+1/0x30", 0x21, "worker", [ambiguous(0x20, 0x60)]),
        ("worker+0x28", 0x88, "worker", []),
        ("worker+0x14", 0x34, "worker", [ambiguous(0x20, 0x60)]),
        ("worker", 0, "worker", [ambiguous(0, 0x20, 0x60)]),
        ("worker+0x28/0x40", 0x88, "worker", [other_build("worker", 0x40)]),
        ("first+0x10/0x10", 0x20, "first", []),
        ("first+0x10", 0x20, "worker", []),
        ("first+0/0x40", 0x10, "first", [other_build("first", 0x40)]),
        ("second+0/0x10", 0x50, "second", []),
        ("third+0/8", 0x90, "third", []),
        ("last+0/0x10", 0xB0, "last", []),
        ("last+0/0x20", 0xB0, "last", [other_build("last", 0x20)]),
    ],
)
def test_choosing_by_size_and_offset(query, offset, function, warnings, earlier):
    found = outcome(kernel(), query, after=["first+0/0x10"] * earlier)
    assert found == (TEXT + offset, function, warnings)


def test_a_return_address_at_the_size_steps_back_once():
    write_elf(Path("prog"), {}, [Symbol("before", TEXT, 1), Symbol("tiny", TEXT + 1, 1)])
    assert outcome("prog", "tiny+1/1", "--return-address") == (TEXT + 2, "tiny", [])


def test_sizes_in_a_module():
    source = """
        .macro function name, size
        .type \\name, @function; \\name: .skip \\size; .size \\name, \\size; .balign 16
        .endm
        function first, 3; function last, 20
        .section .exit.text, "ax"; function leave_now, 5
    """
    sh(f"as {write('mod.s', source)} -o mod.ko")
    for query in ("first+0/0x10", "last+0/0x20", "last+0/0x37", "leave_now+0/0xfc9"):
        assert outcome("mod.ko", query)[1:] == (query.partition("+")[0], [])
    for name, size in (("first", 0x1000), ("last", 0x10)):
        assert outcome("mod.ko", f"{name}+0/{size}")[2] == [other_build(name, size, "mod.ko")]


def test_warnings_do_not_flood():
    assert len(outcome(kernel(), "worker+1", after=["worker+0", "first+0/3"] * 500)[2]) == 2

    write_elf(Path("prog"), {}, [Symbol(f"s{i}", TEXT + 16 * i, 16) for i in range(100)])
    queries = [f"s{i}+0/3" for i in range(100)]
    warnings = outcome("prog", "s0", after=queries)[2]
    assert len(warnings) == 21
    assert "--explain" in warnings[-1]
    assert run("--explain -e prog", as_lines(queries)).stderr.count(b"another build") == 100


VERSIONED = """
    volatile int sink;
    __attribute__((symver("find@V1"))) void find_old(void) { sink = 1; }
    __attribute__((symver("find@@V2"))) void find_new(void) { sink = 2; }
    __attribute__((symver("gone@V1"))) void gone_old(void) { sink = 3; }
"""


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_a_bare_name_means_the_default_version(linker):
    write("v.map", "V1 { global: find; gone; local: *; }; V2 { global: find; } V1;")
    flags = f"-O1 -g -shared -fPIC -nostdlib -fuse-ld={linker} -Wl,--version-script=v.map"
    sh(f"""
        gcc {flags} {write("v.c", VERSIONED)} -o full.so
        objcopy --only-keep-debug full.so debug.so
        objcopy --strip-all full.so bare.so
        objcopy --add-gnu-debuglink=debug.so bare.so linked.so
    """)
    meant = {"find+0": "find_new", "find@V1+0": "find_old", "find@@V2+0": "find_new"}
    meant |= {"find@V2+0": "find_new", "gone+0": "gone_old"}
    starts = [start_of("full.so", function) for function in meant.values()]
    # gold's .symtab has no versions, and a debug file has no .dynsym.
    for file in ["full.so", "bare.so", "linked.so", *(["debug.so"] if linker == "bfd" else [])]:
        found = ask(f"-a -e {file}", as_lines([*meant, *meant, "find@V3+0"])).splitlines()[::2]
        assert [int(address, 16) for address in found] == [*starts, *starts, 0], file


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_a_lone_plus_gives_a_link_time_address(linker):
    source = write("a.c", "int step(int x) { return x * 3; }")
    sh(f"gcc -O1 -g -shared -fPIC -fuse-ld={linker} {source} -o lib.so")
    start = start_of("lib.so", "step")
    expected = [("step", "a.c:1")]
    assert stacks("lib.so", [f"+{start:#x}", f"+{start}", f"+0{start:o}"]) == [expected] * 3
    assert stack("lib.so", f"+{start:#x}", "-j .text") == expected
    loaded = outcome("lib.so", f"+{start:#x}", "--load-address 0x7f0000000000")
    assert loaded == (0x7F0000000000 + start, "step", [])


@pytest.mark.parametrize("table", [".symtab", ".dynsym"])
def test_a_scan_answers_as_the_index_does(table):
    """A query that comes first is answered by a scan, and late in a batch by the index."""
    generator = random.Random(table)
    symbols = [
        Symbol(
            f"s{generator.randrange(40)}",
            TEXT + 8 * generator.randrange(1, 50),
            generator.choice([0, 1, 4, 8, 16, 60]),
            generator.choice([STT_FUNC, STT_NOTYPE, STT_OBJECT]),
        )
        for _ in range(80)
    ]
    file = write_elf(Path("prog"), {}, symbols, text=range(TEXT, TEXT + 390))
    if table == ".dynsym":
        symtab_header = rb"(?<=\x07\0\0\0)\x02(?=\0{19})"
        image, count = re.subn(symtab_header, b"\x0b", file.read_bytes())
        assert count == 1
        file.write_bytes(image)

    queries = [TEXT + generator.randrange(400) for _ in range(80)]
    for symbol in generator.choices(symbols, k=40):
        queries.append(f"{symbol.name}+{generator.randrange(20)}/{8 * generator.randrange(4)}")
    alone = [run("-af -e prog", as_lines([query])) for query in queries]
    together = run("--explain -af -e prog", as_lines(queries[-WARM_UP:] * 2 + queries))
    assert together.stdout.endswith(b"".join(result.stdout for result in alone))
    warned = {name for r in alone for name in re.findall(rb"no symbol '\w+'", r.stderr)}
    assert set(re.findall(rb"no symbol '\w+'", together.stderr)) == warned


def test_a_demangled_name_is_found_whatever_was_asked_before():
    names = {
        "dev::count": "_ZN3dev5countE",
        "dev::churn(long)": "_ZN3dev5churnEl",
        "dev::churn(dev::Part)": "_ZN3dev5churnENS_4PartE",
        "churn(long)": "_Z5churnl",
        "dev::my_operator(int)": "_ZN3dev11my_operatorEi",
        "dev::operator()(int)": "_ZN3devclEi",
        "dev::Of<(char)1>::count": "_ZN3dev2OfILc1EE5countE",
    }
    symbols = [Symbol(name, TEXT + 16 * i, 16) for i, name in enumerate(names.values())]
    write_elf(Path("prog"), {}, symbols)
    for first in names:
        asked = [first, *names]
        lines = ask(["-fe", "prog", *(f"{name}+1" for name in asked)]).splitlines()
        assert lines[::2] == [names[name] for name in asked]
