"""--context: which source it finds, and what a log cannot make us open or show."""

import json
import os
import re
import time
from pathlib import Path

import pytest
from harness import (
    ADDR2LINE,
    ask,
    conversation,
    native_only,
    run,
    sh,
    start_of,
    strip_to_debug_file,
    symbol_table,
    write,
)

SOURCE = "/* before */\nint f(void) { return 1; }\n/* after */\n"
SHOWN = "int f(void) { return 1; }"
SECRET = "one\nCANARY\nthree\n"


def library(source="a.c", compiler="gcc"):
    write(source, SOURCE)
    sh(f"{compiler} -g -gdwarf-5 -shared -fPIC -nostdlib {source} -o lib.so")
    return os.path.abspath("lib.so")


def pointing_at(path):
    """Returns a library whose DWARF names the path as its source."""
    write("evil.c", f'#line 2 "{path}"\nint f(void) {{ return 1; }}\n')
    sh("gcc -g -shared -fPIC -nostdlib evil.c -o lib.so && rm evil.c")
    return os.path.abspath("lib.so")


def frame(path, binary="lib.so"):
    return f"    #0 0x1 ({path}+{start_of(binary, 'f'):#x})\n"


def shown(arguments, stdin="", **options):
    """Returns the marked lines of source, and the warnings."""
    result = run(f"--context=0 {arguments}", stdin, **options)
    assert result.returncode == 0
    return re.findall(r"> +\d+ \| (.*)", result.stdout.decode()), result.stderr.decode()


def test_text_and_json():
    library()
    expected = ["        1 | /* before */", f"  >     2 | {SHOWN}", "        3 | /* after */"]
    assert ask("--context=5 -e lib.so f+0").splitlines()[1:] == expected
    [only] = json.loads(ask("--json --context=0 -e lib.so f+0"))["frames"]
    assert only["context"] == [{"line": 2, "text": SHOWN}]
    assert shown("--annotate", frame("./lib.so")) == ([SHOWN], "")

    Path("a.c").write_bytes(SOURCE.replace("\n", "\r\n").encode("utf-8-sig"))
    os.utime("a.c", (1, 1))
    assert ask("--context=1 -e lib.so f+0").split("\n")[1:-1] == expected
    sh("rm a.c; mkfifo a.c")
    assert shown("-e lib.so f+0") == ([], "")


@native_only
@pytest.mark.parametrize(
    "name",
    [
        "/proc/self/fd/3",
        "/dev/fd/3",
        "/dev/stdin",
        "/proc/self/cwd/lib.so",
        "/tmp/..//proc/./self/root{here}/lib.so",
        "/sys/..{here}/lib.so",
        "./link",
        "./chain/lib.so",
        "./upload",
        "./twin",
    ],
)
@pytest.mark.parametrize("flags", ["", "--search=."])
def test_a_log_has_neither_itself_nor_the_kernels_files_opened(name, flags):
    library()
    name = name.format(here=os.getcwd())
    line = frame(name)
    Path("upload").write_bytes(Path("lib.so").read_bytes() + f"\n{line}".encode())
    sh("ln -s /proc/self/fd/3 link; ln -s /proc/self/cwd hop; ln -s hop chain; ln upload twin")
    if flags:
        os.remove("lib.so")
    with open("upload") as log:
        command = f"-f -o trace -e trace=open,openat {ADDR2LINE} --annotate {flags} upload"
        output = run(command, None, tool="strace", preexec_fn=lambda: os.dup2(log.fileno(), 0))
    assert re.search(rb"-> \?\? \(.*\)\n$", output.stdout)
    assert not re.search(r'fd/3|stdin|lib\.so|link"|twin|/upload', Path("trace").read_text())


def test_a_binary_that_a_log_names_cannot_lead_there_either():
    library()
    line = frame("./lib.so")
    strip_to_debug_file("lib.so", "lib.debug")
    sh("mv lib.debug kept; ln -s /proc/self/cwd/kept lib.debug")
    assert "a.c:2" in ask("-e lib.so f+0")
    assert "f at ??:?" in ask("--annotate", line)
    assert "debug files is under /proc" in run("--cache=c --write-index -e lib.so").stderr.decode()


def test_the_users_own_choices_may_lie_there():
    library()
    assert "a.c:2" in ask("--annotate --search=/proc/self/cwd/", frame("/elsewhere/lib.so"))
    assert "a.c:2" in ask("--annotate -e /proc/self/cwd/lib.so", frame("/elsewhere/lib.so"))


@pytest.mark.parametrize(
    ("victim", "named", "reason"),
    [
        ("work/private.txt", "work/private.txt", "suffix"),
        ("work/private.txt", "work/link.c", "suffix"),
        ("outside.c", "outside.c", "outside"),
        ("outside.c", "work/../outside.c", "outside"),
        ("outside.c", "work/link.c", "outside"),
        ("work-too/a.c", "work-too/a.c", "outside"),
    ],
)
def test_a_binary_that_only_a_report_names_shows_only_sources_from_here(victim, named, reason):
    write(victim, SECRET)
    os.makedirs("work", exist_ok=True)
    os.symlink(os.path.abspath(victim), "work/link.c")
    binary = pointing_at(f"{os.getcwd()}/{named}")
    lines, warning = shown("--annotate", frame(binary) * 2, cwd="work")
    assert not lines and len(warning.splitlines()) == 1 and reason in warning
    result = run("--annotate --json --context=1", frame(binary), cwd="work")
    assert reason in json.loads(result.stdout)["frames"][0]["context_problem"]

    write("work/maps", f"11000-12000 r-xp 00001000 00:00 0 {binary}\n")
    lines, warning = shown(f"--maps=maps {0x10000 + start_of(binary, 'f'):x}", cwd="work")
    assert not lines and reason in warning
    assert shown(f"--annotate -e {binary}", frame(binary), cwd="work") == (["CANARY"], "")


