"""Mach-O programs, dSYM bundles, debug maps, universal files, and Apple's crash reports."""

import json
import os
import re
import shutil
import struct
from pathlib import Path

import pytest
from harness import (
    POKE,
    all_section_bytes,
    answer_as_json,
    as_llvm_symbolizer,
    ask,
    build,
    check_against_llvm,
    check_cache,
    check_index,
    line_of,
    memory_cap,
    need,
    refusal,
    run,
    section_bytes,
    sh,
    stack,
    stack_and_warnings,
    stacks,
    start_of,
    write,
)
from logs import CALLERS, CHAIN, CRASH_SITE, added, are_refused, return_addresses

INSIDE = "Contents/Resources/DWARF"
BASE, LOADED = 0x100000000, 0x10A4C0000


@pytest.fixture(autouse=True)
def llvms_own_folder(monkeypatch):
    """Debian has only there the names without a version. dsymutil also runs one named lipo."""
    tools = Path(shutil.which(need("llvm-objdump"))).resolve().parent
    Path("bin").mkdir()
    Path("bin/lipo").symlink_to(tools / "llvm-lipo")
    monkeypatch.setenv("PATH", f"{tools}:{Path('bin').absolute()}:{os.environ['PATH']}")


def compile_for(arch, source, flags="-O2"):
    return build(f"clang --target={arch}-apple-macos11 -g {flags} -c", source, f"{source}.{arch}.o")


def link(arch, inputs, output="prog"):
    sh(f"ld64.lld -arch {arch} -platform_version macos 11.0 11.0 -e _main {inputs} -o {output}")
    return output


def with_dsym(arch="arm64", source="inlines.c", flags="-O2", output="prog"):
    """Leaves a stripped program, its dSYM, and the whole program as `full`."""
    link(arch, compile_for(arch, source, flags), output)
    sh(f"dsymutil {output} && cp {output} full && llvm-strip {output} && rm {source}.{arch}.o")
    return f"{output}.dSYM/{INSIDE}/{output}"


def code_of(binary):
    return section_bytes(binary, "__text")


def uuid_of(binary):
    return re.findall(r"UUID: (\S+)", sh(f"llvm-dwarfdump --uuid {binary}"))


def poke_in(binary, code=None):
    code = code or code_of(binary)
    return code[stacks(binary, code).index(POKE)]


@pytest.mark.parametrize("arch", ["x86_64", "arm64"])
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -gdwarf-2"])
def test_a_program_with_its_dsym(arch, flags):
    dwarf = with_dsym(arch, flags=flags)
    check_against_llvm("prog", code_of("prog"), dwarf)
    check_index("prog", all_section_bytes("prog"))
    assert (
        stack("prog", "limit+1")
        == stack("index", "_limit+1")
        == [("limit", line_of("inlines.c", "limit"))]
    )


@pytest.mark.parametrize("target", ["x86_64", "arm64", "arm64e", "i386", "armv7"])
@pytest.mark.parametrize("version", [4, 5])
def test_an_object(target, version):
    file = compile_for(target, "inlines.c", f"-O2 -gdwarf-{version}")
    check_against_llvm(file, code_of(file))
    check_index(file, all_section_bytes(file))


def test_each_way_to_a_dsym():
    with_dsym()
    address, [uuid] = poke_in("prog"), uuid_of("prog")
    sh("mkdir -p A.app/Contents/MacOS far/away && mv prog A.app/Contents/MacOS/renamed")
    binary = "A.app/Contents/MacOS/renamed"
    assert stack("prog.dSYM", address) == stack("prog.dSYM/", address) == POKE
    assert stack(binary, address, "--debug-file-directory=prog.dSYM") == POKE
    assert "poke" in as_llvm_symbolizer(f"--dsym-hint=prog.dSYM -e {binary} {address}")
    assert "poke" in as_llvm_symbolizer("", f"prog.dSYM {address}\n")
    os.rename("prog.dSYM", "A.app.dSYM")
    assert stack(binary, address) == POKE
    check_cache(binary, address)

    os.rename("A.app.dSYM", "far/away/x.dSYM")
    assert stack(binary, address, "--search=far") == POKE
    assert ask(f"-f --build-id={uuid} --search=far {address:x}").startswith("poke\n")
    answer = answer_as_json(f"-e {binary} {address:x}")
    assert answer["reason"] == "debug-file-missing" and answer["frames"] == []
    assert "dSYM" in answer["problem"] and uuid.replace("-", "").lower() in answer["problem"]


