"""Which file a name means while files come, go and change, and what too many of them cost."""

import os
import re
import resource
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    ADDR2LINE,
    PATIENCE,
    Conversation,
    ask,
    build_id,
    cannot_run,
    conversation,
    memory_cap,
    native_only,
    need,
    run,
    sh,
    start_of,
    strip_to_debug_file,
    write,
)

PAUSE = 0.6  # The longest that can be needed is half a second.
BALLAST = '.section .debug_str,"",@progbits\n.zero {}\n.section .note.GNU-stack\n'


def library(function, output="lib.so", flags=""):
    """All have their function at the same address."""
    source = write(f"{function}.c", f"int {function}(void) {{ return 1; }}\n")
    sh(f"gcc -g -shared -fPIC -nostdlib -Wl,--build-id {flags} {source} -o {output}")
    return start_of(output, function)


def answer(function):
    return f"{function} at {function}.c:1"


def annotation(client, path, address, build=None):
    client.send(f"    #0 0x1 ({path}+{address:#x}){f' (BuildId: {build})' if build else ''}\n")
    client.line()
    return client.line().removeprefix("    -> ")


def rebuild():
    library("two")


def copy_over():
    library("two", "other")
    sh("cp other lib.so")


def copy_over_with_the_old_time():
    library("two", "other")
    sh("touch -r lib.so other; cp -p other lib.so")


def point_a_link_elsewhere():
    library("two", "other")
    sh("ln -sf other lib.so")


@pytest.mark.parametrize("flags", ["", "-e lib.so", "--search=.", "--cache=cache"])
@pytest.mark.parametrize(
    "change", [rebuild, copy_over, copy_over_with_the_old_time, point_a_link_elsewhere]
)
def test_a_path_means_the_file_that_is_there_now(change, flags):
    address = library("one")
    if "cache" in flags:
        ask(f"{flags} --write-index -e lib.so")
    with conversation(f"--annotate -s {flags}") as client:
        assert annotation(client, "./lib.so", address) == answer("one")
        change()
        assert annotation(client, "./lib.so", address) == answer("two")
        os.remove("lib.so")
        assert annotation(client, "./lib.so", address).startswith("??")
        library("three")
        assert annotation(client, "./lib.so", address) == answer("three")


def test_a_large_file_without_an_id_may_be_copied_over_with_its_old_time():
    flags = f"{write('ballast.s', BALLAST.format(1 << 20))} -Wl,--build-id=none"
    address = library("one", flags=flags)
    library("two", "other", flags)
    with conversation("--annotate -s") as client:
        assert annotation(client, "./lib.so", address) == answer("one")
        sh("touch -r lib.so other; cp -p other lib.so")
        assert annotation(client, "./lib.so", address) == answer("two")


def test_a_link_that_was_off_limits_is_looked_at_again():
    address = library("one")
    os.symlink("/dev/null", "link")
    with conversation("--annotate -s") as client:
        assert "is not opened" in annotation(client, "./link", address)
        sh("ln -sf lib.so link")
        time.sleep(PAUSE)
        assert annotation(client, "./link", address) == answer("one")


def test_a_second_name_of_an_open_file_can_come_to_mean_another():
    address = library("one")
    library("two", "other")
    os.symlink("lib.so", "current")
    with conversation("--annotate -s") as client:
        assert annotation(client, "./lib.so", address) == answer("one")
        assert annotation(client, "./current", address) == answer("one")
        sh("ln -sf other current")
        time.sleep(PAUSE)
        assert annotation(client, "./current", address) == answer("two")


def test_llvm_symbolizer_follows_the_same_rule():
    address = library("one", "later")
    os.symlink(ADDR2LINE, "llvm-symbolizer")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        ["./llvm-symbolizer", "--output-style=GNU", "-ps"], bufsize=0, **pipes
    ) as process:
        client = Conversation(process, PATIENCE)
        found = []
        for change in (
            "true",
            "true",
            "mv later lib.so",
            "gcc -g -shared -nostdlib two.c -o lib.so",
        ):
            library("two", "other")
            sh(change)
            client.send(f"lib.so {address:#x}\n")
            found.append(client.line())
        assert found == ["?? at ??:0", "?? at ??:0", answer("one"), answer("two")]
        assert len(process.communicate(timeout=PATIENCE)[1].splitlines()) == 1


