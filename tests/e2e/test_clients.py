"""Real clients, driving this program."""

import re
import shutil

import pytest
from harness import (
    ADDR2LINE,
    GNU,
    NOT_FOUND,
    POKE,
    build,
    cannot_run,
    conversation,
    line_of,
    need,
    poke_address,
    run,
    sh,
    with_on_path,
    with_us_on_path,
    write,
)


def record(command):
    need("perf")
    arguments = "record -N -e cpu-clock:u -F 500 -o perf.data --call-graph dwarf"
    if run(f"{arguments} true", tool="perf").returncode != 0:
        cannot_run("perf cannot record here; lower kernel.perf_event_paranoid")
    sh(f"perf {arguments} {command}")


def test_perf_on_cxx():
    build("g++ -O2 -g", "containers.cc")
    record("./prog 30000000")
    env = with_us_on_path()
    stir, churn = (line_of("containers.cc", mark) for mark in ("stir", "churn"))
    script = sh("perf script -i perf.data --inline -F ip,sym,srcline", env)
    # With GNU's addr2line, the inner frame is dev::churn too.
    assert re.search(rf" stir\n +{stir} \(inlined\)\n.* dev::churn(\(long\))?\n +{churn}\n", script)
    assert "stir (inlined)" in sh("perf report -i perf.data --inline --stdio", env)
    assert stir in sh("perf report -i perf.data --stdio --no-children -g none --sort srcline", env)


def test_perf_on_c_prints_what_it_does_with_gnu():
    with_gnu = with_on_path(GNU, "gnu")
    build("gcc -O2 -gdwarf-4 -static", "workload.c")
    record("./prog 4000")
    env = with_us_on_path()
    for command in ("script --inline -F ip,sym,srcline", "report --inline --stdio --sort srcline"):
        ours, gnus = (sh(f"perf {command} -i perf.data", path) for path in (env, with_gnu))
        assert line_of("workload.c", "compare") in ours
        # A report ends in a tip that perf picks at random.
        assert ours.partition("# (Tip:")[0] == gnus.partition("# (Tip:")[0]


def test_perf_on_static_musl_with_qsort():
    build("musl-gcc -O2 -g -static", "workload.c")
    record("./prog 4000")
    script = sh("perf script -i perf.data --inline -F ip,sym,srcline", with_us_on_path())
    assert re.search(rf" mix\n.*\n.* by_value\n +{line_of('workload.c', 'compare')}\n", script)
    assert re.search(r" (sift|trinkle)[.\w]*\n +qsort\.lo:0\n", script)


def ask_as_later_perf(client, address):
    client.send(f"{address:016x}\n,\n")
    assert int(client.line(), 16) == address
    frames = []
    while not re.fullmatch("0x0+", line := client.line()):
        frames.append((line, client.line().rpartition("/")[2]))
    assert [client.line(), client.line()] == ["??", "??:0"]
    return frames


@pytest.mark.parametrize("flags", ["", "-c -fno-reorder-functions"])
@pytest.mark.threads
def test_the_later_perf_protocol(flags):
    name = build(f"gcc -O2 -g {flags}", "inlines.c", "mod.ko" if flags else "prog")
    address = poke_address(name)
    with conversation(f"-e {name} -a -i -f", timeout=1) as client:
        client.send(",\n")
        assert [client.line() for _ in range(3)] == ["0x" + "0" * 16, "??", "??:0"]
        for _ in range(3):
            assert ask_as_later_perf(client, address) == POKE
            assert ask_as_later_perf(client, 0xFFFFFF) == NOT_FOUND


OVERFLOW = """#include <stdlib.h>
    static inline __attribute__((always_inline)) void store(volatile char *p) {
        p[4] = 1;
    }
    int main(void) {
        store(malloc(4));
    }
"""
OVERFLOW_FRAMES = r"#0 0x\w+ in store \S*a\.c:3\n +#[01] 0x\w+ in main \S*a\.c:6\n"


def sanitizer_report(options):
    sh(f"clang -O1 -g -fsanitize=address {write('a.c', OVERFLOW)} -o prog")
    return sh(f"ASAN_OPTIONS={options} ./prog 2>&1; test $? != 0")


def test_address_sanitizer():
    assert re.search(OVERFLOW_FRAMES, sanitizer_report(f"external_symbolizer_path={ADDR2LINE}"))


def test_asan_symbolize():
    write("report", sanitizer_report("symbolize=0"))
    script = shutil.which("asan_symbolize") or need("asan_symbolize-14")
    report = sh(f"python3 {script} --force-system-symbolizer <report", with_us_on_path())
    assert re.search(OVERFLOW_FRAMES, report)


def test_google_pprof():
    build("g++ -O2 -g -Wl,--no-as-needed -lprofiler", "containers.cc")
    sh("CPUPROFILE=profile ./prog 60000000")
    with_us_on_path()
    sh("ln -s /usr/bin/nm /usr/bin/objdump /usr/bin/c++filt bin")
    report = sh("google-pprof --tools=bin/ --text --lines prog profile")
    assert re.search(rf"stir \(inline\) \S*{line_of('containers.cc', 'stir')}", report)
    assert re.search(rf"dev::churn \S*{line_of('containers.cc', 'churn')}", report)
