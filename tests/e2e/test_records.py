"""--annotate on logs that state a load address, or spread a frame over fields. The logs are our
own, in shapes that public bug reports have."""

import json
import os
import quopri
import re
import shutil
import struct
import uuid
from pathlib import Path

import pytest
from harness import (
    BARE,
    IS_FOREIGN,
    ask,
    build,
    build_id,
    conversation,
    refusal,
    run,
    sh,
    start_of,
    write,
)
from logs import (
    BIAS,
    CALLERS,
    CHAIN,
    CRASH_SITE,
    Chain,
    added,
    are_refused,
    backtrace,
    build_chain,
    kernel_frame,
)

NAMES = ["crash", "middle", "outer", "main"]
IMAGE_BASE, LOADED = 0x140000000, 0x7FF6B8D30000


def lines_of(log, flags="--search=."):
    return [line for line in added(log, flags) if not line.startswith("??")]


def each(shape, addresses, bias=0):
    """In the shape, `a` is the run-time address and `o` the offset."""
    return "".join(shape.format(n=n, a=o + bias, o=o) + "\n" for n, o in enumerate(addresses))


@pytest.fixture
def chain():
    """Its code fills many pages, so that a few calls cannot show where it was loaded."""
    write("padding.c", '__asm__(".text; .skip 3000000");')
    return build_chain("-Wl,--build-id padding.c")


@pytest.fixture
def windows():
    """Returns a chain of RVAs in App.exe."""
    build("clang --target=x86_64-pc-windows-msvc -g -gcodeview -O1 -c", "chain.c", "a.obj")
    sh("lld-link /debug /nodefaultlib /entry:main a.obj /out:App.exe")
    sh("lld-link /debug:symtab /nodefaultlib /entry:main a.obj /out:named")
    listing = sh("llvm-objdump -d named && rm named")
    calls = [re.search(rf"<{name}>\n *(\w+):", listing)[1] for name in ["find_slot", *NAMES[:3]]]
    fault, *callers = (int(address, 16) - IMAGE_BASE for address in calls)
    return Chain(fault, callers, 0)


def time_stamp():
    data = Path("App.exe").read_bytes()
    return struct.unpack_from("<I", data, data.index(b"PE\0\0") + 8)[0]


# Stated load addresses

LOADS = {
    "EDK II's loader": "Loading driver at {0:#x} EntryPoint={2:#x} prog.efi\n" + "quiet\n" * 50,
    "EDK II's handler": "!!!! Find image /b/prog.efi (ImageBase={0:016X}, EntryPoint={2:016X})\n",
    "U-Boot": "UEFI image [{0:#018x}:{1:#018x}] '/efi\\boot\\prog.efi'\n",
    "OP-TEE": "E/LD:   [0] prog.efi @ {0:#x}\n",
    "a range and a path": "{0:x}-{1:x} /opt/bin/prog.efi\n",
    "a name and a base": "prog.efi Base Address: {0:#X} Size: 4000000\n",
    "fields on lines": "  Module 00:\n    Address:  {0:016x}-{1:016x}\n    Name:     prog.efi\n",
    "only an ID": "org.example.x(2.3)[{3}]@{0:#x}->{1:#x}\n",
}


@pytest.mark.parametrize("is_before", [True, False])
@pytest.mark.parametrize("shape", LOADS)
def test_a_stated_load_address(shape, is_before):
    write("padding.c", '__asm__(".text; .skip 3000000");')
    chain = build_chain("-Wl,--build-id=md5 padding.c", "prog.efi")
    load = LOADS[shape].format(BIAS, BIAS + 0x3FFFFF, BIAS + 0x40, uuid.UUID(build_id("prog.efi")))
    trace = f"PC: {BIAS + chain.fault:016x}  LR: {BIAS + chain.callers[0]:016x}\n"
    assert lines_of(load + trace if is_before else trace + load) == CHAIN[:2]


@pytest.mark.parametrize(
    "shape",
    ["Start Address:  {:016x}", "E/TC:0  arch: x  load address: {:#x} ctx: 2", "Image base: {:#x}"],
)
def test_a_load_address_without_a_name_is_the_programs(chain, shape):
    log = shape.format(BIAS) + f"\nPC: {BIAS + chain.fault:016x}\n"
    assert lines_of(log, "-e prog") == [CRASH_SITE]