@pytest.mark.parametrize(
    "arrival",
    [
        "{tool} --write-index=symbols/any.a2l -e built",
        "mkdir -p symbols/new/deep && cp built symbols/new/deep/any",
        "cat built >symbols/old/stale",
    ],
)
def test_a_server_sees_what_is_added_to_its_tree(arrival):
    address = library("one", "built")
    os.makedirs("symbols/old")
    library("two", "symbols/old/stale")
    time.sleep(0.05)  # A directory that has just changed is listed again in any case.
    with conversation("--annotate -s --search=symbols") as client:
        assert "no file" in annotation(client, "/srv/app", address, build_id("built"))
        sh(arrival.format(tool=ADDR2LINE))
        assert annotation(client, "/srv/app", address, build_id("built")) == answer("one")


@pytest.mark.parametrize("home", [".", "symbols"])
def test_a_debug_file_that_is_installed_later_is_used(home):
    address = library("one")
    strip_to_debug_file("lib.so", "away/lib.debug")
    os.mkdir("symbols")
    with conversation("--annotate -s --search=symbols") as client:
        assert annotation(client, "./lib.so", address) == "one at ??:?"
        os.rename("away/lib.debug", f"{home}/lib.debug")
        assert annotation(client, "./lib.so", address) == answer("one")


@native_only
def test_looking_again_costs_the_same_for_any_number_of_frames():
    address = library("one")
    os.mkdir("symbols")
    counts = []
    for repeats in (1, 2000):
        write("log", f"    #0 0x1 (./lib.so+{address:#x})\n    #1 0x1 (/absent+0x1)\n" * repeats)
        flags = f"-o trace -e trace=%%stat {ADDR2LINE} --annotate --search=symbols log"
        run(flags, tool="strace")
        counts.append(len(re.findall(r"lib\.so|absent|symbols", Path("trace").read_text())))
    assert 0 < counts[1] <= counts[0] + 10


@pytest.mark.parametrize("size", [0, 1 << 20])
@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_touch_does_no_harm_and_another_build_does(size, identity):
    flags = f"{write('ballast.s', BALLAST.format(size))} -Wl,--build-id={identity}"
    address = library("one", flags=flags)
    library("two", "other", flags)
    assert os.path.getsize("lib.so") == os.path.getsize("other")
    with conversation("-fps -e lib.so") as client:
        for change in (
            "true",
            "touch lib.so",
            "touch -m lib.so",
            "touch -d @9 lib.so",
            "ln lib.so x",
        ):
            sh(change)
            client.send(f"{address:x}\n")
            assert client.line() == answer("one")
        sh("dd if=other of=lib.so conv=notrunc; touch lib.so")
        output, errors = client.process.communicate(f"{address:x}\n".encode(), PATIENCE)
    assert (client.process.returncode, output) == (1, b"")
    assert b"lib.so: the file was truncated or overwritten" in errors


@pytest.mark.parametrize("flags", ["", "-e busy.so"])
def test_a_file_that_keeps_being_overwritten_costs_only_its_own_frames(flags):
    ballast = write("ballast.s", BALLAST.format(1 << 20))
    address = library("one", "one.so", ballast)
    library("two", "two.so", ballast)
    library("calm", "calm.so")
    shutil.copy("one.so", "busy.so")
    count = 50_000
    log = "".join(f"    #0 0x1 (./{name}.so+{address:#x})\n" for name in ("busy", "calm")) * count
    with conversation(f"--annotate -s {flags}") as client:
        assert annotation(client, "./busy.so", address) == answer("one")
        loop = "while [ ! -e stop ]; do cp two.so busy.so; cp one.so busy.so; done"
        with subprocess.Popen(loop, shell=True):
            try:
                output = client.process.communicate(log.encode(), PATIENCE)[0]
            finally:
                write("stop", "")
    added = re.findall(r"-> (.*)", output.decode())
    assert client.process.returncode == 0
    assert added[1::2] == [answer("calm")] * count
    assert {line for line in added[::2] if not line.startswith("?? (")} <= {
        answer("one"),
        answer("two"),
    }


