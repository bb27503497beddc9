"""A kernel's single frames, its Code: lines, other tools' stacks, and raw addresses."""

import json
import os
import pty
import re
import shutil
from pathlib import Path

import pytest
from harness import (
    ask,
    build,
    bytes_of,
    refusal,
    run,
    sh,
    stacks,
    start_of,
    symbol_table,
    write,
)
from logs import CALLERS, CHAIN, CRASH_SITE, KERNEL, added, at, build_chain, kernel_frame

SLIDE, MODULE_START = 0x1A000000, 0xFFFFFFFFC0400000
NAMES = ["crash", "middle", "outer", "main"]


@pytest.fixture
def chain():
    return build_chain(KERNEL, "vmlinux")


@pytest.fixture
def after_call():
    """Builds a module, and returns the offset at which mod_read's call returns."""
    os.mkdir("mods")
    build("gcc -O1 -g -c", "module.c", "mods/my-mod.ko")
    listing = sh("llvm-objdump -d --disassemble-symbols=mod_read mods/my-mod.ko")
    return int(re.search(r"\tcallq?\t.*\n *(\w+):", listing)[1], 16)


ANNOUNCE = [
    at("announce", "announce", "module.c"),
    f"(inlined by) {at('mod_read', 'read', 'module.c')}",
]


def answers(flags, *queries):
    lines = ask(["-fips", *flags.split(), *queries]).splitlines()
    return [re.sub(r" \(discr.*", "", line).strip() for line in lines]


# Pasted frames


@pytest.mark.parametrize(
    "prefix",
    [
        "? ",
        "[<0>] ",
        "[    8.28]  ",
        "<4>[ 8.28][ T1]  ",
        "Feb  3 10:00:01 host kernel:  ",
        "2027-01-03T10:00:01 host kernel:  ",
    ],
)
def test_a_pasted_entry_means_its_call(chain, prefix):
    assert answers("-e vmlinux", prefix + kernel_frame("middle", chain.callers[0])) == CALLERS[:1]


@pytest.mark.parametrize("prefix", ["RIP: 0010:", "pc : ", "[ 1.5] EIP: ", "PC is at ", ""])
def test_a_pasted_program_counter_is_exact(chain, prefix):
    assert answers("-e vmlinux", prefix + kernel_frame("crash", chain.fault)) == [CRASH_SITE]


def test_a_pasted_entry_after_no_call_is_exact(chain):
    plain = kernel_frame("outer", chain.no_call)
    assert answers("-e vmlinux", f"? {plain}") == answers("-e vmlinux", plain)


def test_a_pasted_frame_of_a_module_never_comes_from_the_kernel(chain, after_call):
    frame = f"mod_read+{after_call:#x} [my_mod]"
    assert answers("-e vmlinux --search=mods", frame) == ANNOUNCE
    result = run(["-fps", "--explain", "-e", "vmlinux", "crash+0x4 [my_mod]"])
    assert result.stdout == b"?? ??:0\n" and b"no file for module my_mod" in result.stderr
    assert answers("-e mods/my-mod.ko", frame) == answers("-e mods/my-mod.ko", frame.split()[0])


def test_pasted_frames_keep_one_answer_for_each_line(chain):
    lines = [
        f"{chain.fault:x}",
        f"? {kernel_frame('main', chain.callers[2])}",
        ",",
        "Call Trace:",
        "crash+0",
    ]
    found = ask("-fps -e vmlinux", "\r\n".join(lines)).splitlines()
    assert found[:4] == [CRASH_SITE, CALLERS[2], "?? ??:0", "?? ??:0"] and len(found) == 5
    objects = [json.loads(line) for line in ask("--json -e vmlinux", "\n".join(lines)).splitlines()]
    assert [each["input"] for each in objects] == lines


# Other tools' stacks


def offsets(chain):
    return [
        (name, a - start_of("vmlinux", name)) for name, a in zip(NAMES, chain.stack(), strict=True)
    ]


@pytest.mark.parametrize(
    "shape", ["    {0}+{1}\n", "        {0}+{1:#x} [kernel]\n", "        b'{0}+{1:#x} [kernel]'\n"]
)
def test_the_stacks_of_bpftrace_and_bcc(chain, shape):
    log = "@[\n" + "".join(shape.format(*entry) for entry in offsets(chain)[1:]) + "]: 12\n"
    assert added(log, "-e vmlinux") == CALLERS