def test_a_dsym_of_another_build_is_refused():
    with_dsym(flags="-O0")
    os.rename("prog", "old")
    with_dsym()
    os.rename("old", "prog")
    result = run(f"-e prog {code_of('prog')[0]:x}")
    assert result.stdout == b"??:0\n" and b"another build" in result.stderr


def test_an_exported_symbol_does_not_name_its_neighbour():
    link("x86_64", compile_for("x86_64", "chain.c", "-O1"), "full")
    sh("llvm-strip -x full -o prog && rm chain.c.x86_64.o")
    asked = [start_of("full", name) + 1 for name in ("_outer", "_middle")]
    assert [frames[0][0] for frames in stacks("prog", asked)] == ["outer", "??"]


def universal():
    slices = [link(arch, compile_for(arch, "inlines.c"), arch) for arch in ("x86_64", "arm64")]
    sh("llvm-lipo -create x86_64 arm64 -output prog && dsymutil prog")
    addresses = {arch: poke_in(arch) for arch in slices}
    sh("rm *.o")
    return addresses


def test_a_universal_file():
    addresses = universal()
    assert "x86_64 and arm64" in refusal("-e prog 0")
    assert "none for ppc" in refusal("-e prog:ppc 0") and "none for arm64" in refusal(
        "-e x86_64:arm64 0"
    )
    for (arch, address), uuid in zip(addresses.items(), uuid_of("prog"), strict=True):
        assert stack(f"prog:{arch}", address) == stack(f"prog.dSYM:{arch}", address) == POKE
        assert "poke" in as_llvm_symbolizer(f"--default-arch={arch} -e prog {address}")
        assert ask(f"-f --build-id={uuid} --search=prog.dSYM {address:x}").startswith("poke\n")
        check_cache(f"prog:{arch}", address)
    both = "".join(f"prog:{arch} {address}\n" for arch, address in addresses.items())
    assert as_llvm_symbolizer("", both).count("poke\n") == 2


@pytest.mark.parametrize("arch", ["x86_64", "arm64"])
def test_a_debug_map_gives_what_dsymutil_does(arch):
    main = compile_for(arch, "inlines.c")
    write("a/same.c", "int unused(int v) { return v * 9; }\nint first(int v) { return v * 3; }")
    write("b/same.c", "static int n[4];\nint second(int v) { return n[v & 3]++; }")
    for folder in "ab":
        sh(f"cd {folder} && clang --target={arch}-apple-macos11 -O1 -g -c same.c")
    sh("llvm-ar --format=darwin q libsame.a a/same.o b/same.o && rm a/same.o b/same.o")
    link(arch, f"-dead_strip -u _first -u _second {main} libsame.a")
    code = code_of("prog")
    assert stack("prog", "first+0") == [("first", "same.c:2")]
    assert stack("prog", "second+0") == [("second", "same.c:2")]
    assert stack("prog", "n+9") == [("n", "same.c:1")]
    assert stack("prog", "limit+3") == [("limit", line_of("inlines.c", "limit"))]
    check_index("prog", all_section_bytes("prog"))
    check_cache("prog", code[0])
    sh("dsymutil prog -o other.dSYM")
    check_against_llvm("prog", code, f"other.dSYM/{INSIDE}/prog")


def link_without_times(inputs, output="prog"):
    """As a reproducible link does, which is the default from lld 16 on."""
    data = Path(link("arm64", inputs, output)).read_bytes()
    Path(output).write_bytes(re.sub(rb"(?s)(?<=\x66\x00\x01\x00).{4}\0{4}", bytes(8), data))
    return output


LABELS = """static int tidy(int) __asm__("l_tidy");
int fill(int v) { return tidy(v) + 1; }
static int tidy(int v) { return v - 2; }
int spin(int v) { __asm__("nop\\nloop: nop"); return v; }
int main(void) { return fill(1) + spin(2); }
"""


