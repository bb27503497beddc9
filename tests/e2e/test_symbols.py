"""Answers from the symbol table."""

import random
from pathlib import Path

from harness import NOT_FOUND, build, run, sh, stack, stacks, start_of, write

from testkit.elf import STT_FUNC, STT_NOTYPE, STT_OBJECT, TEXT, Symbol, write_elf

LIBRARY = """
    static volatile int count;
    int lib_version(void) { return 4; }
    static __attribute__((noinline)) void hidden_worker(int v) { count += v; }
    void lib_run(int v) { hidden_worker(v); count++; }
"""


def build_library():
    sh(f"gcc -O1 -fno-toplevel-reorder -fPIC -shared {write('a.c', LIBRARY)} -o lib.so")
    return [start_of("lib.so", name) + 1 for name in ("lib_version", "hidden_worker", "lib_run")]


def reference_choice(symbols, address):
    """GNU 2.46's rule, written as plainly as it can be, but for variables, which GNU skips."""
    before = [s for s in symbols if s.address <= address and s.type != STT_OBJECT]
    nearest = [s for s in before if s.address == max(b.address for b in before)]
    covering = [s for s in nearest if address < s.address + max(s.size, 1)]
    variables = [
        s for s in symbols if s.type == STT_OBJECT and 0 <= address - s.address < max(s.size, 1)
    ]
    chosen = min(covering, key=lambda s: (s.type != STT_FUNC, max(s.size, 1)), default=None)
    if variables and not (chosen and chosen.size):
        return min(variables, key=lambda s: (s.size == 0, s.size)).name
    if covering:
        return chosen.name
    return max(nearest, key=lambda s: max(s.size, 1)).name if nearest else "??"


def test_the_index_follows_gnus_rule():
    generator = random.Random(1)
    kinds = [STT_FUNC, STT_NOTYPE, STT_OBJECT]
    symbols = [
        Symbol(
            f"s{i}",
            TEXT + 8 * generator.randrange(1, 80),
            generator.randrange(20),
            generator.choice(kinds),
        )
        for i in range(200)
    ]
    write_elf(Path("prog"), {}, symbols)
    addresses = range(TEXT, TEXT + 700)
    expected = [reference_choice(symbols, address) for address in addresses]
    assert [frames[0][0] for frames in stacks("prog", addresses)] == expected


def test_a_local_symbol_has_its_file():
    assert stacks("lib.so", build_library()) == [
        [("lib_version", "??:?")], [("hidden_worker", "a.c:?")], [("lib_run", "??:?")]
    ]  # fmt: skip


def test_in_a_stripped_file_a_symbol_covers_only_its_size():
    addresses = build_library()
    sh("strip lib.so")
    assert stacks("lib.so", addresses) == [
        [("lib_version", "??:?")],
        NOT_FOUND,
        [("lib_run", "??:?")],
    ]


def test_minidebuginfo():
    addresses = build_library()
    sh("""
        objcopy --only-keep-debug lib.so mini
        objcopy -S --keep-symbol=hidden_worker mini
        xz mini
        objcopy -S --add-section .gnu_debugdata=mini.xz lib.so
    """)
    found = stacks("lib.so", [*addresses, "hidden_worker+1"])
    assert [s[0][0] for s in found] == ["lib_version", "hidden_worker", "lib_run", "hidden_worker"]

    sh("objcopy --update-section .gnu_debugdata=a.c lib.so")
    result = run("-f -e lib.so lib_run+0")
    assert result.stdout.startswith(b"lib_run\n")
    assert b".gnu_debugdata at offset 0x0" in result.stderr


def test_a_tail_call_thunk_without_dwarf_beside_code_with_it():
    build("musl-gcc -O2 -g -static", "workload.c")
    assert stacks("prog", ["wrapper_cmp+0", "qsort+0"]) == [
        [("wrapper_cmp", "qsort_nr.lo:?")], [("qsort", "??:?")]
    ]  # fmt: skip
    assert stack("prog", "by_value+0")[-1][0] == "by_value"
