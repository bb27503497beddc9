"""The options that GNU does not have."""

import json
import re
from pathlib import Path

import pytest
from harness import (
    BARE,
    CC_32_BIT,
    NOT_FOUND,
    POKE,
    as_lines,
    ask,
    build,
    bytes_of,
    line_of,
    poke_address,
    refusal,
    run,
    sh,
    stack,
    stacks,
    start_of,
    symbol_table,
    with_preload,
    write,
)

from testkit.dwarf import Dwarf, Lines, function
from testkit.elf import TEXT, write_elf

BOTH_RESOLVERS = pytest.mark.parametrize("resolver", ["--resolver=auto", "--resolver=bfd"])


def objects(arguments, stdin=b""):
    result = run(f"--json {arguments}", stdin)
    assert result.returncode == 0
    return [json.loads(line) for line in result.stdout.decode().splitlines()]


@BOTH_RESOLVERS
@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-pie -fuse-ld=lld"])
def test_a_program_that_prints_its_own_addresses(resolver, flags):
    build(f"gcc -gdwarf-4 -D_GNU_SOURCE {flags}", "backtrace.c")
    base, *returns = sh("./prog").split()
    options = f"{resolver} --load-address={base}"
    calls = [[(name, line_of("backtrace.c", name))] for name in ("report", "relay", "main")]
    assert stacks("prog", returns, f"{options} --return-address") == calls
    assert stack("prog", returns[1], options) != calls[1]
    assert ask(f"{options} --return-address -a -e prog {returns[0]}").startswith(
        f"0x{int(returns[0], 16):016x}\n"
    )
    assert stacks("prog", [0, 2**64 - 1, ","], f"{options} --return-address") == [NOT_FOUND] * 3


def test_load_address_with_a_symbol_and_with_all(program):
    base = 0x7F0000000000
    moved = ask(f"--load-address={base:X} -a -e prog main+1").split()[0]
    assert int(moved, 16) == base + start_of(program, "main") + 1
    plain, listed = (objects(f"--all -e prog {flag}") for flag in ("", f"--load-address={base:x}"))
    assert [int(o["address"], 16) + base for o in plain] == [int(o["address"], 16) for o in listed]


def test_load_address_of_a_kernel_whose_later_segment_is_at_0():
    write("k.ld", """PHDRS { text PT_LOAD; percpu PT_LOAD; }
        SECTIONS { . = 0xffffffff81000000; .text : { _text = .; *(.text*) } :text
        .data : { *(.data .bss .eh_frame) } .percpu 0 : { LONG(0) } :percpu }""")  # fmt: skip
    build(f"gcc -O2 -g -fno-pie -mcmodel=kernel {BARE} -Wl,-T,k.ld,--build-id=none", "inlines.c")
    slide = 0x1A000000
    options = f"--load-address={start_of('prog', '_text') + slide:x}"
    assert stack("prog", poke_address("prog") + slide, options) == POKE


@pytest.mark.parametrize(
    ("target", "call", "size", "mode_bit"),
    [
        ("thumbv7m-none-eabi", "bl", 4, 1),
        ("aarch64-none-elf", "bl", 4, 0),
        ("mips-linux-gnu", "jal", 8, 0),
    ],
)
def test_return_addresses_on_other_machines(target, call, size, mode_bit):
    write(
        "a.c",
        "volatile int port;\nvoid callee(void) {}\nvoid caller(void) {\ncallee();\nport = 1;\n}\n",
    )
    sh(f"clang --target={target} -g -fno-pic -c a.c; ld.lld -e caller a.o -o prog")
    address = int(re.search(rf"(\w+):.*\s{call}\s", sh("llvm-objdump -d prog"))[1], 16)
    assert stack("prog", address + size + mode_bit, "--return-address") == [("caller", "a.c:4")]


def test_return_addresses_as_offsets():
    build("gcc -O1 -g -c", "module.c", "mod.ko")
    size = symbol_table("mod.ko")["mod_init"][1]
    expected = stacks("mod.ko", range(size), "-j .init.text")
    assert stacks("mod.ko", range(1, size + 1), "-j .init.text --return-address") == expected
    assert (
        stacks("mod.ko", [f"mod_init+{n + 1}" for n in range(size)], "--return-address") == expected
    )


@BOTH_RESOLVERS
def test_outermost(program, resolver):
    address = poke_address(program)
    assert ask(f"{resolver} --outermost -fs -e prog {address:x}") == "{}\n{}\n".format(*POKE[-1])
    addresses = bytes_of(program, "drive")
    last = [frames[-1:] for frames in stacks(program, addresses)]
    assert stacks(program, addresses, f"{resolver} --outermost") == last


@BOTH_RESOLVERS
def test_all_lists_the_rows_in_order(resolver):
    build("gcc -O2 -gdwarf-4", "workload.c")
    rows = re.findall(
        r"^(0x[0-9a-f]{16}) (?!.*end_seq)", sh("llvm-dwarfdump --debug-line prog"), re.M
    )
    ends = re.findall(r"^(0x[0-9a-f]{16}) .*end_seq", sh("llvm-dwarfdump --debug-line prog"), re.M)
    listed = [o["address"] for o in objects(f"{resolver} --all -e prog")]
    assert listed == sorted(set(listed))
    assert set(rows) - set(ends) <= set(listed) <= set(rows)
    assert ask(f"{resolver} --all -fip -e prog", "ignored\n") == ask(
        "-afip -e prog", as_lines(listed)
    )


