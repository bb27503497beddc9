"""The program under the name llvm-symbolizer, against LLVM's own and under its clients."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    ADDR2LINE,
    PATIENCE,
    Conversation,
    as_lines,
    ask,
    build,
    build_id,
    by_build_id,
    bytes_of,
    cannot_run,
    line_of,
    need,
    poke_address,
    refusal,
    run,
    sh,
    start_of,
    strip_to_debug_file,
    symbol_table,
    write,
)
from logs import build_chain, element, markup_of

LLVM = "llvm-symbolizer"
OURS = "ours/llvm-symbolizer"
UNKNOWN = "??\n??:0:0\n\n"
GO_PATH = "/usr/share/gocode"


@pytest.fixture(autouse=True)
def link(in_scratch_folder, monkeypatch):
    Path("ours").mkdir()
    Path(OURS).symlink_to(ADDR2LINE)
    monkeypatch.delenv("LLVM_SYMBOLIZER_OPTS", raising=False)


def ours(arguments, stdin="", **options):
    return ask(arguments, stdin, tool=OURS, **options)


def llvms(arguments, stdin=""):
    return ask(arguments, stdin, tool=LLVM)


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def with_options(text):
    return {**os.environ, "ADDR2LINE_OPTIONS": text}


def test_styles_and_flags_print_what_llvm_prints():
    build("clang -O2 -gdwarf-4", "inlines.c")
    queries = [f"{address:#x}" for address in [*bytes_of("prog", "drive"), 1]] + ["FRAME 1"]
    for style in ("LLVM", "GNU", "JSON"):
        for flags in ("", "-p", "-a", "-pas", "--relativenames", "--no-inlines", "-f=none -p"):
            arguments = f"--output-style={style} {flags} --obj prog"
            assert ours(arguments, as_lines(queries)) == llvms(arguments, as_lines(queries))
        for flags in ("-C", "-p"):
            arguments = [f"--output-style={style}", flags, "-e=prog", *queries]
            assert ours(arguments) == llvms(arguments)


@pytest.mark.parametrize(
    "compiler", ["clang++ -gdwarf-5", "g++ -gdwarf-4", "g++ -gdwarf-4 -flto", "g++ -gsplit-dwarf"]
)
def test_declarations_and_starts_are_llvms(compiler):
    build(f"{compiler} -g -O2", "sanitized.cc")
    # LLVM cannot follow all of gcc's split DWARF, so it reads a twin that is not split.
    build(f"{compiler.replace('-gsplit-dwarf', '')} -g -O2", "sanitized.cc", "whole")
    [name] = (name for name in symbol_table("prog") if "deposit" in name)
    queries = as_lines(bytes_of("prog", name))
    flags = "--output-style=JSON --functions=short -s"
    found = [record["Symbol"] for record in records(ours(f"{flags} -e prog", queries))]
    assert found == [record["Symbol"] for record in records(llvms(f"{flags} -e whole", queries))]
    assert ["add", "deposit"] in [[frame["FunctionName"] for frame in stack] for stack in found]


def test_declarations_in_a_dwz_file():
    build("g++ -g -O2", "containers.cc")
    queries = as_lines(bytes_of("prog", "main"))
    before = ours("--output-style=JSON -e prog", queries)
    sh("cp prog twin && dwz -m common prog twin")
    assert ours("--output-style=JSON -e prog", queries) == before


def test_numbers_and_file_names(program):
    address = poke_address(program)
    shutil.copy(program, "a b")
    answer = ours([f"prog {address}"])
    assert answer.startswith("poke\n")
    numbers = [f"{address:#x}", f"{address:#X}", f"{address:#b}", f"{address:#o}", f"0{address:o}"]
    files = ['"a b"', "'a b'", "CODE  prog ", "FILE:prog", 'CODE FILE:"a b"']
    lines = [f"prog {n}" for n in numbers] + [f"{file} {address} rest\r" for file in files]
    assert ours("", as_lines(lines)) == answer * len(lines)
    assert ours(f"--adjust-vma=0x100 -e prog {address + 0x100}") == answer


def test_a_line_that_is_no_query_is_echoed(program):
    numbers = ["08", "0x", "0x0x1", "0b2", "-1", "+1", "1f", "0x1ffffffffffffffff"]
    lines = ["", " ", ",", "prog", "0x10", '"prog 1', "prog\t1", "BUILDID:xy 1", "FILE:FILE:prog 1"]
    text = as_lines(lines + [f"prog {number}" for number in numbers])
    assert ours("-a", text) == text
    assert ours("-e prog", "CODE prog 1\n") == "CODE prog 1\n"
    error = {"Error": {"Message": "unable to parse arguments: prog x"}, "ModuleName": "prog"}
    assert records(ours("--output-style=JSON", "prog x\n")) == [error]


def test_a_missing_file_is_answered_and_reported_once(program):
    text = "gone 1\nprog 1\nDATA gone 1\nFRAME gone 1\n"
    result = run("", text, tool=OURS)
    assert result.returncode == 0
    assert result.stdout.decode() == UNKNOWN * 2 + "??\n0 0\n??:?\n\n??\n\n"
    assert result.stderr.decode() == f"{OURS}: error: 'gone': No such file or directory\n"
    errors = [record.get("Error") for record in records(ours("--output-style=JSON", text))]
    missing = {"Message": "No such file or directory"}
    assert errors == [missing, None, missing, missing]


def test_data():
    build("clang++ -g -O1", "sanitized.cc")
    sh("objcopy --strip-debug prog symbols")
    table = symbol_table("prog")
    for symbol, name, place in (
        ("_ZN4bank7balanceE", "bank::balance", line_of("sanitized.cc", "balance")),
        ("_ZZN4bank6auditsEvE5count", "bank::audits()::count", line_of("sanitized.cc", "count")),
        ("_ZN4bank7depositEPii", "bank::deposit(int*, int)", "??:?"),
    ):
        start, size = table[symbol]
        query = f"DATA {start + size - 1}\n"
        head = f"{name}\n{start} {size}\n"
        assert ours("-s -e prog", query) == f"{head}{place}\n\n"
        assert ours("-e symbols", query).startswith(head)
        arguments = "--output-style=JSON -e prog"
        assert ours(arguments, query) == llvms(arguments, query)


def test_skip_line_zero():
    rows = ".loc 1 0; nop; .loc 1 7 3; nop; .loc 1 0; nop; nop; .loc 1 9; ret"
    write("z.c", f'__attribute__((naked)) void f(void) {{ __asm__("{rows}"); }}\n')
    sh("clang -gdwarf-4 -shared -nostdlib z.c -o prog")
    queries = as_lines(bytes_of("prog", "f"))
    found = ours("--skip-line-zero -f=none -s -e prog", queries).split("\n\n")
    assert found[:-1] == ["z.c:0:0", "z.c:7:3", *["z.c:7:3 (approximate)"] * 2, "z.c:9:0"]
    stacks = records(ours("--skip-line-zero --output-style=JSON -e prog", queries))
    assert [r["Symbol"][0].get("Approximate") for r in stacks] == [None, None, True, True, None]

    lines = ["z.c:?", "z.c:7", *["z.c:7 (approximate)"] * 2, "z.c:9"]
    ask("--write-index=index -e prog")
    for flags in ("-e prog", "-e prog -i", "-e prog --outermost", "-e index"):
        assert ask(f"--skip-line-zero -s {flags}", queries * 5000).splitlines() == lines * 5000
    stacks = records(ask("--skip-line-zero --json -e prog", queries))
    assert [r["frames"][0].get("approximate") for r in stacks] == [None, None, True, True, None]
    log = f"#0 0x1 (./prog+{bytes_of('prog', 'f')[2]:#x})\n"
    assert ask("--annotate --skip-line-zero -s", log).endswith("-> f at z.c:7 (approximate)\n")


def test_flags_of_old_and_new_clients(program):
    query = f"prog {poke_address(program)}\n"
    for flags in (
        "--demangle --inlines --default-arch=x86_64",
        "--inlining=true --default-arch=unknown",
        "-inlining -demangle=false",
        "--use-symbol-table=true --demangle=False --functions=true --inlining=true",
        "--no-demangle --functions=linkage --inlines --dsym-hint=a.dSYM",
        "-Cfi --no-debuginfod",
    ):
        assert ours(flags, query) == ours("", query)
    assert ours("--inlining=false", query) == ours("--no-inlines", query) != ours("", query)
    assert ours(f"@{write('flags', '-pa')}", query) == ours("-pretty-print -print-address", query)
    assert ours("", query, env={"LLVM_SYMBOLIZER_OPTS": "-s"}) == ours("-s", query)


def test_other_flags_are_refused():
    for flag in ("--verbose", "-verbose", "--functions=x", "--output-style=x", "--demangle=x"):
        assert flag.strip("-").partition("=")[0] in refusal(flag, tool=OURS)
    result = run("--dwp=x", tool=OURS)
    assert (result.returncode, result.stdout) == (1, b"")
    assert b"--dwp" in result.stderr


@pytest.mark.parametrize("compiler", ["gcc -no-pie", "x86_64-w64-mingw32-gcc"])
def test_only_pe_has_relative_addresses(compiler):
    build(f"{compiler} -O1 -g", "chain.c", "prog.exe")
    start = start_of("prog.exe", "outer")
    address = start % 0x100000 if "mingw" in compiler else start
    arguments = f"--relative-address -e prog.exe {address:#x}"
    assert ours(arguments) == llvms(arguments) and "outer" in ours(arguments)


def test_filter_markup():
    chain, bias = build_chain("-Wl,--build-id"), 0x70000
    text = "See " + element("symbol", "_ZN1a1fEi") + element("unknown", 1)
    output = ours(
        "--filter-markup", text + markup_of(chain, bias), env=with_options("--search=.")
    ).splitlines()
    assert output[:3] == [
        "See a::f(int)",
        "{{{unknown:1}}}",
        f'[[[ELF module #0x0 "app"; BuildID={build_id("prog")} [0x70000-0x74fff](rx)]]]',
    ]
    marks = {"crash": "fault", "middle": "middle", "outer": "outer", "main": "main"}
    for n, (function, mark) in enumerate(marks.items()):
        address, line = chain.stack()[n] - (n > 0), line_of("chain.c", mark)
        shape = rf" +#{n} +{address + bias:#018x} {function} \S*{line}:\d+ \(app\+{address:#x}\)"
        assert re.fullmatch(shape, output[3 + n])
    assert output[7:] == ["steps"]


def test_markup_that_cannot_be_answered_is_kept():
    result = run("--filter-markup", element("pc", "0x10") + element("bt", 1), tool=OURS)
    assert result.stdout == b"[[[pc:0x10]]]\n{{{bt:1}}}\n" and b"no mmap covers" in result.stderr


def test_only_the_name_chooses_the_protocol():
    for name, tool in (("llvm-symbolizer-14", LLVM), ("my-llvm-symbolizer", "GNU addr2line")):
        Path(name).symlink_to(ADDR2LINE)
        assert ask("--version", tool=f"./{name}").startswith(f"{tool} ")
    assert "--output-style" in ours("--help")


def test_our_options_find_files_and_leave_the_protocol_alone(program):
    address, digits = poke_address(program), build_id(program)
    answer = ours("", f"prog {address}\n")
    others = with_options("-e gone -j .text -ap --json --context=1 --annotate --return-address")
    assert ours("", f"prog {address}\n", env=others) == answer

    strip_to_debug_file(program, by_build_id("root", program), link=False)
    lines = f"prog {address}\nBUILDID:{digits.upper()} {address}\n"
    assert ours("--debug-file-directory root", lines) == answer * 2
    assert ours("", lines, env=with_options("--search=root")) == answer * 2
    assert ours(f"--debug-file-directory=root --build-id={digits} {address}") == answer


def test_more_files_than_stay_open(program):
    address = poke_address(program)
    names = [shutil.copy(program, f"copy{number}") for number in range(300)]
    queries = [f"{name} {address}" for name in names * 2]
    assert ours("", as_lines(queries)) == ours([queries[0]]) * len(queries)
    assert len(json.loads(ours(["--output-style=JSON", *queries]))) == len(queries)


def test_each_answer_comes_at_once(program):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([OURS, "-s"], bufsize=0, **pipes) as process:
        client = Conversation(process, PATIENCE)
        for _ in range(3):
            client.send(f'CODE "prog" {start_of(program, "main"):#x}\n')
            assert client.line() == "main"
            while client.line():
                pass
            client.send(",\n")
            assert client.line() == ","


def sanitizer_report(mistake, variable, settings):
    """Runs without address randomisation, which older sanitizers cannot always live with."""
    env = {**os.environ, variable: settings}
    return run(["-R", "./prog", mistake], tool="setarch", env=env).stderr.decode()


def essentials(report):
    """Keeps the frames and the variables, but not the names in libraries, which have aliases."""
    lines = [line for line in report.splitlines() if re.search(r"#\d+ |Location|\.cc:", line)]
    library_name = re.compile(r"(?<=\d )(?!.*sanitized\.cc)(0x\w+ in )?\w+ ")
    return [library_name.sub("", line, count=1) if "#" in line else line for line in lines]


def assert_same_report(our_report, llvm_report):
    assert essentials(our_report) == essentials(llvm_report)
    for function, mark in ((r"bank::add\(int\*, int\)", "add"), (r"bank::deposit.*", "deposit")):
        assert re.search(rf"{function} \S*/{line_of('sanitized.cc', mark)}:\d+", our_report)


@pytest.mark.parametrize(
    ("sanitizer", "variable", "mistakes"),
    [
        ("address", "ASAN_OPTIONS", {"heap": "heap-buffer-overflow"}),
        ("undefined", "UBSAN_OPTIONS", {"overflow": "signed integer overflow"}),
        (
            "thread",
            "TSAN_OPTIONS",
            {"global": "global 'bank::balance' of size 16", "static": "'bank::audits()::count'"},
        ),
    ],
)
@pytest.mark.threads
def test_sanitizers(sanitizer, variable, mistakes):
    build(f"clang++ -g -O1 -pthread -fsanitize={sanitizer}", "sanitized.cc")
    settings = "print_stacktrace=1:atexit_sleep_ms=0:external_symbolizer_path="
    for mistake, evidence in mistakes.items():
        our_report, llvm_report = (
            sanitizer_report(mistake, variable, settings + os.path.abspath(tool))
            for tool in (OURS, shutil.which(need(LLVM)))
        )
        assert evidence in our_report
        assert_same_report(our_report, llvm_report)


def test_asan_symbolize():
    build("clang++ -g -O1 -pthread -fsanitize=address", "sanitized.cc")
    log = sanitizer_report("heap", "ASAN_OPTIONS", "symbolize=0")
    # Newer Pythons warn of the script's own syntax.
    script = ["/usr/bin/python3", "-Wignore", shutil.which(need("asan_symbolize")), "--demangle"]
    our_report, llvm_report = (
        ask(script[1:], log, tool=script[0], env={**os.environ, "LLVM_SYMBOLIZER_PATH": tool})
        for tool in (OURS, LLVM)
    )
    assert_same_report(our_report, llvm_report)


def test_google_pprof():
    if not Path(GO_PATH, "src/github.com/google/pprof").exists():
        cannot_run("golang-github-google-pprof-dev is not installed")
    sh(f"GO111MODULE=off GOPATH={GO_PATH} go build -o pprof github.com/google/pprof")
    build("clang -O2 -g -no-pie", "inlines.c")
    samples = "".join(f"1: 8 [1: 8] @ {address + 1:#x}\n" for address in bytes_of("prog", "drive"))
    maps = f"00400000-00500000 r-xp 00000000 00:00 0 {os.path.abspath('prog')}\n"
    write("heap", f"heap profile: 1: 8 [1: 8] @ heapprofile\n{samples}\nMAPPED_LIBRARIES:\n{maps}")

    def locations(folder, env=None):
        tools = f"-tools=llvm-symbolizer:{folder},/usr/bin"
        return sh(f"./pprof -raw -symbolize=local {tools} prog heap", env)

    found = locations("ours")
    assert re.search(rf"poke \S*/{line_of('inlines.c', 'poke')}", found)
    assert found == locations(Path(shutil.which(need(LLVM))).parent)
    # Only this program heeds the variable, so pprof did not fall back on another.
    assert f"poke {line_of('inlines.c', 'poke')}" in locations("ours", with_options("-s"))


@pytest.mark.parametrize("group", ["-fi", "-fa", "-if", "-aps"])
def test_a_group_of_letters_is_no_abbreviation(program, group):
    query = f"--obj=prog {poke_address(program):#x}"
    apart = " ".join(f"-{letter}" for letter in group[1:])
    assert ask(f"{group} {query}", tool=OURS) == ask(f"{apart} {query}", tool=OURS)
    assert ask("-filter-markup", "text\n", tool=OURS) == "text\n"
