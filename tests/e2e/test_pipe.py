"""One line in, one answer out, whatever the line and the pipe do."""

import os
import random
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
from harness import (
    ADDR2LINE,
    NOT_FOUND,
    PATIENCE,
    as_lines,
    ask,
    build,
    bytes_of,
    conversation,
    memory_cap,
    poke_address,
    refusal,
    run,
    sh,
    stacks,
    with_preload,
)

from testkit.dwarf import Dwarf, Lines, function
from testkit.elf import TEXT, write_elf


@pytest.mark.parametrize("flags", ["", "--resolver=bfd"])
def test_markers_are_not_looked_up_although_address_0_resolves(flags):
    build("gcc -O2 -g -c", "module.c", "mod.ko")
    found = stacks("mod.ko", ["0", ",", "", " ", "-1", "nosuch+5", "report+0"], flags)
    assert found[0][-1][0] == "mod_read"
    assert found[1:] == [NOT_FOUND] * 6
    assert ask("-a -e mod.ko , nosuch+5") == "0x0000000000000000\n??:0\n" * 2


@pytest.mark.parametrize("flags", ["-s", "--json", "-s --resolver=bfd"])
def test_an_answer_is_out_before_the_next_line_is_complete(program, flags):
    address = poke_address(program)
    with conversation(f"{flags} -e prog") as client:
        client.send(f"{address:x}\n{address // 16:x}")
        first = client.line()
        client.send(f"{address % 16:x}\n")
        assert client.line() == first
        assert "inlines.c" in first


@pytest.mark.parametrize(
    "saved",
    [lambda t: "\ufeff" + t, lambda t: t.replace("\n", "\r\n"), str.upper, str.rstrip,
     lambda t: t.replace("0x", "\t0x").replace("\n", "  \n"), lambda t: t.replace("0x", ""),
     lambda t: t.replace("\n", " " * 200 + "\n"), lambda t: t.replace("0x", "0x" + "0" * 200)],
)  # fmt: skip
def test_ways_of_saving_a_list_change_nothing(program, saved):
    text = as_lines(bytes_of(program, "drive"))
    assert ask("-af -e prog", saved(text)) == ask("-af -e prog", text)


@pytest.mark.parametrize(
    ("data", "cause"),
    [("0x1\r\n0x2\r\n".encode("utf-16"), b"UTF-16"), (b"0x1\r0x2\r", b"carriage return")],
)
def test_other_encodings_get_a_warning_that_names_them(program, data, cause):
    [warning] = run("-e prog", data).stderr.splitlines()
    assert cause in warning


def test_any_bytes_get_one_answer_a_line(program):
    data = random.Random(1).randbytes(200_000) + b"\n"
    result = run("-e prog", data)
    assert (result.returncode, result.stdout.count(b"\n")) == (0, data.count(b"\n"))


def test_the_line_limit(program):
    def padded(length):
        return "main+0".ljust(length)

    assert ask("-f -e prog", padded(2**20) + "\r\n").startswith("main\n")
    lines = [padded(2**20 + 1), "main+0", padded(200 * 2**20), "main+0", padded(5 * 2**20)]
    result = run("-f -e prog", "\n".join(lines), **memory_cap(100))
    assert result.stdout.split()[0::2] == [b"??", b"main", b"??", b"main", b"??"]
    [warning] = result.stderr.splitlines()
    assert b"1 MiB" in warning


def test_a_newline_in_a_name_adds_no_line():
    dwarf = Dwarf()
    dwarf.listed_unit("a\nb.c", [function("f\n%s%n", TEXT, 4)], [Lines([(TEXT, 3)], TEXT + 4)])
    write_elf(Path("prog"), dwarf.sections())
    for resolver in ("auto", "bfd"):
        assert ask(f"--resolver={resolver} -f -e prog {TEXT:x}") == "f\\n%s%n\n/src/a\\nb.c:3\n"


def test_non_blocking_pipes_lose_nothing(program):
    queries = as_lines(bytes_of(program, "drive")) * 1000
    (our_input, feed), (drain, our_output) = os.pipe(), os.pipe()
    os.set_blocking(our_input, False)
    os.set_blocking(our_output, False)
    process = subprocess.Popen(
        [ADDR2LINE, "-afi", "-e", program], stdin=our_input, stdout=our_output
    )
    os.close(our_input)
    os.close(our_output)

    def send_late():
        time.sleep(0.2)
        with open(feed, "w") as pipe:
            pipe.write(queries)

    threading.Thread(target=send_late).start()
    time.sleep(0.5)
    with open(drain) as pipe:
        assert pipe.read() == ask("-afi -e prog", queries)
    assert process.wait(PATIENCE) == 0


def test_short_and_interrupted_calls_lose_nothing(program):
    env = with_preload("""
        #include <errno.h>
        #include <sys/syscall.h>
        long syscall(long, ...);
        static long call(long number, int fd, const void *data, unsigned long size) {
            static int turn;
            if (fd > 1) return syscall(number, fd, data, size);
            if (turn++ % 3 == 0) return errno = EINTR, -1;
            return syscall(number, fd, data, size < 5 ? size : 5);
        }
        long read(int fd, void *data, long size) { return call(SYS_read, fd, data, size); }
        long write(int fd, void *data, long size) { return call(SYS_write, fd, data, size); }
    """)
    queries = as_lines(bytes_of(program, "drive"))
    assert ask("-afi -e prog", queries, env=env) == ask("-afi -e prog", queries)


@pytest.mark.parametrize(("action", "status"), [(signal.SIG_DFL, -13), (signal.SIG_IGN, 1)])
def test_a_closed_reader_ends_us_quietly(program, action, status):
    reader, writer = os.pipe()
    os.close(reader)
    result = run(
        "-e prog 0", stdout=writer, preexec_fn=lambda: signal.signal(signal.SIGPIPE, action)
    )
    os.close(writer)
    assert (result.returncode, result.stderr) == (status, b"")


def test_a_failed_write_exits_1(program):
    with open("/dev/full", "w") as full:
        assert "No space left" in refusal("-e prog 0", stdout=full)
    assert sh(f"{ADDR2LINE} -e prog 0 >&- 2>&-; echo $?") == "1\n"


def test_an_unreadable_input(program):
    assert "cannot read the input" in sh(f"{ADDR2LINE} -e prog <. 2>&1; test $? = 1")
    assert sh(f"{ADDR2LINE} -e prog <&-") == ""
