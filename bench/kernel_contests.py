"""What a kernel's engineer asks beside addresses and traces."""

import random
import re
from collections.abc import Callable
from pathlib import Path

from bench.contests import Contest, Entrant, us
from corpus import inputs, kernel, peers, sampling
from corpus.commands import path_with_addr2line


def reverse(title: str, query: str, command: str) -> Contest:
    return Contest(
        f"`--reverse`, {title} of vmlinux",
        us("--reverse", "-e", inputs.vmlinux(), query),
        Entrant(
            f"gdb's `{command}`", ["gdb", "-batch", f"-ex={command} {query}", inputs.vmlinux()]
        ),
        lambda output: b"read_write.c:" in output,
    )


def pasted_frame(scratch: Path) -> Contest:
    [frame, *_] = re.findall(r" (\w+\+0x\w+/0x\w+)\n", kernel.kernel_trace().read_text())
    return Contest(
        "A pasted frame",
        us("-fip", "-e", inputs.vmlinux(), f"? {frame}"),
        Entrant(
            "faddr2line, GNU 2.46",
            [peers.kernel_scripts() / "faddr2line", inputs.vmlinux(), frame],
            path_with_addr2line(peers.gnu_246(), scratch / "gnu-for-faddr2line"),
        ),
        lambda output: f"{frame.partition('+')[0]} at ".encode() in output and b".c:" in output,
    )


def code_line(scratch: Path) -> Contest:
    log = scratch / "code-line"
    log.write_text(re.findall(r"Code: .*<.*\n", kernel.kernel_trace().read_text())[0])
    return Contest(
        "A `Code:` line",
        us("--annotate"),
        Entrant("decodecode", peers.decodecode()),
        lambda output: b"<-- trapping instruction" in output,
        log,
    )


def raw_addresses(scratch: Path, count: int) -> Contest:
    """No peer reads kallsyms, so they get a boot without KASLR, and no module's address."""
    table, queries = kernel.booted() / "kallsyms", scratch / f"raw-addresses-{count}"
    starts = [address for address, _, module in kernel.symbols_in(table) if not module]
    drawn = random.Random(sampling.SEED).choices(starts[: len(starts) // 2], k=count)
    queries.write_bytes(sampling.address_lines([address + 5 for address in drawn]))
    arguments: list[str | Path] = ["-afi", "-e", inputs.vmlinux()]
    return Contest(
        f"`--kallsyms`, {'one address' if count == 1 else f'{count:,} addresses'}",
        us(*arguments, f"--kallsyms={table}"),
        Entrant("elfutils 0.194, without KASLR", [peers.peer_tool("eu-addr2line"), *arguments]),
        lambda output: output.count(b"??:") <= count // 100,
        queries,
        other_rivals=[Entrant("gimli, without KASLR", [peers.gimli(), *arguments])],
    )


CONTESTS: dict[str, Callable[[Path], Contest]] = {
    "reverse-line": lambda _: reverse("one line", "fs/read_write.c:470", "info line"),
    "reverse-function": lambda _: reverse("one function", "rw_verify_area", "break"),
    "pasted-frame": pasted_frame,
    "code-line": code_line,
    "kallsyms-one": lambda scratch: raw_addresses(scratch, 1),
    "kallsyms-batch": lambda scratch: raw_addresses(scratch, 100_000),
}
