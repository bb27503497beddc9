"""Runs a job under callgrind, cut off from all that would make its count vary."""

import fcntl
import itertools
import os
import re
import resource
import select
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from bench.budgets.jobs import ENVIRONMENT, Job

PATIENCE = 120  # seconds; only to keep a hang from blocking CI
PROFILE = "callgrind.out"
# More than the program can answer before it waits for us, and fewer than a pipe holds.
REQUESTS_AHEAD = 8


class JobFailed(Exception):
    pass


def find_valgrind() -> str | None:
    """Debian's `valgrind` is a script that adds to the environment and to the library path."""
    return shutil.which("valgrind.bin") or shutil.which("valgrind")


def obstacle() -> str | None:
    """Says what keeps this x86-64 machine from counting as others do."""
    if not find_valgrind():
        return "valgrind is not installed; scripts/install-packages budgets installs it"
    # Valgrind shows one and the same processor wherever there is AVX2, so glibc and ISA-L choose
    # the same routines.
    if "avx2" not in Path("/proc/cpuinfo").read_text().split():
        return "this processor has no AVX2"
    return None


def use_one_processor() -> None:
    """The program then starts no workers, whose shares of the work would vary."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


@contextmanager
def running(job: Job, folder: Path, stdin: IO[bytes], stdout: IO[bytes]) -> Iterator[None]:
    """Hands the streams over to the program, which must then succeed in silence."""
    valgrind = [str(find_valgrind()), "-q", "--tool=callgrind", "--vgdb=no"]
    command = [*valgrind, f"--callgrind-out-file={PROFILE}", "./addr2line", *job.arguments]
    messages = folder / "messages"
    with stdin, stdout, messages.open("wb") as stderr:
        process = subprocess.Popen(
            command,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=folder,
            env=ENVIRONMENT,
            preexec_fn=use_one_processor,
        )
    try:
        yield
        if process.wait(PATIENCE) != 0 or messages.stat().st_size > 0:
            raise JobFailed(f"exit status {process.returncode}")
    except (JobFailed, subprocess.TimeoutExpired, BrokenPipeError) as problem:
        said = messages.read_text(errors="replace")[:2000]
        raise JobFailed(f"{problem}\n{said}".rstrip()) from None
    finally:
        process.kill()
        process.wait()


def check_output(output: bytes, expected: str) -> None:
    lines = output.decode(errors="replace").splitlines(keepends=True)
    for found, right in itertools.zip_longest(lines, expected.splitlines(keepends=True)):
        if found != right:
            raise JobFailed(f"wrong output: {found or ''!r} instead of {right or ''!r}")


def run_at_once(job: Job, folder: Path) -> None:
    """Unlike a pipe, a file gives the same amount to each read in every run."""
    requests, replies = folder / "requests", folder / "replies"
    requests.write_text("".join(job.requests))
    with running(job, folder, requests.open("rb"), replies.open("wb")):
        pass
    check_output(replies.read_bytes(), "".join(job.replies))


def packet_pipe() -> tuple[IO[bytes], IO[bytes]]:
    """Each read of it returns what one write sent."""
    reader, writer = os.pipe2(os.O_DIRECT | os.O_CLOEXEC)
    return open(reader, "rb", buffering=0), open(writer, "wb", buffering=0)


def receive(replies: IO[bytes]) -> bytes:
    if not select.select([replies], [], [], PATIENCE)[0]:
        raise JobFailed("the program stopped answering")
    return replies.read(select.PIPE_BUF)


def run_round_trips(job: Job, folder: Path) -> None:
    """A program that waits for a request spins for a time, and not for a number of instructions.
    So requests are sent ahead, each as a packet, and the pipe of replies holds only one: however
    late we are, the program blocks in a write before it runs out of requests."""
    stdin, requests = packet_pipe()
    replies, stdout = packet_pipe()
    fcntl.fcntl(stdout, fcntl.F_SETPIPE_SZ, resource.getpagesize())
    unsent = iter(job.requests)

    def send_next() -> None:
        if request := next(unsent, None):
            requests.write(request.encode())
        else:
            requests.close()

    for _ in range(REQUESTS_AHEAD):
        send_next()
    with requests, replies, running(job, folder, stdin, stdout):
        for reply in job.replies:
            output = b""
            while output.count(b"\n") < reply.count("\n") and (packet := receive(replies)):
                output += packet
            if output.startswith(reply.encode()) and len(output) > len(reply):
                raise JobFailed("the program read ahead, so these were no round trips")
            check_output(output, reply)
            send_next()
        check_output(receive(replies), "")


def count_instructions(program: Path, job: Job, folder: Path) -> int:
    """Counts from the dynamic loader's first instruction. The profile stays in the folder."""
    link = folder / "addr2line"  # The program's own path must not count.
    link.unlink(missing_ok=True)
    link.symlink_to(program)
    (folder / PROFILE).unlink(missing_ok=True)
    run = run_round_trips if len(job.requests) > 1 else run_at_once
    run(job, folder)
    total = re.search(rb"^totals: (\d+)$", (folder / PROFILE).read_bytes(), re.MULTILINE)
    if not total:
        raise JobFailed("callgrind has no count; is the program a script?")
    return int(total[1])
