"""--explain, the hint on a terminal, and --debuginfod."""

import os
import pty
import re
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
from harness import (
    ADDR2LINE,
    NOT_FOUND,
    PATIENCE,
    build,
    build_id,
    bytes_of,
    check_inlines,
    native_only,
    need,
    poke_address,
    run,
    sh,
    stack,
    start_of,
    strip_to_debug_file,
)


def explanation(arguments):
    result = run(f"--explain {arguments}")
    assert result.returncode == 0
    assert result.stdout == run(arguments).stdout
    return result.stderr.decode()


def on_a_terminal(arguments, stdin=b""):
    """Returns what a run writes to stderr when that is a terminal."""
    screen, terminal = pty.openpty()
    assert run(arguments, stdin, stderr=terminal).returncode == 0
    os.write(terminal, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    return shown[:-1].decode()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("0x55555555a000", "outside the file's sections.*give --load-address"),
        ("--load-address=7000000 10", "check that --load-address"),
        ("-j .text ffff", "outside section .text"),
        ("-j .comment 0", "section .comment is not loaded"),
        ("nosuch+4", "unknown symbol 'nosuch'"),
        ("drive", r"read as the hexadecimal number 0xd; for the symbol, write drive\+0"),
        ("'#3 [<ffff>]'", "not an address"),
        ("Error", "not an address"),
        (",", "not an address"),
        ("_start+0", "no line table covers this part of .text.*without -g"),
        ("__data_start+0", r"in \.data, which is not code.*no known variable"),
        ("0xf00", r"in the gap between sections \.rela\.\w+ and \.init"),
        ("main+0x999999", "outside the symbol's section"),
        ("__gmon_start__", "not defined in this file"),
    ],
)
def test_causes(program, arguments, cause):
    assert re.search(cause, explanation(f"-e prog {arguments}").splitlines()[-1])


def test_a_resolved_address_needs_no_explanation(program):
    [line] = explanation("-e prog main+0").splitlines()
    assert line.endswith("using the DWARF in 'prog'")


def test_files_without_dwarf():
    build("gcc", "inlines.c")
    address = start_of("prog", "main")
    assert "built without -g" in explanation(f"-e prog {address:x}")
    assert "nothing to list" in explanation("--all -e prog")
    sh("strip prog")
    assert re.search(f"stripped.*{build_id('prog')}", explanation(f"-e prog {address:x}"))
    assert "unknown symbol 'main'; the file is stripped" in explanation("-e prog main+0")


def test_a_stripped_module_needs_its_debug_package():
    build("gcc -g -c", "module.c", "mod.ko")
    sh("objcopy --strip-debug --add-section .modinfo=module.c mod.ko")
    text = explanation("-e mod.ko mod_read+0")
    assert "-dbg" in text and "rebuild" not in text


def test_debug_files_tried_and_used(program):
    arguments = f"-e prog {poke_address(program):x}"
    strip_to_debug_file(program, ".debug/prog.debug")
    assert re.search(
        r"tried './prog.debug': No such file\n.*using './.debug/prog.debug'\n$",
        explanation(arguments),
    )
    sh("echo >>.debug/prog.debug")
    assert re.search(
        f"(?s)CRC does not match.*does not match;.*{build_id(program)}", explanation(arguments)
    )
    sh("rm -r .debug")
    assert re.search(
        f"'prog.debug' with build ID {build_id(program)} is missing", explanation(arguments)
    )


def test_a_terminal_gets_one_hint(program):
    [hint] = on_a_terminal("-e prog main+0 0x55555555a000 nosuch").splitlines()
    assert "--load-address" in hint
    assert on_a_terminal("-e prog", "main+0\n,\n\nffffffffffffffff\n") == ""


@pytest.fixture
def server(monkeypatch):
    """Yields a function that starts debuginfod on the folder `served`."""
    with socket.create_server(("127.0.0.1", 0)) as reservation:
        port = reservation.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    processes = []

    def wait_for(wanted_id):
        for _ in range(PATIENCE * 10):
            try:
                return urllib.request.urlopen(f"{url}/buildid/{wanted_id}/debuginfo").close()
            except OSError:
                time.sleep(0.1)
        pytest.fail("debuginfod did not index the file")

    def start(*wanted_ids):
        command = [need("debuginfod"), "-F", "-d", ":memory:", "-p", str(port), "served"]
        env = {**os.environ, "DEBUGINFOD_URLS": ""}
        processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, env=env))
        for wanted_id in wanted_ids:
            wait_for(wanted_id)

    monkeypatch.setenv("DEBUGINFOD_URLS", url)
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", os.path.abspath("cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_debuginfod_fetches_debug_and_dwz_files_only_when_asked(server):
    build("gcc -O2 -g", "inlines.c")
    addresses = bytes_of("prog", "drive")
    sh("mkdir served; cp prog twin; dwz -m served/common.debug -M /nowhere/common.debug prog twin")
    strip_to_debug_file("prog", "served/prog.debug")
    server(build_id("prog"), build_id("served/common.debug"))

    assert stack("prog", addresses[0]) == NOT_FOUND
    assert not Path("cache").exists()
    assert "downloading" in on_a_terminal(f"--debuginfod -e prog {addresses[0]:x}")
    sh("rm -r cache")
    check_inlines("prog", addresses, "--debuginfod")


def test_debuginfod_with_the_server_down(program, server, monkeypatch):
    address = poke_address(program)
    sh("strip prog")
    assert stack(program, address, "--debuginfod") == NOT_FOUND
    assert "tried debuginfod: Connection refused" in explanation(
        f"--debuginfod -e prog {address:x}"
    )
    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert b"DEBUGINFOD_URLS is not set" in run(f"--debuginfod -e prog {address:x}").stderr


@native_only
def test_the_debuginfod_client_is_not_linked():
    assert "debuginfod" not in sh(f"readelf -d {ADDR2LINE}")
