"""--fold, and --annotate on a whole profile."""

import gzip
import json
import os
import pty
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    ask,
    build,
    cannot_run,
    line_of,
    memory_cap,
    need,
    refusal,
    run,
    sh,
    start_of,
    write,
)
from logs import BIAS, CHAIN, KERNEL, added, build_chain, return_addresses

FLAGS = "gcc -O2 -g -fno-omit-frame-pointer"
HOT = "main;middle_[i];work;leaf_[i]"
HEADER = "prog    41  7.500000:     250000 cpu-clock:u: \n"
NAMES = ["crash", "middle", "outer", "main"]


@pytest.fixture(autouse=True)
def own_home(monkeypatch):
    monkeypatch.setenv("HOME", os.getcwd())
    monkeypatch.delenv("PERF_BUILDID_DIR", raising=False)


def record(flags):
    build(FLAGS, "service.c")
    need("perf")
    if run(f"record -e cpu-clock:u -F 900 -o perf.data {flags} ./prog", tool="perf").returncode:
        cannot_run("perf cannot record here; lower kernel.perf_event_paranoid")


def fold(text, flags=""):
    """Returns the sum of each stack, having checked the order, and the messages."""
    result = run(f"--fold{flags}", text)
    assert result.returncode == 0, result.stderr
    pairs = [line.rsplit(b" ", 1) for line in result.stdout.splitlines()]
    assert [stack for stack, _ in pairs] == sorted({stack for stack, _ in pairs})
    return Counter({stack.decode(): int(n) for stack, n in pairs}), result.stderr.decode()


def stacks(text, flags=""):
    return dict(fold(text, flags)[0])


def hottest(text, flags=""):
    return fold(text, flags)[0].most_common(1)[0][0]


def chain_lines(style="address", binary="prog", step=0):
    """A sample of chain.c, as a release of perf prints it."""
    text = ""
    for number, name in enumerate(NAMES):
        address = return_addresses(binary, name)[-1] - (step if number else 0)
        symbol = f"{name}+{address - start_of(binary, name):#x}"
        path = f"{os.getcwd()}/prog" + (f"+{address:#x}" if style == "dsoff" else "")
        text += f"\t{address + (style != 'offset') * BIAS:16x} {symbol} ({path})\n"
    return text


def with_lines():
    return ";".join(line.replace(" at ", ":") for line in reversed(CHAIN))


@pytest.mark.parametrize("call_graph", ["-g", "--call-graph dwarf"])
def test_a_real_profile(call_graph):
    record(call_graph)
    text = sh("perf script -i perf.data --no-inline")
    assert re.fullmatch(rf"prog;.*;{re.escape(HOT)}", hottest(text))
    assert sum(stacks(text).values()) == sum(map(int, re.findall(r"(\d+) cpu-clock", text)))
    marks = ["middle", "work", "leaf", "loop"]
    lines = "main:{};middle:{}_[i];work:{};leaf:{}_[i]".format(
        *(line_of("service.c", m) for m in marks)
    )
    assert hottest(text, "=lines -s").endswith(lines)
    assert hottest(text, "=lines --relativenames").endswith(lines)
    assert f"main:{os.getcwd()}/service.c" in hottest(text, "=lines")
    assert hottest(text, " --outermost").endswith(";main;work")
    # A perf that has dsoff prints run-time addresses, which one call alone cannot place.
    has_dsoff = run("script -i perf.data -F ip,dso,dsoff", tool="perf").returncode == 0
    nameless = "comm,period,event,ip,dso" + ",dsoff" * has_dsoff
    for fields in ("ip,sym,dso", "comm,tid,ip,sym,symoff,dso", nameless):
        chosen = sh(f"perf script -i perf.data --no-inline -F {fields}")
        assert hottest(chosen).endswith(HOT)
        assert hottest(chosen).startswith("prog;") == ("comm" in fields)
        periods = 1111111 if "period" in fields else 1
        assert sum(stacks(chosen).values()) == periods * text.count("cpu-clock")


