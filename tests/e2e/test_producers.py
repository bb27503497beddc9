"""--annotate on what real tools print for a stripped program."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import build, cannot_run, need, run, sh, start_of, write
from logs import CALLERS, CHAIN, CRASH_SITE, added, at, build_chain, in_source, return_addresses

BOTTOM = [at("crash", "bottom", "chain.c"), *CALLERS]


def build_stripped(flags="", at_bottom=""):
    """Leaves `prog` stripped, and a whole copy in `symbols`."""
    if at_bottom:
        hook = f"""#include <stdlib.h>
            extern void (*volatile at_bottom)(void);
            static void hook(void) {{ {at_bottom} }}
            __attribute__((constructor)) static void set(void) {{ at_bottom = hook; }}"""
        flags += " " + write("hook.c", hook)
    build_chain(flags)
    os.mkdir("symbols")
    shutil.copy("prog", "symbols")
    sh("strip prog")


def chain_in(log, flags):
    return in_source(added(log, flags), "chain.c")


GDB = "gdb -q -batch -nx -iex 'set debuginfod enabled off'"


@pytest.mark.parametrize("flags", ["-no-pie", "-pie"])
def test_gdb_and_eu_stack(flags):
    build_stripped(flags)
    log = sh(f"{GDB} -ex 'set disable-randomization off' -ex run -ex bt -ex 'gcore core' ./prog")
    assert chain_in(log, "-e symbols/prog") == CHAIN
    log = sh(f"{GDB} -ex bt -ex 'info proc mappings' ./prog core")
    assert chain_in(log, "--search=symbols")[-4:] == CHAIN

    for options, flags in [("", "-e symbols/prog"), ("", "--core=core --search=symbols"),
                           ("-a -b -m", "--search=symbols")]:  # fmt: skip
        assert chain_in(sh(f"eu-stack {options} --core=core -e prog"), flags) == CHAIN


@pytest.mark.parametrize("flags", ["-no-pie", "-pie"])
def test_valgrind(flags):
    build_stripped(flags)
    log = sh("ulimit -c 0; valgrind -q --read-inline-info=no ./prog 2>&1 || true")
    assert chain_in(log, "--search=symbols") == CHAIN * 2


@pytest.mark.parametrize("call_graph", ["-g", "--call-graph dwarf"])
def test_perf_script(call_graph):
    spin = "for (volatile int i = 0; i < 30000000; i++) {} exit(0);"
    build_stripped("-fno-omit-frame-pointer", spin)
    need("perf")
    command = f"record -N -e cpu-clock:u -F 300 -o perf.data {call_graph} ./prog"
    if run(command, tool="perf").returncode != 0:
        cannot_run("perf cannot record here; lower kernel.perf_event_paranoid")
    lines = added(sh("perf script -i perf.data --no-inline"), "--search=symbols")
    count = len(in_source(lines, "hook.c"))
    assert count > 0 and in_source(lines, "chain.c") == BOTTOM * count


@pytest.mark.parametrize("has_symbols", [False, True])
@pytest.mark.parametrize("prints_addresses", [False, True])
@pytest.mark.parametrize("flags", ["-pie", "-no-pie -Wl,-Ttext-segment=0x10000"])
def test_the_chains_of_any_release_of_perf(flags, prints_addresses, has_symbols):
    """With the padding, a fixed address is also the offset of some other code."""
    padding = write(
        "padding.s", '.section .note.GNU-stack\n.section .later, "ax"\n.fill 0x20000, 1, 0x90\n'
    )
    build_chain(flags if flags == "-pie" else f"{flags} {padding}")
    names = ["crash", "middle", "outer", "main"]
    if flags == "-pie":
        shift = 0x562C4D200000 if prints_addresses else 0
    else:
        shift = 0 if prints_addresses else -0x10000
    log = "prog 41 7.5: 250000 cpu-clock:u:\n"
    for name in names:
        address = return_addresses("prog", name)[-1]
        symbol = f"{name}+{address - start_of('prog', name):#x}" if has_symbols else "[unknown]"
        log += f"\t{address + shift:16x} {symbol} ({os.getcwd()}/prog)\n"
    assert added(log) == CHAIN
    if has_symbols:
        assert added(log.replace(" outer+", " outer@plt+")) == CHAIN


def test_a_heap_profile():
    build_stripped("-Wl,--no-as-needed -ltcmalloc", "void *volatile p = malloc(1234); exit(!p);")
    sh("HEAPPROFILE=heap ./prog")
    assert chain_in(Path("heap.0001.heap").read_text(), "--search=symbols") == BOTTOM


def test_a_crash_of_the_jvm():
    build("gcc -O1 -g -fno-omit-frame-pointer -shared -fPIC -DLIBRARY", "chain.c", "libchain.so")
    sh("mkdir symbols; cp libchain.so symbols; strip libchain.so")
    run(
        f"-agentpath:{os.getcwd()}/libchain.so -XX:-CreateCoredumpOnCrash -XX:ErrorFile=log",
        tool="java",
    )
    log = Path("log").read_text()
    output = run("--annotate -s --search=symbols", log).stdout.decode()
    stack = re.search(r"Native frames.*?\n\n", output, re.DOTALL)[0]
    chain = [CRASH_SITE, *CALLERS[:2], at("Agent_OnLoad", "top", "chain.c")]
    assert re.findall(r"-> (.*chain.c:\d+)", stack) == chain
    assert re.search(rf"Problematic frame:\n.*\n +-> {CRASH_SITE}\n", output)

    # All else that gets a line is the program counter, or a word of the raw stack.
    for line in re.findall(r"(.*)\n +-> ", output):
        assert re.search(r"^ +-> |^(# )?[CV] +\[|pc=0x|RIP=0x|^0x\w+: +\w{16} \w{16}", line)
    assert "another build" not in output