def test_a_load_address_without_a_name_does_not_move_a_fixed_program():
    write("padding.c", '__asm__(".text; .skip 30000");')
    chain = build_chain("-no-pie padding.c")
    log = f"Load Address: 003ff000\nPC: {chain.fault:08x}\n"
    assert lines_of(log, "-e prog") == [CRASH_SITE]


def test_a_base_without_a_size_claims_only_its_own_code(chain):
    os.rename("prog", "low.so")
    high = build_chain("-no-pie", "prog")
    log = f"low.so loaded at 0x10000\nPC: {high.fault:08x}\n"
    assert lines_of(log, "-e prog --search=.") == [CRASH_SITE]


def test_the_latest_load_at_an_address_counts(chain):
    log = (
        f"gone.so loaded at {BIAS:#x}\n/bin/prog loaded at {BIAS:#x}\nPC: {BIAS + chain.fault:#x}\n"
    )
    assert lines_of(log) == [CRASH_SITE]


def test_a_trusted_application_of_op_tee(chain):
    name = "8aaaf201-2450-11e4-abe2-0002a5d5c57b"
    os.rename("prog", f"{name}.elf")
    stack = [chain.fault, chain.callers[0] - 1]
    log = f"E/LD:   [0] {name} @ 0x40010000\nE/LD:  Call stack:\n"
    assert lines_of(log + each("E/LD:   {a:#018x}", stack, 0x40010000)) == CHAIN[:2]


def test_a_report_of_atmosphere(chain):
    log = f"    Registers:\n        PC:            {BIAS + chain.fault:016x}\n    Stack Trace:\n"
    log += each("        ReturnAddress[0{n}]:  {a:016x}", chain.callers, BIAS)
    log += (
        f"Module Info:\n    Module 00:\n        Address:    {BIAS:016x}-{BIAS + 0x400000:016x}\n"
        f"        Name:       [9a576c1a]\n        Module Id:  {build_id('prog').upper():0<64}\n"
    )
    assert lines_of(log) == CHAIN


WINDOWS_LISTS = {
    "Unity": "C:\\My Game\\App.exe:App.exe ({0:016X}), size: 675840 (result: 0), SymType: 'PDB'\n",
    "a table": "  Base     Size     Path\n  {0:016X} 00039000 C:\\Program Files (x86)\\App.exe\n",
    "labels": "C:\\Games\\App.exe Base Address: 0x{0:X} Size: 0x26000\n",
    "WinDbg": "ModLoad: {0:016x} {1:016x}   C:\\Games\\App.exe\n",
}


@pytest.mark.parametrize("shape", WINDOWS_LISTS)
def test_lists_of_windows_modules(windows, shape):
    log = WINDOWS_LISTS[shape].format(LOADED, LOADED + 0x9000) + "OUTPUTTING STACK TRACE\n\n"
    log += each("0x{a:016X} (App) (function-name not available)", windows.callers[:2], LOADED)
    assert lines_of(log) == CALLERS[:2]


# Records

EVENTS = {
    "event 1000": "Faulting application name: Host.exe, version: 1.0, time stamp: 0x12345678\r\n"
    "Faulting module name: App.exe, version: 2.1.0.0, time stamp: {1:#010x}\r\n"
    "Exception code: 0xc0000005\r\nFault offset: {0:#018x}\r\nFaulting process id: 0x6E60\r\n",
    "APPCRASH": "  Application Name:\tHost.exe\n  Application Timestamp:\t12345678\n"
    "  Fault Module Name:\tAPP.EXE\n  Fault Module Version:\t0.0.0.0\n"
    "  Fault Module Timestamp:\t{1:08x}\n  Exception Code:\tc0000005\n"
    "  Exception Offset:    {0:08x}\n",
}


@pytest.mark.parametrize("shape", EVENTS)
def test_a_fault_of_windows(windows, shape):
    assert added(EVENTS[shape].format(windows.fault, time_stamp()), "--search=.") == [CRASH_SITE]
    assert are_refused(added(EVENTS[shape].format(windows.fault, time_stamp() + 1), "--search=."))


