"""Measurements of this program alone: the trie, and memory over a long pipe."""

import random
import re
import subprocess
import threading
from pathlib import Path

from bench import generated
from bench.results import markdown
from corpus import inputs, sampling
from corpus.commands import Command, output_of


def trie_against_binary_search() -> str:
    rows = [["Ranges of", "Count", "Trie's size", "Trie", "Binary search"]]
    files = {
        "vmlinux": inputs.vmlinux(),
        "ceph-osd": inputs.ceph(),
        "5,000 generated units": generated.interleaved(5000),
    }
    for name, binary in files.items():
        runs = [output_of(["bench/trie_bench", binary]).split() for _ in range(5)]
        count, size, trie, search = (sorted(map(float, c))[2] for c in zip(*runs, strict=True))
        rows.append(
            [name, f"{count:,.0f}", f"{size / 2**20:.1f} MiB", f"{trie:.0f} ns", f"{search:.0f} ns"]
        )
    return markdown(rows)


def memory_over_a_long_pipe(program: Path) -> str:
    """Asks ten million random addresses of vmlinux's code, in one process."""
    functions = sampling.functions_of(inputs.vmlinux(), ".text")
    code = range(functions[0].start, functions[-1].start)
    generator = random.Random(sampling.SEED)
    rows = [["Queries"], ["Resident"], ["Of that, not mapped from files"]]
    command: Command = [program, "-afi", "-e", inputs.vmlinux()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        for millions in range(1, 11):
            queries = sampling.address_lines(generator.choices(code, k=1_000_000)) + b",\n"
            writer = threading.Thread(target=send, args=(process, queries))
            writer.start()
            for line in process.stdout:
                if line == b"0x0000000000000000\n":
                    break
            writer.join()
            if millions in (1, 2, 5, 10):
                status = Path(f"/proc/{process.pid}/status").read_text()
                sizes = dict(re.findall(r"(\w+):\s+(\d+) kB", status))
                rows[0].append(f"{millions} million")
                rows[1].append(f"{int(sizes['VmRSS']) / 1024:.0f} MiB")
                rows[2].append(f"{int(sizes['RssAnon']) / 1024:.0f} MiB")
    return markdown(rows)


def send(process: subprocess.Popen[bytes], data: bytes) -> None:
    assert process.stdin
    process.stdin.write(data)
    process.stdin.flush()