def test_dwarf_chains_agree_with_perf():
    record("--call-graph dwarf")
    expanded = sh("perf script -i perf.data --inline")
    expected = Counter()
    for sample in expanded.split("\n\n"):
        frames = re.findall(r"(\w+)\+0x\w+ \((inlined)?", sample)
        stack = ";".join(name + "_[i]" * bool(inlined) for name, inlined in reversed(frames))
        if ";main;" in stack:
            expected[stack.partition(";main;")[2]] += 1111111
    for options in ("--no-inline", "--inline", "--inline -F +srcline"):
        found = Counter()
        for stack, total in stacks(sh(f"perf script -i perf.data {options}")).items():
            if ";main;" in stack:
                found[stack.partition(";main;")[2]] += total
        assert found == expected != {}
    os.remove("prog")
    sh("rm -r .debug")
    assert hottest(expanded).endswith(HOT)
    assert hottest(expanded, " --outermost").endswith(";main;work")


def test_samples_without_a_chain():
    record("")
    for fields in ("", "-F comm,ip,sym,symoff,dso"):
        assert hottest(sh(f"perf script -i perf.data {fields}")) == "prog;work;leaf_[i]"


@pytest.mark.parametrize("change", ["s/^volatile/\\n\\n&/", "s/^    total++;/&&&&&&/"])
def test_perfs_copy_answers_for_a_file_that_was_rebuilt(change):
    record("-g")
    text = sh("perf script -i perf.data --no-inline")
    expected = hottest(text, "=lines -s")
    sh(f"sed -i '{change}; s/leaf/other/' service.c; {FLAGS} service.c -o prog")
    assert hottest(text, "=lines -s") == expected
    os.remove("prog")
    assert hottest(text, "=lines -s") == expected


@pytest.mark.parametrize("style", ["offset", "address", "dsoff"])
@pytest.mark.parametrize("step", [0, 1])
@pytest.mark.parametrize(
    "make", ["mv prog symbols", "objcopy --only-keep-debug prog symbols/prog", None]
)
def test_each_release_and_kind_of_file(style, step, make):
    build_chain()
    text = HEADER + chain_lines(style, step=step)
    Path("symbols").mkdir()
    sh(make) if make else ask("--write-index=symbols/prog.a2l -e prog")
    if make and "objcopy" in make:
        sh("strip prog")
    else:
        Path("prog").unlink(missing_ok=True)
    assert fold(text, "=lines -s --search=symbols") == ({f"prog;{with_lines()}": 250000}, "")


def test_calls_place_a_stripped_program_however_many_addresses_are_sampled():
    build_chain()
    leaf, *callers = re.sub(r"\w+\+0x\w+", "[unknown]", chain_lines()).splitlines(keepends=True)
    listing = sh("objdump -d --no-show-raw-insn --disassemble=crash prog")
    sampled = [int(address, 16) for address in re.findall(r"(?m)^ +(\w+):", listing)]
    leaves = [re.sub(r"\w+", f"{BIAS + address:x}", leaf, count=1) for address in sampled]
    text = "".join(f"{HEADER}{leaf}{''.join(callers)}\n" for leaf in leaves)
    sh("mkdir symbols; objcopy --only-keep-debug prog symbols/prog; strip prog")
    assert len(sampled) > 3
    assert stacks(text, " --search=symbols --outermost") == {
        "prog;main;outer;middle;crash": 250000 * len(sampled)
    }
    assert added(text, "--search=symbols").count(CHAIN[-1]) == len(sampled)
    assert "-F +dsoff" in fold(HEADER + leaf + callers[0], " --search=symbols")[1]


def test_another_build_keeps_perfs_names():
    build_chain()
    text = HEADER + chain_lines()
    build_chain("-O0")
    found, messages = fold(text, "=lines")
    assert found == {"prog;main;outer;middle;crash": 250000}
    assert re.search(r"/prog: 4 frames \(100%\) are not resolved: .* another build", messages)


