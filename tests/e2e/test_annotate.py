"""--annotate, on logs that real programs print, and on lines written as their producers would."""

import json
import os
import pty
import random
import re
import shutil
from pathlib import Path

import pytest
from harness import (
    BARE,
    ask,
    build,
    build_id,
    bytes_of,
    conversation,
    line_of,
    memory_cap,
    poke_address,
    refusal,
    run,
    sh,
    stacks,
    start_of,
    strip_to_debug_file,
    symbol_table,
    write,
)
from logs import ADDED, added, at, in_source

POKE = [
    f"poke at {line_of('inlines.c', 'poke')}",
    f"(inlined by) pulse at {line_of('inlines.c', 'pulse')}",
    f"(inlined by) drive at {line_of('inlines.c', 'drive')}",
]


FAULT = [at("write_slot", "fault"), "(inlined by) " + at("store_put", "put")]
CALLERS = [at("dispatch", "dispatch"), at("rpc_entry", "entry"), at("main", "main")]


def build_crash(compiler="gcc", flags=""):
    compiler += " -O1 -g -Wl,--build-id,-rpath,$PWD"
    build(f"{compiler} -shared -fPIC -DSTORE", "crash.c", "libstore.so")
    sh(f"{compiler} -shared -fPIC -DRPC crash.c -L. -lstore -o librpc.so")
    sh(f"{compiler} {flags} crash.c -L. -lrpc -o prog")


@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", ""), ("gcc", "-no-pie -rdynamic"), ("clang -fuse-ld=lld", "")]
)
def test_glibc_backtrace_through_a_signal_handler(compiler, flags):
    build_crash(compiler, flags)
    assert in_source(added(sh("./prog"))) == [at("report", "report"), *FAULT, *CALLERS]


@pytest.mark.threads
def test_a_log_from_another_machine():
    build_crash()
    log = sh("./prog").replace(os.getcwd(), "/opt/service/lib")
    sh("mkdir -p symbols/a symbols/b; mv prog librpc.so symbols/a; mv libstore.so symbols/b")
    assert sum("give --search" in line for line in added(log)) >= 5
    assert in_source(added(log, "--search=symbols"))[1:] == [*FAULT, *CALLERS]

    write("symbols/b/libstore.so", "junk")
    lines = added(log, "--search=symbols")
    assert in_source(lines)[1:] == CALLERS and lines[2].startswith("?? (")


def test_a_symbol_that_has_moved_shows_another_build():
    build_crash()
    log = sh("./prog")
    write("more.c", "int more(int v) { return v * 77; }")
    sh("gcc -O1 -g -shared -fPIC -DSTORE more.c crash.c -o libstore.so")
    assert re.fullmatch(r"\?\? \(.*another build\)", added(log)[2])

    start = start_of("libstore.so", "store_put")
    offset = f"./libstore.so(+{start + 1:#x})[{0x7F0000000001 + start:#x}]\n"
    misfit, fit = (
        f"./libstore.so(store_put+0x1)[{0x7F0000000000 + start + n:#x}]\n" for n in (9, 1)
    )
    for log in (offset, f"{misfit}Later:\n{fit}{offset}"):
        assert "??" not in added(log)[-1]
    for log in (misfit + offset, offset + misfit):
        assert all("??" in line for line in added(log))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_address_sanitizer(compiler):
    build_crash(compiler, "-fsanitize=address")
    log = sh("ASAN_OPTIONS=symbolize=0 setarch -R ./prog x 2>&1; test $? != 0")
    assert in_source(added(log))[:5] == [*FAULT, *CALLERS]
    if compiler == "clang":
        sh("clang -O2 -g -Wl,--build-id -shared -fPIC -DSTORE crash.c -o libstore.so")
        assert re.fullmatch(r"\?\? \(.*build.*\)", added(log)[0])