def test_a_search_tree_counts_as_here():
    binary = library("project/a.c")
    os.mkdir("work")
    assert shown("--annotate --search=../project", frame(binary), cwd="work") == ([SHOWN], "")


@pytest.mark.parametrize(
    ("home", "flags", "decoy"),
    [
        ("mm/a.c", "", "tools/mm/a.c"),
        ("deep/linux/mm/a.c", "", "a.c"),
        ("renamed/a.c", "", "renamed/a.c.gz"),
        ("../tree/x/mm/a.c", "--search=../tree", "fs/a.c"),
    ],
)
def test_moved_sources_are_found_by_the_longest_end(home, flags, decoy):
    os.makedirs("old/build")
    binary = library("old/build/../linux/./mm/a.c")
    write(f"work/{decoy}", SECRET)
    os.renames("old/linux/mm/a.c", f"work/{home}")
    assert shown(f"{flags} -e {binary} f+0", cwd="work") == ([SHOWN], "")
    assert shown(f"{flags} --annotate", frame(binary), cwd="work") == ([SHOWN], "")


@pytest.mark.parametrize("home", ["a.c", "other/a.c"])
@pytest.mark.parametrize("compiler", ["gcc", "g++"])
def test_a_mere_namesake_is_not_shown(home, compiler):
    binary = library("old/a.c", compiler)
    address = next(start for start, size in symbol_table(binary).values() if size)
    write(f"work/{home}", SECRET)
    lines, warning = shown("--annotate", f"  #0 0x1 ({binary}+{address:#x})\n", cwd="work")
    assert not lines and "old/a.c is not shown: it is outside" in warning
    os.rename("old/a.c", "kept")
    lines, warning = shown(f"-e {binary} {address:x}", cwd="work")
    assert not lines and "nothing but its name" in warning
    os.rename("kept", f"work/{home}")
    assert shown(f"-e {binary} {address:x}", cwd="work") == ([SHOWN], "")


def test_a_tie_is_broken_only_by_a_checksum():
    for compiler, expected in (("gcc", []), ("clang", [SHOWN])):
        library("old/a.c", compiler)
        os.renames("old/a.c", "right/a.c")
        write("other/a.c", SECRET)
        lines, warning = shown("-e lib.so f+0")
        assert lines == expected and ("fits as well" in warning) == (not expected)


@pytest.mark.parametrize("way", ["-e lib.so", "-e index", "--cache=cache -e lib.so"])
def test_a_source_whose_checksum_differs_is_held_back(way):
    library(compiler="clang")
    ask("--write-index=index -e lib.so")
    ask("--cache=cache --write-index -e lib.so")
    os.utime("a.c", (time.time() + 9,) * 2)
    assert shown(f"{way} f+0") == ([SHOWN], "")
    write("a.c", SECRET)
    os.utime("a.c", (1, 1))
    lines, warning = shown(f"{way} f+0 f+1")
    assert not lines and warning.count("checksum differs") == 1


def test_each_unit_has_its_own_checksum_for_a_path():
    for name in "fg":
        write("a.c", f"int {name}(void) {{ return 1; }}\n")
        sh(f"clang -gdwarf-5 -c -fPIC a.c -o {name}.o")
    sh("gcc -shared -nostdlib f.o g.o -o lib.so")
    assert shown("-e lib.so f+0 g+0")[0] == ["int g(void) { return 1; }"]
    ask("--write-index=index -e lib.so")
    assert shown("-e index f+0")[0] == []


def test_without_a_checksum_a_newer_source_draws_a_remark():
    library()
    os.utime("a.c", (time.time() + 9,) * 2)
    lines, warning = shown("-e lib.so f+0 f+1")
    assert lines == [SHOWN] * 2 and warning.count("a.c is newer than lib.so") == 1


def test_a_source_is_read_again_after_a_pause():
    library()
    line = frame("./lib.so")
    with conversation("--annotate --context=0") as client:
        for value in "12":
            write("a.c", SOURCE.replace("1", value))
            sh("gcc -g -shared -fPIC -nostdlib a.c -o lib.so")
            client.send(line)
            assert [client.line() for _ in range(3)][2].endswith(f"return {value}; }}")


@pytest.mark.parametrize(("count", "padding", "reads"), [(300, 0, 300), (3, 33 << 20, 6)])
def test_sources_are_kept_while_they_fit(count, padding, reads):
    names = [f"f{n}" for n in range(count)]
    for name in names:
        write(f"{name}.c", f"/* {name} */\n" + " " * padding)
    write("all.c", "".join(f'#line 1 "{name}.c"\nvoid {name}(void) {{}}\n' for name in names))
    sh("gcc -g -shared -fPIC -nostdlib all.c -o lib.so")
    lines, log = shown("--explain -e lib.so", "".join(f"{name}+0\n" for name in names * 2))
    assert lines == [f"/* {name} */" for name in names * 2]
    assert log.count("source: found") == reads
