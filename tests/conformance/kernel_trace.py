"""Compares --annotate with faddr2line on a real kernel's call traces."""

import re
from pathlib import Path

from corpus import inputs, kernel, peers
from corpus.commands import answer_all, output_of
from corpus.program import annotate_kernel_log

ADDED = re.compile(r" +-> (?:\(inlined by\) )?(.*)")


def by_faddr2line(binary: Path, name: str, offset: int) -> list[str]:
    """Without the size, faddr2line answers also where the call is in a function's last bytes."""
    script = peers.kernel_scripts() / "faddr2line"
    output = output_of([script, binary, f"{name}+{offset:#x}"])
    frames = re.findall(r"(?m)^ ?(?:\(inlined by\) )?(\S+ at \S+)", output)
    return [re.sub(r" at .*/", " at ", frame) for frame in frames]


def trace_against_faddr2line(ours: Path) -> tuple[list[list[str]], list[list[str]]]:
    """Returns our frames for each entry of the real log, and faddr2line's at its call."""
    log = kernel.kernel_trace().read_bytes()
    output = answer_all([*annotate_kernel_log(ours), "-s"], log).decode()
    found: dict[str, list[str]] = {}
    expected: dict[str, list[str]] = {}
    frames: list[str] = []
    for line in output.splitlines():
        if added := ADDED.fullmatch(line):
            frames.append(added[1].split(" (discriminator")[0])
        elif "Code: " in line:
            frames = []
        elif entry := kernel.KERNEL_FRAME.search(line):
            frames = found[entry[0]] = []
            binary = inputs.xfs_module() if entry[4] else inputs.vmlinux()
            call = int(entry[2], 16) - ("RIP:" not in line)
            if entry[0] not in expected:
                expected[entry[0]] = by_faddr2line(binary, entry[1], call)
    return list(found.values()), list(expected.values())
