"""Each interface on a small and a large input, against all the peers that do the same work."""

import functools
import json
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import interface_inputs as made
from bench.contests import Contest, Entrant, us
from corpus import formats, inputs, peers, sampling
from corpus.commands import Command, answer_all, output_of
from corpus.program import OURS, link_to
from testkit import answers

BATCH = 10_000
ELFUTILS, LLVM = "elfutils 0.194", "LLVM 22"


def locations(output: bytes) -> Sequence[object]:
    return [answers.short_locations(answer) for answer in answers.parse(output)]


@dataclass(frozen=True)
class Work:
    ours: Entrant
    rivals: dict[str, Command]
    queries: bytes
    # Returns an item for each answer. Ours must have the same items as the reference's.
    read: Callable[[bytes], Sequence[object]] = locations
    reference: Command | None = None  # if not the first rival


def readers_of(binary: Path, *names: str) -> dict[str, Command]:
    """Returns the peers of these names, or all of them."""
    tools = {
        LLVM: peers.llvm_22(),
        "GNU 2.46": peers.gnu_246(),
        ELFUTILS: peers.peer_tool("eu-addr2line"),
        peers.gimli_name(): peers.gimli(),
    }
    return {name: [tools[name], "-afi", "-e", binary] for name in names or tools}


def drawn(binary: Path, count: int) -> bytes:
    return sampling.address_lines(sampling.draw_addresses(binary, count))


