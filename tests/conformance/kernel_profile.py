"""Compares --fold with GNU on a profile of a real kernel."""

import re
from collections import Counter
from pathlib import Path

from corpus import inputs, kernel, peers
from corpus.commands import answer_all, output_of
from testkit import answers

ENTRY = re.compile(r"\t *\w+ ([\w.]+)\+(0x\w+) \(\[(?:kernel\.kallsyms|(\w+))\]\)")
INTERRUPTING = re.compile(r"asm_(exc_|sysvec_|common_interrupt)")


def by_gnu(module: str, queries: list[str]) -> dict[str, list[str]]:
    """Returns the locations of each query, from the outermost in."""
    binary = next(inputs.kernel_package().rglob(f"{module}.ko")) if module else inputs.vmlinux()
    # Asked by name, GNU loses a symbol's section, and may take a variable of that name.
    rows = re.findall(r"(?m)^(\w+) .* \.text\t\w+ (\S+)$", output_of(["objdump", "-t", binary]))
    starts = {name: int(value, 16) for value, name in rows}
    queries = [query for query in queries if query.partition("+")[0] in starts]
    parts = (query.partition("+") for query in queries)
    text = "".join(f"{starts[name] + int(offset, 16):x}\n" for name, _, offset in parts)
    flags = ["-afis", "-j", ".text"] if module else ["-afis"]
    output = peers.reference_output([peers.gnu_246(), *flags, "-e", binary], text.encode())
    return {
        query: [frame.location.split(" (")[0] for frame in reversed(answer)]
        for query, answer in zip(queries, answers.parse(output), strict=True)
    }


def kernel_parts() -> list[list[tuple[str, str, str]]]:
    """Returns each sample's lines in the kernel, each with its module and its query."""
    rows = kernel.symbols_in(kernel.profiled() / "kallsyms")
    symbols = Counter(name for _, name, _ in rows)
    # Run as root, perf prints a module's frames as the kernel's.
    modules = {name: module for _, name, module in rows}
    parts = []
    for sample in (kernel.profiled() / "profile").read_text().split("\n\n"):
        entries = [entry for entry in ENTRY.finditer(sample) if entry[3] != "vdso"]
        steps = [0, *(not INTERRUPTING.match(entry[1]) for entry in entries)]
        if entries and all(symbols[entry[1]] == 1 for entry in entries):
            pairs = zip(entries, steps, strict=False)
            parts.append(
                [(e[0], modules[e[1]], f"{e[1]}+{int(e[2], 16) - n:#x}") for e, n in pairs]
            )
    return parts


def profile_against_gnu(ours: Path) -> tuple[list[list[str]], list[list[str]]]:
    """Each sample gets a command of its own, by which its folded stack is found again."""
    parts = kernel_parts()
    modules = {module for part in parts for _, module, _ in part}
    assert "overlay" in modules
    known = {
        module: by_gnu(module, sorted({q for part in parts for _, m, q in part if m == module}))
        for module in modules
    }
    release = inputs.vmlinux().name.removeprefix("vmlinux-")
    text = f"# os release : {release}\n" + "".join(
        f"s{number:06} 1 1.0: 1 cpu-clock:\n" + "".join(f"{line}\n" for line, _, _ in part)
        for number, part in enumerate(parts)
    )
    command = [str(ours), "--fold=lines", "-s", f"--debug-file-directory={kernel.debug_root()}"]
    command.append(f"--kallsyms={kernel.profiled() / 'kallsyms'}")
    lines = answer_all(command, text.encode()).decode().splitlines()
    found, expected = [], []
    for line, part in zip(lines, parts, strict=True):
        if all(query in known[module] for _, module, query in part):
            found.append(re.findall(r":([^:;]+:\d+)_\[[ik]\]", line))
            places = (place for _, m, query in reversed(part) for place in known[m][query])
            expected.append([place for place in places if place[-1].isdigit()])
    return found, expected
