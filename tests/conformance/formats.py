"""Compares this program with the tools that read Mach-O, WebAssembly, PDB and Go's own table."""

import itertools
import os
import re
import shutil
import struct
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from corpus import formats, peers, sampling
from corpus.cache import cached
from corpus.commands import Command, answer_all, output_of
from corpus.program import OURS, index_of
from testkit import answers, golang

COUNT = 100_000
Rule = Callable[[int, answers.Answer, answers.Answer], bool]


def ask(tool: Path, binary: Path, addresses: Sequence[int]) -> list[answers.Answer]:
    run = answer_all if tool == OURS else peers.reference_output
    return answers.parse(run([tool, "-afi", "-e", binary], sampling.address_lines(addresses)))


def spelt_alike(answer: answers.Answer) -> list[tuple[str, str]]:
    return [
        (name, re.sub(r":\?$| \(discr.*", "", place).removesuffix(":0")) for name, place in answer
    ]


def renamed(answer: answers.Answer, outermost: str) -> answers.Answer:
    return (*answer[:-1], answer[-1]._replace(function=outermost))


def compare(
    what: str,
    addresses: Sequence[int],
    ours: Sequence[answers.Answer],
    theirs: Sequence[answers.Answer],
    rules: Mapping[str, Rule],
) -> bool:
    """Each rule is a row of "Differences from LLVM" in docs/compatibility.md."""
    tally: Counter[str] = Counter()
    unexplained = []
    for address, a, b in zip(addresses, ours, theirs, strict=True):
        if spelt_alike(a) != spelt_alike(b):
            rule = next((name for name, fits in rules.items() if fits(address, a, b)), None)
            tally.update([rule] if rule else [])
            unexplained += [] if rule else [f"{address:#x}\n       ours:   {a}\n       theirs: {b}"]
    print(f"{'FAIL' if unexplained else 'ok  '} {what}: {len(unexplained)} of {len(ours)} differ")
    for line in [*(f"and {count} where {rule}" for rule, count in tally.items()), *unexplained[:3]]:
        print(f"     {line}", flush=True)
    return not unexplained


def check_index(what: str, binary: Path, addresses: Sequence[int]) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        index = index_of(OURS, binary, Path(scratch))
        questions = [("--json", sampling.address_lines(addresses)), ("--all", b"")]
        passed = all(
            answer_all([OURS, flag, "-e", index], text)
            == answer_all([OURS, flag, "-e", binary], text)
            for flag, text in questions
        )
    print(f"{'ok  ' if passed else 'FAIL'} {what}, index against file", flush=True)
    return passed


def lacks_only_a_row(_address: int, ours: answers.Answer, theirs: answers.Answer) -> bool:
    return (
        theirs[0].location == "??:0"
        and spelt_alike(ours)[1:] == spelt_alike(theirs)[1:]
        and ours[0].function == theirs[0].function
    )


def check_dsym(name: str, binary: Path, architecture: str) -> bool:
    listing = output_of([peers.peer_tool("llvm-nm"), f"--arch={architecture}", binary])
    starts = {
        n.removeprefix("_"): a for a, n in re.findall(r"^(\w+) [tT] (.*)", listing, re.MULTILINE)
    }

    def is_alias(_address: int, ours: answers.Answer, theirs: answers.Answer) -> bool:
        same_start = starts.get(ours[-1].function, "ours") == starts.get(theirs[-1].function)
        return same_start and spelt_alike(ours) == spelt_alike(renamed(theirs, ours[-1].function))

    rules = {"the name is an alias": is_alias, "LLVM finds no row": lacks_only_a_row}
    addresses = formats.draw_addresses(binary, COUNT, architecture)
    sliced = Path(f"{binary}:{architecture}")
    ours, theirs = (ask(tool, sliced, addresses) for tool in (OURS, peers.llvm_22()))
    passed = compare(f"{name} against LLVM 22", addresses, ours, theirs, rules)
    return check_index(name, sliced, addresses) and passed


def check_mach_o() -> bool:
    universal = formats.dsym("ios-arm64_x86_64-simulator")
    results = [
        check_dsym("an iOS dSYM", formats.dsym(), "arm64"),
        check_dsym("a universal dSYM", universal, "x86_64"),
    ]
    return all(results)