RACE = """#include <pthread.h>
    #include <unistd.h>
    int shared;
    static void *first(void *unused) {
        shared = 1;
        return unused; }
    int main(void) {
        pthread_t thread; pthread_create(&thread, 0, first, 0); usleep(100000);
        shared = 2;
        return pthread_join(thread, 0); }
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_thread_sanitizer(compiler):
    sh(f"{compiler} -O1 -g -fsanitize=thread {write('a.c', RACE)} -o bin-svc")
    log = sh("TSAN_OPTIONS=symbolize=0 setarch -R ./bin-svc 2>&1; test $? = 66")
    sh("mkdir out; mv bin-svc out")
    expected = {"first at a.c:5", "main at a.c:9"}
    if "Location is global" in log:  # Newer releases say that only if they can name it.
        expected.add("shared at a.c:3")
    for flags in ("-e out/bin-svc", "--search=out"):
        assert expected <= set(added(log, flags))


GLOG = """#include <glog/logging.h>
    #include <cstdlib>
    #include <string>
    #include <unistd.h>
    extern "C" void rpc_entry(int *);
    int main() {
        google::InstallFailureSignalHandler();
        system(("cat /proc/" + std::to_string(getpid()) + "/maps >maps").c_str());
        rpc_entry(nullptr);
        return 0; }
