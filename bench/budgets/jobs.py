"""The jobs that have a budget: what the program is asked, and what it must answer."""

import functools
import random
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from testkit import typical

UNIT_COUNT = 200
BATCH_SIZE = 20_000
ROUND_TRIP_COUNT = 5_000
LOG_LINE_COUNT = 50_000

# The user's variables could change the counts. This one keeps memset and memcpy from using
# `rep`, which valgrind counts as an instruction for each byte.
ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-ERMS"}

# perf sends a comma after each address, and reads until the answer to it.
ANSWER_TO_MARKER = f"{0:#018x}\n??\n??:0\n"

# Logs are full of numbers and brackets that are no frames.
LOG_LINES = (
    "[{time:12.6f}] pci 0000:00:{byte:02x}.0: reg 0x10: [mem {word:#010x}-{word:#010x} pref]",
    "[{time:12.6f}] BIOS-e820: [mem {word:#018x}-{word:#018x}] reserved",
    "[{time:12.6f}] EXT4-fs (vda{byte}): mounted filesystem with ordered data mode.",
    "Mar  4 10:15:{second:02} host systemd[1]: Started session-{byte}.scope - Session {byte}.",
    "I0304 10:15:{second:02}.{micros:06} {byte} server.cc:214] request {word:x} took {byte} ms",
    '10.0.0.{byte} - - [04/Mar/2024:10:15:{second:02} +0000] "GET /items/{word} HTTP/1.1" 200 612',
    '{{"level":"info","ts":{time:.3f},"msg":"flushed table","id":"{word:08x}","rows":{micros}}}',
    "03-04 10:15:{second:02}.120  {byte}  {byte} D Manager: released buffer {word:#x} (pool #3)",
)


@dataclass(frozen=True)
class Job:
    arguments: Sequence[str]
    # The input and the right output, in one piece each or in one for each round trip.
    requests: Sequence[str]
    replies: Sequence[str]


class Inputs:
    """Makes the jobs' files in a folder, once a job needs them."""

    def __init__(self, program: Path, folder: Path) -> None:
        self.program = program
        self.folder = folder

    @functools.cached_property
    def binary(self) -> typical.Program:
        return typical.write_program(self.folder / "binary", UNIT_COUNT)

    @functools.cached_property
    def module(self) -> typical.Program:
        return typical.write_program(self.folder / "module", UNIT_COUNT, is_module=True)

    def index(self) -> str:
        command = [str(self.program), "--write-index=index", "-e", self.binary.path.name]
        subprocess.run(command, cwd=self.folder, env=ENVIRONMENT, check=True)
        return "index"

    def addresses(self, count: int) -> list[int]:
        """Draws from the bytes of all functions."""
        chance = random.Random(1)
        functions = self.binary.functions
        drawn = chance.choices(functions, [len(function) for function in functions], k=count)
        return [function[int(chance.random() * len(function))] for function in drawn]


def answer(program: typical.Program, address: int) -> str:
    frames = (f"{name}\n{location}\n" for name, location in program.answer_at(address))
    return f"{address:#018x}\n{''.join(frames)}"


def one_address(program: typical.Program) -> Job:
    """The address is in an inlined call, halfway through the file."""
    starts = program.starts
    address = next(a for a in starts[len(starts) // 2 :] if len(program.answer_at(a)) == 3)
    return Job(["-afi", "-e", program.path.name, f"{address:#x}"], [""], [answer(program, address)])


def batch_on(file: str, inputs: Inputs) -> Job:
    addresses = inputs.addresses(BATCH_SIZE)
    queries = "".join(f"{address:#x}\n" for address in addresses)
    return Job(
        ["-afi", "-e", file], [queries], ["".join(answer(inputs.binary, a) for a in addresses)]
    )


def round_trips(inputs: Inputs) -> Job:
    addresses = inputs.addresses(ROUND_TRIP_COUNT)
    return Job(
        ["-e", inputs.binary.path.name, "-a", "-i", "-f"],
        [f"{address:016x}\n,\n" for address in addresses],
        [answer(inputs.binary, address) + ANSWER_TO_MARKER for address in addresses],
    )


def quiet_log(_inputs: Inputs) -> Job:
    chance = random.Random(1)
    lines = []
    for number, pattern in enumerate(chance.choices(LOG_LINES, k=LOG_LINE_COUNT)):
        word = int(chance.random() * 2**32)
        times = {"time": number / 7, "second": number % 60, "micros": word % 10**6}
        lines.append(pattern.format(word=word, byte=word % 256, **times) + "\n")
    log = "".join(lines)
    return Job(["--annotate"], [log], [log])


JOBS: dict[str, Callable[[Inputs], Job]] = {
    "one-address": lambda inputs: one_address(inputs.binary),
    "module-address": lambda inputs: one_address(inputs.module),
    "batch": lambda inputs: batch_on(inputs.binary.path.name, inputs),
    "round-trips": round_trips,
    "index-batch": lambda inputs: batch_on(inputs.index(), inputs),
    "quiet-log": quiet_log,
}