def test_a_member_of_an_apk_is_not_taken_from_the_current_directory():
    line = f"  #03 pc {library('one', 'libgame.so'):016x}  /data/app/base.apk!libgame.so\n"
    os.mkdir("symbols")
    assert "no file for libgame.so" in ask("--annotate --search=symbols", line)
    library("two", "symbols/libgame.so")
    assert answer("two") in ask("--annotate -s --search=symbols", line)


def test_a_verdict_of_another_build_ends_with_its_log():
    address = library("one")
    offset_only = f"./lib.so(+{address + 5:#x})[{0x7F0000000005 + address:#x}]\n"
    write("first", f"./lib.so(one+0x5)[0x7f0000000777]\n{offset_only}")
    output = ask(f"--annotate -s first {write('second', offset_only)}")
    assert [answer("one") in line for line in re.findall("-> .*", output)] == [False, False, True]


@native_only
def test_modules_that_do_not_fit_are_opened_twice_a_batch():
    """That is once for the evidence, and once for the answers. Sanitizers cannot run under a limit
    on addresses, so there all the modules fit."""
    address = library("one", flags=write("ballast.s", BALLAST.format(0)))
    names = [f"copy{n}" for n in range(12)]
    for name in names:
        os.truncate(shutil.copy("lib.so", name), 60 << 20)
    log = "".join(f"    #0 0x1 (./{name}+{address:#x})\n" for name in names) * 100
    result = run(f"--annotate -s --explain {write('log', log)}", **memory_cap(400))
    assert re.findall(r"-> (.*)", result.stdout.decode()) == [answer("one")] * 1200
    opened = result.stderr.count(b"using the DWARF")
    assert len(names) <= opened <= 2 * len(names)


@native_only
@pytest.mark.parametrize(("limit", "fits"), [("max", True), (32 << 20, False)])
def test_the_control_group_limits_what_stays_open(limit, fits):
    """The limits are files of the test's own, mounted over the real ones in a private namespace."""
    address = library("one", flags=f"{write('ballast.s', BALLAST.format(16 << 20))} -gz")
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        write(f"groups/{name}", f"{limit}\n")
    log = "".join(f"    #0 0x1 (./{shutil.copy('lib.so', n)}+{address:#x})\n" for n in "abc")
    script = f"mount --bind groups /sys/fs/cgroup && {ADDR2LINE} --annotate --explain log log log"
    write("log", log)
    result = run(["-rm", "sh", "-c", script], tool="unshare")
    if result.stderr.startswith((b"unshare:", b"mount:")):
        cannot_run(result.stderr.decode())
    assert result.stdout.count(b"one.c:1") == 9
    assert (result.stderr.count(b"using the DWARF") == 3) == fits


def test_a_signal_frame_that_must_wait_for_room_still_makes_the_next_exact():
    """The trampoline's file comes last, so the frame after it is first taken for a return."""
    source = "int one(void) {\n return 1; }\nint two(void) {\n return 2; }\n"
    sh(f"gcc -g -shared -nostdlib {write('two.c', source)} -o lib.so")
    trampoline = 'void before(void) {} __asm__(".globl back; back: mov $15, %rax; syscall");'
    write("t.c", trampoline)
    sh("clang --target=x86_64-linux -fuse-ld=lld -shared -nostdlib t.c -o libc.so")

    def frame(file, address):
        return f"./{file}(+{address:#x})[{0x7F0000000000 + address:#x}]\n"

    two = start_of("lib.so", "two")
    log = frame("lib.so", two)
    for n in range(8):
        os.truncate(shutil.copy("lib.so", f"copy{n}"), 60 << 20)
        log += frame(f"copy{n}", two)
    log += frame("libc.so", start_of("libc.so", "back")) + frame("lib.so", two)
    output = ask(f"--annotate -s {write('log', log)}", **memory_cap(400))
    assert output == ask("--annotate -s log")
    assert output.endswith("-> two at two.c:3\n")


