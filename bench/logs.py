"""Logs for timing --annotate: a real kernel trace, and large generated ones."""

import random
import re
from pathlib import Path

from corpus import inputs, kernel, sampling
from corpus.cache import cached

SANITIZER_FRAME_COUNT = 100_000
QUIET_LOG_SIZE = 500_000_000


def module_trace() -> Path:
    """The part of the console's log that reports the corrupt file system."""

    def cut(folder: Path) -> None:
        text = kernel.kernel_trace().read_text()
        [trace] = re.findall(r"(?s)[^\n]*CRC error.*?</TASK>\n", text)
        (folder / "log").write_text(trace)

    return cached(f"trace-{inputs.vmlinux().name}", cut) / "log"


def sanitizer_log() -> Path:
    """Reports of 20 frames each, at addresses drawn from the debug build of Python."""

    def write(folder: Path) -> None:
        binary = inputs.python_debug()
        lines = []
        for index, address in enumerate(sampling.draw_addresses(binary, SANITIZER_FRAME_COUNT)):
            if index % 20 == 0:
                lines.append("\nDirect leak of 24 byte(s) in 1 object(s) allocated from:\n")
            lines.append(f"    #{index % 20} {address:#x}  ({binary}+{address:#x})\n")
        (folder / "log").write_text("".join(lines))

    return cached("sanitizer-log", write) / "log"


def quiet_log() -> Path:
    """The kernel's boot messages, which are full of hexadecimal numbers, and a trace each 10 MB."""

    def write(folder: Path) -> None:
        lines = kernel.kernel_trace().read_text().splitlines(keepends=True)
        quiet = [line for line in lines if not kernel.KERNEL_FRAME.search(line)]
        block = "".join(random.Random(sampling.SEED).choices(quiet, k=150_000))[:10_000_000]
        block = block.rpartition("\n")[0] + "\n" + module_trace().read_text()
        (folder / "log").write_text(block * (QUIET_LOG_SIZE // len(block)))

    return cached("quiet-log", write) / "log"
