"""--annotate judges each frame by the code at its address, and each trace as a whole."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import BARE, ask, build, build_id, bytes_of, run, section_bytes, sh, start_of
from logs import (
    BIAS,
    CALLERS,
    CHAIN,
    CRASH_SITE,
    KERNEL,
    added,
    are_refused,
    backtrace,
    build_chain,
    element,
    kernel_frame,
    maps_of,
    markup_of,
    numbered,
    return_addresses,
)

from testkit.elf import Machine, write_elf


def words_that_follow_calls(binary, addresses):
    log = "Stack:\n" + "".join(f"{0:016x}: {address:016x}\n" for address in addresses)
    lines = ask(f"--annotate --json -e {binary}", log).splitlines()
    return {int(json.loads(line)["input"].split()[1], 16) for line in lines}


# For each target: its linker, its calls, and how many instructions a call takes.
MACHINES = {
    "x86_64-linux": ("ld.lld", "callq", 1),
    "i386-linux": ("ld.lld", "calll", 1),
    "aarch64-none-elf": ("ld.lld", "bl|blr", 1),
    "aarch64_be-none-elf": ("ld.lld", "bl|blr", 1),
    "armv7a-none-eabi": ("ld.lld", "bl|blx|blxne", 1),
    "thumbv7m-none-eabi": ("ld.lld", "bl|blx", 1),
    "mips-linux-gnu -fno-pic -mno-abicalls": ("ld.lld", "jal|jalr", 2),
    "mipsisa64r6el-linux-gnuabi64 -mcompact-branches=always": ("ld.lld", "jalrc|jialc|balc", 1),
    "riscv32 -mno-relax": ("ld.lld", "jal|jalr", 1),
    "riscv64 -mcmodel=medany": ("riscv64-linux-gnu-ld", "jal|jalr", 1),
    "powerpc-linux-gnu": ("ld.lld", "bl|bctrl", 1),
    "powerpc64le-linux-gnu": ("ld.lld", "bl|bctrl", 1),
    "s390x-linux-gnu": ("s390x-linux-gnu-ld", "brasl|basr", 1),
    "avr -mmcu=atmega328": ("ld.lld", "call|icall", 1),
    "msp430": ("ld.lld", "call", 1),
}


@pytest.mark.parametrize("target", MACHINES)
def test_calls_are_found_as_a_disassembler_finds_them(target):
    linker, calls, length = MACHINES[target]
    build(f"clang --target={target} -O1 -g -fno-pic -ffreestanding -c", "chain.c", "a.o")
    sh(f"{linker} -e main --unresolved-symbols=ignore-all -Ttext=0x8000 a.o -o prog")
    listing = sh("llvm-objdump -d --no-show-raw-insn --mcpu=atmega328 prog" if "avr" in target
                 else "llvm-objdump -d --no-show-raw-insn prog")  # fmt: skip
    rows = re.findall(r"^ *([0-9a-f]+):\s+(\S+)", listing, re.MULTILINE)
    starts = [int(address, 16) for address, _ in rows]
    returns = {starts[i + length] for i, (_, name) in enumerate(rows) if re.fullmatch(calls, name)}
    assert len(returns) == 5
    assert words_that_follow_calls("prog", starts) == returns

    assert run("--write-index=index -e prog").returncode == 0
    code = section_bytes("prog")
    assert words_that_follow_calls("index", code) == words_that_follow_calls("prog", code)


# No compiler here has these. The first two instructions of each are calls.
ENCODINGS = {
    "loongarch": (Machine(258), ["00040054", "8101004c", "2000004c", "00000050", "00004003"]),
    "xtensa": (Machine(94, address_size=4), ["250100", "e00800", "a00800", "060100", "f02000"]),
    "sparc": (Machine(2, address_size=4, big_endian=True), ["4000001001000000", "9fc0400001000000",
                                                       "81c3e00801000000", "0100000001000000"]),
}  # fmt: skip


@pytest.mark.parametrize("name", ENCODINGS)
def test_calls_of_machines_without_a_compiler(name):
    machine, instructions = ENCODINGS[name]
    code = bytes.fromhex("".join(instructions))
    ends = [0x8000 + len("".join(instructions[: n + 1])) // 2 for n in range(len(instructions))]
    write_elf(Path("prog"), {}, machine=machine, text=range(0x8000, ends[-1]), code=code)
    assert words_that_follow_calls("prog", ends) == set(ends[:2])


@pytest.mark.parametrize("step", [0, 1])
def test_the_calls_say_whether_a_producer_has_stepped_back(step):
    callers = [address - step for address in build_chain().callers]
    sanitizer = "".join(f"#{n} {BIAS + a:#x} (./prog+{a:#x})\n" for n, a in enumerate(callers))
    assert added(sanitizer) == added(backtrace(callers)) == CALLERS


def test_a_crash_site_that_follows_a_call():
    chain = build_chain()
    listed = "".join(f"{address:#x}\n" for address in chain.stack(BIAS))
    log = f"PC = {chain.fault + BIAS:#x}\nBacktrace:\n{listed}"
    assert added(log, f"-e prog --load-address={BIAS:x}") == [CRASH_SITE, *CHAIN]


def test_one_frame_that_does_not_fit_costs_its_file_the_whole_trace():
    chain = build_chain()
    shutil.copy("prog", "other")
    first, second, third = chain.callers
    wrong = backtrace([first, chain.no_call]) + backtrace([third], "./other", BIAS + 2**32)
    *refused, other = added(wrong)
    assert are_refused(refused) and other == CALLERS[2]

    good = backtrace(chain.callers)
    for between in ("\n", "It goes on.\n", "Backtrace:\n"):
        assert added(wrong + between + good)[3:] == added(good + between + wrong)[:3] == CALLERS
    assert (
        added(backtrace([first, chain.no_call]) + backtrace([second], bias=2**40))[2] == CALLERS[1]
    )

    # A register has no evidence of its own.
    assert are_refused(
        added(f"pc = {BIAS + chain.fault:#x}\n\n" + backtrace([first, chain.no_call]))
    )


def test_another_machines_c_library_gets_no_lines():
    chain = build_chain("-shared -fPIC", "libc.so.6")
    frames = [chain.callers[0] - 1, chain.no_call]
    log = "".join(f"#{n} {BIAS + a:#x} (./libc.so.6+{a:#x})\n" for n, a in enumerate(frames))
    assert are_refused(added(log))


def test_every_build_id_counts():
    chain = build_chain("-Wl,--build-id")
    frames = "".join(
        f"#{n}  {BIAS + a:#018x} n/a (prog + {a:#x})\n" for n, a in enumerate(chain.stack())
    )
    right, wrong = build_id("prog"), "12" * 20
    assert added(f"Module prog with build-id {right}\n{frames}", "-e prog") == CHAIN
    assert are_refused(added(f"Module prog with build-id {wrong}\n{frames}", "-e prog"))
    bare = numbered(chain.stack(0x555555554000))
    assert are_refused(added(f"Started, build id: {wrong}\n{bare}", "-e prog"))

    first, second = (f"0x1 (./prog+{address - 1:#x})" for address in chain.callers[:2])
    assert are_refused(added(f"#0 {first}\n#1 {second} (BuildId: {wrong})\n"))
    # The right ID outweighs a missing call.
    proven = f"Module prog with build-id {right}\n" + backtrace([chain.callers[0], chain.no_call])
    assert added(proven)[0] == CALLERS[0]


@pytest.mark.parametrize("compiler", ["gcc -O2 -gdwarf-5", "gcc -O2 -gdwarf-4", "clang -O2"])
def test_a_debug_only_file(compiler):
    name, _, flags = compiler.partition(" ")
    chain = build_chain(f"{flags} -Wl,--build-id", compiler=name)
    sh("mkdir debug; objcopy --only-keep-debug prog debug/prog.debug; strip prog")
    assert run("--write-index=index -e debug/prog.debug").returncode == 0
    exact = start_of("debug/prog.debug", "outer")
    listed = "Backtrace:\n" + "".join(f"{a:#x}\n" for a in [exact, *chain.callers])
    for file in ("debug/prog.debug", "index"):
        first, *callers = added(listed, f"-e {file}")
        assert first.startswith("outer at") and callers == CALLERS

    wrong = backtrace([chain.callers[0], chain.no_call])
    assert are_refused(added(wrong, "-e debug/prog.debug"))
    os.remove("prog")
    assert added(wrong, "-e debug/prog.debug")[0] == CALLERS[0]


def test_the_logs_own_map():
    chain = build_chain()
    frames, own = numbered(chain.stack(BIAS)), maps_of("/opt/prog", BIAS)
    filler = "Some other text.\n" * 1000
    for log in (own + frames, frames + filler + own, own + filler * 10 + frames):
        assert added(log, "--search=.") == CHAIN
    gone = maps_of("/opt/gone", BIAS)
    assert added(frames + gone + frames + own, "--search=.")[4:] == CHAIN
    assert added(own + frames + gone + frames, "--search=.")[:4] == CHAIN
    listed = f"{BIAS:#x} - {BIAS + 0x5000:#x} C:\\bin\\prog\n"
    assert added(frames + listed, "--search=.") == CHAIN


def test_a_load_address_follows_from_other_frames():
    chain = build_chain()
    first, second, third = chain.callers
    assert added(backtrace([first]) + f"[{BIAS + second:#x}]\n") == CALLERS[:2]
    log = f"#1 {BIAS + first:#x} in ?? ()\n#2 {BIAS + third:#x} in main ()\n"
    assert added(log, "-e prog") == [CALLERS[0], CALLERS[2]]
    assert added(numbered(chain.stack(BIAS)), "-e prog") == CHAIN
    [alone] = added(f"#1 {BIAS + first:#x} in ?? ()\n", "-e prog")
    assert "--load-address" in alone
    assert "--load-address" in added(numbered([BIAS + a + 3 for a in chain.stack()]), "-e prog")[0]


@pytest.mark.parametrize(
    ("logged", "file", "flags"),
    [
        ("libx.so.1", "libx.so.1.2.3", "--search=."),
        ("/usr/lib/libx.so.1.2.3", "libx.so", "-e libx.so"),
        ("libsoname.so.7", "build.so", "-e build.so"),
        ("libx", "libx.so", "--search=."),
        ("C:\\Program Files\\X\\ENGINE.DLL", "engine.dll", "--search=."),
        ("engine", "Engine.dll", "-e Engine.dll"),
    ],
)
def test_other_names_of_a_file(logged, file, flags):
    chain = build_chain("-shared -fPIC -Wl,-soname,libsoname.so.7", file)
    assert added(f"Seen in {logged} + {chain.callers[0]:#x}.\n", flags) == CALLERS[:1]


@pytest.mark.parametrize("flags", ["-e prog", "--search=."])
def test_a_process_title(flags):
    chain = build_chain()
    title = "prog: worker [idle] *:6379"
    offset = chain.callers[1] - start_of("prog", "outer")
    log = (
        backtrace(chain.callers[:1], title)
        + f"{title}(outer+{offset:#x})[{BIAS + chain.callers[1]:#x}]\n"
    )
    assert added(log, flags) == CALLERS[:2]
    assert added(backtrace(chain.callers[:1], title), flags)[0].startswith("?? (no file")


def test_offsets_from_the_start_of_a_fixed_program():
    chain = build_chain("-no-pie")
    from_start = "".join(f"C  [prog+{address - 0x400000:#x}]\n" for address in chain.callers)
    as_linked = "".join(f"#{n} {a:#x} prog+{a:#x}\n" for n, a in enumerate(chain.callers))
    assert (
        added(f"Native frames:\n{from_start}", "-e prog") == added(as_linked, "-e prog") == CALLERS
    )


def test_windows():
    build("x86_64-w64-mingw32-gcc -O1 -g", "chain.c", "chain.exe")
    fault, caller = (
        return_addresses("chain.exe", name)[-1] - 0x140000000 for name in ("crash", "middle")
    )
    log = f"Exception at chain.exe+{fault:x}\nCall stack:\nchain+{fault:#x}\nCHAIN.EXE+{caller:x}\n"
    assert added(log, "--search=.") == [CRASH_SITE, CRASH_SITE, CALLERS[0]]


def test_registers_and_raw_stacks_of_firmware():
    chain = build_chain(f"--target=thumbv7m-none-eabi -fuse-ld=lld {BARE}", compiler="clang")
    first, second, third = (address | 1 for address in chain.callers)
    log = (
        f"R0 = {first:#010x} LR = {first:#010x} PC = {chain.callers[0] - 2:#010x}\n"
        f"Stack:\n20001000: {chain.no_call:08x} {second:08x} 00000007 {third:08x}\n"
    )
    assert added(log, "-e prog") == [CALLERS[0], *CALLERS]
    assert added("LR = 0xfffffffd\n", "-e prog") == []
    # Compilers use it as a scratch register.
    assert (
        added(log.replace(f"LR = {first:#010x}", f"LR = {first + 4:#010x}"), "-e prog") == CALLERS
    )


def test_a_kernel_without_symbols_is_moved_by_its_offset():
    chain = build_chain(KERNEL, "vmlinux")
    pc, *callers = chain.stack(0x1A000000)
    log = f"RIP: 0010:{pc:#x}\nCall Trace:\n" + "".join(f" {address:#x}\n" for address in callers)
    assert added(f"{log}Kernel Offset: 0x1a000000 from 0xffffffff81000000\n", "-e vmlinux") == CHAIN


def test_a_kernels_report_is_judged_by_its_sizes_and_not_by_its_calls():
    chain = build_chain(KERNEL, "vmlinux")
    first, stale = kernel_frame("middle", chain.callers[0]), kernel_frame("outer", chain.no_call)
    assert added(f" {first}\n {stale}\n", "-e vmlinux")[0] == CALLERS[0]
    wrong = f"RIP: 0010:{first}\nRAX: 0\nCall Trace:\n outer+0x1/0x999\n"
    *refused, later = added(
        f"{wrong}CPU: 0 Not tainted 6.1 #1\nBUG: again\n {first}\n", "-e vmlinux"
    )
    assert are_refused(refused) and later == CALLERS[0]
    for digits, is_right in ((build_id("vmlinux"), True), ("12" * 20, False)):
        log = f"BUG: in {first}\nCPU: 0 Not tainted 6.1.0 #1 Debian 6.1-1 {digits}\n"
        assert (added(log, "-e vmlinux") == CALLERS[:1]) == is_right


def test_a_log_without_a_release_is_the_running_kernels():
    chain = build_chain(KERNEL, "vmlinux")
    log = f" {kernel_frame('middle', chain.callers[0])}\n"
    os.mkdir("boot")
    os.rename("vmlinux", f"boot/vmlinux-{os.uname().release}")
    assert added(log, "--debug-file-directory=.") == CALLERS[:1]


def test_kernel_names_that_are_cut_or_padding():
    chain = build_chain(KERNEL, "vmlinux")
    frame = kernel_frame("middle", chain.callers[0])
    size = len(bytes_of("vmlinux", "middle"))
    sh("objcopy --redefine-sym middle=middle.llvm.123 vmlinux")
    assert added(f" {frame}\n", "-e vmlinux")[0].endswith(CALLERS[0].removeprefix("middle"))
    sh("objcopy --redefine-sym middle.llvm.123=__pfx_outer vmlinux")
    assert added(f" ? __pfx_outer+{size:#x}/{size:#x}\n", "-e vmlinux")[0].startswith("outer at")


def test_markup():
    chain = build_chain("-Wl,--build-id")
    log = markup_of(chain, BIAS)
    *frames, variable = added(log, "--search=.")
    assert frames == CHAIN and variable.startswith("steps at chain.c")
    late = element("reset") + element("pc", hex(BIAS + chain.fault))
    assert added(log + late, "--search=.")[-1].startswith("??")
