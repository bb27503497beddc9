"""Compares ./addr2line with GNU 2.46 and LLVM 22 on real binaries and under real clients."""

import bisect
import operator
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from conformance import (
    coverage,
    formats,
    kernel_code,
    kernel_profile,
    kernel_sizes,
    kernel_trace,
    llvm,
    saved_index,
    variables,
)
from corpus import inputs, peers, sampling
from corpus.cache import cached
from corpus.commands import Command, answer_all, path_with_addr2line
from corpus.program import OURS
from testkit import answers, crashes, split

ADDRESS_COUNT = 100_000
WINDOWS_ROOT = re.compile(r"[A-Za-z]:[/\\]|\\\\")


def same_path(ours: str, gnus: str) -> bool:
    """Allows the two cases in which GNU puts a directory before a path that needs none."""
    if not gnus.endswith(f"/{ours}"):
        return ours == gnus
    extra = gnus.removesuffix(ours)
    repeats_directory_0 = not extra.startswith("/") and ours.startswith(extra)
    return repeats_directory_0 or WINDOWS_ROOT.match(ours) is not None


def same_words(ours: str, gnus: str) -> bool:
    """Compares lines of output, in which any word may be a path."""
    return ours == gnus or all_same(same_path, ours.split(" "), gnus.split(" "))


def all_same(same: Callable[[str, str], bool], ours: Sequence[str], gnus: Sequence[str]) -> bool:
    return len(ours) == len(gnus) and all(map(same, ours, gnus))


def same_locations(ours: Sequence[str], gnus: Sequence[str]) -> bool:
    return all_same(same_path, ours, gnus)


def report(
    what: str,
    ours: Sequence[object],
    theirs: Sequence[object],
    same: Callable[[Any, Any], bool] = operator.eq,
) -> bool:
    differing = [i for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if not same(a, b)]
    count = len(differing) + abs(len(ours) - len(theirs))
    passed = count == 0 and len(ours) > 0
    print(f"{'ok  ' if passed else 'FAIL'} {what}: {count} of {len(theirs)} differ", flush=True)
    for index in differing[:3]:
        print(f"     #{index}\n       ours:   {ours[index]}\n       theirs: {theirs[index]}")
    return passed


def check_coverage(name: str, binary: Path) -> bool:
    """Wherever GNU has a line for live code, we have one."""
    found: list[str] = []
    wanted: list[str] = []
    for flags, addresses in coverage.draw(binary):
        queries = sampling.address_lines(addresses)
        arguments: Command = ["-a", "-e", binary, *flags]
        ours = coverage.with_lines(answer_all([OURS, *arguments], queries))
        gnus = coverage.with_lines(peers.reference_output([peers.gnu_246(), *arguments], queries))
        for address in sorted(gnus):
            wanted.append(" ".join([*flags, address]))
            found.append(wanted[-1] if address in ours else "no line")
    return report(f"{name}, addresses for which GNU 2.46 has a line", found, wanted)


def check_one_name(name: str, binary: Path, found: dict[int, answers.Answer]) -> bool:
    """A function has the same name as a caller that it has as the innermost frame."""
    starts = [function.start for function in sampling.functions_of(binary)]
    outermost = [(bisect.bisect_right(starts, a), frames) for a, frames in found.items()]
    alone = {index: frames[0].function for index, frames in outermost if len(frames) == 1}
    callers = [(i, frames[-1].function) for i, frames in outermost if frames[1:] and i in alone]
    expected = [(index, alone[index]) for index, _ in callers]
    return report(f"{name}, names of callers against innermost frames", callers, expected)


def check_bytes(name: str, binary: Path, section: str | None = None) -> bool:
    queries = sampling.address_lines(sampling.draw_addresses(binary, ADDRESS_COUNT, section))
    arguments: Command = ["-afi", "-e", binary, *(["-j", section] if section else [])]
    ours = answer_all([OURS, *arguments], queries)
    gnus = peers.reference_output([peers.gnu_246(), *arguments], queries)
    our_lines, gnu_lines = (o.decode(errors="surrogateescape").split("\n") for o in (ours, gnus))
    same = report(f"{name}, output lines against GNU 2.46", our_lines, gnu_lines, same_path)
    return check_coverage(name, binary) and same


