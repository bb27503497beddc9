"""--reverse must give just the bytes whose forward answers have the line or the function."""

import json
import os
import random
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from harness import (
    allocated_bytes,
    as_lines,
    ask,
    build,
    bytes_of,
    conversation,
    line_of,
    need,
    poke_address,
    refusal,
    run,
    section_bytes,
    sh,
    start_of,
    write,
)

from testkit import golang


def objects_of(output):
    return [json.loads(line) for line in output.splitlines()]


def forward_answers(binary, addresses, flags):
    """Returns the addresses that have each line, and each function, in one of their frames."""
    found = defaultdict(set)
    answers = objects_of(ask(f"--json {flags} -e {binary}", as_lines(addresses)))
    for address, answer in zip(addresses, answers, strict=True):
        for frame in answer["frames"]:
            if frame["file"] and frame["line"]:
                found[f"{frame['file']}:{frame['line']}"].add(address)
                if frame["function"]:
                    found[frame["function"]].add(address)

    return found


def check_reverse(binary, addresses, section=None):
    """One query reads only the units that can match, and many read all, so both are asked."""
    expected = forward_answers(binary, addresses, f"-j {section}" if section else "")
    queries = sorted(expected)
    assert len(queries) > 1
    alone = random.Random(1).sample(queries, min(len(queries), 6))
    answers = objects_of(ask(f"--reverse --json -e {binary}", as_lines(queries)))
    answers += [json.loads(ask(["--reverse", "--json", "-e", binary, query])) for query in alone]
    for query, answer in zip(queries + alone, answers, strict=True):
        ranges = [r for r in answer["ranges"] if section in (None, r["section"])]
        found = {a for r in ranges for a in range(int(r["start"], 16), int(r["end"], 16))}
        # A name also means its function's copies, and namesakes in other scopes.
        if query.rpartition(":")[2].isdigit():
            assert found & set(addresses) == expected[query], query
        else:
            assert found >= expected[query], query


def check_with_index(binary, addresses, section=None):
    check_reverse(binary, addresses, section)
    ask(f"--write-index=index -e {binary}")
    check_reverse("index", addresses, section)


@pytest.mark.parametrize(
    "compiler, source",
    [
        ("gcc -O2 -g", "inlines.c"),
        ("gcc -O2 -gdwarf-4 -flto", "workload.c"),
        ("gcc -O2 -g -gsplit-dwarf", "workload.c"),
        ("gcc -O2 -g -gz -ffunction-sections -Wl,--gc-sections", "workload.c"),
        ("clang -O2 -gdwarf-5", "workload.c"),
        ("g++ -O2 -g", "containers.cc"),
        ("clang++ -O1 -gdwarf-4", "containers.cc"),
    ],
)
@pytest.mark.threads
def test_agrees_with_forward_answers(compiler, source):
    check_with_index(build(compiler, source), section_bytes("prog"))


def test_names_that_dwz_has_moved():
    build("g++ -O2 -g", "containers.cc")
    sh("cp prog other && dwz -m common prog other")
    check_reverse("prog", section_bytes("prog"))


@pytest.mark.parametrize("section", [".text", ".init.text"])
def test_a_module(section):
    build("gcc -O1 -g -c", "module.c", "m.ko")
    check_with_index("m.ko", section_bytes("m.ko", section), section)


def test_libbfd_as_the_resolver(program):
    query = f"--reverse -s -e prog {line_of('inlines.c', 'poke')}"
    assert ask(f"--resolver=bfd {query}") == ask(query)


def test_a_pdb():
    build("clang --target=x86_64-pc-windows-msvc -g -gcodeview -O1 -c", "inlines.c", "a.obj")
    sh("lld-link /debug /nodefaultlib /entry:main a.obj /out:prog.exe")
    check_with_index("prog.exe", section_bytes("prog.exe"))
    assert "poke at" in ask(f"--reverse -e prog.exe {line_of('inlines.c', 'poke').upper()}")


def test_webassembly():
    build("clang --target=wasm32 -O2 -g -c", "inlines.c", "a.o")
    sh("wasm-ld --no-entry --export=main a.o -o prog")
    check_with_index("prog", range(400))


