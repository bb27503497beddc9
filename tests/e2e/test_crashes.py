"""Generated programs crash at known lines, and their backtraces are annotated."""

from collections import Counter
from pathlib import Path

import pytest
from harness import ADDR2LINE, need

from testkit import crashes


@pytest.mark.parametrize("target", crashes.TARGETS)
def test_generated_crashes(target):
    for tool in ("clang", "llvm-objcopy", "aarch64-linux-gnu-gcc", "qemu-aarch64"):
        need(tool)
    counts = Counter()
    for seed in range(2 * len(crashes.COMPILERS)):
        counts.update(crashes.count_errors(Path(ADDR2LINE), seed, Path.cwd(), target))
    assert counts["frames"] > 80
    assert crashes.exceeded_bounds(counts) == []