def test_sums_are_no_frames(chain):
    assert added("    total+12\n    x = middle+4\nmiddle+4\n", "-e vmlinux") == []


@pytest.mark.parametrize("slide", [0, SLIDE])
def test_the_crash_utilitys_bt(chain, after_call, slide):
    log = f"    [exception RIP: crash+{offsets(chain)[0][1]}]\n"
    for number, (name, address) in enumerate(zip(NAMES[1:], chain.callers, strict=True), 7):
        log += f" #{number} [ffffc90000633aa8] {name} at {address + slide:x}\n"
    log += f"#10 [ffffc90000633ab8] mod_read at {MODULE_START + after_call:x} [my_mod]\n"
    assert added(log, "-e vmlinux --search=mods") == CHAIN + ANNOUNCE


# Calls that are patched in


def reading_of(function, address, shape, flags):
    """Returns the lines of one entry, in the stack that `shape` makes of it."""
    offset = address - start_of("vmlinux", function)
    frame = kernel_frame(function, address)
    return added(shape.format(name=function, at=address, offset=offset, frame=frame), flags)


def after_no_ops(function):
    listing = sh(f"llvm-objdump -d --no-show-raw-insn --disassemble-symbols={function} vmlinux")
    return [int(a, 16) for a in re.findall(r"\tnop.*\n(\w+): +\t(?!nop)", listing)]


SAMPLE = "sh 1 1.0: 5 cpu-clock:\n\tffffffffc0001004 hook+0x4 ([vdso])\n"
AS_CALLER = [
    SAMPLE + "\t{at:x} {name}+{offset:#x} ([kernel.kallsyms])\n",
    SAMPLE + "\t{at:x} [unknown] ([kernel.kallsyms])\n",
    "@[\n    helper+0\n    {name}+{offset}\n]: 1\n",
    "Call Trace:\n [<ffffffffc0001004>]\n [<{at:x}>]\n",
]
AS_FIRST = "Call Trace:\n {frame}\n"


@pytest.mark.parametrize("is_index", [False, True])
@pytest.mark.parametrize("entry_end", ["1,1,{0},{0}", "1,1,{0},{0},0", "1,1,0,0,{0},{0}"])
def test_the_call_of_an_alternative(entry_end, is_index):
    define = f"-DENTRY_END='\".byte {entry_end.format('3b-2b')}\"'"
    build(f"gcc -O1 -g {KERNEL} {define}", "patched.c", "vmlinux")
    fenced, returned = after_no_ops("patched")
    ask("--write-index=index -e vmlinux")
    flags = f"--kallsyms={write_table(0)} -e {'index' if is_index else 'vmlinux'}"
    for shape in [*AS_CALLER, AS_FIRST]:
        for address, mark in ((returned, "call"), (fenced, "fenced")):
            found = reading_of("patched", address, shape, flags)
            assert found[-1] == at("patched", mark, "patched.c"), shape


@pytest.mark.parametrize("protection", ["none", "branch"])
def test_the_call_of_the_tracer(protection):
    options = f"-fpatchable-function-entry=5 -fcf-protection={protection}"
    build(f"gcc -O1 -g {KERNEL} {options}", "patched.c", "vmlinux")
    [address] = after_no_ops("traced")
    flags = f"--kallsyms={write_table(0)} -e vmlinux"
    for shape in AS_CALLER:
        assert reading_of("traced", address, shape, flags)[-1] == at("traced", "entry", "patched.c")
    assert reading_of("traced", address, AS_FIRST, flags) == [at("traced", "body", "patched.c")]


# The Code: line

