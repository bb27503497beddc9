"""What the tests of --annotate share."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import BARE, ask, build, build_id, bytes_of, line_of, run, sh, start_of

ADDED = re.compile(r" {4}-> ([^\r\n]*)(?:\r?\n|\r)")
BIAS = 0x55D0C4A00000


def added(log, flags="", **options):
    """Returns the added lines, having checked that the rest is the log."""
    output = ask(f"--annotate -s {flags}", log, **options)
    assert ADDED.sub("", output) == log
    return [re.sub(r" \(discr.*", "", line) for line in ADDED.findall(output)]


def check_three_ways(log, expected, binary="prog"):
    """With the binary or only its index, the lines are the expected ones. With only its debug file,
    a frame may get none, or have other readings after the right one."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, binary)

        def lines():
            return [line for line in added(log, f"-e {binary}", cwd=folder) if line[:2] != "??"]

        shutil.copy(binary, copy)
        assert lines() == expected, lines()
        os.remove(copy)
        assert run(f"--write-index={copy} -e {binary}").returncode == 0
        assert lines() == expected, lines()
        sh(f"llvm-objcopy --only-keep-debug {binary} {copy}")
        remaining = iter(expected)
        first_readings = [line for line in lines() if not line.startswith("(or) ")]
        assert all(line in remaining for line in first_readings), first_readings


def at(function, mark, source="crash.c"):
    return f"{function} at {line_of(source, mark)}"


def in_source(lines, source="crash.c"):
    return [line for line in lines if f" at {source}:" in line]


def are_refused(lines):
    return lines and all(re.fullmatch(r"\?\? \(.*another build.*\)", line) for line in lines)


CRASH_SITE = at("crash", "fault", "chain.c")
CALLERS = [at(name, name, "chain.c") for name in ("middle", "outer", "main")]
CHAIN = [CRASH_SITE, *CALLERS]


def return_addresses(binary, function):
    listing = sh(f"llvm-objdump -d --disassemble-symbols={function} {binary}")
    return [int(a, 16) for a in re.findall(r"\t(?:callq?|blx?|blr)\t.*\n *(\w+):", listing)]


@dataclass
class Chain:
    """The addresses of chain.c, as it was linked."""

    fault: int
    callers: list[int]
    no_call: int  # in the function `outer`

    def stack(self, bias=0):
        return [address + bias for address in (self.fault, *self.callers)]


def build_chain(flags="", output="prog", compiler="gcc"):
    build(f"{compiler} -O1 -g {flags}", "chain.c", output)
    callers = [return_addresses(output, name)[-1] for name in ("middle", "outer", "main")]
    return Chain(return_addresses(output, "crash")[-1], callers, bytes_of(output, "outer")[-1])


def backtrace(addresses, path="./prog", bias=BIAS):
    return "".join(f"{path}(+{address:#x})[{address + bias:#x}]\n" for address in addresses)


def numbered(addresses):
    return "".join(f"#{n}  {address:#018x} in ?? ()\n" for n, address in enumerate(addresses))


def maps_of(path, bias):
    rows = re.findall(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) (...)", sh("readelf -lW prog"))
    return "".join(
        f"{bias + int(start, 16) & -4096:x}"
        f"-{bias + int(start, 16) + int(size, 16) + 4095 & -4096:x}"
        f" r{'w' if 'W' in rights else '-'}{'x' if 'E' in rights else '-'}p"
        f" {int(offset, 16) & -4096:08x} 08:01 12 {path}\n"
        for offset, start, size, rights in rows
    )


KERNEL = f"-fno-pic -mcmodel=kernel {BARE},-Ttext=0xffffffff81000000,--build-id"


def kernel_frame(name, address):
    function = bytes_of("vmlinux", name)
    return f"{name}+{address - function.start:#x}/{len(function):#x}"


def element(*fields):
    return "{{{" + ":".join(map(str, fields)) + "}}}\n"


def markup_of(chain, bias):
    """Returns symbolizer markup for the stack of `prog`, and then for one of its variables."""
    return "".join([
        element("module", 0, "app", "elf", build_id("prog")),
        element("mmap", hex(bias), "0x5000", "load", 0, "rx", 0),
        *(element("bt", n, hex(a), "ra" if n else "pc") for n, a in enumerate(chain.stack(bias))),
        element("data", hex(bias + start_of("prog", "steps"))),
    ])  # fmt: skip
