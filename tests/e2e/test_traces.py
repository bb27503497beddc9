"""The five rules of docs/traces.md, in their order."""

import json
import os
import re
import shutil
import struct
from pathlib import Path

import pytest
from harness import (
    BARE,
    ask,
    build,
    build_id,
    bytes_of,
    conversation,
    run,
    sh,
    start_of,
    write,
)
from logs import (
    ADDED,
    BIAS,
    CALLERS,
    CHAIN,
    CRASH_SITE,
    KERNEL,
    added,
    are_refused,
    at,
    backtrace,
    build_chain,
    check_three_ways,
    kernel_frame,
    maps_of,
    numbered,
    return_addresses,
)

from testkit.elf import Machine, write_elf

CHAT = "A request was served.\n" * 40
OTHER_ID = "12" * 20
FIND = at("crash", "find", "chain.c")
ARM64 = f"--target=aarch64-linux-android -fuse-ld=lld {BARE}"


def annotate(log, flags=""):
    """Returns the added lines, and the warnings."""
    result = run(f"--annotate -s {flags}", log)
    assert result.returncode == 0
    lines = [re.sub(r" \(discr.*", "", line) for line in ADDED.findall(result.stdout.decode())]
    return lines, re.findall(r"warning: (.*)", result.stderr.decode())


def addresses_in_json(log, flags=""):
    lines = run(f"--annotate --json {flags}", log).stdout.splitlines()
    return [address for line in lines for address in json.loads(line)["addresses"]]


def build_other(output, first_line, flags=""):
    """Builds chain.c with one more line at its top."""
    write("other/chain.c", f"{first_line}\n{Path('chain.c').read_text()}")
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    sh(f"gcc -O1 -g {flags} other/chain.c -o {output}")


def tombstone(addresses, path="/data/app/a/lib/arm64/prog", release=13):
    heading = f"Build fingerprint: 'a/b/c:{release}/Q.1/2:user/release-keys'\nABI: 'arm64'\n"
    frames = "".join(f"  #{n:02} pc {a:016x}  {path}\n" for n, a in enumerate(addresses))
    return f"{heading if release else ''}backtrace:\n{frames}"


def build_for_arm64(level="-O1"):
    """Returns the addresses and their lines. The crash site's line is the compiler's choice."""
    chain = build_chain(f"{ARM64} {level}", compiler="clang")
    return chain, [ask(f"-fps -e prog {chain.fault:x}").strip(), *CALLERS]


def stepped_back(chain, step):
    return [chain.fault, *(address - step for address in chain.callers)]


# Rule 1


@pytest.mark.parametrize("release", [10, None])
def test_an_old_tombstone_has_offsets_in_the_file(release):
    chain, lines = build_for_arm64()
    offset, address = re.search(r"LOAD +(\w+) (\w+).* R E", sh("readelf -lW prog")).groups()
    offsets = [a - int(address, 16) + int(offset, 16) for a in stepped_back(chain, 4)]
    check_three_ways(tombstone(offsets, release=release), lines)
    check_three_ways(tombstone(offsets[:1], release=10), lines[:1])


def test_a_renamed_program_stands_in_if_its_calls_fit():
    chain = build_chain()
    assert added(backtrace(chain.callers, "/opt/renamed"), "-e prog") == CALLERS
    [line] = added(backtrace(chain.callers[:1], "/opt/renamed"), "-e prog")
    assert line.startswith("??")


def test_an_earlier_reports_map_places_a_later_stack():
    chain = build_chain()
    first = numbered(chain.stack(BIAS)) + maps_of("/opt/prog", BIAS)
    later = (
        "Some other text.\n" * 1000
        + numbered([BIAS + a for a in chain.callers[:2]]).splitlines(True)[1]
    )
    assert added(first + later, "--search=.") == [*CHAIN, CALLERS[1]]


