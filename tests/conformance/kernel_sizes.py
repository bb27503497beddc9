"""Checks `symbol+offset/size` against what a running kernel reports."""

import bisect
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from corpus import inputs, kernel
from corpus.commands import Command, output_of
from corpus.program import OURS

PAGE_SIZE = 4096


@dataclass(frozen=True)
class Listed:
    """A text symbol as the running kernel sees it, with its address in the file."""

    name: str
    size: int
    address: int


def read_kallsyms() -> dict[str, list[tuple[int, str, str]]]:
    """Returns (address, type, name) by module. The kernel itself is ""."""
    listed: dict[str, list[tuple[int, str, str]]] = {}
    for line in (kernel.booted() / "kallsyms").read_text().splitlines():
        address, kind, name, *module = line.split()
        listed.setdefault("".join(module).strip("[]"), []).append((int(address, 16), kind, name))
    return listed


def text_symbols(
    rows: Sequence[tuple[int, str, str]], sections: Sequence[range] = ()
) -> list[Listed]:
    """A size reaches the next greater address, as in get_symbol_pos. Given the code sections of a
    module, it stops at the end of their last page, as in find_kallsyms_symbol."""
    ends = {address for address, _, _ in rows}
    if sections:
        ends.add(max(section.stop for section in sections) + PAGE_SIZE - 1 & -PAGE_SIZE)
    ordered = sorted(ends)
    found = []
    for address, kind, name in rows:
        following = bisect.bisect_right(ordered, address)
        if kind in "tTW" and following < len(ordered):
            base = next((section.start for section in sections if address in section), 0)
            found.append(Listed(name, ordered[following] - address, address - base))
    return found


def code_sections(module: str, file: Path) -> list[range]:
    """Returns where the module's code lies, without the initial code that has been freed."""
    pattern = rf"/sys/module/{module}/sections/(\S+):(\w+)"
    starts = dict(re.findall(pattern, (kernel.booted() / "sections").read_text()))
    headers = output_of(["objdump", "--section-headers", "--wide", file])
    return [
        range(int(starts[name], 16), int(starts[name], 16) + int(size, 16))
        for name, size in re.findall(r"^ *\d+ (\S+) +(\w+) .*CODE", headers, re.MULTILINE)
        if name in starts and not name.startswith(".init")
    ]


def check_file(file: Path, symbols: Sequence[Listed]) -> bool:
    """Symbols that share both name and size cannot be told apart, and must draw a warning."""
    addresses: dict[tuple[str, int], set[int]] = {}
    for symbol in symbols:
        addresses.setdefault((symbol.name, symbol.size), set()).add(symbol.address)
    queries = "".join(f"{name}+0/{size:#x}\n" for name, size in addresses)
    command: Command = [OURS, "--explain", "-a", "-e", file]
    result = subprocess.run(command, input=queries, capture_output=True, text=True, check=True)

    problems = [line for line in result.stderr.splitlines() if "another build" in line]
    answered = [int(line, 16) for line in result.stdout.splitlines()[::2]]
    for ((name, size), right), address in zip(addresses.items(), answered, strict=True):
        if address not in right:
            problems.append(f"{name}+0/{size:#x} gave {address:#x}")
    shared = {name for (name, _), right in addresses.items() if len(right) > 1}
    warned = set(re.findall(r"'(\S+)' is ambiguous", result.stderr))
    problems += [f"{name} is ambiguous, but drew no warning" for name in shared - warned]
    problems += [f"{name} is not ambiguous, but drew a warning" for name in warned - shared]

    passed = len(symbols) > 0 and not problems
    print(
        f"{'ok  ' if passed else 'FAIL'} {file.name}, sizes against /proc/kallsyms: "
        f"{len(problems)} of {len(symbols)} wrong, {len(shared)} names ambiguous",
        *(f"\n     {problem}" for problem in problems[:5]),
        flush=True,
    )
    return passed


def check_symbol_sizes() -> bool:
    """Asks for every text symbol of the running kernel and its modules as name+0/size."""
    listed = read_kallsyms()
    results = [check_file(inputs.vmlinux(), text_symbols(listed[""]))]
    for module in kernel.MODULES:
        file = next(inputs.kernel_package().rglob(f"{module}.ko"))
        results.append(check_file(file, text_symbols(listed[module], code_sections(module, file))))
    return all(results)
