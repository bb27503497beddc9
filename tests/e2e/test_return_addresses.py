"""--return-address on machines whose return address is not simply the byte after the call."""

from pathlib import Path

import pytest
from harness import NOT_FOUND, sh, stack, stacks, start_of, write

from testkit.dwarf import Dwarf, Lines, function
from testkit.elf import Machine, write_elf

AARCH64, XTENSA = Machine(183), Machine(94, address_size=4)


def with_lines_at(start, machine):
    dwarf = Dwarf(machine=machine)
    rows = Lines([(start, 1), (start + 4, 2)], start + 8)
    dwarf.listed_unit("a.c", [function("f", start, 8)], [rows])
    write_elf(Path("prog"), dwarf.sections(), machine=machine, text=range(start, start + 8))


@pytest.mark.parametrize(
    ("machine", "start", "returned_to", "flags"),
    [
        (AARCH64, 0x400000, 0x0035_0000_0040_0004, ""),
        (AARCH64, 0x400000, 0xB400_0000_0040_0004, ""),
        (AARCH64, 0x400000, 0x001D_3580_0040_0004, ""),
        (AARCH64, 0x400000, 0x0035_AAAA_BBBB_0004, "--load-address=aaaabbbb0000"),
        (AARCH64, 0x400000, 0x0035_ABFA_BBBB_0004, "--load-address=7abbbb0000"),
        (AARCH64, 0xFFFF_8000_0800_0000, 0x6DA1_8000_0800_0004, ""),
        (XTENSA, 0x400D_0000, 0x800D_0004, ""),
        (XTENSA, 0x400D_0000, 0xC00D_0004, ""),
        (XTENSA, 0x400D_0000, 0x400D_0004, ""),
    ],
)
def test_the_top_bits_are_no_part_of_the_address(machine, start, returned_to, flags):
    with_lines_at(start, machine)
    queries = [returned_to, returned_to + 4, returned_to + 8]
    found = stacks("prog", queries, f"--return-address {flags}")
    assert found == [[("f", "a.c:1")], [("f", "a.c:2")], NOT_FOUND]


def assemble(target, instructions):
    """Puts instruction N on line N of an object, after the symbol f."""
    write("a.s", ".globl f; f: " + "".join(f"{text}\n" for text in instructions))
    sh(f"llvm-mc -filetype=obj -g -triple={target} a.s -o a.o")


def line_of_call(offset):
    return stack("a.o", f"f+{offset}", "--return-address")[0][1]


def test_mips_release_6_has_calls_with_and_without_a_delay_slot():
    add = "addiu $2, $2, 1"
    calls = [f".set noreorder; {add}", "balc f", add, "jal f", add, "jialc $25, 0", add]
    assemble("mipsisa32r6-linux-gnu", calls)
    assert [line_of_call(offset) for offset in (8, 20, 24)] == ["a.s:2", "a.s:4", "a.s:6"]

    sh("ld.lld -e f a.o -o prog; llvm-objcopy --only-keep-debug prog prog.debug")
    assert stack("prog.debug", start_of("prog", "f") + 8, "--return-address")[0][1] == "a.s:2"


@pytest.mark.parametrize("target", ["sparc-linux-gnu", "sparcv9-linux-gnu"])
def test_sparc_returns_past_the_delay_slot_and_links_the_call_itself(target):
    assemble(target, ["nop", "call f", "nop", "nop", "call %g1", "nop", "nop"])
    assert [line_of_call(offset) for offset in (12, 24)] == ["a.s:2", "a.s:5"]
    assert [line_of_call(offset) for offset in (4, 16)] == ["a.s:2", "a.s:5"]