def test_a_segfault_line_of_a_machine_with_large_pages():
    chain, lines = build_for_arm64("-O1 -Wl,-z,max-page-size=65536")
    [(offset, start)] = re.findall(r"LOAD +(\w+) (\w+) .* R E", sh("readelf -lW prog"))
    in_file, page = chain.fault - int(start, 16) + int(offset, 16), int(start, 16) & -65536
    log = f"prog[7]: unhandled exception: DABT, level 3 fault in prog[{in_file:x},{page:x}+10000]\n"
    assert added(log, "-e prog") == lines[:1]


def test_bare_addresses_beside_a_kernels_symbols_have_been_moved():
    chain = build_chain(KERNEL, "vmlinux")
    log = f"RIP: 0010:{kernel_frame('crash', chain.fault)}\nCall Trace:\n {chain.callers[1]:#x}\n"
    assert added(log, "-e vmlinux") == [CRASH_SITE]


def test_a_link_time_address_needs_its_symbol():
    chain = build_chain()
    [line] = added(f"#1  {chain.callers[1]:#018x} in other ()\n", "-e prog")
    assert line.startswith("??")
    assert added(f"#1  {chain.callers[1]:#018x} in outer ()\n", "-e prog") == CALLERS[1:2]


def test_the_address_that_crashlytics_repeats_is_no_offset():
    chain = build_chain()
    log = "Crashed: main\n" + "".join(
        f"{n + 1}  prog   {BIAS + a:#x} {name} + {BIAS + a}\n"
        for n, (a, name) in enumerate(zip(chain.callers, ["middle", "outer", "main"], strict=True))
    )
    check_three_ways(log, CALLERS)


def test_bare_addresses_ask_for_the_code():
    chain = build_chain("-Wl,--build-id")
    sh("mkdir debug; objcopy --only-keep-debug prog debug/a.debug")
    log = numbered(chain.stack(BIAS))
    assert "put the binary beside it" in added(log, "-e debug/a.debug")[0]
    sh("strip prog -o debug/a")
    assert added(log, "-e debug/a.debug") == CHAIN


def test_a_damaged_alignment():
    chain = build_chain()
    data = bytearray(Path("prog").read_bytes())
    for n in range(struct.unpack_from("<H", data, 56)[0]):
        struct.pack_into("<Q", data, 64 + 56 * n + 48, 2**64 - 1)
    Path("prog").write_bytes(data)
    log = f"a[1]: translation fault in prog[{chain.fault:x},1000+ffffffffffffe000]\n"
    assert are_refused(added(log, "-e prog"))


@pytest.mark.parametrize("width", range(41, 72, 3))
def test_a_wrapped_frame_is_read_whole_or_not_at_all(width):
    chain = build_chain(KERNEL, "vmlinux")
    prefix, caller = "Jan 02 10:00:00 a-host kernel: ", chain.callers[0]
    for shape in (
        kernel_frame("middle", caller),
        f"#1 {caller:#x} in ?? ()",
        f"Backtrace: {caller:#x} {caller:#x}",
    ):
        for padding in range(3):
            text = " " * padding + prefix + shape
            log = "".join(text[n : n + width] + "\n" for n in range(0, len(text), width))
            assert set(added(log, "-e vmlinux")) <= {CALLERS[0]}, log


def test_a_frame_that_is_cut_inside_a_number():
    chain = build_chain(KERNEL, "vmlinux")
    line = f"Jan 02 10:00:00 a-host kernel: RIP: 0010:{kernel_frame('crash', chain.fault)}"
    for cut in range(line.index("+0x") + 4, len(line)):
        assert added(f"{line[:cut]}\n{line[cut:]}\n", "-e vmlinux") == [CRASH_SITE], cut
    assert "no file for module xfs" in added(f"{line}\n[xfs]\n", "-e vmlinux")[0]


def test_an_ordinary_line_is_not_the_rest_of_a_number():
    callers = build_chain("-no-pie").callers
    line = "Oct 05 12:00:00 web1 prog[12]: Backtrace: " + " ".join(map(hex, callers))
    for below in ("139", "200 (OK)", "404 - not found", "1696500000 [warn] slow", "Bad (exit)"):
        assert added(f"{line}\n{below}\n", "-e prog") == CALLERS, below