def test_a_sample_inside_an_instruction_shows_another_build():
    chain = build_chain()
    text = f"{HEADER}\t{chain.fault - 1:16x} [unknown] ({os.getcwd()}/prog)\n"
    assert stacks(text) == {"prog;[prog]": 250000}


def test_garbage_does_not_reject_a_file():
    build_chain()
    start = start_of("prog", "main")
    garbage = [f"\t{BIAS + start + n:16x} main+{n:#x} ({os.getcwd()}/prog)\n" for n in range(1, 9)]
    text = HEADER + chain_lines() + "\t        deadbeef [unknown] ([unknown])\n" + "".join(garbage)
    found, messages = fold(text, "=lines -s")
    assert list(found)[0].endswith(f";[unknown];{with_lines()}")
    assert "-fno-omit-frame-pointer" in messages and "/prog" not in messages


@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("[unknown] (/gone/libx.so)", "[libx.so]"),
        ("__vdso_gettimeofday+0x4 ([vdso])", "__vdso_gettimeofday"),
        ("f+0x4 ([kernel.kallsyms])", "f_[k]"),
        ("f+0x4 ([xfs])", "f_[k]"),
        ("f+0x4 (/lib/modules/0.1/kernel/xfs.ko.xz)", "f_[k]"),
        ("Ljava/a/B;::run(I)V->Lc/D;::go+0x4 (/tmp/perf-1.map)", "java/a/B:::run;c/D:::go_[i]"),
        ("RegExp:[&\"']+0x4 (/tmp/perf-1.map)", "RegExp:[&]"),
        ("(anonymous namespace)::f(int) const+0x4 (/gone/a b)", "(anonymous namespace)::f"),
        (
            "F<void (int)>::operator()(int) [clone .cold]+0x4 (/gone (deleted))",
            "F<void (int)>::operator()",
        ),
        ("P::operator->+0x4 (/gone)", "P::operator->"),
        ("my_operator(int)+0x4 (/gone)", "my_operator"),
        ("net/http.(*Client).Do+0x4 (/gone)", "net/http.(*Client).Do"),
    ],
)
def test_perfs_names(line, label):
    assert stacks(f"{HEADER}\t    7f0000001004 {line}\n\n") == {f"prog;{label}": 250000}


@pytest.mark.parametrize(
    ("header", "command", "weight"),
    [
        ("V8 Worker 2  4100/4107    [003] 7.500000:         12 cycles:u: ", "V8_Worker_2;", 12),
        ("a;b 41 7.5: 3 cycles:", "a:b;", 3),
        (":-1      -1 [000] K       7.500000: cpu-clock: ", ":-1;", 1),
        ("tmux: server    4107 cycles: ", "tmux:_server;", 1),
        ("job 2          7 ", "job_2;", 7),
        ("job 2    4107 ", "job_2;", 1),
        (
            "dd    41 [000] 7.500000: sched:sched_switch: prev_comm=dd prev_pid=41 ==> next",
            "dd;",
            1,
        ),
        ("sh    41 7.500000:          5 page-faults:     7f0000009000", "sh;", 5),
        ("         9 ", "", 9),
        ("", "", 1),
    ],
)
@pytest.mark.parametrize("save", [str, lambda s: s.replace("\n", "\r\n"), str.expandtabs])
def test_headers(header, command, weight, save):
    text = f"{header}\n\t            1004 f (/gone)\n\t            1008 g (/gone)\n\n"
    assert stacks(save("# ========\n#\n" + 2 * text)) == {f"{command}g;f": 2 * weight}


def test_no_sample_is_lost_but_those_of_other_events():
    entry = "\t            1004 f (/gone)\n"
    text = (
        f"prog    41  7.400000: PERF_RECORD_COMM exec: prog:41/41\n{HEADER}\n{HEADER}{entry}\n"
        f"{HEADER.replace('cpu-clock', 'page-faults')}{entry}\n{HEADER}{entry[:-7]}"
    )
    found, messages = fold(text)
    assert sum(found.values()) == 750000 and found["prog"] == 250000
    assert "only the event cpu-clock:u is folded, and not the 1 samples" in messages