POWERPC_WORDS = "60000000 " * 4
DUMPS = {
    "x86-64": ("Code: 00 48 89 e5 31 c0 <48> 8b 00 5d c3 0f\n", "48 8b 00", "mov +\\(%rax\\),%rax"),
    "i386": ("EIP: f+0x1\nCode: 55 89 e5 <48> 8b 00 5d c3\n", "48", "dec +%eax"),
    "arm64": (
        "Code: d503201f a9bf7bfd 910003fd d2800000 (f9400001) \n",
        "f9400001",
        r"ldr x1, \[x0\]",
    ),
    "ARM": (
        "Code: e1a0c00d e92dd800 e24cb004 e3a03000 (e5933000) \n",
        "e5933000",
        r"ldr r3, \[r3\]",
    ),
    "Thumb": ("Code: b508 2300 bf00 bf00 (f8d3) 3004 \n", "f8d3 3004", r"ldr.w r3, \[r3, #4\]"),
    "RISC-V": (
        "Code: 0001 0001 0001 1141 e422 0800 4781 0001 (b503) 0007 \n",
        "0007b503",
        r"ld a0,0\(a5\)",
    ),
    "PowerPC": (
        f"[ 1.0] Instruction dump:\n[ 1.0] XXXXXXXX {'60000000 ' * 7}\n"
        f"[ 1.0] {POWERPC_WORDS}<e8690000> {POWERPC_WORDS[9:]}\n",
        "e8690000",
        r"ld +r3,0\(r9\)",
    ),
    "newer PowerPC": (
        f"Code: {POWERPC_WORDS * 3}<e8690000> {POWERPC_WORDS[9:]}\n",
        "e8690000",
        r"ld +r3,0\(r9\)",
    ),
}


def has_libopcodes():
    return "trapping" in ask("--annotate", DUMPS["arm64"][0]) or os.environ.get("CI")


@pytest.mark.parametrize("machine", DUMPS)
def test_the_trapping_instruction(machine):
    log, code, text = DUMPS[machine]
    if not has_libopcodes():
        pytest.skip("this build has no libopcodes for other machines")
    lines = added(log)
    [trapping] = [line for line in lines if "<--" in line]
    assert re.fullmatch(rf" ?\w+: {code} +{text} *(@.*)? <-- trapping instruction", trapping)
    assert 3 <= len(lines) <= 7
    listed = json.loads(ask("--annotate --json", log).splitlines()[-1])["instructions"]
    assert [each["bytes"] for each in listed if each["trapping"]] == [code]
    assert len(listed) == len(lines)


def test_a_dump_that_starts_inside_an_instruction_or_ends_in_one():
    if not has_libopcodes():
        pytest.skip("this build has no libopcodes")
    lines = added("Code: e8 48 31 c0 <0f> 0b 48 b8 00\n")
    assert [line.split()[0] for line in lines] == ["1:", "4:"]
    assert "(cut off)  <--" in added("Code: 90 <48> b8 00\n")[1]


@pytest.mark.parametrize(
    "line",
    [
        "Code: Bad RIP value.",
        "Code: Unable to access opcode bytes at 0xffd6.",
        "Error Code: 12 34",
        "Exit Code: <42>x",
        "Code: <1234>",
    ],
)
def test_other_codes_are_only_copied(line):
    assert added(f"{line}\n") == []


# Raw addresses


def write_table(slide=SLIDE):
    rows = [
        f"{a + slide:016x} T {name}\n"
        for name, (a, size) in symbol_table("vmlinux").items()
        if size
    ]
    rows.append(f"{bytes_of('vmlinux', 'main').stop + slide:016x} T _etext\n")
    if Path("mods").exists():
        rows.append(f"{MODULE_START:016x} t mod_read\t[my_mod]\n")
    return write("kallsyms", "".join(rows))


def test_raw_addresses_whatever_kaslr_did(chain, after_call):
    write_table()
    addresses = [f"{a:x}" for a in [*chain.stack(SLIDE)[1:], MODULE_START + after_call]]
    flags = "--kallsyms=kallsyms --return-address"
    assert answers(f"{flags} -e vmlinux --search=mods", *addresses) == CALLERS + ANNOUNCE
    assert answers(f"{flags} --search=.", *addresses) == CALLERS + ANNOUNCE
    names = run(["-f", *flags.split(), *addresses, "1234"]).stdout.decode().split()
    assert names[::2] == [*NAMES[1:], "mod_read", "??"]
    code = bytes_of("vmlinux", "crash")
    assert stacks("vmlinux", [a + SLIDE for a in code], "--kallsyms=kallsyms") == stacks(
        "vmlinux", code
    )


def test_a_system_map_as_it_may_be_saved(chain):
    text = Path(write_table(0)).read_text()
    Path("System.map").write_bytes(("\ufeff" + text.replace("\n", "\r\n\r\n")).encode())
    assert answers("--kallsyms=System.map -e vmlinux", f"{chain.fault:X}") == [CRASH_SITE]