def test_a_wrapped_build_id_is_read_whole():
    trace = backtrace(build_chain("-Wl,--build-id").callers)
    oops = f"RIP: 0010:{kernel_frame('crash', build_chain(KERNEL, 'vmlinux').fault)}\n"
    for name, heading, frames, lines in (
        ("prog", "10:00:00 INFO starting ./prog, build id ", trace, CALLERS),
        ("vmlinux", "CPU: 0 PID: 41 Comm: sh Not tainted 6.12.0 #7 ", oops, [CRASH_SITE]),
    ):
        for cut in range(0, 40, 3):
            right, wrong = (
                added(f"{heading}{digits[:cut]}\n{digits[cut:]}\n{frames}", f"-e {name}")
                for digits in (build_id(name), OTHER_ID)
            )
            assert right == lines and are_refused(wrong), cut


# Rule 2


def test_a_build_id_counts_wherever_it_stands():
    chain = build_chain("-Wl,--build-id")
    trace = backtrace(chain.callers)
    first, second = (
        f"#{n} {BIAS + a - 1:#x} (./prog+{a - 1:#x})" for n, a in enumerate(chain.callers[:2])
    )
    images = "".join(f"Module l{n}.so with build-id {n:040x}\n" for n in range(3000))
    for log in (
        "starting ./prog, build id {0}\n" + CHAT + trace + CHAT + trace,
        trace + CHAT + "Module prog with build-id {0}\n",
        images + "Module prog with build-id {0}\n" + trace,
        f"{first}\n(BuildId: {{0}})\n",
        f"> {first} (BuildId:\n> {{0}})\n",
        f"{first} (BuildId: {{0}})\n{CHAT}{second}\n",
    ):
        assert are_refused(added(log.format(OTHER_ID))), log[-200:]
        assert set(added(log.format(build_id("prog")))) <= set(CALLERS)


def test_a_new_process_ends_a_build_id():
    chain = build_chain("-Wl,--build-id")
    trace, start = backtrace(chain.callers), "starting ./prog, build id {}\n"
    old = start.format(OTHER_ID) + trace + CHAT
    assert added(old + start.format(build_id("prog")) + trace)[3:] == CALLERS
    assert added(old + backtrace(chain.callers, bias=2 * BIAS))[3:] == CALLERS
    assert added(old + "Linux version 6.1.0 (a@b) #1\n" + trace)[3:] == CALLERS
    assert added(trace + start.format(OTHER_ID)) == CALLERS


def test_a_symbol_at_a_new_address_ends_a_build_id():
    caller = build_chain("-Wl,--build-id").callers[0]
    offset = caller - start_of("prog", "middle")
    old, new = (f"./prog(middle+{offset:#x})[{bias + caller:#x}]\n" for bias in (BIAS, 2 * BIAS))
    assert added(f"starting ./prog, build id {OTHER_ID}\n{old}{CHAT}{new}")[1:] == CALLERS[:1]


def test_the_calls_outweigh_another_processs_build_id():
    trace = backtrace(build_chain("-Wl,--build-id").callers)
    os.makedirs("store/old")
    os.rename("prog", "store/old/prog")
    build_other("store/new/prog", "int pad(int x) { return x * x; }", "-Wl,--build-id")
    new = build_id("store/new/prog")
    for log in (
        f"web2 starting ./prog, build id {new}\n{CHAT}{trace}",
        f"{trace}{CHAT}./prog has the build id {new}\n",
    ):
        assert added(log, "--search=store") == CALLERS
    assert (
        added(f"{trace}{CHAT}./prog version 2, build id {new}\n", "--search=store/old") == CALLERS
    )


def test_a_module_from_outside_the_tree_runs_on_other_releases():
    for field, fits in (("license=GPL", True), ("intree=Y", False)):
        info = rf'char info[] = "{field}\0vermagic=5.14.0-8 SMP modversions ";'
        source = f'__attribute__((section(".modinfo"))) {info} int probe(void) {{ return 1; }}'
        sh(f"gcc -g -c {write('m.c', source)} -o m.ko")
        frame = f" probe+0x1/{len(bytes_of('m.ko', 'probe')):#x} [m]\n"
        lines = added(f"CPU: 0 PID: 1 Comm: x Not tainted 5.14.0-24 #1\n{frame}", "-e m.ko")
        assert lines == ["probe at m.c:1"] if fits else are_refused(lines)


