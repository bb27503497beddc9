"""--annotate on logs as people save them, as they arrive, and on text that has no frames."""

import gzip
import json
import lzma
import os
import pty
import re
import select
import signal
import subprocess
import threading

import pytest
from harness import ADDR2LINE, PATIENCE, ask, conversation, run, sh, with_preload, write
from logs import ADDED, BIAS, CALLERS, added, are_refused, build_chain

SHAPES = [
    "./prog(+{0:#x}) [{1:#x}]",
    "    #{2} {1:#x}  (./prog+{0:#x})",
    "#{2}  {1:#018x} n/a (prog + {0:#x})",
    "    @     {1:#x}  (unknown)",
    "  {2}:     {1:#x} - <unknown>",
]
FORMS = {
    "mark": lambda log: "\ufeff" + log,
    "no-break": lambda log: log.replace(" ", "\xa0"),
    "tabs": lambda log: re.sub(" +", "\t", log),
    "squeezed": lambda log: re.sub(" +", " ", log),
    "cr": lambda log: log.replace("\n", "\r"),
    "double": lambda log: log.replace("\n", "\r\n\r\n"),
    "rsyslog": lambda log: "host app: #033[31m" + log.replace("\n", "#033[0m#012") + "\n",
    "json": lambda log: json.dumps({"at": 1, "stack": log}).replace("/", "\\/") + "\n",
    "json-list": lambda log: json.dumps({"stack": log.splitlines()}) + "\n",
    "python": lambda log: f"{log.splitlines()}\n",
    "logfmt": lambda log: f"level=error msg={json.dumps(log)}\n",
    "quoted": lambda log: "".join(f"> \u201c{line}\u201d\n" for line in log.splitlines()),
}


def log_of(addresses, shape=SHAPES[0]):
    return "".join(shape.format(a, a + BIAS, n + 1) + "\n" for n, a in enumerate(addresses))


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_log_is_as_good_as_a_clean_one(form):
    callers = build_chain().callers
    for shape in SHAPES:
        assert added(FORMS[form](log_of(callers, shape)), "-e prog") == CALLERS, shape


def with_zstd(data):
    return run("-c", data, tool="zstd").stdout


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, with_zstd])
def test_a_compressed_log(compress):
    log = ("A line of no interest.\n" * 50_000 + log_of(build_chain().callers)).encode()
    expected = ask("--annotate", log + log)
    assert ask("--annotate", compress(log) + compress(log)) == expected
    result = run("--annotate", compress(log)[:-10])
    assert result.returncode == 1 and b"damaged or cut short" in result.stderr


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, with_zstd])
def test_compressed_data_among_text_and_in_pieces(compress):
    log = log_of(build_chain().callers).encode()
    expected = ask("--annotate", log)
    assert ask("--annotate", compress(log) + log) == expected * 2
    with conversation("--annotate") as client:
        for byte in compress(log):
            client.process.stdin.write(bytes([byte]))
            select.select([], [], [], 0.001)
        assert [client.line() for _ in expected.splitlines()] == expected.splitlines()


def test_a_long_window_is_no_damage():
    log = log_of(build_chain().callers)
    packed = run("-c --long=30", log, tool="zstd").stdout
    assert ask("--annotate", packed) == ask("--annotate", log)


def test_a_binary_is_no_log():
    build_chain()
    screen, terminal = pty.openpty()
    result = run("--annotate prog", stdout=terminal)
    assert result.returncode == 1 and b"-e" in result.stderr
    assert not select.select([screen], [], [], 0)[0]
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_added_lines_end_as_the_line_above(ending):
    log = log_of(build_chain().callers)
    expected = ask("--annotate", log).replace("\n", ending)
    assert run("--annotate", log.replace("\n", ending)).stdout.decode() == expected


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_is_named(encoding):
    assert b"UTF-16" in run("--annotate", "Some text\n".encode(encoding)).stderr


def test_a_terminal_hears_that_nothing_was_recognised():
    log = log_of(build_chain().callers)
    screen, terminal = pty.openpty()
    run("--annotate", log, stderr=terminal)
    assert not select.select([screen], [], [], 0)[0]
    run("--annotate", "PC = 0x10000204\n", stderr=terminal)
    assert re.search(rb"no frame was recognised.*give -e", os.read(screen, 4096))
    os.close(screen)
    os.close(terminal)