def check_parts(name: str, binary: Path) -> bool:
    """Outside C, GNU's names depend on earlier queries, so names are compared with LLVM's."""
    addresses = sampling.draw_addresses(binary, ADDRESS_COUNT)
    queries = sampling.address_lines(addresses)
    arguments: Command = ["-afi", "-e", binary]
    ours = answers.parse(answer_all([OURS, *arguments], queries))
    results = [
        check_coverage(name, binary),
        check_one_name(name, binary, dict(zip(addresses, ours, strict=True))),
    ]
    for what, tool, part, same in (
        ("locations against GNU 2.46", peers.gnu_246(), answers.locations, same_locations),
        ("inlined names against LLVM 22", peers.llvm_22(), answers.inlined_names, operator.eq),
    ):
        theirs = answers.parse(peers.reference_output([tool, *arguments], queries))
        results.append(report(f"{name}, {what}", [*map(part, ours)], [*map(part, theirs)], same))

    order = random.Random(sampling.SEED).sample(range(ADDRESS_COUNT), ADDRESS_COUNT)
    queries = sampling.address_lines([addresses[i] for i in order])
    shuffled = answers.parse(answer_all([OURS, *arguments], queries))
    results.append(report(f"{name}, answers after shuffling", shuffled, [ours[i] for i in order]))
    return all(results)


def check_client(name: str, command: Command, evidence: str, stdin: str = "") -> bool:
    """The client must print the same with either program first on PATH, including `evidence`."""
    outputs = []
    for program in (OURS, peers.gnu_246()):
        with tempfile.TemporaryDirectory() as folder:
            env = path_with_addr2line(program, Path(folder))
            result = subprocess.run(
                command, input=stdin, env=env, capture_output=True, text=True, check=True
            )
        outputs.append(result.stdout)
    if evidence not in outputs[0]:
        print(f"FAIL {name}: no '{evidence}' in:\n{outputs[0][:2000]}")
        return False
    ours, gnus = (output.splitlines() for output in outputs)
    return report(f"{name}, output lines against GNU 2.46", ours, gnus, same_words)


def oops_entries(binary: Path, names: Sequence[str]) -> list[str]:
    sizes = {function.name: function.size for function in sampling.functions_of(binary, ".text")}
    # The kernel takes a function to reach the next one, which starts at a multiple of 16.
    return [
        f"{n}+{sizes[n] * k // 4:#x}/{sizes[n] + 15 & -16:#x}" for n in names for k in (1, 2, 3)
    ]


def check_kernel_scripts() -> bool:
    scripts, vmlinux, module = peers.kernel_scripts(), inputs.vmlinux(), inputs.xfs_module()
    in_kernel = oops_entries(vmlinux, ["vfs_read", "__schedule"])
    in_module = oops_entries(module, ["xfs_iget"])
    trace = "".join(f"[   12.345678]  {entry}\n" for entry in in_kernel)
    trace += "".join(f"[   12.345679]  {entry} [xfs]\n" for entry in in_module)
    faddr2line = scripts / "faddr2line"
    decode: Command = [scripts / "decode_stacktrace.sh", vmlinux, "auto", module.parent]
    results = [
        check_client("faddr2line, vmlinux", [faddr2line, vmlinux, *in_kernel], "fs/read_write.c:"),
        check_client("faddr2line, xfs.ko", [faddr2line, module, *in_module], "xfs_icache.c:"),
        check_client("decode_stacktrace.sh", decode, "xfs_icache.c:", trace),
    ]
    return all(results)


def written_split(unit_count: int) -> Path:
    def build(folder: Path) -> None:
        split.write_program(folder / "program", unit_count)

    return cached(f"written-split-{unit_count}", build) / "program"


def check_many_dwo() -> bool:
    """There are more files than the 65,530 mappings that Linux allows a process by default."""
    units = sampling.shuffled(70_000)
    command: Command = [OURS, "-afis", "-e", written_split(len(units))]
    queries = sampling.address_lines([split.address_in(unit) for unit in units])
    result = subprocess.run(command, input=queries, capture_output=True, check=False)
    name = f"{len(units):,} .dwo files"
    if result.returncode != 0 or result.stderr:
        message = result.stderr.decode(errors="replace").partition("\n")[0]
        print(f"FAIL {name}: exit status {result.returncode}: {message}")
        return False
    expected = [split.answer_in(unit) for unit in units]
    return report(f"{name}, answers against their source", answers.parse(result.stdout), expected)