def test_lines_that_have_left_are_taken_back():
    chain = build_chain("-Wl,--build-id")
    far = backtrace(chain.callers) + CHAT * 120 + f"Module prog with build-id {OTHER_ID}\n"
    lines, [warning] = annotate(far)
    assert lines == CALLERS and "prog is another build" in warning
    with conversation("--annotate -s") as client:
        client.send(backtrace(chain.callers[:1]))
        assert [client.line(), client.line()][1].endswith(CALLERS[0])
        client.send(f"./prog(outer+0x1)[{BIAS + start_of('prog', 'outer') + 2:#x}]\n")
        assert "another build" in [client.line(), client.line()][1]
        assert b"already given" in client.process.stderr.readline()
        client.send(backtrace(chain.callers[1:2]))
        assert "another build" in [client.line(), client.line()][1]


@pytest.mark.parametrize("as_index", [False, True])
def test_a_kernel_and_its_modules_state_their_release(as_index):
    write("banner.c", 'const char linux_banner[] = "Linux version 6.1.0-9 (a@b) #1\\n";')
    chain = build_chain(f"{KERNEL} banner.c", "vmlinux")
    magic = (
        r'__attribute__((section(".modinfo"))) char info[] = "license=GPL\0vermagic=6.1.0-9 SMP";'
    )
    sh(f"gcc -g -c {write('m.c', magic + ' int probe(void) { return 1; }')} -o m.ko")
    frames = (
        f"RIP: 0010:{kernel_frame('crash', chain.fault)}\n"
        f" probe+0x1/{len(bytes_of('m.ko', 'probe')):#x} [m]\n"
    )
    os.mkdir("store")
    for name in ("vmlinux", "m.ko"):
        if as_index:
            ask(f"--write-index=store/{name}.a2l -e {name}")
        else:
            shutil.copy(name, "store")
    log = "CPU: 0 PID: 1 Comm: x Not tainted {} #1\n" + frames
    assert added(log.format("6.1.0-9"), "--search=store") == [CRASH_SITE, "probe at m.c:1"]
    refused = added(log.format("6.1.0-90"), "--search=store")
    assert are_refused(refused) and all("6.1.0-9, not 6.1.0-90" in line for line in refused)


def test_the_inode_in_the_logs_own_map():
    chain = build_chain()
    shutil.copy("prog", "lib.so")

    def mapped(name, bias, inode):
        device = f"{os.major(os.stat(name).st_dev):02x}:{os.minor(os.stat(name).st_dev):02x}"
        return maps_of(os.path.abspath(name), bias).replace("08:01 12", f"{device} {inode}")

    local, inode = mapped("lib.so", 2 * BIAS, os.stat("lib.so").st_ino), os.stat("prog").st_ino
    for frames in (backtrace(chain.callers, os.path.abspath("prog")), numbered(chain.stack(BIAS))):
        assert added(frames + mapped("prog", BIAS, inode) + local)[-3:] == CALLERS
        assert all(
            "replaced" in line for line in added(frames + mapped("prog", BIAS, inode + 1) + local)
        )


def test_the_checks_choose_among_builds():
    chain = build_chain()
    build_other("store/a/prog", "int more(int v) { return v * 77; }")
    os.makedirs("store/b")
    shutil.move("prog", "store/b")
    assert added(backtrace(chain.callers), "--search=store") == CALLERS
    assert added(backtrace(chain.callers, "/store/a/prog"), "--search=store") == CALLERS
    os.symlink("store/b/prog", "prog")
    own_map = maps_of("/opt/prog", BIAS)
    assert added(own_map + numbered(chain.stack(BIAS)), "--search=store") == CHAIN


def test_a_load_address_is_tried_for_each_build():
    chain = build_chain()
    build_other("store/a/prog", "/* A comment moves the lines. */")
    os.renames("prog", "store/b/prog")
    log = backtrace(chain.callers[:1]) + f"[{BIAS + chain.callers[1]:#x}]\n"
    lines, [warning] = annotate(log, "--search=store")
    assert lines[1::2] == [f"(or) {line}" for line in CALLERS[:2]] and "both fit" in warning