def test_a_function_that_the_linker_ends_at_a_label():
    sh(f"clang --target=arm64-apple-macos11 -g -c {write('labels.c', LABELS)}")
    link_without_times("labels.o")
    for name, line in {"fill": 2, "spin": 4, "main": 5}.items():
        assert stack("prog", f"{name}+4") == [(name, f"labels.c:{line}")]
    assert stacks("prog", code_of("prog")) == stacks("labels.o", code_of("labels.o"))
    check_index("prog", code_of("prog"))

    # The code after a label is not in place if the linker has moved the function.
    link_without_times(f"labels.o -order_file {write('order', '_spin')}", "moved")
    after = start_of("moved", "_main") - 4
    assert stack("moved", "spin+4") == [("spin", "labels.c:4")]
    assert stack("moved", "spin+12") == [("fill", "labels.c:2")]
    assert stack("moved", after)[0][1] in ("??:0", "??:?")

    write("labels.c", LABELS.replace("+ 1", "+ v * v"))
    sh("clang --target=arm64-apple-macos11 -g -c labels.c")
    assert b"another build" in run("-e prog main+0").stderr


@pytest.mark.parametrize("kind", ["darwin", "gnu"])
def test_an_archive_is_mapped_once(kind):
    write("unit.c", "int fZZZ(int v) { return v * v; }")
    sh("clang --target=arm64-apple-macos11 -g -c unit.c")
    data = Path("unit.o").read_bytes()
    for n in range(100):
        name = f"m{n}.o" if n % 2 else f"m{n} with a long name.o"
        Path(name).write_bytes(data.replace(b"ZZZ", b"%03d" % n) + bytes(128 << 10))
    sh(f"llvm-ar --format={kind} rcs lib.a m*.o && rm m*.o")
    link("arm64", f"{compile_for('arm64', 'inlines.c')} -all_load lib.a")
    queries = "".join(f"f{n:03}+0\n" for n in range(100))
    answers = ask("-fps -e prog", queries, **memory_cap(600))
    assert answers == "".join(f"f{n:03} at unit.c:1\n" for n in range(100))


@pytest.mark.parametrize("file", ["inlines.c.arm64.o", "lib.a"])
def test_an_object_file_that_is_newer_than_its_program(file):
    sh(f"llvm-ar --format=darwin rcsD lib.a {compile_for('arm64', 'inlines.c')}")
    address = poke_in(link_without_times(file))
    os.utime("prog", (1000.9, 1000.9))
    for time, warning_count in {999: 0, 1001.1: 0, 1002: 1}.items():
        os.utime(file, (time, time))
        frames, warnings = stack_and_warnings("prog", address)
        assert frames == POKE and len(warnings) == warning_count
    assert f"{file} is newer than prog" in warnings[0]


def test_each_object_file_has_its_own_checksums():
    for name in ("main", "other"):
        write(f"{name}.c", f"int {name}(void) {{ return 0; }} /* in {name} */\n")
    sh("clang --target=arm64-apple-macos11 -gdwarf-5 -c main.c other.c")
    link("arm64", "main.o other.o")
    write("other.c", "/* changed */\n")
    output = run("--context=1 -e prog main+0 other+0 main+0").stdout
    assert output.count(b"in main") == 2 and b"changed */" not in output


def test_an_object_file_that_is_gone():
    file = compile_for("arm64", "inlines.c")
    address = poke_in(link("arm64", file))
    sh(f"mkdir moved && mv {file} moved")
    assert stack("prog", address, "--search=moved") == POKE
    answer = answer_as_json(f"-e prog {address:x}")
    assert (
        answer["frames"][0]["function"] == "drive"
        and f"{file}', which is missing" in answer["problem"]
    )


@pytest.mark.parametrize("records_time", [True, False])
def test_an_object_file_that_has_changed(records_time):
    """A reproducible link, which is the default from lld 16 on, records no times."""
    file = compile_for("arm64", "inlines.c")
    program = Path(link("arm64", file))
    time = struct.pack("<Q", int(Path(file).stat().st_mtime) if records_time else 0)
    before, oso_stab, after = program.read_bytes().partition(b"\x66\x00\x01\x00")
    program.write_bytes(before + oso_stab + time + after[len(time) :])
    address = poke_in("prog")
    if records_time:
        sh(f"touch -d tomorrow {file}")
    else:
        compile_for("arm64", "inlines.c", "-O0")
    result = run(f"-e prog {address:x}")
    assert result.stdout == b"??:?\n" and b"another build" in result.stderr