def check_dwz() -> bool:
    """dwz changes no answer, even with the declarations that it moves to partial units."""
    original = inputs.before_dwz()
    queries = sampling.address_lines(sampling.draw_addresses(original, ADDRESS_COUNT))
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "llvm-symbolizer")
        link.symlink_to(OURS)
        after, before = (
            answer_all([link, "--output-style=JSON", f"--obj={file}"], queries)
            .replace(bytes(file), b"")
            .splitlines()
            for file in (inputs.dwz_processed(), original)
        )
    return report("after dwz, answers against the file before", after, before)


def check_variables() -> bool:
    binaries = {
        "vmlinux": inputs.vmlinux(),
        "python3.11d": inputs.python_debug(),
        "libc": inputs.largest_debug_file("libc6-dbg"),
    }
    results = [
        report(f"{name}, variables against GNU 2.46", *variables.first_and_last_bytes(OURS, binary))
        for name, binary in binaries.items()
    ]
    return all(results)


def check_indexes() -> bool:
    binaries = {
        "vmlinux": inputs.vmlinux(),
        "xfs.ko": inputs.xfs_module(),
        "python3.11d": inputs.python_debug(),
        "libc": inputs.largest_debug_file("libc6-dbg"),
        "ceph-osd": inputs.ceph(),
        "Rust": inputs.rust_program(),
        "Go": inputs.go_program(),
        "after dwz": inputs.dwz_processed(),
    }
    with tempfile.TemporaryDirectory() as scratch:
        results = [
            report(f"{name}, index against file", *saved_index.digests(OURS, binary, Path(scratch)))
            for name, binary in binaries.items()
        ]
    return all(results)


def check_crashes() -> bool:
    """Prints the counts that docs/performance.md publishes."""
    results = []
    for target in crashes.TARGETS:
        counts: Counter[str] = Counter()
        for seed in range(400):
            with tempfile.TemporaryDirectory() as folder:
                counts.update(crashes.count_errors(OURS, seed, Path(folder), target))
        results.append(not crashes.exceeded_bounds(counts))
        verdict = "ok  " if results[-1] else "FAIL"
        print(f"{verdict} generated crashes, {target}: {dict(+counts)}", flush=True)
    return all(results)


CHECKS: dict[str, Callable[[], bool]] = {
    "vmlinux": lambda: check_bytes("vmlinux", inputs.vmlinux()),
    "xfs": lambda: check_bytes("xfs.ko", inputs.xfs_module(), ".text"),
    "python": lambda: check_bytes("python3.11d", inputs.python_debug()),
    "libc": lambda: check_bytes("libc", inputs.largest_debug_file("libc6-dbg")),
    "ceph": lambda: check_parts("ceph-osd", inputs.ceph()),
    "dwz": check_dwz,
    "rust": lambda: check_parts("Rust", inputs.rust_program()),
    "go": lambda: check_parts("Go", inputs.go_program()),
    "go-table": formats.check_go,
    "mach-o": formats.check_mach_o,
    "webassembly": formats.check_webassembly,
    "pdb": formats.check_pdb,
    "perf": lambda: check_client("perf script", inputs.perf_script_command(), "(inlined)"),
    "variables": check_variables,
    "index": check_indexes,
    "kernel-sizes": kernel_sizes.check_symbol_sizes,
    "kernel-trace": lambda: report(
        "a real trace, frames against faddr2line", *kernel_trace.trace_against_faddr2line(OURS)
    ),
    "kernel-profile": lambda: report(
        "a folded profile, stacks against GNU", *kernel_profile.profile_against_gnu(OURS)
    ),
    "kernel-code": lambda: report(
        "Code: lines, against decodecode", *kernel_code.code_against_decodecode(OURS)
    ),
    "kallsyms": lambda: report(
        "raw addresses under KASLR, against GNU", *kernel_code.raw_addresses_against_gnu(OURS)
    ),
    "kernel-scripts": check_kernel_scripts,
    "crashes": check_crashes,
    "llvm-vmlinux": lambda: llvm.check_styles(OURS, "vmlinux", inputs.vmlinux(), 20_000),
    "llvm-ceph": lambda: llvm.check_styles(OURS, "ceph-osd", inputs.ceph(), 1_000),
    "many-dwo": check_many_dwo,
}


def main() -> None:
    names = sys.argv[1:] or list(CHECKS)
    if not set(names) <= set(CHECKS):
        sys.exit(f"the checks are: {', '.join(CHECKS)}")
    results = [CHECKS[name]() for name in names]
    print(f"conformance: {sum(results)} passed, {len(results) - sum(results)} failed")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
