"""What is timed, and how our answers to it are checked."""

import bisect
import itertools
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import generated
from corpus import inputs, peers, sampling
from corpus.commands import Command
from testkit import answers

SYMBOL_COUNT = 200_000
QUERY_COUNT = 100_000


@dataclass(frozen=True)
class Workload:
    title: str
    binary: Path
    queries: bytes
    # "each": a process for each query, timed as their mean. Otherwise a mode of measure.c.
    mode: str = "batch"
    flags: str = "-afi"
    # Without any of these, the locations must be GNU 2.46's.
    expected_names: Sequence[str] | None = None
    expected_outermost: Sequence[str] | None = None
    expected_answers: Sequence[answers.Answer] | None = None
    # A variable's name must be its symbol, or the source name within that.
    expected_symbols: Sequence[str] | None = None

    def arguments(self) -> list[str | Path]:
        return [self.flags, "-e", self.binary]

    def is_answered_by(self, output: bytes) -> bool:
        found = answers.parse(output)
        if self.expected_answers:
            return found == self.expected_answers
        if self.expected_symbols:
            pairs = zip(found, self.expected_symbols, strict=True)
            return all(answer[0].function in symbol for answer, symbol in pairs)
        if self.expected_outermost:
            # A constructor or destructor has several names, which differ in one digit.
            names = zip((a[-1].function for a in found), self.expected_outermost, strict=True)
            return all(
                re.sub(r"([CD])\d", r"\1", a) == re.sub(r"([CD])\d", r"\1", b) for a, b in names
            )
        if self.expected_names:
            return [answer[0].function for answer in found] == self.expected_names
        command: Command = [peers.gnu_246(), self.flags.replace("C", ""), "-e", self.binary]
        expected = answers.parse(peers.reference_output(command, self.queries))
        return list(map(answers.locations, found)) == list(map(answers.locations, expected))


def does_the_work(output: bytes, ours: bytes) -> bool:
    """The one rule for a peer: it must name the innermost function or variable of most queries.
    Tools lay out and mangle names differently, so only a name's longest word is sought, as part of
    any word. The queries are in random order, so the first hundred stand for all."""
    names = [re.findall(r"\w+", answer[0].function) for answer in answers.parse(ours)[:100]]
    found = [max(name, key=len).encode() in output for name in names if name]
    return 2 * sum(found) > len(found)


def sampled(
    title: str, binary: Path, count: int, mode: str = "batch", flags: str = "-afi"
) -> Workload:
    queries = sampling.address_lines(sampling.draw_addresses(binary, count))
    return Workload(title, binary, queries, mode, flags)


def large_clang(work: str, count: int, mode: str, is_shuffled: bool = False) -> Workload:
    """GNU would take hours, so the outermost frames must be the functions that were drawn from."""
    binary = generated.large_clang_library(is_shuffled)
    functions = sampling.functions_of(binary)
    starts = [function.start for function in functions]
    addresses = sampling.draw_addresses(binary, count)
    return Workload(
        f"2 GB from clang, {work}",
        binary,
        sampling.address_lines(addresses),
        mode,
        expected_outermost=[functions[bisect.bisect_right(starts, a) - 1].name for a in addresses],
    )


def symbols(title: str, by_name: bool) -> Workload:
    indexes = random.Random(sampling.SEED).choices(range(SYMBOL_COUNT), k=QUERY_COUNT)
    names = [generated.symbol_name(index) for index in indexes]
    queries = sampling.address_lines([generated.start_of(index) + 20 for index in indexes])
    if by_name:
        queries = "".join(f"{name}+0x14\n" for name in names).encode()
    binary = generated.symbols_only(SYMBOL_COUNT)
    return Workload(title, binary, queries, expected_names=names)


def some_variables(name: str, binary: Path, count: int) -> Workload:
    """Asks the last byte of each."""
    drawn = sampling.draw_variables(binary, count)
    return Workload(
        f"{name}, {'one variable' if count == 1 else f'{count:,} variables'}",
        binary,
        sampling.address_lines([variable.address + variable.size - 1 for variable in drawn]),
        expected_symbols=[variable.name for variable in drawn],
    )


