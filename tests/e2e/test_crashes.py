"""Generated programs crash at known lines, and their backtraces are annotated."""

from pathlib import Path

import pytest
from harness import ADDR2LINE, need

from testkit import crashes


@pytest.mark.parametrize("seed", range(2 * len(crashes.COMPILERS)))
def test_no_frame_is_wrong_that_the_log_could_expose(seed):
    need("clang")
    counts = +crashes.count_errors(Path(ADDR2LINE), seed, Path.cwd())
    # A change that moves no frame's code leaves no trace in a log without a build ID.
    hidden = {"frames", "libc frames", "statement added: wrong", "comment added: wrong"}
    assert counts.keys() <= hidden, counts