def test_lines_are_sorted_as_text():
    names = [["a"], ["a", "b"], ["a.b"], ["a<b>"], ["ab", "a"]]
    text = "".join(HEADER + "".join(f"\t{1:16x} {n} (/gone)\n" for n in s[::-1]) for s in names)
    assert len(stacks(text)) == len(names)


def test_a_moved_kernel_and_a_module():
    build(f"gcc -O1 -g {KERNEL}", "chain.c", "vmlinux")
    build("gcc -O1 -g -c", "chain.c", "chain.ko")
    offsets = [return_addresses("vmlinux", n)[-1] - start_of("vmlinux", n) for n in NAMES]
    for file, binary, slide in (
        ("kernel.kallsyms", "vmlinux", 0x1A00000),
        ("chain", "chain.ko", 2**64 - 2**30),
    ):
        if binary == "chain.ko":
            offsets = [return_addresses(binary, n)[-1] - start_of(binary, n) for n in NAMES]

        def text(shift, file=file, binary=binary, slide=slide, offsets=offsets):
            return HEADER + "".join(
                f"\t{start_of(binary, n) + o + slide + shift * i:16x} {n}+{o:#x} ([{file}])\n"
                for i, (n, o) in enumerate(zip(NAMES, offsets, strict=True))
            )

        expected = "prog;" + with_lines().replace(";", "_[k];") + "_[k]"
        assert hottest(text(0), "=lines -s --search=.") == expected
        assert "chain.c" not in hottest(text(16), "=lines -s --search=.")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no sample"),
        (b"all:\n\tcc a.c\n\tadd 1\n", "no sample"),
        (b"main;work 12\n", "no sample"),
        (b"PERFILE2" + bytes(96), "perf's own file"),
        ((HEADER + "\t1 f (/a)\n").encode("utf-16"), "UTF-16"),
    ],
)
def test_other_input_is_refused(data, cause):
    assert cause in refusal("--fold", data)


def test_options():
    assert "not 'lines'" in refusal("--fold=all")
    assert "cannot be used with" in refusal("--fold --json")
    text = f"{HEADER}\t            1004 f (/gone)\n\n"
    Path("a.gz").write_bytes(gzip.compress(text.encode()))
    assert stacks("", f" a.gz {write('b', text)}") == {"prog;f": 500000}


def test_progress_shows_on_a_terminal():
    controller, terminal = pty.openpty()
    run("--fold", f"{HEADER}\t            1004 f ([vdso])\n\n" * 100_000, stderr=terminal)
    assert b"samples read" in os.read(controller, 4096)


def long_profile(count):
    """The last sample has the only new entry, and no symbol to show where the program lay."""
    chain = build_chain()
    last = f"\t{BIAS + chain.callers[1] - 5:16x} [unknown] ({os.getcwd()}/prog)\n"
    return f"{HEADER}{chain_lines()}\n" * count + HEADER + last


@pytest.mark.threads
def test_memory_does_not_grow_with_the_input():
    text = long_profile(600_000)
    result = run("--fold", text, **memory_cap(150))
    assert (
        result.stdout
        == f"prog;main;outer;middle;crash {600_000 * 250000}\nprog;outer 250000\n".encode()
    )


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_annotate_repeats_each_answer(ending):
    count = 40_000
    text = long_profile(count).replace("\n", ending)
    assert added(text) == [*CHAIN * count, CHAIN[2]]


def test_annotate_repeats_json():
    objects = list(map(json.loads, ask("--annotate --json", long_profile(3)).splitlines()))
    assert [o["input_line"] for o in objects] == [2, 3, 4, 5, 8, 9, 10, 11, 14, 15, 16, 17, 20]
    assert [o["frames"][0]["function"] for o in objects] == [*NAMES * 3, "outer"]
    assert objects[0] | {"input_line": 8} == objects[4]
