"""--annotate on logs as people save them, as they arrive, and on text that has no frames."""

import gzip
import json
import lzma
import os
import pty
import re
import select
import subprocess
import threading

import pytest
from harness import ADDR2LINE, PATIENCE, ask, conversation, run, sh, write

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


def test_other_lines_do_not_hold_a_report_for_ever():
    log = f"#1 {BIAS:#x} in ?? ()\n"
    with conversation("--annotate") as client:
        done = threading.Event()

        def chatter():
            while not done.wait(0.1):
                client.send("All is well.\n")

        client.send(log)
        thread = threading.Thread(target=chatter)
        thread.start()
        try:
            assert client.line() == log.strip() and "??" in client.line()
        finally:
            done.set()
            thread.join(PATIENCE)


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