def kernel_symbols() -> Workload:
    """As a trace prints them: the size reaches the next function."""
    functions = sampling.functions_of(inputs.vmlinux(), ".text")
    wanted = {"vfs_read", "vfs_write", "__schedule", "path_mount"}
    pairs = [(f, after) for f, after in itertools.pairwise(functions) if f.name in wanted]
    queries = "".join(f"{f.name}+0x10/{after.start - f.start:#x}\n" for f, after in pairs)
    title = "vmlinux, one symbol+offset/size"
    return Workload(title, inputs.vmlinux(), queries.encode(), "each")


def in_module() -> Workload:
    binary = inputs.xfs_module()
    queries = sampling.address_lines(sampling.draw_addresses(binary, 8, ".text"))
    title = "xfs.ko, one address"
    return Workload(title, binary, queries, "each", "-afij.text")


def code_without_dwarf() -> Workload:
    """A static call's trampoline has only a symbol."""
    name = "__SCT__tp_func_sched_switch"
    start = next(f.start for f in sampling.functions_of(inputs.vmlinux()) if f.name == name)
    return Workload(
        "vmlinux, one address without DWARF",
        inputs.vmlinux(),
        sampling.address_lines([start]),
        expected_names=[name],
    )


def interleaved(unit_count: int) -> Workload:
    indexes = sampling.shuffled(unit_count * generated.FUNCTIONS_PER_UNIT)
    return Workload(
        f"{len(indexes):,} ranges in {unit_count:,} units, each asked",
        generated.interleaved(unit_count),
        sampling.address_lines([generated.start_of(index) + 20 for index in indexes]),
        expected_names=[generated.symbol_name(index) for index in indexes],
    )


def split_files(unit_count: int) -> Workload:
    binary = generated.compiled_split(unit_count)
    functions = sampling.functions_of(binary)
    asked = [functions[index] for index in sampling.shuffled(unit_count)]
    return Workload(
        f"{unit_count:,} compressed .dwo files, each asked",
        binary,
        sampling.address_lines([function.start for function in asked]),
        flags="-afis",
        expected_answers=[generated.compiled_split_answer(function.name) for function in asked],
    )


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "vmlinux-one": lambda: sampled("vmlinux, one address", inputs.vmlinux(), 8, "each"),
    "vmlinux-symbol": kernel_symbols,
    "vmlinux-no-dwarf": code_without_dwarf,
    "module-one": in_module,
    "vmlinux-batch": lambda: sampled("vmlinux, 100,000 addresses", inputs.vmlinux(), QUERY_COUNT),
    "vmlinux-pipe": lambda: sampled(
        "vmlinux, 10,000 round trips", inputs.vmlinux(), 10_000, "round-trips"
    ),
    "ceph-one": lambda: sampled("ceph-osd, one address", inputs.ceph(), 8, "each"),
    "ceph-batch": lambda: sampled("ceph-osd, 100,000 addresses", inputs.ceph(), QUERY_COUNT),
    "ceph-demangled": lambda: sampled(
        "ceph-osd, 100,000 with -C", inputs.ceph(), QUERY_COUNT, flags="-Cafi"
    ),
    "clang-one": lambda: large_clang("one address", 8, "each"),
    "clang-shuffled": lambda: large_clang("shuffled, one address", 8, "each", is_shuffled=True),
    "clang-pipe": lambda: large_clang("10,000 round trips", 10_000, "round-trips"),
    "vmlinux-variable": lambda: some_variables("vmlinux", inputs.vmlinux(), 1),
    "vmlinux-variables": lambda: some_variables("vmlinux", inputs.vmlinux(), 1000),
    "ceph-variable": lambda: some_variables("ceph-osd", inputs.ceph(), 1),
    "ceph-variables": lambda: some_variables("ceph-osd", inputs.ceph(), 1000),
    "small": lambda: sampled("small C program, one address", generated.small_program(), 8, "each"),
    "symbols": lambda: symbols("200,000 symbols, 100,000 addresses", by_name=False),
    "symbol-names": lambda: symbols("200,000 symbols, 100,000 symbol+offset", by_name=True),
    "ranges": lambda: interleaved(5000),
    "ranges-tenth": lambda: interleaved(500),
    "dwo": lambda: split_files(5000),
}
