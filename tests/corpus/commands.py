"""Runs other programs, and says what is under way."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

Command = Sequence[str | Path]


def progress(message: str) -> None:
    print(f"... {message}", file=sys.stderr, flush=True)


def output_of(command: Command, cwd: Path | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def answer_all(command: Command, queries: bytes) -> bytes:
    return subprocess.run(command, input=queries, capture_output=True, check=True).stdout


def path_with_addr2line(program: Path, folder: Path) -> dict[str, str]:
    """Returns an environment in which `addr2line` is the program."""
    folder.mkdir(exist_ok=True)
    (folder / "addr2line").unlink(missing_ok=True)
    (folder / "addr2line").symlink_to(program.absolute())
    return {**os.environ, "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