@pytest.mark.parametrize("has_dsym", [False, True])
def test_mach_o(has_dsym):
    tools = Path(shutil.which(need("llvm-objdump"))).resolve().parent
    build("clang --target=arm64-apple-macos11 -g -O2 -c", "inlines.c", "a.o")
    sh(f"{tools}/ld64.lld -arch arm64 -platform_version macos 11.0 11.0 -e _main a.o -o prog")
    if has_dsym:
        sh(f"{tools}/dsymutil prog && rm a.o")
    check_with_index("prog", section_bytes("prog", "__text"))


def test_gos_table():
    shutil.copy(golang.SOURCE, ".")
    binary = str(golang.build(need("go"), "-ldflags='-s -w'", Path.cwd(), dict(os.environ)))
    check_reverse(binary, section_bytes(binary)[-3000:])


def test_the_form_of_an_answer(program):
    start = poke_address(program)
    place, offset = line_of("inlines.c", "poke"), start - start_of(program, "drive")
    [line] = [
        line for line in ask(f"--reverse -s -e prog {place}").splitlines() if "drive+" in line
    ][:1]
    end = int(line[19:37], 16)
    assert line == f"{start:#018x}-{end:#018x} drive+{offset:#x}: poke at {place}"
    assert start < end <= bytes_of(program, "drive").stop
    callers = f" (inlined by) pulse at {line_of('inlines.c', 'pulse')}\n (inlined by) drive at"
    assert f"{line}\n{callers}" in ask(f"--reverse -si -e prog {place}")


def test_a_place_as_people_paste_it(program):
    place = line_of("inlines.c", "poke")
    forms = [
        f"./{place}",
        f"{Path.cwd()}/x/../{place}",
        f"  {place}:12:\r",
        f"{place} (discriminator 2)",
    ]
    for form in forms:
        assert ask("--reverse -e prog", f"{form}\n") == ask(f"--reverse -e prog {place}")
    assert "no code is from a file" in ask(f"--reverse -e prog {place[1:]}")


def test_a_function_of_cxx_may_lack_its_scope_and_parameters():
    source = """namespace db { struct T { int get(int); int get(); };
        int T::get(int a) { return a; }
        int T::get() { return 1; } }
        int get() { return 2; }
        int main() {}"""
    sh(f"g++ -g {write('a.cc', source)} -o prog")
    counts = {"db::T::get(int)": 1, "_ZN2db1T3getEv": 1, "T::get": 2, "get": 3, "b::T::get": 0}
    for name, count in counts.items():
        assert ask(["--reverse", "-e", "prog", name]).count(" at ") == count, name


def test_a_line_without_code_names_the_next(program):
    poke = line_of("inlines.c", "poke")
    assert ask("--reverse -e prog inlines.c:5 inlines.c:999 nosuch").splitlines() == [
        f"?? (the line has no code; the next that has some is {poke})",
        "?? (the line has no code, and nor has any later one of inlines.c)",
        "?? (no code is of a function named 'nosuch'; give a function, or FILE:LINE)",
    ]
    answer = json.loads(ask("--reverse --json -e prog inlines.c:5"))
    assert (answer["ranges"], answer["reason"]) == ([], "no-code")
    assert f"inlines.c:{answer['next_line']}" == poke


def test_a_file_without_lines_says_so():
    build("gcc -O2", "inlines.c")
    assert json.loads(ask("--reverse --json -e prog inlines.c:7"))["reason"] == "no-debug-info"
    [found] = json.loads(ask("--reverse --json -e prog drive"))["ranges"]
    assert range(int(found["start"], 16), int(found["end"], 16)) == bytes_of("prog", "drive")


def test_a_variable_is_no_code(program):
    assert start_of(program, "limit") in allocated_bytes(program)
    assert ask(f"--reverse -e prog limit {line_of('inlines.c', 'limit')}").count("?? (") == 2


def test_each_query_of_a_pipe_is_answered_at_once(program):
    with conversation("--reverse --json -e prog") as talk:
        for name in "drive", "poke":
            talk.send(f"{name}\n")
            assert json.loads(talk.line())["ranges"][0]["frames"][0]["function"] == name


def test_options_that_it_cannot_go_with(program):
    for option in "--annotate", "-j.text", "--all", "--return-address", "--kallsyms":
        assert "--reverse" in refusal(f"--reverse {option} -e prog")
    assert run("--reverse -e nosuch drive").returncode == 1
