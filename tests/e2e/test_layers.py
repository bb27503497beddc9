"""scripts/check-layers accepts the sources, and notices each way of breaking their layers."""

import shutil
import subprocess

import pytest
from harness import PATIENCE, ROOT


def check_layers(folder):
    command = [ROOT / "scripts/check-layers", folder]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)


def test_the_sources_keep_to_their_layers():
    result = check_layers(ROOT / "src")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("file", "line", "complaint"),
    [
        ("cli/gnu/gnu.c", '#include "modules/module.h"', "must not reach modules"),
        ("cli/gnu/gnu.c", '#include "cli/llvm/syntax.h"', "gnu must not reach llvm"),
        ("cli/printer.c", '#include "logs/scanner.h"', "cli must not reach logs"),
        ("symbolizer/symbolizer.h", '#include "format/object.h"', "must not reach format"),
        ("modules/binaries.c", '#include "format/format.h"', "must not reach format-insides"),
        ("source/resolver.c", '#include "format/index/index.h"', "must not reach index-format"),
        ("dwarf/unit.c", "#include <bfd.h>", "dwarf must not reach libbfd"),
        ("source/resolver.c", 'const char *advice = "give --search";', "may name a flag"),
        ("symbols/symbols.c", "int number = EM_ARM;", "may test for a machine"),
        ("indexer/save.c", "void f(void) { exit(1); }", "may print or exit"),
    ],
)
def test_a_breach_is_noticed(file, line, complaint, tmp_path):
    shutil.copytree(ROOT / "src", "src", copy_function=shutil.copyfile)
    with open(f"src/{file}", "a") as source:
        source.write(f"{line}\n")
    result = check_layers(tmp_path / "src")
    assert result.returncode == 1
    assert complaint in result.stderr