def test_a_file_too_large_for_memory_costs_only_its_frames():
    address = library("one")
    os.truncate(shutil.copy("lib.so", "huge"), 1 << 30)
    log = "".join(f"    #0 0x1 (./{name}+{address:#x})\n" for name in ("huge", "lib.so"))
    assert ask("--annotate -s", log, **memory_cap(200)).endswith(f"{answer('one')}\n")


@native_only
def test_a_lack_of_descriptors_is_named_and_not_remembered():
    address = library("one")
    with conversation("--annotate -s") as client:
        assert "no file" in annotation(client, "./absent", address)
        usual = resource.prlimit(client.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(client.process.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
        assert annotation(client, "./lib.so", address) == "?? (./lib.so: Too many open files)"
        resource.prlimit(client.process.pid, resource.RLIMIT_NOFILE, usual)
        time.sleep(PAUSE)
        assert annotation(client, "./lib.so", address) == answer("one")


def reply(client, question):
    client.send(f"{question}\n")
    return client.line()


@native_only
@pytest.mark.parametrize("size", [0, 1 << 20])
@pytest.mark.parametrize("identity", ["sha1", "none"])
@pytest.mark.parametrize("is_fixed", [False, True])
def test_a_rebuild_on_overlayfs_is_noticed(size, identity, is_fixed):
    flags = f"{write('ballast.s', BALLAST.format(size))} -Wl,--build-id={identity}"
    sh("mkdir lower upper work merged")
    address = library("one", "lower/lib.so", flags)
    library("two", "other", flags)
    mount = "mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work merged"
    probe = run(["-rm", "sh", "-c", mount], tool="unshare")
    if probe.returncode != 0:
        cannot_run(probe.stderr.decode())
    os.symlink(ADDR2LINE, "llvm-symbolizer")
    tool = "./llvm-symbolizer --output-style=GNU -ps"
    question = f"merged/lib.so {address:#x}"
    if is_fixed:
        tool, question = f"{ADDR2LINE} -fps -e merged/lib.so", f"{address:#x}"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = ["unshare", "-rm", "sh", "-c", f"{mount} && exec {tool}"]
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        assert reply(Conversation(process, PATIENCE), question) == answer("one")
        shutil.copyfile("other", f"/proc/{process.pid}/cwd/merged/lib.so")
        output, errors = process.communicate(f"{question}\n".encode(), PATIENCE)
    assert output.decode() == ("" if is_fixed else f"{answer('two')}\n")
    assert (b"overwritten" in errors) == is_fixed


def mapped_files(client):
    return Path(f"/proc/{client.process.pid}/maps").read_text()


@native_only
@pytest.mark.parametrize("flags", ["", "--cache=cache"])
def test_touch_before_the_first_query_does_no_harm(flags):
    address = library("one", flags=f"{write('b.s', BALLAST.format(1 << 20))} -Wl,--build-id=none")
    if flags:
        ask(f"{flags} --write-index -e lib.so")
    with conversation(f"-fps {flags} -e lib.so") as client:
        while "/lib.so" not in mapped_files(client):
            assert client.process.poll() is None
        for when in (1, 2):
            os.utime("lib.so", (when, when))
            assert reply(client, f"{address:x}") == answer("one")


@native_only
@pytest.mark.parametrize("name", ["lib.so", "lib{}.so"])
def test_a_build_that_is_gone_is_closed(name):
    address = library("one", "built")
    with conversation("--annotate -s") as client:
        for number in range(3):
            path = shutil.copy("built", name.format(number))
            assert annotation(client, f"./{path}", address) == answer("one")
            os.remove(path)
        deadline = time.monotonic() + PATIENCE
        while ".so (deleted)" in mapped_files(client):
            assert time.monotonic() < deadline
            assert annotation(client, "./built", address) == answer("one")


def test_a_miss_looks_again_however_soon_it_is_asked(monkeypatch):
    monkeypatch.setenv("ADDR2LINE_OPTIONS", "--search=store")
    os.makedirs("store/deep")
    address = library("one", "built")
    original, old_id = Path("built").read_bytes(), bytes.fromhex(build_id("built"))
    os.symlink(ADDR2LINE, "llvm-symbolizer")
    command = ["./llvm-symbolizer", "--output-style=GNU", "-ps"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        client = Conversation(process, PATIENCE)
        for number in range(20):
            new_id = bytes([number]) * len(old_id)
            Path("upload").write_bytes(original.replace(old_id, new_id))
            question = f"BUILDID:{new_id.hex()} {address:#x}"
            assert reply(client, question) == "?? at ??:0"
            os.rename("upload", f"store/deep/{number}")
            assert reply(client, question) == answer("one")


@native_only
@pytest.mark.parametrize("form", ["whole", "stripped", "debug only"])
def test_a_known_build_needs_no_look_at_the_rest_of_the_store(form):
    """Under strace, a check of this store is slow enough to be put off where that is allowed."""
    for number in range(300):
        write(f"store/bystander{number}/file", "")
    builds = []
    for name in ("one", "two"):
        address = library(name, f"store/{name}")
        builds.append((name, address, build_id(f"store/{name}")))
        if form != "whole":
            strip_to_debug_file(f"store/{name}", f"store/{name}.debug")
        if form == "debug only":
            os.remove(f"store/{name}")
    time.sleep(0.05)  # A directory that has just changed is listed again in any case.
    command = [need("strace"), "-o", "trace", "-e", "trace=%%stat", ADDR2LINE]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(
        [*command, "--annotate", "-s", "--search=store"], bufsize=0, **pipes
    ) as process:
        client = Conversation(process, PATIENCE)
        for name, address, digits in builds * 2:
            assert annotation(client, "/srv/app", address, digits) == answer(name)
            time.sleep(PAUSE)
    assert Path("trace").read_text().count('bystander7"') == 1  # for the listing


@pytest.mark.parametrize("has_binary", [False, True])
@pytest.mark.parametrize("held_seconds", [0, 600])
def test_debuginfod_is_asked_again_as_its_client_allows(held_seconds, has_binary, monkeypatch):
    address = library("one")
    digits = build_id("lib.so")
    strip_to_debug_file("lib.so", "away", link=False)
    write("downloads/cache_miss_s", f"{held_seconds}\n")
    os.makedirs(f"server/buildid/{digits}")
    monkeypatch.setenv("DEBUGINFOD_URLS", Path("server").absolute().as_uri())
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", os.path.abspath("downloads"))
    path = "./lib.so" if has_binary else "/srv/app"
    with conversation("--annotate -s --debuginfod") as client:
        miss = annotation(client, path, address, digits)
        assert "one.c" not in miss
        os.rename("away", f"server/buildid/{digits}/debuginfo")
        time.sleep(1.1)  # The client counts whole seconds.
        assert annotation(client, path, address, digits) == (
            miss if held_seconds else answer("one")
        )


def test_many_small_files_are_answered_in_order_and_warn_once():
    address = library("one", "one.so")
    library("two", "two.so")
    sh("objcopy --update-section .debug_info=one.c one.so damaged.so")
    names = [("one", "two")[n % 3 % 2] for n in range(100)]
    for n, name in enumerate(names):
        shutil.copy(f"{name}.so", f"{n}.so")
    files = ["damaged.so", *(f"{n}.so" for n in range(100))] * 2
    Path("llvm-symbolizer").symlink_to(ADDR2LINE)
    result = run("-ps", "".join(f"{f} {address:#x}\n" for f in files), tool="./llvm-symbolizer")
    assert re.findall(r"(\w+) at \1\.c:1", result.stdout.decode()) == names * 2
    assert result.stderr.count(b"damaged.so") == 1