def test_a_pipe_gives_what_a_file_does():
    chain = build_chain()
    wrong = log_of([chain.callers[0], chain.no_call])
    log = "".join(["start\n", wrong, "text\n" * 40, log_of(chain.callers), "end"])
    expected = ask(f"--annotate {write('log', log)}")
    command = [ADDR2LINE, "--annotate"]
    with subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        for byte in log.encode():
            process.stdin.write(bytes([byte]))
        process.stdin.close()
        assert process.stdout.read().decode() == expected
    assert are_refused(ADDED.findall(expected)[:2])


def test_what_came_before_a_pause_still_counts():
    chain = build_chain("-Wl,--build-id")
    with conversation("--annotate -s") as client:
        client.send(log_of(chain.callers[:1]))
        assert [client.line(), client.line()][1].endswith(CALLERS[0])
        client.send(f"[{BIAS + chain.callers[1]:#x}]\n")
        assert [client.line(), client.line()][1].endswith(CALLERS[1])


@pytest.mark.parametrize("more", ["All is well.\n", f"#2 {BIAS:#x} in ?? ()\n"])
def test_more_lines_do_not_hold_a_report_for_ever(more):
    log = f"#1 {BIAS:#x} in ?? ()\n"
    with conversation("--annotate") as client:
        done = threading.Event()

        def chatter():
            while not done.wait(0.1):
                client.send(more)

        client.send(log)
        thread = threading.Thread(target=chatter)
        thread.start()
        try:
            assert client.line() == log.strip() and "??" in client.line()
        finally:
            done.set()
            thread.join(PATIENCE)


# With this, no pause ever ends, so that only the input or a signal can let a report out.
NO_PAUSE = """
#define _GNU_SOURCE
#include <poll.h>
int poll(struct pollfd *files, nfds_t count, int time) {
    return ppoll(files, count, time ? 0 : &(struct timespec){0}, 0);
}
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_lets_out_what_is_held(number):
    log = log_of(build_chain().callers)
    defaults = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with conversation("--annotate -s", env=with_preload(NO_PAUSE), **defaults) as client:
        client.send("start\n" + log)
        assert client.line() == "start"
        client.process.send_signal(number)
        assert ADDED.findall(client.process.stdout.read().decode()) == CALLERS
        assert client.process.wait(PATIENCE) == -number


def test_a_client_can_end_a_report():
    log = log_of(build_chain().callers)
    with conversation("--annotate --json", env=with_preload(NO_PAUSE)) as client:
        client.send(log + "\f\n")
        assert "end-of-report" in [client.line() for _ in range(4)][-1]
        client.send(json.dumps({"stack": log}) + "\n")
        assert len(json.loads(client.line())["addresses"]) == len(CALLERS)


def test_a_prompt_passes_on():
    log = log_of(build_chain().callers[:1])
    with conversation("--annotate -s") as client:
        client.send("login: ")
        assert select.select([client.process.stdout], [], [], PATIENCE)[0]
        assert client.process.stdout.read(100) == b"login: "
        client.send(log)
        assert client.line() == log.strip() and client.line().endswith(CALLERS[0])


def test_a_report_is_held_within_bounds():
    line = log_of(build_chain().callers[:1])
    frame_count = 140_000
    assert ask("--annotate -s", line * frame_count).count(CALLERS[0]) == frame_count


TEXTS = {
    "hex dumps": "od -A x -t x4 prog; od -A x -t x8 prog; od -A x -t x1z prog; objdump -s prog",
    "listings": "readelf -aW prog; nm -n prog; objdump -d prog; objdump --dwarf=decodedline prog",
    "a build": "gcc -v -### -O1 chain.c 2>&1; gcc chain.c -Wl,-M -o b; gcc -nostdlib -DLIBRARY "
    "-Dsteps=*missing chain.c 2>&1; gcc -shared -x c /dev/null -Wl,--verbose -o c",
    "packages": "cat /var/log/dpkg.log /var/log/apt/*.log; dpkg -l",
    "the kernel": "cat /proc/iomem /proc/interrupts /proc/self/smaps /proc/cpuinfo; "
    "dmesg | grep -vE '[+]0x.*/0x|segfault at|traps:'; true",
}


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_ordinary_text_stays_untouched(text, flags):
    build_chain(flags)
    log = sh(TEXTS[text])
    output = ask("--annotate -e prog --search=.", log)
    assert len(log) > 1000 and re.findall(r".*\n {4}-> .*", output) == []
