"""Names that would exhaust the demangler or drive a terminal."""

import os
import pty
import string
from pathlib import Path

import pytest
from harness import ask, memory_cap, run

from testkit.elf import TEXT, Symbol, write_elf


def in_base(number, digits):
    return (in_base(number // len(digits), digits) if number >= len(digits) else "") + digits[
        number % len(digits)
    ]


def substitution(index):
    return "S" + (in_base(index - 1, string.digits + string.ascii_uppercase) if index else "") + "_"


def doubled_cxx(levels):
    """A type P<T, T>, where each T is such a type too."""
    text = "S_IiiE"
    for level in range(levels):
        text = f"S_I{text}{substitution(level + 1)}E"
    return text.replace("S_", "1P", 1)


def doubled_rust(levels):
    """Generic arguments, each a tuple of the one before it, twice."""
    text, previous = "INvC1a1fu", 8
    for _ in range(levels):
        back = "B" + in_base(previous - 1, string.digits + string.ascii_letters) + "_"
        text, previous = f"{text}T{back}{back}E", len(text)
    return f"_R{text}E"


def doubled_d(levels):
    """Parameters, each an associative array from the one before it to itself."""
    text, previous = "_D1fFi", 5
    for _ in range(levels):
        start = len(text)
        for lead in ("H", ""):
            text += lead
            text += "Q" + string.ascii_lowercase[len(text) - previous]
        previous = start
    return text + "Zv"


def name_of(name, flags="-C"):
    write_elf(Path("prog"), {}, [Symbol(name, TEXT, 16)])
    found, _, *unknown = ask(
        f"{flags} -f -e prog {TEXT:x} nosuch+0", **memory_cap(300)
    ).splitlines()
    assert unknown == ["??", "??:0"]
    return found


HOSTILE = {
    "rust lifetimes": "_RINvC1a1fFGzzzzzz_EuE",
    "rust lifetimes in silence": "_RNvC1a1fINvC1a1gFGzzzzzzzzz_EuE",
    "rust references": doubled_rust(40),
    "c++ substitutions": "_Z1f" + doubled_cxx(34),
    "c++ pack expansion": "_Z1fDp" + doubled_cxx(50),
    "d depth": "_D1a" + "P" * 300_000 + "i",
    "d references": doubled_d(40),
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_a_name_beyond_the_limits_prints_as_it_is_stored(kind):
    assert name_of(HOSTILE[kind]) == HOSTILE[kind]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("_Z1f" + doubled_cxx(1), "f(P<P<int, int>, P<int, int> >)"),
        ("_Z1fIJilEEvDpT_", "void f<int, long>(int, long)"),
        (doubled_rust(2), "a::f::<(), ((), ()), (((), ()), ((), ()))>"),
        ("_RINvC1a1fFG_EuE", "a::f::<for<'a> fn()>"),
        ("_RNvC1a11CFGBuilder_", "a::CFGBuilder_"),
        (doubled_d(2), "f(int, int[int], int[int][int[int]])"),
        ("_D4lamp5blinkFiZi", "lamp.blink(int)"),
        (".._Z1fv@plt", "..f()@plt"),
    ],
)
def test_their_ordinary_relatives_are_demangled(name, expected):
    assert name_of(name) == expected


def test_the_limit_on_a_mangled_name():
    def of_size(size):
        return f"_Z{size - 8}{'n' * (size - 8)}v"

    assert name_of(of_size(16384), "-Cr") == "n" * 16376 + "()"
    assert name_of(of_size(16385), "-Cr") == of_size(16385)


def test_control_bytes_do_not_reach_a_terminal():
    name = "a\x1b[2J\x07\x9bé"
    write_elf(Path("prog"), {}, [Symbol(name, TEXT, 16)])
    assert ask(f"-fp -e prog {TEXT:x}") == f"{name} at ??:?\n"

    screen, terminal = pty.openpty()
    assert run(f"-fp -e prog {TEXT:x}", stdout=terminal).returncode == 0
    assert os.read(screen, 4096).decode() == "a\\x1b[2J\\x07\\xc2\\x9bé at ??:?\r\n"
    os.close(screen)
    os.close(terminal)
    assert run(["-e", name]).stderr.decode().endswith("'a?[2J???é': No such file\n")


def test_lone_c1_bytes_and_overrides_of_direction_do_not_either():
    write_elf(Path("prog"), {}, [Symbol("a#b\u202ec\u2066d\u041b", TEXT, 16)])
    Path("prog").write_bytes(Path("prog").read_bytes().replace(b"a#b", b"a\x9bb"))
    screen, terminal = pty.openpty()
    assert run(f"-f -e prog {TEXT:x}", stdout=terminal).returncode == 0
    shown = os.read(screen, 4096).decode().split()[0]
    assert shown == "a\\x9bb\\xe2\\x80\\xaec\\xe2\\x81\\xa6d\u041b"
    os.close(screen)
    os.close(terminal)
    assert "a\\ufffdb\\u202ec\\u2066d\u041b" in ask(f"--json -e prog {TEXT:x}")
    assert b"'a?b???c': No such" in run([b"-e", b"a\x9bb\xe2\x80\xaec"]).stderr