def test_a_trace_that_proves_nothing_goes_by_the_others():
    chain = build_chain()
    wrong = backtrace([chain.callers[0], chain.no_call])
    assert are_refused(added(f"{wrong}Backtrace:\n{backtrace([chain.fault + 6])}"))


def test_calls_choose_among_functions_of_one_name():
    write("a.c", "static int f(int x) { return x * x * 77 + x / 3; } void *a = f;")
    write("b.c", "int main(); static int f(int x) { return main() + x; } void *b = f;")
    build_chain("a.c b.c")
    [call] = return_addresses("prog", "f")
    start = max(int(a, 16) for a in re.findall(r"(\w+) t f\n", sh("nm prog")))
    assert added(f"#1 ./prog(f+{call - start:#x})\n") == ["f at b.c:1"]


def test_a_tombstones_abi_chooses_among_builds():
    chain, lines = build_for_arm64()
    os.renames("prog", "store/b/prog")
    build_other("store/a/prog", "", f"{BARE},-Ttext={chain.fault - 16:#x}")
    assert added(tombstone([chain.fault]), "--search=store") == lines[:1]
    assert are_refused(added(tombstone([chain.fault], "/system/bin/prog"), "--search=store/a"))


def test_entries_that_were_stepped_back_are_checked():
    chain, lines = build_for_arm64()
    check_three_ways(tombstone(stepped_back(chain, 4)), lines)
    assert are_refused(added(tombstone(stepped_back(chain, 8)), "-e prog"))


SHOW = """#include <execinfo.h>
    int main(void) { void *b[4]; backtrace_symbols_fd(b, backtrace(b, 4), 1); }"""


def test_this_machines_library_needs_a_fact():
    sh(f"gcc {write('a.c', SHOW)} -o prog")
    frame = next(line for line in sh("./prog").splitlines(True) if "libc.so.6(+" in line)
    assert not added(frame)[0].startswith("?? (nothing shows")
    path, offset = re.match(r"(.*)\(\+(\w+)\)", frame).groups()
    foreign = backtrace([int(offset, 16) + 2], path)
    assert added(foreign)[0].startswith("?? (nothing shows")
    assert not added(foreign, f"-e {path}")[0].startswith("?? (nothing shows")


def test_threads_that_crash_at_once():
    chain = build_chain()
    handler, site, *callers = backtrace(
        [chain.callers[0], chain.fault + 6, *chain.callers[1:]]
    ).splitlines(True)
    signal = "/elsewhere/libc.so.6(__restore_rt+0x0)[0x7fc31cb3c050]\n"
    lines = added("".join([handler, signal, handler, signal, site, callers[0], site, *callers]))
    assert [line for line in lines if "another build" in line] == []
    assert lines.count(CALLERS[1]) == 2 and lines.count(CALLERS[0]) == 2


def test_a_crash_that_is_mixed_with_another_threads_stack():
    chain = build_chain()
    handler, site, *callers = backtrace(
        [chain.callers[0], chain.fault + 6, *chain.callers[1:]]
    ).splitlines(True)
    signal = "/elsewhere/libc.so.6(__restore_rt+0x0)[0x7fc31cb3c050]\n"
    lines = added("".join([handler, handler, signal, callers[0], site, *callers]))
    assert lines.count(CALLERS[1]) == 2 and not any("another build" in line for line in lines)


def test_a_crash_site_that_was_written_over_the_signal_frame():
    chain = build_chain()
    site = chain.fault + 6
    lines = added(backtrace([chain.callers[0], site, site, *chain.callers]))
    assert lines[1] == lines[2] and lines[1].startswith("crash at") and lines[3:] == CALLERS


def test_a_crash_site_starts_an_instruction():
    chain = build_chain()
    signal = "/elsewhere/libc.so.6(__restore_rt+0x0)[0x7fc31cb3c050]\n"
    ask("--cache=cache --write-index -e prog")
    for flags in ("", "--cache=cache"):
        assert added(signal + backtrace([chain.fault + 6]), flags)[1].startswith("crash at")
        assert are_refused(added(signal + backtrace([chain.fault + 1]), flags)[1:])