def without_lost_ranges() -> Path:
    """wasm-opt puts 0 for a start or an end that it has lost. This makes such ranges empty."""

    def repair(folder: Path) -> None:
        data = bytearray(formats.webassembly().read_bytes())
        section = formats.section_of(formats.webassembly(), ".debug_info")
        listing = output_of([peers.peer_tool("llvm-dwarfdump"), formats.webassembly()])
        for entry in listing.split("\n\n"):
            if match := re.search(r"(?s)^(\w+):.*low_pc\s+\((\w+)\).*high_pc\s+\((0x\w+)\)", entry):
                offset, low, high = (int(number, 16) for number in match.groups())
                if low != 0 and high < 1 << 32:
                    continue
                at = data.index(struct.pack("<II", low, high - low), section.start + offset)
                struct.pack_into("<I", data, at + 4, 0)
        (folder / "ruby.wasm").write_bytes(data)

    return cached("ruby-wasm-repaired", repair) / "ruby.wasm"


def scopes_of(binary: Path) -> dict[str, list[range]]:
    scopes: dict[str, list[range]] = {}
    for entry in output_of([peers.peer_tool("llvm-dwarfdump"), binary]).split("\n\n"):
        if re.match(r"\w+: +DW_TAG_(subprogram|inlined)", entry):
            bounds = re.findall(
                r"(?:\[|low_pc\s+\()(0x\w+)(?:, |\)\s+\w+high_pc\s+\()(0x\w+)", entry
            )
            for name in re.findall(r'(?:origin|name)\s.*"(.*)"', entry):
                scopes.setdefault(name, []).extend(range(int(a, 16), int(b, 16)) for a, b in bounds)
    return scopes


def has_dwarfs_name(_address: int, ours: answers.Answer, theirs: answers.Answer) -> bool:
    """A name section has Rust's names demangled, and a number after a name that is taken."""
    name, their_name = ours[-1].function, theirs[-1].function
    is_same = re.fullmatch(rf"{re.escape(name)}\.\d+", their_name) or name.startswith(("_R", "_ZN"))
    return bool(is_same) and spelt_alike(ours) == spelt_alike(renamed(theirs, name))


def check_webassembly() -> bool:
    """LLVM counts from the code section, but names the outermost frame by a file offset."""
    binary, llvm = formats.webassembly(), peers.llvm_22()
    addresses = formats.draw_addresses(binary, COUNT)
    start = formats.code_of(binary).start
    lines = ask(llvm, without_lost_ranges(), [address - start for address in addresses])
    names = ask(llvm, binary, addresses)
    theirs = [renamed(a, b[-1].function) for a, b in zip(lines, names, strict=True)]
    ours = ask(OURS, binary, addresses)
    scopes = scopes_of(without_lost_ranges())

    def is_in_tangled_ranges(address: int, a: answers.Answer, b: answers.Answer) -> bool:
        """Our innermost frame has LLVM's line, and is of a scope that covers the address."""
        covers = any(address - start in extent for extent in scopes.get(a[0].function, []))
        return covers and len(a + b) > 2 and spelt_alike(a)[0][1] == spelt_alike(b)[0][1]

    rules = {
        "the name is DWARF's": has_dwarfs_name,
        "LLVM finds no row": lacks_only_a_row,
        "wasm-opt has made ranges overlap": is_in_tangled_ranges,
    }
    passed = compare("ruby.wasm against LLVM 22", addresses, ours, theirs, rules)
    return check_index("ruby.wasm", binary, addresses) and passed


def source_frames_by_llvm(binary: Path, addresses: Sequence[int]) -> list[answers.Answer]:
    llvm: Command = [peers.llvm_22(), "-ai", "--functions=short", "-e", binary]
    return answers.parse(answer_all(llvm, sampling.address_lines(addresses)))


def names(answer: answers.Answer) -> list[str]:
    return [frame.function for frame in answer]


NAMELESS: dict[str, Rule] = {
    "the address is in no function": lambda _, a, b: names(a) == ["??"] and names(b) == [""],
    "LLVM has no name for a thunk": lambda _, a, b: names(b) == [""] and a[0].location == "??:?",
}