@pytest.mark.parametrize(
    "shape",
    [
        "=========     Host Frame: f(int) [{o:#x}] in /opt/prog",
        "=========     Host Frame: [{o:#x}]\n=========                in /opt/prog",
        "=========     Host Frame:./prog [{o:#x}]",
        "frame {n}\n  module: prog\n  offset: {o:#x}",
        "I 10:00 module=prog offset={o}",
    ],
)
def test_records_in_text(chain, shape):
    assert lines_of(each(shape, chain.callers)) == CALLERS


def mongodb(chain):
    frames = [{"b": f"{BIAS:X}", "o": f"{offset:X}"} for offset in chain.callers]
    frames.append({"b": "7F5D531BA000", "o": "76DB", "s": "clone"})
    images = [
        {"b": f"{BIAS:X}", "elfType": 3, "buildId": build_id("prog").upper()},
        {"b": "7F5D531BA000", "path": "/lib64/libgone.so.6", "elfType": 3, "buildId": "AB" * 20},
    ]
    return {"backtrace": frames, "processInfo": {"version": "3.6", "somap": images}}, CALLERS


def sentry(chain):
    frames = [{"instruction_addr": hex(a), "in_app": True} for a in reversed(chain.stack(BIAS))]
    image = {"type": "elf", "code_file": "/usr/bin/svc", "image_addr": hex(BIAS)}
    image |= {"image_size": 4000000, "debug_id": str(uuid.UUID(int=7)), "code_id": build_id("prog")}
    exception = {"values": [{"type": "SIGSEGV", "stacktrace": {"frames": frames}}]}
    return {"exception": exception, "debug_meta": {"images": [image]}}, CHAIN[::-1]


def minidump(chain):
    offsets = [chain.fault, *(address - 1 for address in chain.callers)]
    frames = [
        {"file": None, "frame": n, "line": None, "missing_symbols": True, "module": "prog"}
        | {"module_offset": f"{offset:#018x}", "offset": f"{BIAS + offset:#018x}"}
        for n, offset in enumerate(offsets)
    ]
    return {"crashing_thread": {"frames": frames}}, CHAIN


def metrickit(chain):
    tree = []
    for offset in reversed(chain.stack()):
        frame = {"binaryName": "prog", "offsetIntoBinaryTextSegment": offset}
        tree = [frame | {"address": BIAS + offset} | ({"subFrames": tree} if tree else {})]
    return {"callStackRootFrames": tree}, CHAIN


def kscrash(chain):
    frames = [
        {"object_name": "prog", "object_addr": BIAS, "instruction_addr": address}
        for address in chain.stack(BIAS)
    ]
    return {"backtrace": {"contents": frames, "skipped": 0}}, CHAIN


def request(chain):
    return {"frames": [{"build_id": build_id("prog"), "offset": a} for a in chain.callers]}, CALLERS


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("producer", [mongodb, sentry, minidump, metrickit, kscrash, request])
def test_records_in_json(chain, producer, indent):
    document, expected = producer(chain)
    log = json.dumps(document, indent=indent) + "\n"
    assert lines_of(log) == expected
    if producer is not request:  # Its first entry could be a crash site.
        sh("objcopy --only-keep-debug prog")
        assert [line for line in lines_of(log) if "(or)" not in line] == expected


def test_a_record_gets_its_lines_under_its_address_however_the_log_arrives(chain):
    log = json.dumps(metrickit(chain)[0], indent=1, sort_keys=True).splitlines(keepends=True)
    whole = ask("--annotate -s --search=.", "".join(log))
    assert re.findall(r'(?m)^ *"(\w+)".*\n +->', whole) == ["address"] * 4
    with conversation("--annotate -s --search=.") as talk:
        talk.send("".join(log[:4]))
        assert [talk.line() + "\n" for _ in range(4)] == log[:4]
        talk.send("".join(log[4:]))
        talk.process.stdin.close()
        assert re.findall(r"-> (.*)", talk.process.stdout.read().decode()) == CHAIN


def test_a_request_on_one_line_gets_one_reply_at_once(chain):
    frames = [*request(chain)[0]["frames"], {"module": "gone.so", "offset": "0x10"}]
    with conversation("--annotate --json --search=.") as talk:
        for _ in range(2):
            talk.send(json.dumps({"id": 7, "frames": frames}) + "\n")
            reply = json.loads(talk.line())
            assert [frame["function"] for frame in reply["frames"]] == NAMES[1:]
            assert [address["frame_count"] for address in reply["addresses"]] == [1, 1, 1, 0]