def test_all_in_a_module():
    build("gcc -O1 -g -c", "module.c", "mod.ko")

    def listed(flags):
        return {o["frames"][-1]["function"] for o in objects(f"--all {flags} -e mod.ko")}

    assert listed("") == {"mod_read", "mod_init", "mod_exit"}
    assert listed("-j .init.text") == {"mod_init"}


def test_json(program):
    address = poke_address(program)
    [found, nothing, marker] = objects("-s -e prog", f"\ufeff{address:X}\r\n0\n,\n")
    assert (found["input"], found["address"]) == (f"{address:X}", f"0x{address:016x}")
    assert [(f["function"], f"{f['file']}:{f['line']}") for f in found["frames"]] == POKE
    assert [(f["column"], f["inlined"]) for f in found["frames"]] == [
        (10, True),
        (5, True),
        (5, False),
    ]
    assert nothing.pop("problem").startswith("outside the file's sections")
    assert nothing == {
        "input": "0",
        "address": "0x" + "0" * 16,
        "frames": [],
        "reason": "outside-file",
    }
    assert marker.items() >= {"input": ",", "address": None, "frames": []}.items()
    unknown = dict.fromkeys(["file", "line", "column", "discriminator", "function_line"])
    unknown["function_address"] = f"0x{start_of(program, '_start'):016x}"
    assert objects("-e prog _start")[0]["frames"] == [
        {"function": "_start", **unknown, "inlined": False}
    ]
    assert objects(f"-s --outermost -e prog {address:x}")[0]["frames"] == found["frames"][-1:]


def test_json_demangles_on_request():
    build("g++ -O2 -g", "containers.cc")
    assert objects("-C -e prog _ZN3dev5churnEl")[0]["frames"][-1]["function"] == "dev::churn(long)"


def test_json_is_valid_whatever_the_bytes():
    name = '"\\\n\x7fé\u2028😀'.encode() + b"\xff\xed\xa0\x80\xf4\x90\x80\x80\xc0\xaf\xe2\x82"
    dwarf = Dwarf()
    dwarf.listed_unit("a.c", [function(name, TEXT, 4)], [Lines([(TEXT, 3)], TEXT + 4)])
    write_elf(Path("prog"), dwarf.sections())
    found, odd = objects("-e prog", f"{TEXT:x}\n".encode() + b'"\0\xff\t\n')
    assert found["frames"][0]["function"].rstrip("\ufffd") == '"\\\n\x7fé\u2028😀'
    assert odd["input"] == '"\0\ufffd\t'


def test_json_tells_apart_characters_that_start_alike():
    text = "".join(map(chr, [*range(0x2000, 0x2070), *range(0x4E00, 0x5E00)])) * 2
    name = b"\xe2\x80" + text.encode() + b"\xe2\x80"
    dwarf = Dwarf()
    dwarf.listed_unit("a.c", [function(name, TEXT, 4)], [Lines([(TEXT, 3)], TEXT + 4)])
    write_elf(Path("prog"), dwarf.sections())
    output = ask(f"--json -e prog {TEXT:x}")
    assert json.loads(output)["frames"][0]["function"] == f"\ufffd\ufffd{text}\ufffd\ufffd"
    assert output.count("\\u202e") == output.count("\u202f") == 2


def test_json_keeps_utf8_where_no_locale_can_be_set():
    dwarf = Dwarf()
    dwarf.listed_unit("a.c", [function("é€😀", TEXT, 4)], [Lines([(TEXT, 3)], TEXT + 4)])
    write_elf(Path("prog"), dwarf.sections())
    env = with_preload("char *setlocale(int category, const char *name) { return 0; }")
    found = json.loads(ask(f"--json -e prog {TEXT:x}", env=env))
    assert found["frames"][0]["function"] == "é€😀"


def test_options_from_the_environment(program, monkeypatch):
    address = poke_address(program)
    monkeypatch.setenv("ADDR2LINE_OPTIONS", " --outermost -e 'no such' -s\r\n")
    assert ask(f"-e prog {address:x}") == f"{POKE[-1][1]}\n"
    monkeypatch.setenv("ADDR2LINE_OPTIONS", "")
    assert ask("-e prog 0") == "??:0\n"
    monkeypatch.setenv("ADDR2LINE_OPTIONS", "-f 1234")
    assert "ADDR2LINE_OPTIONS: '1234' is not an option" in refusal("-e prog 0")
    monkeypatch.setenv("ADDR2LINE_OPTIONS", "--nosuch")
    assert run("-e prog 0").stderr.startswith(b"ADDR2LINE_OPTIONS: unrecognized option")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--load-address=12zz", "not a hexadecimal address"),
        ("--load-address=", "not a hexadecimal address"),
        ("--load-address=-1", "not a hexadecimal address"),
        ("--load-address=" + "f" * 17, "not a hexadecimal address"),
        ("--load-address=1000 -j .text", "cannot be used with -j"),
        ("--load-address=1000 -e a.o", "needs a linked file"),
        ("--load-address=100000000 -e small", "too large for a 32-bit file"),
        ("--resolver=fast", "neither 'auto' nor 'bfd'"),
        ("--all 1234", "cannot be used with addresses"),
        ("--all --return-address", "cannot be used with --return-address"),
        ("--debug-file-directory=prog", "not a directory"),
    ],
)
def test_bad_values_and_combinations(program, arguments, message):
    sh(f"gcc -c inlines.c -o a.o; {CC_32_BIT} inlines.c -o small")
    assert message in refusal(f"-e prog {arguments}")