def check_clangs_pdb(machine: str, level: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        binary, objects = Path(scratch, "prog.exe"), []
        for source in ("inlines.c", "members.cc"):
            objects.append(Path(scratch, f"{source}.obj"))
            flags = [f"--target={machine}-windows", level, "-g", "-gcodeview", "-gcolumn-info"]
            flags += ["-Dmain=main_of_c", "-Dport=port_of_c"] if source.endswith(".c") else []
            output_of(["clang", *flags, "-c", golang.SOURCE.with_name(source), "-o", objects[-1]])
        output_of(
            ["lld-link", "/debug", "/nodefaultlib", "/entry:main", f"/out:{binary}", *objects]
        )
        addresses = formats.code_of(binary)
        ours, theirs = ask(OURS, binary, addresses), source_frames_by_llvm(binary, addresses)

    def lacks_first_row(_address: int, a: answers.Answer, b: answers.Answer) -> bool:
        return len(a) > 1 and a[:-1] == b[:-1] and a[-1].location.endswith(".c:?")

    rules = {**NAMELESS, "clang wrote no row, and LLVM takes the next": lacks_first_row}
    return compare(f"clang {level} for {machine} against LLVM 22", addresses, ours, theirs, rules)


def check_pythons_pdb() -> bool:
    """LLVM misreads much of what Microsoft's compiler writes, so symbolic settles that."""
    binary = formats.python_for_windows()
    addresses = formats.draw_addresses(binary, COUNT)
    queries = sampling.address_lines(addresses)
    theirs = source_frames_by_llvm(binary, addresses)
    second = answers.parse(answer_all(formats.symbolic_on(binary.with_suffix(".pdb")), queries))
    settled = dict(zip(addresses, map(spelt_alike, second), strict=True))

    def is_settled(address: int, a: answers.Answer, b: answers.Answer) -> bool:
        """Of several rows at one address, symbolic takes the last, and LLVM and we the first."""
        ours = spelt_alike(a)
        outermost = (settled[address][-1], spelt_alike(b)[-1])
        return ours[:-1] == settled[address][:-1] and ours[-1] in outermost

    rules: dict[str, Rule] = {
        "LLVM loses inlined calls": lambda at, a, b: len(a) > len(b) and is_settled(at, a, b),
        "it takes another row": lambda at, a, b: names(a) == names(b) and is_settled(at, a, b),
        **NAMELESS,
    }
    passed = compare(
        "python313 against LLVM 22", addresses, ask(OURS, binary, addresses), theirs, rules
    )
    return check_index("python313", binary, addresses) and passed


def check_pdb() -> bool:
    builds = itertools.product(("i686", "x86_64", "aarch64"), ("-O0", "-O2"))
    results = [check_pythons_pdb(), *itertools.starmap(check_clangs_pdb, builds)]
    return all(results)


def check_go_tool() -> bool:
    """Go's tool gives the outermost name with the innermost line."""
    binary = formats.stripped_go()
    addresses = formats.draw_addresses(binary, COUNT)
    output = answer_all([formats.go_addr2line(), binary], sampling.address_lines(addresses))
    lines = re.sub(r"\[.*\]", "[...]", output.decode()).replace(":-1\n", ":?\n").splitlines()
    theirs = [(answers.Frame(*pair),) for pair in zip(lines[::2], lines[1::2], strict=True)]
    ours = [
        (answers.Frame(a[-1].function, a[0].location.replace("??", "")),)
        for a in ask(OURS, binary, addresses)
    ]
    passed = compare("traefik against go tool addr2line", addresses, ours, theirs, {})
    return check_index("traefik", binary, addresses) and passed


def check_go_runtime(flags: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copy(golang.SOURCE, folder)
        environment = {**os.environ, "CGO_ENABLED": "1", "CC": "gcc"}
        program = golang.build(formats.new_go(), flags, folder, environment)
        expected = golang.own_frames(program)
        ours = ask(OURS, program, list(expected))
    rules: dict[str, Rule] = {
        "the runtime hides a wrapper": golang.differs_by_wrappers,
        "it has no name for the first function": lambda _, a, b: renamed(a, "") == b,
    }
    what = f"Go 1.26 with {flags} against its runtime"
    return compare(what, list(expected), ours, list(expected.values()), rules)


def check_go() -> bool:
    builds = ["-ldflags=-s", "-buildmode=pie -ldflags=-s", "-ldflags='-s -linkmode=external'"]
    results = [check_go_tool(), *map(check_go_runtime, builds)]
    return all(results)