@pytest.mark.parametrize(
    "text",
    [
        '{"frames":[{"file":"a.py","line":3,"offset":4400},{"name":"walk","offset":4400}]}',
        '{"images":[{"name":"a.png","size":4096}],"modules":[{"name":"core","base":0}]}',
        "partition: 3\noffset: 4400\nname: orders",
        "module: billing\noffset: 4400",
        "database: 4096\nrelease: 0x1000",
        "copied a.dll (1000), size: 12",
    ],
)
def test_other_records_are_no_frames(chain, text):
    assert added(f"{text}\n", "-e prog --search=.") == []


# Near misses

ENTRIES = {
    "EDK II on arm64": "PC {a:#014x} (" + f"{BIAS:#014x}" + "+{o:#010x}) [ 1] /b/prog",
    "a base and a hexadecimal offset": "{n}   prog   {a:#x} "
    + f"{BIAS:#x}"
    + " + {o:#x}\t// f + 0x8",
    "the X server": "(EE) {n}: /usr/bin/prog (" + f"{BIAS:#x}" + "+{o:#x}) [{a:#x}]",
    "Ruby": "/usr/lib/gems/prog({o:#x}) [{a:#x}]",
    "Python": '  Binary file "/opt/prog", at +{o:#x} [{a:#x}]',
    "Crashlytics": "{n}  prog      {o:#x} (Missing)",
}


@pytest.mark.parametrize("shape", ENTRIES)
def test_entries(chain, shape):
    log = "C stack trace (most recent call first):\n" + each(
        ENTRIES[shape], [0, *chain.callers], BIAS
    )
    assert lines_of(log)[-3:] == CALLERS


def test_a_table_of_bare_addresses():
    chain = build_chain("-no-pie")
    log = "Image              PC                Routine            Line        Source\n"
    assert (
        lines_of(log + each("prog    {a:016X}  Unknown    Unknown  Unknown", chain.callers))
        == CALLERS
    )


def test_dart(chain):
    log = f"*** *** ***\nbuild_id: '{build_id('prog')}'\n"
    log += f"isolate_dso_base: {BIAS:x}, vm_dso_base: {BIAS:x}\n"
    log += f"isolate_instructions: {BIAS + 0x1000:x}, vm_instructions: {BIAS + 0x1000:x}\n"
    calls = [address - 1 for address in chain.callers]
    for virtual in " virt {o:016x}", "":
        shape = "    #0{n} abs {a:016x}" + virtual + " _kDartIsolateSnapshotInstructions+0x3591b"
        assert lines_of(log + each(shape, calls, BIAS)) == CALLERS


def test_windbgs_stack_text(windows):
    words = "ffffde06`1b245580 fffff805`54e0df52     : " + "00000000`00000000 " * 4 + ": "
    log = f"STACK_TEXT:\n{words}nt!KiExceptionDispatch+0x12c\n{words}nt!KiPageFault+0x452\n"
    log += each(words + "app+{o:#x}", windows.stack())
    assert lines_of(log) == CHAIN
    os.remove("App.exe")
    assert lines_of(log) == CHAIN


def test_xen():
    chain = build_chain(f"-fno-pic {BARE}", "vmlinux")
    frames = [kernel_frame(name, a) for name, a in zip(NAMES, chain.stack(), strict=True)]
    os.rename("vmlinux", "xen-syms")
    log = f"(XEN) Xen call trace:\n(XEN)    [<{chain.fault:016x}>] R {frames[0]}\n"
    log += "".join(f"(XEN)    [<0000000000401000>] F chain.c#{frame}\n" for frame in frames[1:])
    assert added(log, "-e xen-syms") == CHAIN
    assert "no file for the kernel" in added(" vfs_read+0x4/0x20\n", "-e xen-syms")[0]


def test_a_fixed_program_that_patchelf_has_moved_in_its_file():
    chain = build_chain("-no-pie")
    log = f"a[4]: segfault at 0 ip {chain.fault:016x} sp 00007ffd1e2a4c18 error 6"
    assert added(f"{log} in prog[{chain.fault - 0x3FF000:x},401000+1000]\n", "-e prog") == [
        CRASH_SITE
    ]