"""


@pytest.mark.threads
def test_glog_with_maps():
    build_crash()
    sh(f"g++ -g {write('a.cc', GLOG)} -L. -lrpc -lglog -Wl,-rpath,$PWD -o prog")
    log = sh("ulimit -c 0; ./prog 2>&1 || true")
    lines = added(log, "--maps=maps")
    assert in_source(lines) == [*FAULT, *CALLERS[:2]]
    assert "main at a.cc:9" in lines
    assert all("--maps" in line for line in added(log))

    base = re.search(r"^(\w+)-.*/prog$", Path("maps").read_text(), re.MULTILINE)[1]
    lines = added(log, f"-e prog --load-address={base}")
    assert "main at a.cc:9" in lines and not in_source(lines)


def return_from_drive(binary):
    """Returns the address after the call in main, and the line of that call."""
    listing = sh(f"llvm-objdump -d --disassemble-symbols=main {binary}")
    after = re.search(r"\t(?:callq?|bl)\t.*\n *(\w+):", listing)[1]
    return int(after, 16), at("main", "main", "inlines.c")


def test_formats_that_name_a_file():
    build("clang -O2 -g -fuse-ld=lld -Wl,--build-id", "inlines.c", "libx.so")
    poke = poke_address("libx.so")
    android = f"#01 pc {poke:016x}  /data/app/lib/arm64/libx.so (BuildId: {build_id('libx.so')})\n"
    assert added(f"I DEBUG   :       {android}", "--search=.") == POKE
    assert added(f"Backtrace: {poke:#x} ./libx.so+{poke:#x}\n", "-e libx.so") == POKE * 2

    offset, address = re.search(r"LOAD +(\w+) (\w+).* R E", sh("readelf -lW libx.so")).groups()
    in_file, in_page = poke - int(address, 16) + int(offset, 16), poke % 4096
    fault = (
        f"[ 7.1] x[9]: segfault at 0 ip {0x7F8FC6A97000 + in_page:016x} sp 00007ffc00000000 error 6"
    )
    assert added(f"{fault} in libx.so[{in_file:x},7f8fc6a97000+1000]\n") == POKE
    assert added(f"{fault} in libx.so[7f8fc6a97000+1000]\n") == POKE


def test_stripped_rust(program):
    after, call = return_from_drive(program)
    log = f"stack backtrace:\n   3:     {0x55B31ACF5000 + after:#x} - <unknown>\n"
    assert added(log, "-e prog --load-address=55b31acf5000") == [call]
    assert "--load-address" in added(log, "-e prog")[0]


def test_firmware():
    build("clang --target=thumbv7m-none-eabi -O2 -g -c", "inlines.c", "a.o")
    sh("ld.lld -e main -Ttext=0x400d0000 a.o -o prog")
    poke, (after, call) = poke_address("prog") & ~1, return_from_drive("prog")
    esp = f"Backtrace: {poke:#x}:0x3ffb1f40 {after - 2:#x}:0x3ffb1f60\n"
    assert added(esp, "-e prog") == [*POKE, call]
    zephyr = (
        f"E: r3/a4:  0x00000000 r12/ip:  {poke:#010x} r14/lr:  {after | 1:#010x}\n"
        f"E: Faulting instruction address (r15/pc): {poke:#010x}\n"
        "E: r3/a4:  0x00000000 r12/ip:  0x00000000 r14/lr:  0xfffffffd\n"
    )
    assert added(zephyr, "-e prog") == [call, *POKE]


RELEASE = "6.1.0-9-test"
CPU_LINE = f"[    1.5] CPU: 0 PID: 1 Comm: init Not tainted {RELEASE} #1\n"


def build_kernel():
    write("twin.c", "static __attribute__((used)) int twin(void) { return 1; }")
    os.makedirs("debug/boot")
    os.makedirs(f"debug/lib/modules/{RELEASE}/kernel")
    kernel = build(f"gcc -O2 -g {BARE} twin.c twin.c", "inlines.c", f"debug/boot/vmlinux-{RELEASE}")
    module = build("gcc -O1 -g -c", "module.c", f"debug/lib/modules/{RELEASE}/kernel/my-mod.ko")
    return kernel, module


def entry(binary, name, offset):
    return f"{name}+{offset:#x}/{symbol_table(binary)[name][1]:#x}"


def test_a_kernel_trace_finds_its_files_by_the_release():
    kernel, module = build_kernel()
    poke = entry(kernel, "drive", poke_address(kernel) - start_of(kernel, "drive"))
    after, call = return_from_drive(kernel)
    in_module = [f"mod_init+{n}" for n in range(len(bytes_of(module, "mod_init")))]
    offset = stacks(module, in_module).index([("mod_init", line_of("module.c", "init"))])
    log = (
        f"[    1.4] WARNING: CPU: 0 PID: 1 at inlines.c:7 {poke}\n{CPU_LINE}"
        f"[    1.5] RIP: 0010:{poke}\n"
        f"[    1.5] RAX: 0000000000000000 RBX: {after:016x} RCX: 0000000000000001\n"
        f"[    1.6]  ? {entry(kernel, 'main', after - start_of(kernel, 'main'))}\n"
        f"[    1.6]  {entry(module, 'mod_init', offset + 1)} [my_mod]\n"
        "[    1.6]  nvme_irq+0x4c/0x90 [nvme]\n"
    )
    expected = [*POKE, *POKE, call, at("mod_init", "init", "module.c")]
    for flags in ("--debug-file-directory=debug", "--search=.", f"-e {kernel}"):
        *lines, missing = added(log, flags)
        assert lines == expected
        assert re.fullmatch(r"\?\? \(no file for module nvme.* --search.*\)", missing)
    assert added(log, "--search=. --outermost")[0] == POKE[2].removeprefix("(inlined by) ")


def test_a_kernel_named_for_another_release_draws_a_warning():
    kernel, _ = build_kernel()
    shutil.copy(kernel, "vmlinux-5.4.0-other")
    result = run(
        "--annotate -e vmlinux-5.4.0-other", CPU_LINE + f" {entry(kernel, 'main', 1)}\n" * 2
    )
    assert result.stdout.count(b"-> main at") == 2
    assert result.stderr.count(b"named for kernel 5.4.0-other") == 1


def test_kernel_frames_that_cannot_be_trusted():
    kernel, _ = build_kernel()
    log = f" drive+0x4/0x999\n {entry(kernel, 'twin', 1)}\n nosuch+0x1/0x10\n"
    wrong_size, beside, unknown = added(log, f"-e {kernel}")
    assert re.fullmatch(r"\?\? \(drive does not have size 0x999.*another build\)", wrong_size)
    assert beside.startswith("?? (another frame does not fit")
    assert unknown.startswith("?? (no symbol nosuch")


def sanitizer_line(binary):
    return f"    #1 0x7ffff7faf293  (./{binary}+{poke_address(binary):#x})"


@pytest.mark.parametrize(
    "shape",
    [
        "{}\r\n",
        "> > {}\n",
        "Dec 26 08:00:01 host svc[12]: {}  \n",
        "\x1b[1m{}\x1b[0m\n",
        "\ufeff{}\n",
    ],
)
def test_prefixes_colours_and_line_endings(program, shape):
    assert added(shape.format(sanitizer_line(program))) == POKE


def test_junk_and_overlong_lines_pass_through(program):
    line = sanitizer_line(program).encode()
    junk = random.Random(1).randbytes(300_000) + b"\n" + b"x" * 5_000_000 + line + b"\n\0\n"
    result = run("--annotate -s", junk + line, **memory_cap(200))
    assert (
        result.stdout == junk + line + "".join(f"\n    -> {text}" for text in POKE).encode() + b"\n"
    )


def test_a_log_may_name_anything(program):
    os.mkfifo("fifo")
    paths = ["./fifo", "/dev/zero", "/dev/stdin", "/", "./inlines.c", "./%s%n"]
    log = "".join(f"    #0 0x7f0000001000  ({path}+0x10)\n" for path in paths)
    lines = added(f"{log}{sanitizer_line(program)}\n")
    assert [line[:4] for line in lines[:-3]] == ["?? ("] * len(paths) and lines[-3:] == POKE


def test_more_files_than_may_be_open(program):
    line = sanitizer_line(program)
    for n in range(600):
        shutil.copy(program, f"copy{n}")
    log = "".join(f"{line.replace(program, f'copy{n % 600}')}\n" for n in range(700))
    assert added(log) == POKE * 700


def test_it_streams(program):
    line = sanitizer_line(program)
    with conversation("--annotate -s") as client:
        client.send("started\n" + line[:9])
        assert client.line() == "started"
        client.send(line[9:] + "\n")
        assert [client.line() for _ in range(4)] == [line, *(f"    -> {text}" for text in POKE)]


def test_named_logs_and_one_that_is_missing(program):
    write("one", f"{sanitizer_line(program)}\n")
    result = run("--annotate -s one nosuch - one", "typed\n")
    assert result.returncode == 1 and b"cannot read nosuch" in result.stderr
    alone = ask("--annotate -s one")
    assert result.stdout.decode() == f"{alone}typed\n{alone}"


def test_json(program):
    address = poke_address(program)
    line = f"Backtrace: ./prog+{address:#x} ./gone+0x10"
    [found] = map(json.loads, ask("--annotate --json", f"prose\n{line}\r\nmore\n").splitlines())
    assert (found["input"], found["input_line"]) == (line, 2)
    assert [frame["function"] for frame in found["frames"]] == ["poke", "pulse", "drive"]
    first, second = found["addresses"]
    assert (first["module"], int(first["module_address"], 16)) == ("./prog", address)
    assert (first["frame_count"], first["problem"]) == (3, None)
    assert (second["module"], second["frame_count"]) == (None, 0) and "gone" in second["problem"]


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_on_a_terminal(program, no_color):
    screen, terminal = pty.openpty()
    env = {**os.environ, "NO_COLOR": no_color}
    run("--annotate -s --outermost", f"{sanitizer_line(program)}\n", stdout=terminal, env=env)
    shown = b""
    while shown.count(b"\n") < 2:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    text = f"-> drive at {line_of('inlines.c', 'drive')}"
    assert shown.decode().splitlines()[1].strip() == (
        text if no_color else f"\x1b[36m{text}\x1b[0m"
    )


def test_a_stripped_file_says_what_it_needs(program):
    log = f"{sanitizer_line(program)}\n"
    strip_to_debug_file(program, "elsewhere/prog.debug")
    assert re.fullmatch(r"\?\? \(the file is stripped.*prog.debug.*\)", added(log)[0])
    assert added(log, "--search=elsewhere") == POKE


@pytest.mark.parametrize("compiler", ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-5"])
def test_relative_names(compiler):
    write("mm/a.c", "int value = 1;\nint main(void) { return value; }")
    sh(f"{compiler} mm/a.c -o prog")
    assert ask("--relativenames -e prog main+0 value+0") == "mm/a.c:2\nmm/a.c:1\n"


RELEASED_OPTIONS = {
    "addresses": "", "basenames": "", "demangle": "", "exe": "=prog", "functions": "", "help": "",
    "inlines": "", "no-recurse-limit": "", "no-recursion-limit": "", "pretty-print": "",
    "recurse-limit": "", "recursion-limit": "", "section": "=.text", "target": "=elf64-x86-64",
    "version": "", "all": "", "debug-file-directory": "=.", "debuginfod": "", "explain": "",
    "json": "", "load-address": "=1000", "outermost": "", "resolver": "=bfd", "return-address": "",
}  # fmt: skip
# Where several options start alike, these were given a meaning.
RELEASED_SHORT_FORMS = {"a": "addresses", "d": "demangle", "de": "demangle", "e": "exe",
                        "ex": "exe", "r": "recurse-limit", "re": "recurse-limit"}  # fmt: skip


def test_every_released_abbreviation_keeps_its_meaning(program):
    queries = f"{poke_address(program):x}\n3\n"

    def outcome(spelling, name):
        result = run(f"-e prog --{spelling}{RELEASED_OPTIONS[name]}", queries)
        return result.returncode, result.stdout, result.stderr

    for name in RELEASED_OPTIONS:
        expected = outcome(name, name)
        assert expected[0] == 0
        for prefix in (name[:length] for length in range(1, len(name))):
            meanings = {
                n.replace("recursion", "recurse") for n in RELEASED_OPTIONS if n.startswith(prefix)
            }
            if len(meanings) == 1 or RELEASED_SHORT_FORMS.get(prefix) == name:
                assert outcome(prefix, name) == expected, prefix


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--annotate -j .text", "-j cannot be used with --annotate"),
        ("--pid=1 --load-address=1000", "--load-address cannot be used with --maps"),
        ("--pid=self", "--pid: 'self' is not a number"),
        ("--context=-1", "--context: '-1' is not a number from 0 to 1000"),
        ("--build-id=abc", "--build-id: 'abc' is not an even number of hexadecimal digits"),
    ],
)
def test_options_that_are_refused(arguments, message):
    assert message in refusal(arguments)


def test_its_own_output_is_not_read(program):
    write("crash.log", f"{sanitizer_line(program)}\n")
    with open("out.log", "a") as output, open("out.log") as again:
        named = run("--annotate -s crash.log out.log", stdout=output)
        redirected = run(
            "--annotate", None, stdout=output, preexec_fn=lambda: os.dup2(again.fileno(), 0)
        )
    assert (named.returncode, redirected.returncode) == (1, 1)
    assert b"out.log: it is also the output file" in named.stderr
    assert ADDED.findall(Path("out.log").read_text()) == POKE


@pytest.mark.parametrize("filler", [" ", "\t", " \t", "a ", "(", "[0x1]", "+0x1", "#1 ", "1Z "])
def test_a_long_run_of_anything_takes_linear_time(filler):
    """Quadratic time would exhaust the harness's patience."""
    run_of = filler * (999_000 // len(filler))
    ends = ["b(f+0x1)[0x12345]", "b[0x12345]", "#1 0x1 (/a+0x1)", "f+0x1/0x2 [m]", "#00 pc 00 /a"]
    lines = [line for end in ends for line in (f"a{run_of}{end}", f"{end}{run_of}")]
    output = ask("--annotate", "\n".join(lines)).splitlines()
    assert [line for line in output if not line.startswith("    -> ??")] == lines


def test_a_frame_with_an_offset_and_no_file_in_a_kernels_report():
    build("gcc -O2 -g", "inlines.c")
    log = "CPU: 0 Comm: sh Not tainted 6.1.0 #1\n  at wasm-function[3]:0x80000000\n"
    [line] = added(log, "-e prog")
    assert line.startswith("?? (no file for kernel 6.1.0;")
