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
        time.sleep(PAUSE * ("search" in flags))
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
        time.sleep(PAUSE)
        assert annotation(client, "/srv/app", address, build_id("built")) == answer("one")


@pytest.mark.parametrize("home", [".", "symbols"])
def test_a_debug_file_that_is_installed_later_is_used(home):
    address = library("one")
    strip_to_debug_file("lib.so", "away/lib.debug")
    os.mkdir("symbols")
    with conversation("--annotate -s --search=symbols") as client:
        assert annotation(client, "./lib.so", address) == "one at ??:?"
        os.rename("away/lib.debug", f"{home}/lib.debug")
        time.sleep(PAUSE)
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
