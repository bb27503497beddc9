"""Generated programs crash at known lines, and their backtraces are annotated."""

from pathlib import Path

import pytest
from harness import ADDR2LINE, need

from testkit import crashes


@pytest.mark.parametrize("seed", range(2 * len(crashes.COMPILERS)))
def test_no_frame_is_wrong_that_the_log_could_expose(seed):
    need("clang")
    counts = +crashes.count_errors(Path(ADDR2LINE), seed, Path.cwd())
    assert counts.keys() <= crashes.ALLOWED_COUNTS, counts