def test_each_instruction_that_a_disassembler_finds_may_be_the_crash_site():
    source = """float f(float *a, long double *b, _Atomic long *c, short *d, int n) {
            for (int i = 0; i < n; i++) a[i] = a[i] * a[i + 99] + (d[i] & 0x123 ? 1 : 1e9f);
            *c += 0x123456789; *b *= 3; return __builtin_popcountl(*c) / n; }"""
    sh(f"gcc -O3 -march=skylake-avx512 -g -shared -fPIC {write('a.c', source)} -o prog")
    listing = sh("objdump -d --no-show-raw-insn --disassemble=f prog")
    starts = {int(a, 16) for a in re.findall(r"(?m)^ +(\w+):", listing)}
    after_lock = {int(a, 16) + 1 for a in re.findall(r"(?m)^ +(\w+):\tlock", listing)}
    addresses = bytes_of("prog", "f")
    log = "".join(
        f"Next:\nlibc.so.6(__restore_rt+0x0)[0x7fc31cb3c050]\n{backtrace([a], bias=a << 32)}"
        for a in addresses
    )
    accepted = {
        a for a, line in zip(addresses, added(log)[1::2], strict=True) if "inside" not in line
    }
    assert starts <= accepted and len(accepted - starts - after_lock) < len(starts) / 20


WASM = """int g;
    static inline __attribute__((always_inline)) int inner(int x) { return x / g; }
    int aa(int x) { return x * g + 1; }
    int bb(int x) { return inner(x) + 2; }
    int (*keep)(int) = inner;"""


def test_the_names_in_webassemblys_frames():
    sh(f"clang --target=wasm32 -g -c {write('u.c', WASM)}")
    sh("wasm-ld --no-entry --export-all u.o -o u.wasm")
    rows = ask("--all -fps -e u.wasm").splitlines()
    start = int(ask("-a -e u.wasm bb+0").split()[0], 16)
    offset = next(a for row in rows if (a := int(row.split(":")[0], 16)) > start and "inner" in row)
    node = f"    at bb (http://x/u.wasm:wasm-function[2]:{offset:#x})\n"
    wasmtime = f"wasm backtrace:\n    0: {offset:#x} - inner\n"
    for log in (node, wasmtime):
        assert added(log, "-e u.wasm") == ["inner at u.c:2", "(inlined by) bb at u.c:4"]
    assert are_refused(added(node.replace("bb", "aa"), "-e u.wasm"))


def test_calls_of_big_endian_xtensa():
    code = bytes.fromhex("038000 078000 0b8000 0f8000 028000")
    machine = Machine(94, address_size=4, big_endian=True)
    write_elf(Path("prog"), {}, machine=machine, text=range(0x8000, 0x800F), code=code)
    log = "Stack:\n" + "".join(f"00000000: {0x8003 + 3 * n:08x}\n" for n in range(5))
    assert len(addresses_in_json(log, "-e prog")) == 4


# Rules 3 and 4

# What precedes the stack, each entry, and how far the callers have been stepped back.
PRODUCERS = {
    "Breakpad": ("Thread 0 (crashed)\n", " {n}  prog + {o:#x}\n    Found by: call frame info", 4),
    "OP-TEE": ("E/TC:0 Call stack:\n", "E/TC:0  {a:#018x}", 4),
    "gfortran": ("Backtrace for this error:\n", "#{n}  {a:#x} in ???", 1),
    "backward-cpp": ("Stack trace (most recent call last):\n", '#{n} Object "prog", at {a:#x}', 1),
    "valgrind": ("", "==7==    {by} 0x{a:X}: ??? (in ./prog)", 1),
    "the JVM": ("Native frames: (J=compiled Java code)\n", "C  [prog+{o:#x}]", 0),
    "gdb": ("", "#{n}  {a:#018x} in ?? ()", 0),
    "a sanitizer": ("==7==ERROR: AddressSanitizer: SEGV\n", "#{n} {a:#x} (./prog+{a:#x})", 1),
    "glog": ("PC: @ {pc:#x} (unknown)\n", "    @ {a:#x} (unknown)", 0),
    "Redis": ("EIP:\n./prog[{pc:#x}]\n\nBacktrace:\n", "./prog[{a:#x}]", 0),
}


