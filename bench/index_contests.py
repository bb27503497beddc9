"""The saved index against LLVM's GSYM, and against itself."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import gsym, results
from bench.contests import Contest, Entrant, us
from corpus import inputs, peers, sampling
from corpus.commands import Command, answer_all, output_of
from corpus.program import OURS, index_of

BINARIES = {"vmlinux": inputs.vmlinux, "ceph": inputs.ceph}


@dataclass(frozen=True)
class Subject:
    name: str
    binary: Path
    scratch: Path

    def index(self) -> Path:
        return index_of(OURS, self.binary, self.scratch)

    def address(self) -> int:
        return sampling.draw_addresses(self.binary, 1)[0]

    def queries(self, name: str, addresses: list[int]) -> Path:
        (self.scratch / name).write_bytes(sampling.address_lines(addresses))
        return self.scratch / name

    def is_as_from_binary(self, queries: bytes, flags: str = "-afi") -> Callable[[bytes], bool]:
        expected = answer_all([OURS, flags, "-e", self.binary], queries)
        return lambda output: output == expected


def one_query(subject: Subject, what: str, query: str) -> Contest:
    """GSYM has no look-up by name, and no variables, so it always gets an address of code."""
    gsymutil: Command = [
        peers.peer_tool("llvm-gsymutil"),
        f"--address={subject.address():#x}",
        gsym.gsym_of(subject.binary),
    ]
    return Contest(
        f"{subject.name}'s index, one {what}",
        us("-afi", "-e", subject.index(), query),
        Entrant("llvm-gsymutil 22", gsymutil),
        subject.is_as_from_binary(f"{query}\n".encode()),
    )


def one_address(subject: Subject) -> Contest:
    return one_query(subject, "address", f"{subject.address():#x}")


def one_symbol(subject: Subject) -> Contest:
    functions = sampling.functions_of(subject.binary)
    return one_query(subject, "symbol+offset", f"{functions[len(functions) // 2].name}+1")


def one_variable(subject: Subject) -> Contest:
    return one_query(
        subject, "variable", f"{sampling.draw_variables(subject.binary, 1)[0].address:#x}"
    )


def through_cache(subject: Subject) -> Contest:
    cache = f"--cache={subject.scratch / 'cache'}"
    output_of([OURS, cache, "--write-index", "-e", subject.binary])
    query = f"{subject.address():#x}"
    return Contest(
        f"{subject.name}, one address through `--cache`",
        us(cache, "-afi", "-e", subject.binary, query),
        Entrant("ourselves, with `-e INDEX`", [OURS, "-afi", "-e", subject.index(), query]),
        subject.is_as_from_binary(f"{query}\n".encode()),
    )


def batch(subject: Subject, flags: str = "-afi") -> Contest:
    queries = subject.queries("batch", sampling.draw_addresses(subject.binary, 100_000))
    beside_gsym = gsym.gsym_of(subject.binary).with_suffix("")
    return Contest(
        f"{subject.name}'s index, 100,000 {'with -C' if 'C' in flags else 'addresses'}",
        us(flags, "-e", subject.index()),
        Entrant("llvm-addr2line 22 on GSYM", [peers.llvm_22(), flags, "-e", beside_gsym]),
        subject.is_as_from_binary(queries.read_bytes(), flags),
        queries,
    )


def round_trips(subject: Subject) -> Contest:
    count = 10_000
    queries = subject.queries("trips", sampling.draw_addresses(subject.binary, count))
    repeated = subject.queries("repeated", [subject.address()] * count)
    ours = us("-afi", "-e", subject.index())
    return Contest(
        f"{subject.name}'s index, {count:,} round trips",
        ours,
        Entrant("ourselves, on one address", ours.command, stdin=repeated),
        subject.is_as_from_binary(queries.read_bytes()),
        queries,
        "round-trips",
    )


def writing(subject: Subject) -> Contest:
    output = subject.scratch / "written"
    convert = gsym.convert_command(subject.binary, subject.scratch / "converted")
    return Contest(
        f"{subject.name}'s index, writing it",
        us(f"--write-index={output}", "-e", subject.binary),
        Entrant("llvm-gsymutil 22", convert),
        lambda _: output.read_bytes() == subject.index().read_bytes(),
    )


def sizes(scratch: Path) -> str:
    rows = [["File", "Its size", "Index", "GSYM"]]
    for name, find in BINARIES.items():
        files = (find(), index_of(OURS, find(), scratch), gsym.gsym_of(find()))
        rows.append([name, *(f"{file.stat().st_size / 1e6:.1f} MB" for file in files)])
    return results.markdown(rows)


def on_binary(make: Callable[[Subject], Contest], name: str, scratch: Path) -> Contest:
    return make(Subject(name, BINARIES[name](), scratch))


KINDS = {
    "one": one_address,
    "symbol": one_symbol,
    "variable": one_variable,
    "cache": through_cache,
    "batch": batch,
    "pipe": round_trips,
    "write": writing,
}

CONTESTS: dict[str, Callable[[Path], Contest]] = {
    f"{name}-index-{kind}": functools.partial(on_binary, make, name)
    for name in BINARIES
    for kind, make in KINDS.items()
}


CONTESTS["ceph-index-demangled"] = functools.partial(
    on_binary, functools.partial(batch, flags="-Cafi"), "ceph"
)