def crash_addresses(arch):
    with_dsym(arch, "chain.c", "-O1")
    listing = [
        return_addresses("full", f"_{name}")[-1] for name in ("crash", "middle", "outer", "main")
    ]
    if arch == "arm64":
        listing[0] += 4  # past an instruction that has no line
    sh("rm full && mkdir symbols && mv prog.dSYM symbols")
    return [address - BASE for address in listing]


def test_load_addresses_and_signatures():
    signed = 0x2F3A800000000000 | LOADED + crash_addresses("arm64")[1]
    flags = f"--load-address={LOADED:x} --return-address --search=symbols"
    assert stack("prog", signed, flags) == [("middle", line_of("chain.c", "middle"))]


def text_report(offsets, uuid, name="My App"):
    frames = [
        f"{n:<3} {name:30}\t{LOADED + at:#018x} {LOADED:#x} + {at}\n"
        for n, at in enumerate(offsets)
    ]
    return "".join([
        "Thread 0 Crashed::  Dispatch queue: com.apple.main-thread\n", *frames, "\n" * 100,
        "Binary Images:\n",
        f"{LOADED:#20x} - {LOADED + 0x7FFF:#20x} +com.x.App (1.0) <{uuid}> /A/{name}\n",
    ])  # fmt: skip


@pytest.mark.parametrize("arch", ["x86_64", "arm64"])
def test_a_text_report(arch):
    offsets = crash_addresses(arch)
    [uuid] = uuid_of("prog")
    assert added(text_report(offsets, uuid), "--search=.") == CHAIN
    assert are_refused(added(text_report(offsets, "0" * 32, "prog"), "--search=."))
    os.remove("prog")
    assert added(text_report(offsets, uuid.replace("-", "").lower()), "--search=.") == CHAIN


def test_frames_with_symbols():
    offsets = crash_addresses("x86_64")
    dwarf = f"symbols/prog.dSYM/{INSIDE}/prog"
    names = ["crash", "middle", "outer", "main"]
    log = "".join(
        f"{n}   prog   {LOADED + at:#018x} {name} + {BASE + at - start_of(dwarf, '_' + name)}\n"
        for n, (name, at) in enumerate(zip(names, offsets, strict=True))
    )
    assert added(f"Thread 3 Crashed:\n{log}", "--search=.") == CHAIN
    listed = added(f"Call stack:\n{log}", "--search=.")
    assert listed[0] != CRASH_SITE and listed[1:] == CALLERS


@pytest.mark.parametrize("indent", [None, 2])
def test_a_report_in_json(indent):
    frames = [{"imageOffset": offset, "imageIndex": 1} for offset in crash_addresses("arm64")]
    images = [
        {"base": 1 << 40, "size": 4096, "uuid": "0" * 32, "path": "/usr/lib/dyld"},
        {"base": LOADED, "size": 32768, "uuid": uuid_of("prog")[0].lower(), "path": "/A/App"},
    ]
    state = {"x": [{"value": n} for n in range(29)], "pc": {"value": LOADED}}
    threads = [{"frames": frames, "threadState": state}, {"frames": []}, {"frames": frames * 300}]
    body = {"lastExceptionBacktrace": frames[1:], "threads": threads, "usedImages": images}
    log = '{"bug_type":"309"}\n' + json.dumps(body, indent=indent).replace("/", "\\/") + "\n"
    lines = added(log * 2, "--search=symbols")
    assert lines[:8] == [*CALLERS, *CHAIN, CRASH_SITE] and len(lines) == 2 * (7 + 1200)
    assert lines[: 7 + 1200] == lines[7 + 1200 :]


def test_a_report_in_json_that_lacks_its_list_of_images():
    frames = [{"imageOffset": offset, "imageIndex": 1} for offset in crash_addresses("arm64")]
    log = '{"bug_type":"309"}\n' + json.dumps({"threads": [{"frames": frames}]}) + "\n"
    assert added(log, "-e prog") == 4 * ["?? (the report does not list the image of this frame)"]


def test_files_that_only_look_like_ours():
    Path("A.class").write_bytes(struct.pack(">IHH", 0xCAFEBABE, 0, 61) + bytes(64))
    assert "Java class" in refusal("-e A.class 0")
    with_dsym()
    Path("cut").write_bytes(Path("prog").read_bytes()[:200])
    assert "Mach-O file is truncated" in refusal("-e cut 0")
