"""Compares every code address with LLVM, across compilers, formats, linkers and optimisation."""

import itertools
import random

import pytest
from harness import (
    GNU,
    as_lines,
    ask,
    build,
    check_index,
    check_inlines,
    run,
    section_bytes,
    sh,
    stack,
    stacks,
    symbol_table,
    write,
)

from testkit import answers

COMPILERS = {
    "gcc": "workload.c",
    "clang": "workload.c",
    "g++": "containers.cc",
    "clang++": "containers.cc",
}
FORMATS = ["-gdwarf-2", "-gdwarf-3", "-gdwarf-4", "-gdwarf-5", "-gdwarf-5 -gdwarf64", "-g1"]
LINKERS = ["bfd", "gold", "lld"]
LEVELS = ["-O0", "-O2", "-Os -ffunction-sections"]
THREADED_ROW = ("-gdwarf-5", "-O2", "lld")


def matrix():
    """C gets every combination; C++ compiles slowly, so there each linker takes turns."""
    for compiler, source in COMPILERS.items():
        for (f, form), (o, level), (k, linker) in itertools.product(
            enumerate(FORMATS), enumerate(LEVELS), enumerate(LINKERS)
        ):
            if source.endswith(".c") or (f + o) % len(LINKERS) == k:
                marks = [pytest.mark.threads] * ((form, level, linker) == THREADED_ROW)
                yield pytest.param(f"{compiler} {form} {level} -fuse-ld={linker}", marks=marks)
    yield from [
        "gcc -g -O2 -flto",
        "g++ -g -O2 -flto",
        "g++ -gdwarf-4 -O2 -flto -flto-partition=max",
    ]
    yield from ["clang -g -O2 -flto -fuse-ld=lld", "clang++ -g -O2 -flto=thin -fuse-ld=lld"]
    yield from ["g++ -gdwarf-4 -O2 -fdebug-types-section", "clang++ -g -O2 -fdebug-types-section"]
    yield from ["clang -g -O2 -gdwarf-aranges", "clang++ -g -O2 -fbasic-block-sections=all"]
    yield from ["gcc -g -O2 -gno-as-loc-support", "clang -g -O2 -fdebug-info-for-profiling"]


def is_same_function(ours, llvms, address, symbols):
    """For a function that was not inlined, LLVM prints its symbol and GNU may print the source's
    name: of a clone, an alias, or a C++ function that has no linkage name and is a caller here."""
    here = [
        name for name, (start, size) in symbols.items() if start <= address < start + max(size, 1)
    ]
    identifier = ours.split("<")[0]
    is_spelled = any(identifier in name for name in here) or identifier.startswith(
        ("operator", "~")
    )
    return ours == llvms or (llvms in here and is_spelled)


def differences_from_llvm(binary, addresses):
    symbols = symbol_table(binary)
    in_functions = {a for start, size in symbols.values() for a in range(start, start + size)}
    arguments, queries = f"-afi -e {binary}", as_lines(addresses)
    ours = answers.parse(ask(arguments, queries).encode())
    llvms = answers.parse(run(arguments, queries, tool="llvm-addr2line").stdout)
    assert len(ours) == len(llvms) == len(addresses)

    differences = []
    for address, our, llvm in zip(addresses, ours, llvms, strict=True):
        # LLVM looks only within a unit's declared ranges and a symbol's size, so not at padding.
        if address not in in_functions and answers.short_locations(llvm) == ["?"]:
            continue
        if (
            answers.short_locations(our) != answers.short_locations(llvm)
            or answers.inlined_names(our) != answers.inlined_names(llvm)
            or address in in_functions
            and not is_same_function(our[-1].function, llvm[-1].function, address, symbols)
        ):
            differences.append((hex(address), our, llvm))
    assert sum(answers.short_locations(answer) != ["?"] for answer in ours) > 20
    return differences


@pytest.mark.parametrize("command", matrix())
def test_agrees_with_llvm(command):
    build(command, COMPILERS[command.split()[0]])
    assert differences_from_llvm("prog", section_bytes("prog"))[:3] == []
    check_index("prog")


@pytest.mark.threads
def test_units_with_and_without_aranges_and_assembler():
    build("gcc -O2 -g -c -Dmain=other", "workload.c", "listed.o")
    build("clang -O2 -g -c", "inlines.c", "unlisted.o")
    write(
        "a.s",
        ".globl spin\n.type spin,@function\nspin:\n nop\n ret\n.size spin,.-spin\nbare: nop\n",
    )
    sh("gcc -g -Wa,--noexecstack listed.o a.s unlisted.o -o prog")
    assert differences_from_llvm("prog", section_bytes("prog")) == []
    check_inlines("prog")
    assert stacks("prog", ["spin+1", "bare+0"]) == [[("spin", "a.s:5")], [("bare", "a.s:7")]]


@pytest.mark.parametrize("level", ["-O0", "-O2", "-O3 -ffunction-sections"])
@pytest.mark.threads
def test_c_equals_gnu_byte_for_byte(level):
    """Covers padding, clones, aliases and .cold parts, which follow GNU and not LLVM."""
    build(f"gcc -gdwarf-4 {level}", "workload.c")
    queries = as_lines(section_bytes("prog"))
    assert ask("-afi -e prog", queries) == ask("-afi -e prog", queries, tool=GNU)


@pytest.mark.threads
def test_no_answer_depends_on_the_order_or_the_batch():
    build("g++ -O2 -g", "containers.cc")
    addresses = list(section_bytes("prog"))
    expected = dict(zip(addresses, stacks("prog", addresses), strict=True))
    random.Random(1).shuffle(addresses)
    assert stacks("prog", addresses) == [expected[address] for address in addresses]
    assert all(stack("prog", address) == expected[address] for address in addresses[:40])
