"""--annotate on logs of our own, in shapes that public bug reports have."""

import pytest
from harness import build, sh, start_of
from logs import (
    CALLERS,
    CHAIN,
    CRASH_SITE,
    Chain,
    added,
    build_chain,
    check_three_ways,
    return_addresses,
)

BIAS = 0x562C4D200000
NAMES = ["crash", "middle", "outer", "main"]


def firmware(start=0x8000000):
    build("clang --target=thumbv7m-none-eabi -O1 -g -ffreestanding -c", "chain.c", "a.o")
    sh(f"ld.lld -e main -Ttext={start:#x} a.o -o prog")
    callers = [return_addresses("prog", name)[-1] + 1 for name in NAMES[1:]]
    return Chain(return_addresses("prog", "crash")[-1] + 2, callers, 0)


def each_frame(chain, shape, bias=0):
    """In the shape, `a` is the address, `linked` that less the bias, and `o` its offset in `f`."""
    return "".join(
        shape.format(n=n, a=linked + bias, linked=linked, f=name, o=linked - start_of("prog", name))
        + "\n"
        for n, (name, linked) in enumerate(zip(NAMES, chain.stack(), strict=True))
    )


FIRMWARE = {
    "gdb's registers": (
        "sp             0x2000ffc0\t0x2000ffc0\nlr             {1:#x}\t{1}\n"
        "pc             {0:#x}\t{0:#x} <crash+4>\nxpsr           0x61000003\t1627389955\n",
        [CALLERS[0], CRASH_SITE],
    ),
    "cortex-m-rt": (
        "ExceptionFrame {{\n    r0: 0x2fffffff,\n    r12: 0x0,\n    lr: {1:#x},\n    pc: {0:#x},\n"
        "    xpsr: 0x61000000\n}}\n",
        [CALLERS[0], CRASH_SITE],
    ),
    "NuttX": (
        "[   12.330000] arm_hardfault: PANIC!!! Hard Fault!:\n"
        "[   12.340000] sched_dumpstack: backtrace| 3: {0:#010x} {1:#010x} {2:#010x}\n"
        "[   12.350000] sched_dumpstack: backtrace| 3: {3:#010x}\n",
        CHAIN,
    ),
}


@pytest.mark.parametrize("producer", FIRMWARE)
def test_firmware(producer):
    shape, expected = FIRMWARE[producer]
    check_three_ways(shape.format(*firmware().stack()), expected)


# The flags that the program is built with, what precedes its frames, and the shape of each.
PROGRAMS = {
    "old glibc": (
        "-no-pie",
        "/lib/x86_64-linux-gnu/libc-2.19.so(+0x36ff0)[0x7f3c1a236ff0]\n",
        "./prog[{a:#x}]",
    ),
    "radare2": ("-no-pie", "", "{n}  {a:#010x}  sp: 0x7ffe0e5c  32  [sym.{f}]  rip sym.{f}+{o}"),
    "HAProxy": (
        "-pie",
        "Jan 30 09:12:01 lb haproxy[812]:              call trace(4):\n",
        "Jan 30 09:12:01 lb haproxy[812]:              | {a:#x} [8b 05 f4 ab 2e 00 83 c0]: "
        "{f}+{o:#x}/0x5c",
    ),
    "old systemd": (
        "-pie",
        "Stack trace of thread 812:\n",
        "                #{n}  {a:#018x} {f} (prog)",
    ),
    "gdb's bt full": ("-pie", "", "#{n}  {a:#018x} in {f} ()\nNo symbol table info available."),
    "Atmosphere": (
        "-pie",
        "        Stack Trace:\n",
        "            ReturnAddress[{n:02}]:       {a:016x} (prog + {linked:#x})",
    ),
    "Julia": ("-no-pie", "signal (11): Segmentation fault\n", "unknown function (ip: {a:#x})"),
    "Envoy": (
        "-pie",
        "[2024-01-30 09:12:01.117][12][critical][backtrace] [./source/server/backtrace.h:91] "
        "Backtrace (use tools/stack_decode.py to get line numbers):\n",
        "[2024-01-30 09:12:01.117][12][critical][backtrace] [./source/server/backtrace.h:96] "
        "#{n}: {f} [{a:#x}]",
    ),
    "ClickHouse": (
        "-no-pie",
        "",
        "2024.01.30 09:12:01.117 [ 812 ] {{}} <Fatal> BaseDaemon: {n}. ? @ {a:#x} in ./prog",
    ),
    "Open MPI": ("-pie", "", "[node7:00812] [{n:2}] ./prog(+{linked:#x})[{a:#x}]"),
    "Godot": ("-no-pie", "Dumping the backtrace.\n", "[{n}] ./prog() [{a:#x}] (??:0)"),
    "backward-cpp": ("-pie", "", '#{n}    Object "./prog", at {a:#x}, in {f}'),
}


@pytest.mark.parametrize("producer", PROGRAMS)
def test_programs(producer):
    flags, head, shape = PROGRAMS[producer]
    chain = build_chain(flags)
    chain.fault += 1  # Few of these say which frame is the crash site, so it must follow no call.
    log = head + each_frame(chain, shape, BIAS if flags == "-pie" else 0)
    check_three_ways(log, CHAIN)


def test_an_offset_that_is_called_ip_is_no_address():
    log = each_frame(firmware(0), "\t{f}() ip = {o:x}, sp = 7ffe3b1c9a40")
    assert added(log, "-e prog") == []