@pytest.mark.parametrize("level", ["-O0", "-O1"])
@pytest.mark.parametrize("producer", PRODUCERS)
def test_a_producers_convention(producer, level):
    heading, shape, step = PRODUCERS[producer]
    chain, lines = build_for_arm64(level)
    base = int(re.search(r"LOAD +\w+ (\w+)", sh("readelf -lW prog"))[1], 16)
    log = heading.format(pc=chain.fault) + "".join(
        shape.format(n=n, a=a, o=a - base, by="by" if n else "at") + "\n"
        for n, a in enumerate(stepped_back(chain, step))
    )
    check_three_ways(log, lines[: heading.count("{pc")] + lines)


def test_a_guess_only_adds_a_reading():
    chain = build_chain()

    def after(frame, heading=""):
        return added(heading + backtrace(chain.callers[:1]) + frame + backtrace(chain.stack()))[2:]

    aligned = "/elsewhere/libc.so.6(+0x3c050)[0x7fc31cb3c050]\n"
    assert after(aligned) == [FIND, f"(or) {CRASH_SITE}", *CALLERS]
    assert after(aligned, "Caught signal 11\n") == [CRASH_SITE, f"(or) {FIND}", *CALLERS]
    assert after(aligned.replace("(+0x3c050", "(__restore_rt+0x0")) == CHAIN
    for caller in (
        aligned.replace("050", "057"),
        aligned.replace("(+0x3c050", "(qsort_r+0xb0"),
        aligned.replace("libc", "libz"),
        "/elsewhere/libsystem_platform.dylib(_sigtramp+0x38)[0x7fc31cb3c050]\n",
    ):
        assert after(caller) == [FIND, *CALLERS], caller


def test_redis_lists_its_raw_stack_from_the_top():
    chain = build_chain("-no-pie")
    words = [chain.callers[1], chain.no_call, chain.callers[0]]
    log = f"RIP:{chain.fault:016x} EFL:0000000000010202\n" + "".join(
        f"7:M 02 Jan 2027 15:11:47.227 # (00007ffc1cffd3b{n}) -> {word:016x}\n"
        for n, word in enumerate(words)
    )
    check_three_ways(log, [CRASH_SITE, CALLERS[1], CALLERS[0]])


def test_without_the_code_a_first_entry_may_be_the_crash_site():
    chain = build_chain("-O0 -no-pie")
    sh("objcopy --only-keep-debug prog debug; rm prog")
    later = ask(f"-fps -e debug {chain.callers[0]:x}").strip()
    log = f"Backtrace:\n{chain.callers[0]:#x}\n{chain.callers[1]:#x}\n"
    assert added(log, "-e debug") == [CALLERS[0], f"(or) {later}", CALLERS[1]]
    assert added(f"Segmentation fault\n{log}", "-e debug")[:2] == [later, f"(or) {CALLERS[0]}"]
    first = addresses_in_json(log, "-e debug")[0]
    assert first["reason"] == "ambiguous" and "crash site" in first["problem"]


def test_a_program_counter_below_its_stack():
    chain = build_chain()
    assert added(f"{backtrace(chain.stack())}pc = {BIAS + chain.fault:#x}\n") == [
        *CHAIN,
        CRASH_SITE,
    ]


def test_a_crash_site_that_its_producer_has_stepped_back():
    chain = build_chain()
    frames = "".join(
        f"#{n} {BIAS + a - 1:#x} (./prog+{a - 1:#x})\n" for n, a in enumerate(chain.stack())
    )
    assert added(f"pc = {BIAS + chain.fault:#x}\n{frames}") == [CRASH_SITE, *CHAIN]


