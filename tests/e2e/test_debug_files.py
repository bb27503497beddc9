"""DWARF as distributions ship it: compressed, in other files, split, and deduplicated."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import (
    ADDR2LINE,
    CC_32_BIT,
    NOT_FOUND,
    POKE,
    ask,
    build,
    by_build_id,
    bytes_of,
    cannot_run,
    check_inlines,
    conversation,
    is_sanitized,
    line_of,
    memory_cap,
    native_only,
    poke_address,
    run,
    section_bytes,
    sh,
    stack,
    stack_and_warnings,
    stacks,
    start_of,
    strip_to_debug_file,
    write,
)

from testkit import split


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
@pytest.mark.parametrize("compiler", ["gcc", "gcc -c", CC_32_BIT])
def test_compressed_sections(method, compiler):
    build(f"{compiler} -O2 -gdwarf-5", "inlines.c")
    sh(f"objcopy --compress-debug-sections={method} prog")
    check_inlines("prog")


@pytest.mark.parametrize("method", ["zlib", "zstd"])
@pytest.mark.parametrize("link", ["gcc -shared -nostdlib", "ld -r"])
@pytest.mark.threads
def test_any_honest_compression_ratio(method, link):
    members = "".join(f"int m{n};" for n in range(3000))
    write(
        "a.c",
        f"struct s {{{members}}};\n"
        "__attribute__((used)) static int f(struct s *p) { return p->m3; }",
    )
    sh(f"gcc -O1 -g -c a.c && {link} {'a.o ' * 100} -o prog")
    sh(f"objcopy --compress-debug-sections={method} prog")
    assert stack("prog", start_of("prog", "f")) == [("f", "a.c:2")]


@pytest.mark.parametrize("place", [".", ".debug", "by-id", "by-id-in-.debug"])
@pytest.mark.parametrize("resolver", ["auto", "bfd"])
def test_separate_debug_files(program, place, resolver):
    addresses = bytes_of(program, "drive")
    if place.startswith("by-id"):
        strip_to_debug_file(program, by_build_id(place[9:] or ".", program), link=False)
    else:
        strip_to_debug_file(program, f"{place}/prog.debug", flags="--compress-debug-sections=zlib")
    check_inlines(program, addresses, f"--resolver={resolver}")
    assert stacks(program, ["drive+0", "_start+0"])[1] == [("_start", "??:?")]


def test_a_module_with_a_separate_debug_file():
    build("gcc -O2 -g -c", "module.c", "mod.ko")
    queries = [f"{name}+{offset}" for name in ("mod_read", "mod_init") for offset in range(8)]
    expected = stacks("mod.ko", queries)
    sh("objcopy --only-keep-debug mod.ko mod.debug")
    sh("objcopy -g --add-gnu-debuglink=mod.debug mod.ko")
    assert stacks("mod.ko", queries) == expected


def stale(path):
    return f"{path} does not match prog: it is from another build, and is not used"


def test_a_debug_file_with_the_wrong_crc_is_never_used(program):
    address = poke_address(program)
    strip_to_debug_file(program, "prog.debug")
    sh("echo >>prog.debug")
    assert stack_and_warnings(program, address) == (NOT_FOUND, [stale("./prog.debug")])


def test_a_debug_file_with_the_wrong_build_id_is_never_used(program):
    address = poke_address(program)
    strip_to_debug_file(build("gcc -O2 -g3", "inlines.c", "other"), by_build_id(".", program))
    sh("strip prog")
    path = by_build_id(".", program).removeprefix("./")
    assert stack_and_warnings(program, address) == (NOT_FOUND, [stale(path)])


def test_links_that_lead_nowhere_end(program):
    address = poke_address(program)
    strip_to_debug_file(program, "prog.debug")
    for decoy in ("ln -s prog.debug", "ln -s prog", "mkfifo", "touch"):
        sh(f"rm prog.debug; {decoy} prog.debug")
        assert stack(program, address) == NOT_FOUND


@pytest.mark.parametrize("layout", ["flat", "mirrored", "by-id"])
def test_debug_file_directory(program, layout):
    addresses = bytes_of(program, "drive")
    paths = {"flat": "store/prog.debug", "mirrored": f"store{Path.cwd()}/prog.debug"}
    strip_to_debug_file(program, paths.get(layout) or by_build_id("store", program))
    assert stack(program, addresses[0]) == NOT_FOUND
    flags = "--debug-file-directory=nosuch --debug-file-directory=store"
    check_inlines(program, addresses, flags)
    check_inlines(program, addresses, f"{flags} --resolver=bfd")


def deduplicate(link, flags=""):
    build("gcc -O2 -g", "inlines.c", "prog")
    sh(f"cp prog twin; mkdir -p {Path(link).parent}; dwz {flags} -m {link} -M {link} prog twin")


@pytest.mark.parametrize("flags", ["", "--dwarf-5"])
@pytest.mark.parametrize("absolute", [False, True])
def test_dwz(flags, absolute):
    deduplicate(Path("share/common.debug").absolute() if absolute else "share/common.debug", flags)
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    check_inlines("../prog")
    shutil.move("../share", "store")
    assert "poke" not in str(stacks("../prog", bytes_of("../prog", "drive")))
    check_inlines("../prog", flags="--debug-file-directory=store")


def test_libbfd_gets_the_dwz_file_that_we_chose():
    deduplicate("common.debug")
    address = poke_address("prog")
    sh("mkdir store; mv common.debug store; mkfifo common.debug")
    assert stack("prog", "limit+0")[0][1].endswith(":?")
    flags = "--debug-file-directory=store"
    assert stack("prog", "limit+0", flags)[0][1] == line_of("inlines.c", "limit")
    assert stack("prog", address, f"{flags} --resolver=bfd")[-1] == POKE[-1]


def test_dwz_through_a_link_to_the_debug_file():
    deduplicate(".dwz/common.debug")
    addresses = bytes_of("prog", "drive")
    link = by_build_id("store", "prog")
    strip_to_debug_file("prog", "real.debug", link=False)
    sh(f"mkdir -p {Path(link).parent}; ln -s ../../../real.debug {link}")
    check_inlines("prog", addresses, "--debug-file-directory=store")


@pytest.mark.parametrize("flags", ["", "--dwarf-5"])
def test_another_dwz_file_is_never_used(flags):
    deduplicate("common.debug", flags)
    address = poke_address("prog")
    build("gcc -O2 -g", "workload.c", "a")
    sh(f"cp a b; dwz {flags} -m common.debug a b")
    frames, [warning] = stack_and_warnings("prog", address)
    assert [name for name, _ in frames][:2] == ["??", "??"]
    assert warning.endswith(stale("common.debug"))
    assert b"dwz file that was found does not match" in run(f"--explain -e prog {address:x}").stderr


@pytest.mark.threads
def test_partial_units():
    build("g++ -O2 -g -c", "containers.cc", "a.o")
    build("g++ -O2 -g -c -Dmain=other -Ddev=other_dev", "containers.cc", "b.o")
    sh("g++ a.o b.o -o prog; dwz prog -o small")
    assert "partial_unit" in sh("readelf -wi small | grep -m1 partial_unit")
    assert stacks("small", section_bytes("prog")) == stacks("prog", section_bytes("prog"))


def build_split(compiler):
    Path("obj").mkdir()
    build(f"{compiler} -O2 -gsplit-dwarf -c -Dmain=other", "workload.c", "obj/workload.o")
    build(f"{compiler} -O2 -gsplit-dwarf -c", "inlines.c", "obj/inlines.o")
    sh("gcc obj/workload.o obj/inlines.o -o prog")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.threads
def test_split_dwarf(compiler, version):
    build_split(f"{compiler} -gdwarf-{version}")
    sh(f"{compiler} -gdwarf-{version} -O2 -c -Dmain=other workload.c")
    sh(f"{compiler} -gdwarf-{version} -O2 workload.o inlines.c -o whole")
    addresses = section_bytes("whole")
    expected = stacks("whole", addresses)
    assert stacks("prog", addresses) == expected

    sh("mkdir moved; cp prog moved; mv obj/*.dwo moved")
    assert stacks("moved/prog", addresses) == expected

    # GNU's packer cannot read DWARF 5, and LLVM's hangs on gcc's DW_FORM_implicit_const.
    for packer in {4: ["dwp", "llvm-dwp"], 5: ["llvm-dwp"] * (compiler == "clang")}[version]:
        sh(f"{packer} moved/*.dwo -o prog.dwp; ln -sf ../prog obj/link")
        assert stacks("prog", addresses) == stacks("obj/link", addresses) == expected


@pytest.mark.parametrize("compiler", ["gcc -gdwarf-4", "clang -gdwarf-5"])
def test_without_the_right_dwo_the_skeleton_answers(compiler):
    build_split(compiler)
    address = poke_address("prog")
    sh("cp obj/workload.dwo obj/inlines.dwo; llvm-dwp obj/workload.dwo -o prog.dwp")
    frames, [warning] = stack_and_warnings("prog", address)
    assert frames == [("drive", POKE[0][1])] and warning.endswith(stale("obj/inlines.dwo"))
    sh("rm obj/inlines.dwo")
    frames, [warning] = stack_and_warnings("prog", address)
    assert frames == [("drive", POKE[0][1])] and warning.endswith("lacks obj/inlines.dwo")
    sh("rm prog.dwp")
    assert stack("prog", address) == [("drive", POKE[0][1])]
    assert re.search(rb"'obj/inlines.dwo' is missing", run(f"--explain -e prog {address:x}").stderr)


@pytest.mark.parametrize(
    "compiler",
    ["g++ -gdwarf-5 -fdebug-types-section", "g++ -gdwarf-4 -fdebug-types-section",
     "clang++ -gdwarf-5 -fdebug-types-section", "clang++ -g -gsplit-dwarf=single",
     "g++ -g -gdwarf64"],
)  # fmt: skip
def test_split_dwarf_variants(compiler):
    build(compiler.replace(" ", " -O2 -gsplit-dwarf -c ", 1), "containers.cc", "a.o")
    sh("g++ a.o -o prog")
    found = stacks("prog", bytes_of("prog", "_ZN3dev5churnEl"))
    assert any(len(frames) == 2 and "stir" in frames[0][0] for frames in found)


def test_dwo_files_leave_no_mappings_behind():
    split.write_program(Path("prog"), 400)
    with conversation("-fs -e prog") as client:

        def mappings_after(units):
            for unit in units:
                client.send(f"{split.address_in(unit):x}\n")
                assert (client.line(), client.line()) == split.answer_in(unit)[0]
            return len(Path(f"/proc/{client.process.pid}/maps").read_text().splitlines())

        before = mappings_after(range(50))
        # The allocator may take a few more, above all a sanitizer's.
        assert mappings_after(range(50, 400)) - before < 35


def run_without_privilege(arguments, stdin=""):
    """Root may read any file, unless it gives up that right."""
    if os.geteuid() != 0:
        return run(arguments, stdin)
    result = run(f"--bounding-set=-all --inh-caps=-all {ADDR2LINE} {arguments}", stdin, "setpriv")
    if result.stderr.startswith(b"setpriv:"):
        cannot_run(result.stderr.decode())
    return result


SEPARATE = "gcc -g a.c -o prog; mkdir -p .debug tree; objcopy --only-keep-debug prog {0};"
SEPARATE += " objcopy -S --add-gnu-debuglink={0} prog"
MACH_O = "clang --target=arm64-apple-macos11 -g -c a.c; clang --target=arm64-apple-macos11"
MACH_O += " -fuse-ld=lld -nostdlib a.o -o prog"
PE = "clang --target=x86_64-windows-msvc -g -gcodeview -fuse-ld=lld -nostdlib -Wl,-entry:main a.c"


@pytest.mark.parametrize(
    ("recipe", "locked", "file"),
    [
        (SEPARATE.format("prog.debug"), "prog.debug", "prog.debug"),
        (SEPARATE.format(".debug/prog.debug"), ".debug", ".debug/prog.debug"),
        (SEPARATE.format("tree/prog.debug"), "tree/prog.debug", "tree/prog.debug"),
        ("gcc -g a.c -o prog; cp prog twin; dwz -m shared prog twin", "shared", "shared"),
        ("gcc -g -gsplit-dwarf -c a.c; gcc a.o -o prog", "a.dwo", "a.dwo"),
        (
            "gcc -gdwarf-4 -gsplit-dwarf -c a.c; gcc a.o -o prog; dwp -e prog; rm a.dwo",
            "prog.dwp",
            "prog.dwp",
        ),
        (MACH_O, "a.o", "a.o"),
        (
            f"{MACH_O}; mkdir -p prog.dSYM/Contents/Resources/DWARF; rm a.o;"
            " cp prog prog.dSYM/Contents/Resources/DWARF",
            "prog.dSYM/Contents/Resources/DWARF/prog",
            "prog.dSYM/Contents/Resources/DWARF/prog",
        ),
        (f"{PE} -o prog.exe; mv prog.exe prog", "prog.pdb", "prog.pdb"),
    ],
    ids=["debug", "directory", "tree", "dwz", "dwo", "dwp", "object", "dsym", "pdb"],
)
def test_a_debug_file_that_may_not_be_read_is_named_once(recipe, locked, file):
    write("a.c", "int main(void) { return 0; }\n")
    os.mkdir("tree")
    sh(f"set -e; {recipe}")
    query = "0x140001000" if file == "prog.pdb" else "main"
    if "debug" in file:
        query = f"{start_of(file, 'main'):#x}"
    os.chmod(locked, 0)
    try:
        result = run_without_privilege(f"--search=tree --json -e prog {query} {query}")
    finally:
        os.chmod(locked, 0o700)
    [warning] = result.stderr.decode().splitlines()
    assert file in warning
    assert warning.endswith("Permission denied")
    assert b"missing" not in result.stdout
    if file != "shared":
        assert result.stdout.count(b"debug-file-unreadable") == 2


def test_a_debug_file_that_is_cut_short_is_not_called_missing():
    address = poke_address(build("gcc -O2 -g", "inlines.c"))
    strip_to_debug_file("prog", "prog.debug")
    os.truncate("prog.debug", 100)
    result = run(f"--json -e prog {address:#x}")
    assert result.stderr.count(b"warning: ./prog.debug") == 1
    assert b"debug-file-unreadable" in result.stdout


@native_only
def test_a_debug_file_that_does_not_fit_draws_one_warning_in_a_long_run():
    if is_sanitized():
        pytest.skip("sanitizers cannot run under a limit on addresses")
    sh(f"gcc -g -shared -nostdlib {write('a.c', 'int one(void) { return 1; }')} -o lib.so")
    frame = f"    #0 0x1 (./lib.so+{start_of('lib.so', 'one'):#x})\n"
    debug_file = by_build_id("debug", "lib.so")
    strip_to_debug_file("lib.so", debug_file, link=False)
    assert "one at a.c:1" in ask("--annotate -s --debug-file-directory=debug", frame)
    os.truncate(debug_file, 1 << 30)
    flags = "--annotate --explain --debug-file-directory=debug"
    with conversation(flags, **memory_cap(400)) as client:
        for _ in range(3):
            client.send(frame)
            client.line()
            assert client.line().startswith("    -> one")
        errors = client.process.communicate()[1].decode()
    assert re.findall("warning: (.*)", errors) == [f"{debug_file}: Cannot allocate memory"]


def test_the_cache_keeps_no_entry_that_would_hide_an_unreadable_debug_file():
    strip_to_debug_file(build("gcc -O2 -g", "inlines.c"), "prog.debug")
    os.chmod("prog.debug", 0)
    assert run_without_privilege("--cache=cache --write-index -e prog").returncode == 1
    assert b"Permission denied" in run_without_privilege("--cache=cache -e prog 0x1000").stderr
