"""What the tests of --annotate share."""

import re
from dataclasses import dataclass

from harness import ask, build, build_id, bytes_of, line_of, sh, start_of

ADDED = re.compile(r" +-> (.*)\n")


def added(log, flags=""):
    """Returns the added lines, having checked that the rest is the log."""
    output = ask(f"--annotate -s {flags}", log)
    assert ADDED.sub("", output) == log
    return [re.sub(r" \(discr.*", "", line) for line in ADDED.findall(output)]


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
