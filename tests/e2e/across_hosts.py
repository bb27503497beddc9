"""Compares a build for another host with this machine's. Only `make check-hosts` runs this."""

import os
from pathlib import Path

import pytest
from harness import BARE, IS_32_BIT, allocated_bytes, as_lines, ask, build, refusal, run

NATIVE = os.environ["NATIVE_ADDR2LINE"]
KERNEL_BASE = "-mcmodel=kernel -fno-pie -Wl,-Ttext=0xffffffff81000000"


@pytest.mark.parametrize(
    ("compiler", "source"),
    [
        ("g++ -O2 -g -gz", "containers.cc"),
        ("clang -O2 -g -c -ffunction-sections", "variables.c"),
        (f"clang --target=x86_64-linux -fuse-ld=lld -O2 -g {BARE} {KERNEL_BASE}", "inlines.c"),
        (f"powerpc64-linux-gnu-gcc -O2 -g {BARE}", "inlines.c"),
    ],
)
def test_answers_and_indexes_are_the_same_on_each_host(compiler, source):
    build(compiler, source)
    queries = as_lines(allocated_bytes("prog"))
    expected = ask("--json -e prog", queries, tool=NATIVE)
    assert ask("--json -e prog", queries) == expected

    assert run("--write-index=native -e prog", tool=NATIVE).returncode == 0
    assert run("--write-index=foreign -e prog").returncode == 0
    assert Path("foreign").read_bytes() == Path("native").read_bytes()
    assert ask("--json -e native", queries) == expected


def test_a_file_of_4_gib_is_read_or_refused_but_not_cut_short(program):
    expected = ask("-f -e prog main")
    os.truncate(program, 2**32 + os.path.getsize(program))
    if IS_32_BIT:
        assert refusal("-f -e prog main").endswith("File too large")
    else:
        assert ask("-f -e prog main") == expected
