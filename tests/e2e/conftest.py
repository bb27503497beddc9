import pytest
from harness import ROOT, build

SANITIZER_STATUS = 99


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    suppressions = ROOT / "tests/e2e/leaks.supp"
    # ASan reads these too. Its own exit code, 1, would pass for one of ours.
    options = f"suppressions={suppressions}:print_suppressions=0:exitcode={SANITIZER_STATUS}"
    monkeypatch.setenv("LSAN_OPTIONS", options)
    for variable in ("ADDR2LINE_OPTIONS", "DEBUGINFOD_URLS", "GNUTARGET", "POSIXLY_CORRECT"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def program():
    """An ordinary PIE with DWARF 4, on which the system's GNU addr2line is right."""
    return build("gcc -O2 -gdwarf-4", "inlines.c")