def test_mixed_threads_that_crash_just_after_a_call():
    chain = build_chain()
    handler, site, caller = backtrace([chain.callers[0], chain.fault, chain.callers[1]]).splitlines(
        True
    )
    signal = "/elsewhere/libc.so.6(__restore_rt+0x0)[0x7fc31cb3c050]\n"
    lines = added("".join([handler, signal, site, handler, signal, caller, site, caller]))
    assert sum(line.endswith(CRASH_SITE) for line in lines) == 2


# Rule 5


def test_static_functions_of_one_name_and_size():
    for name in "ab":
        write(f"{name}.c", f"static int once(int x) {{ return x + 1; }} void *{name} = once;")
    build_chain(f"{KERNEL} a.c b.c", "vmlinux")
    log = f"RIP: 0010:once+0x1/{len(bytes_of('vmlinux', 'once')):#x}\n"
    assert added(log, "-e vmlinux") == ["once at a.c:1", "(or) once at b.c:1"]
    [address] = addresses_in_json(log, "-s -e vmlinux")
    [other] = address["alternatives"]
    assert (address["reason"], address["frame_count"]) == ("ambiguous", 1)
    assert other["module"] == "vmlinux" and other["frames"][0]["file"] == "b.c"


def test_two_builds_that_both_fit():
    chain = build_chain()
    log = backtrace(chain.callers[:2], os.path.abspath("prog"))
    build_other("store/prog", "/* A comment moves the lines. */")
    lines, [warning] = annotate(log, "--search=store")
    assert lines[::2] == CALLERS[:2] and all(line.startswith("(or) ") for line in lines[1::2])
    assert "both fit" in warning
    write("other/chain.c", Path("chain.c").read_text() + "int unused;\n")
    sh("gcc -O1 -g other/chain.c -o store/prog")
    assert added(log, "--search=store") == CALLERS[:2]


def test_a_file_that_is_newer_than_its_log():
    chain = build_chain("-Wl,--build-id")
    trace = backtrace(chain.callers)
    write("log", trace + CHAT + trace)
    write("vouched", f"Module prog with build-id {build_id('prog')}\n{trace}")
    sh("touch -d '1 hour ago' log vouched")
    lines, [warning] = annotate("", "log")
    assert lines == CALLERS * 2 and "./prog is newer than the log" in warning
    assert addresses_in_json("", "log")[0]["reason"] == "unconfirmed-build"
    assert annotate("", "vouched") == annotate(trace) == (CALLERS, [])


def test_json_gives_a_reason_for_each_refusal_and_cut():
    chain = build_chain()

    def reasons(log, flags=""):
        found = addresses_in_json(log, flags)
        assert all((address["reason"] is None) == (address["problem"] is None) for address in found)
        return [address["reason"] for address in found]

    assert reasons(backtrace(chain.callers[:1]) + backtrace([1], "./gone")) == [
        None,
        "not-looked-up",
    ]
    assert reasons(backtrace([chain.callers[0], chain.no_call])) == ["other-build"] * 2
    many = "Backtrace:" + f" {chain.callers[0]:#x}" * 2000 + "\n"
    assert reasons(many, "-e prog") == [None] * 1024 + ["limit"]
    for size in (1_100_000, 5_000_000):
        assert reasons("x" * size + "\n" + backtrace(chain.callers[:1])) == ["limit", None]
    for n in range(65):
        os.makedirs(f"store/{n}")
        data = Path("prog").read_bytes()
        Path(f"store/{n}/prog").write_bytes(
            data.replace(bytes.fromhex(build_id("prog")), bytes([n] * 20))
        )
    assert reasons(backtrace(chain.callers[:1], "/opt/prog"), "--search=store") == ["limit"]


def test_a_program_with_a_short_id_and_an_old_pdb_record():
    build("x86_64-w64-mingw32-gcc -O1 -s -Wl,--build-id", "chain.c", "a.exe")
    data = Path("a.exe").read_bytes()
    record = data.index(b"RSDS")
    Path("a.exe").write_bytes(
        data[:record] + b"NB10" + bytes(12) + b"a.pdb\0" + data[record + 22 :]
    )
    assert ask("--search=. -e a.exe 0x140001000") == "??:0\n"
