"""Crash logs for --annotate: a real kernel trace and its check, and large generated logs."""

import random
import re
from pathlib import Path

from bench import inputs, kernel

ADDED = re.compile(r" +-> (?:\(inlined by\) )?(.*)")
KERNEL_FRAME = re.compile(r"([\w.]+)\+(0x\w+)/(0x\w+)(?: \[(\w+)\])?")
SANITIZER_FRAME_COUNT = 100_000
QUIET_LOG_SIZE = 500_000_000


def debug_root() -> Path:
    return inputs.kernel_package() / "usr/lib/debug"


def annotate_kernel_log(ours: Path) -> inputs.Command:
    """It is told only where the debug package is, which it would know if that were installed."""
    return [ours, "--annotate", f"--debug-file-directory={debug_root()}"]


def module_trace() -> Path:
    """The part of the console's log that reports the corrupt file system."""

    def cut(folder: Path) -> None:
        text = kernel.kernel_trace().read_text()
        [trace] = re.findall(r"(?s)[^\n]*CRC error.*?</TASK>\n", text)
        (folder / "log").write_text(trace)

    return inputs.cached(f"trace-{inputs.vmlinux().name}", cut) / "log"


def by_faddr2line(binary: Path, name: str, offset: int) -> list[str]:
    """Without the size, faddr2line answers also where the call is in a function's last bytes."""
    script = inputs.kernel_scripts() / "faddr2line"
    output = inputs.output_of([script, binary, f"{name}+{offset:#x}"])
    frames = re.findall(r"(?m)^ ?(?:\(inlined by\) )?(\S+ at \S+)", output)
    return [re.sub(r" at .*/", " at ", frame) for frame in frames]


def trace_against_faddr2line(ours: Path) -> tuple[list[list[str]], list[list[str]]]:
    """Returns our frames for each entry of the real log, and faddr2line's at its call."""
    log = kernel.kernel_trace().read_bytes()
    output = inputs.answer_all([*annotate_kernel_log(ours), "-s"], log).decode()
    found: dict[str, list[str]] = {}
    expected: dict[str, list[str]] = {}
    frames: list[str] = []
    for line in output.splitlines():
        if added := ADDED.fullmatch(line):
            frames.append(added[1].split(" (discriminator")[0])
        elif entry := KERNEL_FRAME.search(line):
            frames = found[entry[0]] = []
            binary = inputs.xfs_module() if entry[4] else inputs.vmlinux()
            call = int(entry[2], 16) - ("RIP:" not in line)
            if entry[0] not in expected:
                expected[entry[0]] = by_faddr2line(binary, entry[1], call)
    return list(found.values()), list(expected.values())


def sanitizer_log() -> Path:
    """Reports of 20 frames each, at addresses drawn from the debug build of Python."""

    def write(folder: Path) -> None:
        binary = inputs.python_debug()
        lines = []
        for index, address in enumerate(inputs.draw_addresses(binary, SANITIZER_FRAME_COUNT)):
            if index % 20 == 0:
                lines.append("\nDirect leak of 24 byte(s) in 1 object(s) allocated from:\n")
            lines.append(f"    #{index % 20} {address:#x}  ({binary}+{address:#x})\n")
        (folder / "log").write_text("".join(lines))

    return inputs.cached("sanitizer-log", write) / "log"


def quiet_log() -> Path:
    """The kernel's boot messages, which are full of hexadecimal numbers, and a trace each 10 MB."""

    def write(folder: Path) -> None:
        lines = kernel.kernel_trace().read_text().splitlines(keepends=True)
        quiet = [line for line in lines if not KERNEL_FRAME.search(line)]
        block = "".join(random.Random(inputs.SEED).choices(quiet, k=150_000))[:10_000_000]
        block = block.rpartition("\n")[0] + "\n" + module_trace().read_text()
        (folder / "log").write_text(block * (QUIET_LOG_SIZE // len(block)))

    return inputs.cached("quiet-log", write) / "log"
