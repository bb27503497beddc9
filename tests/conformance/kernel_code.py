"""Checks the Code: lines and the raw addresses of a kernel that was booted with KASLR."""

import json
import random
import re
from collections import Counter
from pathlib import Path

from conformance.kernel_profile import by_gnu
from corpus import kernel, peers, sampling
from corpus.commands import Command, answer_all
from testkit import answers

LISTED = re.compile(r"(?m)^ *(\w+):(\*?)\t([0-9a-f ]+?) *\t([^\t\n]+)")
ADDRESS_COUNT = 20_000


def code_against_decodecode(ours: Path) -> tuple[list[object], list[object]]:
    """Returns the instructions from each fault on. Before it, decodecode may be out of step."""
    found: list[object] = []
    expected: list[object] = []
    console = (kernel.profiled() / "console").read_text()
    for line in sorted(set(re.findall(r"Code: .*<.*\n", console))):
        listed = json.loads(answer_all([ours, "--annotate", "--json"], line.encode()))
        rows = [(i["trapping"], i["bytes"], i["text"].split()[0]) for i in listed["instructions"]]
        rows = rows[[row[0] for row in rows].index(True) :]
        output = answer_all(peers.decodecode(), line.encode()).decode()
        theirs = LISTED.findall(output.partition("Code starting with")[2])[: len(rows)]
        # objdump puts the bytes after the seventh on a line of their own.
        found.append([(code[:20], name) for _, code, name in rows])
        expected.append([(code, text.split()[0]) for _, _, code, text in theirs])
    return found, expected


def raw_addresses_against_gnu(ours: Path) -> tuple[list[list[str]], list[list[str]]]:
    """GNU is asked the symbol and offset that each address was made from."""
    table = kernel.profiled() / "kallsyms"
    rows = sorted(kernel.symbols_in(table))
    counts = Counter(line.split()[2] for line in table.open())
    functions = [
        (start, end - start, name, module)
        for (start, name, module), (end, _, next_module) in zip(rows, rows[1:], strict=False)
        if counts[name] == 1 and module == next_module != "bpf" and 16 <= end - start < 1 << 16
    ]
    chance = random.Random(sampling.SEED)
    queries: dict[str, dict[str, int]] = {}
    for start, size, name, module in chance.choices(functions, k=ADDRESS_COUNT):
        offset = chance.randrange(size // 2)
        queries.setdefault(module, {})[f"{name}+{offset:#x}"] = start + offset
    known = {
        queries[module][query]: places
        for module in queries
        for query, places in by_gnu(module, sorted(queries[module])).items()
        if places[-1][-1].isdigit() and not places[-1].endswith(":0")
    }
    command: Command = [ours, "-afis", f"--kallsyms={table}"]
    command = [*command, f"--debug-file-directory={kernel.debug_root()}"]
    output = answers.parse(answer_all(command, sampling.address_lines(list(known))))
    found = [[frame.location.split(" (")[0] for frame in reversed(answer)] for answer in output]
    return found, list(known.values())