def in_process(option: str, pid: int, count: int) -> Work:
    """Draws from the code of the program, and of a batch a quarter from the C library's."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    rows = re.findall(r"(\w+)-\w+ r-xp (\w+) .* (/.*)", maps)
    libc = next(row for row in rows if "/libc.so" in row[2])
    generator = random.Random(sampling.SEED)
    addresses = []
    for (start, offset, path), share in (rows[0], count - count // 4), (libc, count // 4):
        [text] = re.findall(r" \.text +(\w+) +\w+ +\w+ +(\w+)", output_of(["objdump", "-h", path]))
        first = int(start, 16) - int(offset, 16) + int(text[1], 16)
        addresses += generator.choices(range(first, first + int(text[0], 16)), k=share)
    generator.shuffle(addresses)
    rival: Command = [peers.peer_tool("eu-addr2line"), "-afi", option]
    return Work(us("-afi", option), {ELFUTILS: rival}, sampling.address_lines(addresses), innermost)


def innermost(output: bytes) -> Sequence[object]:
    """elfutils adds a column to each location, and words inlined frames differently."""
    plain = re.sub(rb"(?m)(:\d+):\d+$", rb"\1", output)
    return [answers.short_location(answer[0].location) for answer in answers.parse(plain)]


def live_process(program: Path, count: int, _scratch: Path) -> Work:
    pid = made.running(program)
    return in_process(f"--pid={pid}", pid, count)


def core(program: Path, count: int, scratch: Path) -> Work:
    pid = made.running(program)
    output_of(["gcore", "-o", scratch / "core", str(pid)])
    return in_process(f"--core={scratch}/core.{pid}", pid, count)


def as_json(binary: Path, count: int, _scratch: Path) -> Work:
    def read(output: bytes) -> Sequence[object]:
        return [
            [f.get("line") or f.get("Line") or 0 for f in item.get("frames", item.get("Symbol"))]
            for item in map(json.loads, output.splitlines())
        ]

    rival: Command = [peers.llvm_22(), "--output-style=JSON", "-fi", "-e", binary]
    return Work(us("--json", "-fi", "-e", binary), {LLVM: rival}, drawn(binary, count), read)


def with_context(binary: Path, count: int, _scratch: Path) -> Work:
    def read(output: bytes) -> Sequence[object]:
        marked = re.compile(rb"^(?:  > +\d+ \||\d+ *>:) (.*)", re.MULTILINE)
        return [marked.findall(block) for block in re.split(rb"(?m)^0x\w+$", output)[1:]]

    rival = [*readers_of(binary)[LLVM], "--print-source-context-lines=5"]
    return Work(us("--context=2", "-afi", "-e", binary), {LLVM: rival}, drawn(binary, count), read)


def all_rows(binary: Path, _count: int, _scratch: Path) -> Work:
    """No peer can list the addresses, so they are given them. elfutils is far too slow."""
    listed = re.findall(rb"(?m)^0x\w+\n", answer_all([OURS, "--all", "-a", "-e", binary], b""))
    rivals = readers_of(binary, LLVM, "GNU 2.46", peers.gimli_name())
    return Work(us("--all", "-afi", "-e", binary), rivals, b"".join(listed))


def data(binary: Path, count: int, _scratch: Path) -> Work:
    def read(output: bytes) -> Sequence[object]:
        return re.findall(rb"(?m)^\d+ \d+$", output)  # each start and size

    variables = random.Random(sampling.SEED).choices(sampling.variables_of(binary), k=count)
    queries = "".join(f'DATA "{binary}" {v.address + v.size - 1:#x}\n' for v in variables)
    rivals: dict[str, Command] = {LLVM: [peers.llvm_symbolizer()]}
    return Work(Entrant("ours", [link_to(OURS)]), rivals, queries.encode(), read)


def debug_map(binary: Path, count: int, scratch: Path) -> Work:
    """Only LLDB and dsymutil follow a debug map. dsymutil has no chance with a large one."""
    addresses = formats.draw_addresses(binary, count)
    (scratch / "lookups").write_text("".join(f"image lookup -a {a:#x}\n" for a in addresses))
    lldb = formats.conda_package("lldb", "lldb=21") / "bin/lldb"
    rivals: dict[str, Command] = {"LLDB 21": [lldb, "-x", "-b", "-s", scratch / "lookups", binary]}
    if binary == made.small_debug_map():
        script = '"$0" --flat -o "$1" "$2" && exec "$3" -afi -e "$1"'
        words = [peers.peer_tool("dsymutil"), scratch / "dsym", binary, peers.llvm_22()]
        rivals[f"dsymutil, {LLVM}"] = ["sh", "-c", script, *words]
    queries = sampling.address_lines(addresses)
    reference = readers_of(made.dsym_of(binary))[LLVM]
    return Work(us("-afi", "-e", binary), rivals, queries, reference=reference)


def dwz(binary: Path, count: int, _scratch: Path) -> Work:
    """LLVM and GNU lose what is in the shared file."""
    gimli = peers.gimli_name()
    rivals = readers_of(binary, gimli, ELFUTILS)
    rivals[gimli] = [*rivals[gimli], "--sup", binary.with_name("common")]
    return Work(us("-afi", "-e", binary), rivals, drawn(binary, count))


def object_file(binary: Path, count: int, _scratch: Path) -> Work:
    """gimli does not relocate."""
    rivals = readers_of(binary, LLVM, "GNU 2.46", ELFUTILS)
    rivals[ELFUTILS] = [*rivals[ELFUTILS], "-j", ".text"]
    queries = sampling.address_lines(sampling.draw_addresses(binary, count, ".text"))
    return Work(us("-afi", "-e", binary), rivals, queries)


def contest(
    title: str,
    make_work: Callable[[Path, int, Path], Work],
    make_input: Callable[[], Path],
    count: int,
    scratch: Path,
) -> Contest:
    """The tests account for each difference. Here a few in a hundred may differ."""
    work = make_work(make_input(), count, scratch)
    (scratch / "queries").write_bytes(work.queries)
    rival, *others = (Entrant(name, command) for name, command in work.rivals.items())

    def check(output: bytes) -> bool:
        found = work.read(output)
        expected = work.read(answer_all(work.reference or rival.command, work.queries))
        wrong = sum(a != b for a, b in zip(found, expected, strict=True))
        return len(found) == work.queries.count(b"\n") and wrong <= len(found) // 20

    return Contest(title, work.ours, rival, check, scratch / "queries", other_rivals=others)


# For each: its title, its work, the small input, and the large input with its name.
INTERFACES = {
    "pid": ("`--pid`", live_process, made.small_program, inputs.python_debug, "python3.11d"),
    "core": ("`--core`", core, made.small_program, inputs.python_debug, "python3.11d"),
    "json": ("`--json`", as_json, made.small_program, inputs.python_debug, "python3.11d"),
    "context": ("`--context`", with_context, made.small_program, made.go_pprof, "Go's pprof"),
    "data": ("`DATA`", data, made.small_program, inputs.python_debug, "python3.11d"),
    "map": ("A debug map", debug_map, made.small_debug_map, made.large_debug_map, "100 objects"),
    "dwz": ("A dwz file", dwz, made.small_dwz, inputs.dwz_processed, "from ceph"),
    "object": ("An object file", object_file, made.small_object, made.large_object, "googletest"),
}
CONTESTS: dict[str, Callable[[Path], Contest]] = {
    f"{name}-{size}": functools.partial(contest, f"{title}, {words}", work, subject, count)
    for name, (title, work, small, large, large_name) in INTERFACES.items()
    for size, words, subject, count in (
        ("small", "small, one address", small, 1),
        ("one", f"{large_name}, one address", large, 1),
        ("batch", f"{large_name}, {BATCH:,} addresses", large, BATCH),
    )
} | {
    "all-small": functools.partial(contest, "`--all`, small", all_rows, made.small_program, 0),
    "all-large": functools.partial(
        contest, "`--all`, python3.11d", all_rows, inputs.python_debug, 0
    ),
}
