"""Finding the files that input names: below --search, by build ID, and by kernel release."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import (
    BARE,
    ask,
    build,
    build_id,
    by_build_id,
    bytes_of,
    check_inlines,
    refusal,
    run,
    sh,
    start_of,
    strip_to_debug_file,
    symbol_table,
    write,
)

RELEASE = "6.1.0-18-test"
OTHER_RELEASE = "6.1.0-18-test-rt"


def make(path, source, flags="-shared -nostdlib -Wl,--build-id", compiler="gcc"):
    """Builds a file whose function work() is on line 1 of SOURCE.c."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write(f"{source}.c", f"int work(void) {{ return {sum(source.encode())}; }}")
    sh(f"{compiler} -g {flags} {source}.c -o {path}")
    return path


def make_kernel(path, source):
    return make(path, source, "-nostdlib -static -Wl,-e,work")


def move(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    return shutil.move(source, target)


def notes(log, flags):
    lines = ask(f"--annotate -s {flags}", log).splitlines()
    return [line.split("-> ", 1)[1] for line in lines if line.lstrip().startswith("-> ")]


def frame(path, like, digits=None):
    suffix = f" (BuildId: {digits})" if digits else ""
    return f"    #0 0x7f0000001000  ({path}+{start_of(like, 'work') + 1:#x}){suffix}\n"


def note(path, like, flags="--search=tree", digits=None):
    [text] = notes(frame(path, like, digits), flags)
    return text


def rivals(path, like):
    """Returns the readings of a frame that two builds fit."""
    result = run("--annotate -s --search=tree", frame(path, like))
    assert b"different builds, and both fit" in result.stderr
    return re.findall(r"-> (?:\(or\) )?(.*)", result.stdout.decode())


def kernel_note(like, flags, module=None, release=RELEASE):
    size = symbol_table(like)["work"][1]
    log = (
        f"[    1.000000] CPU: 0 PID: 1 Comm: init Not tainted {release} #1\n"
        "[    1.000000] Call Trace:\n"
        f"[    1.000000]  work+0x4/{size:#x}{f' [{module}]' if module else ''}\n"
    )
    [text] = notes(log, flags)
    return text


def test_longest_end_of_the_path_wins_and_a_tie_is_reported():
    like = make("tree/a/usr/lib/libx.so", "right")
    make("tree/a/opt/lib/libx.so", "wrong")
    write("tree/device/usr/lib/libx.so", "not a binary")
    assert note("/device/usr/lib/libx.so", like) == "work at right.c:1"
    assert rivals("/device/lib/libx.so", like) == ["work at wrong.c:1", "work at right.c:1"]
    assert note("/device/liby.so", like) == "?? (no file for /device/liby.so under --search)"
    assert note("/device/libx.so", like, "") == "?? (no file for /device/libx.so; give --search)"


def test_a_tilde_means_the_home_directory(program):
    sh("mkdir -p home/store; mv prog home/store")
    env = {**os.environ, "HOME": "home"}
    ask("'--search=~/store' '--write-index=~/index' -e prog", env=env)
    assert ask("-f -e home/index main").startswith("main\n")


def test_the_tree_comes_before_a_newer_file_of_this_machine():
    here = os.path.abspath(make("libx.so", "here"))
    make("tree/libx.so", "there")
    assert note(here, here, "") == "work at here.c:1"
    assert rivals(here, here) == ["work at here.c:1", "work at there.c:1"]
    sh("touch -d '1 hour ago' tree/libx.so")
    assert rivals(here, here) == ["work at there.c:1", "work at here.c:1"]
    assert note("libx.so", here, "--search=.") == "work at here.c:1"


@pytest.mark.parametrize("style", ["sha1", "none"])
@pytest.mark.parametrize("copy", ["symbols/libx.so", "libx.so.debug", "x/libx.so.dbg"])
def test_copy_with_dwarf_is_preferred(style, copy):
    like = make("libx.so", "right", f"-shared -nostdlib -Wl,--build-id={style}")
    sh("mkdir -p tree/usr/lib tree/symbols tree/x; strip libx.so -o tree/usr/lib/libx.so")
    sh(f"objcopy {'' if copy.endswith('.so') else '--only-keep-debug'} libx.so tree/{copy}")
    assert note("/device/usr/lib/libx.so", like) == "work at right.c:1"


def test_builds_without_an_id_are_told_apart_by_their_code():
    for name in "ab":
        like = make(f"tree/{name}/libx.so", name, "-shared -nostdlib -Wl,--build-id=none")
    assert rivals("/device/libx.so", like) == ["work at a.c:1", "work at b.c:1"]
    shutil.copy(like, "tree/a")
    assert note("/device/libx.so", like) == "work at b.c:1"


def test_build_id_beats_any_name():
    right, wrong = make("tree/deep/renamed", "right"), make("libx.so", "wrong")
    make("tree/libx.so", "wrong")
    digits = build_id(right)
    for flags in ("", "-e libx.so"):
        assert note(wrong, right, f"{flags} --search=tree", digits) == "work at right.c:1"
        assert note(wrong, right, flags, digits) == "?? (libx.so is another build: wrong build ID)"
    assert note("/device/liby.so", right, f"-e {right}", digits) == "work at right.c:1"
    assert note("/device/libx.so", right, "-e libx.so") == "work at wrong.c:1"


def test_other_files_are_read_only_if_the_name_does_not_help():
    like = make("tree/libx.so", "right")
    for name, reads_all in ("libx.so", False), ("liby.so", True):
        log = frame(f"/device/{name}", like, build_id(like))
        details = run("--annotate --explain --search=tree", log).stderr.decode()
        assert ("reading the build IDs" in details) == reads_all


@pytest.mark.parametrize(
    "target", ["x86_64-linux-gnu", "i386-linux-gnu", "powerpc64-linux-gnu", "mips-linux-gnu"]
)
def test_build_id_option_reads_any_elf_file(target):
    flags = f"--target={target} -fuse-ld=lld -shared -fPIC -nostdlib -Wl,--build-id=0xc0ffee01"
    make("tree/any/name", "right", flags, "clang")
    result = ask("--build-id=C0FFEE01 --search=tree 0")
    assert result == "??:0\n"
    assert "no file for build ID c0ffee02" in refusal("--build-id=c0ffee02 --search=tree 0")


def test_build_id_option_opens_the_binary_before_its_debug_file():
    binary = make("tree/z/prog", "right")
    address = f"{start_of(binary, 'work'):#x}"
    strip_to_debug_file(binary, by_build_id("tree", binary), link=False)
    query = f"-s --build-id={build_id(binary)} {address}"
    assert ask(f"--debug-file-directory=tree {query}") == "right.c:1\n"
    assert ask(f"--search=tree {query}") == "right.c:1\n"
    assert f"binary: using '{binary}'" in run(f"--search=tree --explain {query}").stderr.decode()


def test_build_id_option_asks_debuginfod_only_when_told_to(monkeypatch):
    digits = build_id(make("prog", "right"))
    move("prog", f"served/buildid/{digits}/debuginfo")
    monkeypatch.setenv("DEBUGINFOD_URLS", Path("served").absolute().as_uri())
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", os.path.abspath("cache"))
    assert "no file for build ID" in refusal(f"--build-id={digits} work")
    assert ask(f"-s --debuginfod --build-id={digits} work") == "right.c:1\n"


def test_build_id_option_finds_a_compressed_module():
    digits = build_id(make("tree/x.ko", "right", "-r -nostdlib -Wl,--build-id"))
    sh("xz tree/x.ko")
    assert ask(f"-s --search=tree --build-id={digits} work") == "right.c:1\n"


@pytest.mark.parametrize("style, name", [("sha1", "renamed"), ("none", "linked.dbg")])
def test_tree_supplies_the_debug_file(style, name):
    build(f"gcc -O2 -g {BARE} -Wl,--build-id={style}", "inlines.c")
    addresses = bytes_of("prog", "drive")
    strip_to_debug_file("prog", "linked.dbg")
    move("linked.dbg", f"tree/a/b/{name}")
    check_inlines("prog", addresses, "--search=tree")
    move("prog", "other/bin/prog")
    check_inlines("/device/bin/prog", addresses, "--search=other --search=tree")


@pytest.mark.parametrize("packed", [False, True])
def test_tree_supplies_split_dwarf(packed):
    build("clang -O2 -g -gsplit-dwarf -fno-split-dwarf-inlining -c", "inlines.c", "a.o")
    sh(f"clang {BARE} a.o -o prog")
    make("tree/a.o", "wrong", "-c -gsplit-dwarf")
    if packed:
        sh("llvm-dwp a.dwo -o prog.dwp; rm a.dwo")
    name = "prog.dwp" if packed else "a.dwo"
    move(name, f"tree/z/{name}")
    check_inlines("prog", flags="--search=tree")


def test_tree_supplies_the_dwz_file():
    build(f"gcc -O2 -gdwarf-4 {BARE}", "inlines.c")
    sh("cp prog twin; dwz -m common prog twin")
    move("common", "tree/a/renamed")
    check_inlines("prog", flags="--search=tree")


def test_loops_and_special_files_do_no_harm():
    like = make("tree/z/libx.so", "right")
    sh("cd tree; mkdir a b c; ln -s .. a/up; ln -s libx.so a/libx.so; mkfifo b/libx.so fifo")
    sh("ln -s ../fifo tree/c/libx.so")
    assert note("/device/libx.so", like) == "work at right.c:1"
    assert note("/device/liby.so", like, digits=build_id(like)) == "work at right.c:1"
    assert note("tree/fifo", like, "") == "?? (tree/fifo is not a readable binary)"


def test_tree_that_is_too_deep_or_missing_gets_a_warning():
    make("tree/" + "d/" * 65 + "libx.so", "deep")
    assert b"64 directories deep" in run("--search=tree -e libx.so 0").stderr
    messages = run("--search=absent -e libx.so 0").stderr
    assert b"cannot search 'absent'" in messages
    assert messages.count(b"'absent'") == 1
    sh("ln -s loop loop")
    assert run("--search=loop -e libx.so 0").stderr.count(b"warning: cannot search 'loop'") == 1


@pytest.mark.parametrize(
    "place",
    ["vmlinux-{}", "lib/modules/{}/vmlinux", "{}/vmlinux", "vmlinux-{}.debug"],
)
def test_kernel_by_release(place):
    like = make_kernel("tree/" + place.format(OTHER_RELEASE), "wrong")
    assert "is another build" in kernel_note(like, "--search=tree")
    make_kernel("tree/build/vmlinux", "unnamed")
    assert kernel_note(like, "--search=tree") == "work at unnamed.c:1"
    make_kernel("tree/" + place.format(RELEASE), "right")
    assert kernel_note(like, "--search=tree") == "work at right.c:1"


@pytest.mark.parametrize("pack", ["true", "xz", "gzip", "zstd -q --rm"])
def test_kernel_module_by_name(pack):
    like = make("like.ko", "right", "-c")
    make(f"root/lib/modules/{OTHER_RELEASE}/kernel/snd-pcm.ko", "wrong", "-c")
    sh(f"{pack} {make(f'root/lib/modules/{RELEASE}/kernel/sound/snd-pcm.ko', 'right', '-c')}")
    kernel = make_kernel(f"root/boot/vmlinux-{RELEASE}", "kernel")
    for flags in ("--search=root", "--debug-file-directory=root", f"-e {kernel}"):
        assert kernel_note(like, flags, "snd_pcm") == "work at right.c:1"
        assert kernel_note(kernel, flags) == "work at kernel.c:1"
    assert kernel_note(like, "", "nvme").startswith("?? (no file for module nvme; give --search")


def test_release_cannot_lead_out_of_its_directory():
    like = make("root/outside/x.ko", "outside", "-c")
    os.makedirs(f"root/lib/modules/{RELEASE}")
    flags = "--debug-file-directory=root"
    assert "no file" in kernel_note(like, flags, "x", f"{RELEASE}/../../../outside")
