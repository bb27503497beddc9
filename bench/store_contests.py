"""A symbol server's work: many builds in one store, asked by their build IDs."""

import random
import re
from collections.abc import Callable
from pathlib import Path

from bench.contests import Contest, Entrant
from bench.generated import PLACEHOLDER, SOURCES
from corpus import peers, sampling
from corpus.cache import cached
from corpus.commands import output_of
from corpus.program import OURS, link_to

BUILD_COUNT = 5000


def build_id(number: int) -> bytes:
    return random.Random(number).randbytes(20)


def store_of_small_builds() -> Path:
    """Compiles one program, and gives each copy its own ID and its own name for the source."""

    def build(folder: Path) -> None:
        source = folder / f"build{PLACEHOLDER}.c"
        source.write_bytes((SOURCES / "programs/small.c").read_bytes())
        first_id = build_id(int(PLACEHOLDER))
        flags = ["-g", "-O2", f"-Wl,--build-id=0x{first_id.hex()}"]
        output_of(["gcc", *flags, "-o", "template", source.name], folder)
        template = (folder / "template").read_bytes()
        for number in range(BUILD_COUNT):
            digits = build_id(number).hex()
            path = folder / ".build-id" / digits[:2] / f"{digits[2:]}.debug"
            path.parent.mkdir(parents=True, exist_ok=True)
            copy = template.replace(first_id, build_id(number))
            path.write_bytes(copy.replace(PLACEHOLDER.encode(), b"%05d" % number))

    return cached(f"store-{BUILD_COUNT}", build)


def small_builds(scratch: Path) -> Contest:
    store = store_of_small_builds()
    numbers = sampling.shuffled(BUILD_COUNT)
    main = next(f for f in sampling.functions_of(store / "template") if f.name == "main")
    queries = scratch / "build-ids"
    queries.write_text(
        "".join(f"BUILDID:{build_id(n).hex()} {main.start + n % main.size:#x}\n" for n in numbers)
    )

    def check(output: bytes) -> bool:
        return [int(n) for n in re.findall(rb"main\n.*build(\d+)\.c:[1-9]", output)] == numbers

    option = f"--debug-file-directory={store}"
    return Contest(
        f"{BUILD_COUNT:,} small builds, each asked by `BUILDID:`",
        Entrant("ours", [link_to(OURS), option]),
        Entrant("llvm-symbolizer 22", [peers.llvm_symbolizer(), option]),
        check,
        queries,
    )


CONTESTS: dict[str, Callable[[Path], Contest]] = {"small-builds": small_builds}