def test_raw_addresses_in_logs_and_profiles(chain, after_call):
    write_table()
    stack = [*chain.stack(SLIDE), MODULE_START + after_call]
    flags = "--kallsyms=kallsyms -e vmlinux --search=mods"
    log = f"RIP: 0010:[<{stack[0]:x}>]\nCall Trace:\n" + "".join(f" [<{a:x}>]\n" for a in stack[1:])
    assert added(log, flags) == CHAIN + ANNOUNCE
    assert [line.split()[0] for line in added(log, "--kallsyms=kallsyms") if line[:2] != "??"] == [
        *NAMES,
        "mod_read",
    ]
    profile = "sh 1 1.0: 5 cpu-clock:\n" + "".join(
        f"\t{a:x} [unknown] ([kernel.kallsyms])\n" for a in stack
    )
    assert (
        ask(f"--fold {flags}", profile)
        == "sh;mod_read_[k];announce_[i];main_[k];outer_[k];middle_[k];crash_[k] 5\n"
    )


def test_a_table_of_another_build_gives_no_lines(chain):
    write_table()
    build_chain(f"-O0 {KERNEL}", "vmlinux")
    result = run(f"-fps --explain --kallsyms=kallsyms -e vmlinux {chain.fault + SLIDE:x}")
    assert result.stdout == b"crash at ??:?\n" and b"another build" in result.stderr


def test_tables_that_cannot_be_used(chain):
    write("zeroed", re.sub(r"(?m)^\w+", "0" * 16, Path(write_table()).read_text()))
    assert "kptr_restrict" in refusal("--kallsyms=zeroed 0")
    assert "should be a copy of /proc/kallsyms" in refusal("--kallsyms=chain.c 0")
    assert "No such file" in refusal("--kallsyms=nosuch 0")


def test_a_saved_table_finds_its_kernel_among_those_installed():
    functions = "".join(
        f'void f{n}(void) {{ __asm__(".skip {300_000 + n}"); }}\n' for n in range(9)
    )
    for release, extra in ("6.1.0-1", "void first(void) {}\n"), ("6.1.0-2", ""):
        os.makedirs(f"debug/lib/modules/{release}")
        write("k.c", extra + functions + "int main(void) { return 0; }")
        sh(f"gcc -g {KERNEL} k.c -o vmlinux")
        shutil.copy("vmlinux", f"debug/lib/modules/{release}")
    address = start_of("vmlinux", "f3") + SLIDE
    assert answers(f"--kallsyms={write_table()} --debug-file-directory=debug", f"{address:x}") == [
        "f3 at k.c:4"
    ]


# Advice


@pytest.mark.parametrize(
    "release, package",
    [
        ("6.12.999+deb13-amd64", "linux-image-6.12.999+deb13-amd64-dbg"),
        ("6.8.0-999-generic", "linux-image-6.8.0-999-generic-dbgsym"),
        ("5.14.0-999.el9.x86_64", "kernel-debuginfo-5.14.0-999.el9.x86_64"),
        ("6.99.0", "the kernel's debug package"),
    ],
)
def test_the_debug_package_is_named_once(release, package):
    log = f"CPU: 0 PID: 1 Comm: sh Not tainted {release} #1\n" + " vfs_write+0xf8/0x450\n" * 2
    first, second = added(log)
    assert first == f"?? (no file for kernel {release}; give --search, or install {package})"
    assert second == f"?? (no file for kernel {release})"


def test_a_stripped_module_says_once_what_it_needs(after_call):
    sh("strip -g mods/my-mod.ko")
    frame = f" mod_read+{after_call:#x}/{len(bytes_of('mods/my-mod.ko', 'mod_read')):#x} [my_mod]\n"
    first, advice, second = added(frame * 2, "--search=mods")
    assert first == second and first.startswith("mod_read at")
    assert "module my_mod has no debug information; install" in advice


def test_stale_frames_are_dim_and_failures_red(chain):
    screen, terminal = pty.openpty()
    frame = kernel_frame("main", chain.callers[2])
    env = {**os.environ, "NO_COLOR": ""}
    run(
        "--annotate -e vmlinux",
        f" {frame}\n ? {frame}\n f+0x1/0x2 [gone]\n",
        stdout=terminal,
        env=env,
    )
    shown = b""
    while shown.count(b"\n") < 6:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert re.findall(rb"\x1b\[(\d+)m-> ", shown) == [b"36", b"2", b"31"]
