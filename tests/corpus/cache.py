"""Keeps what is slow to fetch or to make between runs."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from corpus.commands import progress

CACHE = Path(
    os.environ.get("ADDR2LINE_BENCH_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    / "fast-addr2line-development"
).absolute()


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """Returns a folder of the cache, which `make` fills if it is new."""
    folder = CACHE / name
    if not folder.exists():
        progress(f"preparing {folder}")
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            partial = Path(scratch) / name
            partial.mkdir()
            make(partial)
            partial.rename(folder)
    return folder