# Finding the files


@pytest.mark.skipif(IS_FOREIGN, reason="another host's build looks in its own library folders")
def test_a_library_of_this_machine_by_its_bare_name():
    libc = re.search(r"=> (\S+libc\.so\.6)", sh("ldd /bin/sh"))[1]
    start = int(re.search(r"(?m)^(\w+) T qsort@", sh(f"nm -D {libc}"))[1], 16)
    [line] = added(
        f"#0  {BIAS + start + 4:#018x} qsort (libc.so.6 + {start + 4:#x})\n"
        f"Module libc.so.6 with build-id {build_id(libc)}\n"
    )
    assert "qsort at" in line
    [line] = added(f"#0  {BIAS + start + 4:#018x} n/a (libc.so.6 + {start + 4:#x})\n")
    assert line.startswith("?? (")
    rows = re.findall(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", sh(f"readelf -lW {libc}"))
    offset, low, size = (int(number, 16) for number in rows[0])
    mapping = f"{start + 4 - low + offset:x},{BIAS + low:x}+{size + 4095 & -4096:x}"
    [line] = added(
        f"a[4]: segfault at 0 ip {BIAS + start + 4:016x} sp 00007ffd1e2a4c18 error 4 "
        f"in libc.so.6[{mapping}]\n"
    )
    assert "qsort at" in line


def test_the_executable_line_of_coredumpctl(chain):
    os.mkdir("my bin")
    shutil.move("prog", "my bin")
    log = f"    Executable: {Path.cwd()}/my bin/prog\n       Message: Process 4 dumped core.\n\n"
    assert added(log + each("  #{n}  {a:#018x} n/a (prog + {o:#x})", chain.stack(), BIAS)) == CHAIN


def test_several_files_all_count():
    app, rom = (
        build_chain(f"-fno-pic {BARE},-Ttext={start:#x}", name)
        for name, start in [("app.elf", 0x42000000), ("rom.elf", 0x40000000)]
    )
    log = "Backtrace: " + " ".join(map(hex, [rom.callers[0], *app.callers[1:]])) + "\n"
    for flags in "-e app.elf -e rom.elf", "-e rom.elf -e app.elf -e rom.elf":
        assert added(log, flags) == CALLERS
    assert (
        added(f"/x/app.elf(+{app.callers[0]:#x})[{app.callers[0]:#x}]\n", "-e app.elf -e rom.elf")
        == CALLERS[:1]
    )
    assert "nosuch" in refusal("--annotate -e nosuch -e app.elf")
    assert ask(f"-fps -e nosuch -e app.elf {start_of('app.elf', 'main'):x}").startswith("main at")


# Web pages and mail

SAVED = {
    "entities": lambda log: log.replace("+", "&#43;").replace("(", "&#x28;"),
    "a page": lambda log: log.replace("[", "&nbsp;[").replace("\n", "<br>\n"),
    "Markdown": lambda log: re.sub(r"([][()+_#.])", r"\\\1", log),
    "a soft break": lambda log: log.replace("(+", "(=\r\n+"),
    **{
        f"quoted-printable after {width}": lambda log, width=width: quopri.encodestring(
            re.sub(r"(?m)^(?=.)", "a=" * (width // 4) + "a" * (width % 4) + ": ", log).encode()
        ).decode()
        for width in range(42, 76, 3)
    },
}


@pytest.mark.parametrize("form", SAVED)
def test_text_from_the_web_and_from_mail(form):
    assert added(SAVED[form](backtrace(build_chain().callers))) == CALLERS


def test_an_encoded_equals_sign_is_told_from_an_address():
    chain = build_chain(f"-fno-pic {BARE},-Ttext=0x3D001000")
    assert added(f"pc={chain.fault:08X}\n", "-e prog") == [CRASH_SITE]
    assert added(f"pc=3D{chain.fault:#x}=20\n", "-e prog") == [CRASH_SITE]


def test_utf_16_that_was_appended_is_named():
    log = b"started\n" + backtrace(build_chain().callers).encode("utf-16-le")
    result = run("--annotate", log)
    assert result.stdout == log and result.stderr.count(b"UTF-16;") == 1
