"""A saved index knows its file's symbols and instructions, and is found as a binary is."""

import os
import random
import shutil
from pathlib import Path

import pytest
from harness import (
    BARE,
    CC_32_BIT,
    POKE,
    allocated_bytes,
    as_lines,
    ask,
    build,
    build_id,
    by_build_id,
    poke_address,
    refusal,
    run,
    section_bytes,
    sh,
    stack,
    start_of,
    strip_to_debug_file,
    symbol_table,
    write,
)

from testkit.index import with_checksums, without_checksums

SYMBOLS, SYMBOL_NAMES, CODE = 7, 8, 9


def save(binary, index="index", flags=""):
    Path(index).parent.mkdir(parents=True, exist_ok=True)
    assert run(f"--write-index={index} {flags} -e {binary}").returncode == 0
    return index


def same_from_index(binary, flags, stdin):
    """Compares the answers and the warnings, with the index under the binary's name."""
    save(binary, f"saved/{binary}")
    expected = run(f"{flags} -e {binary}", stdin)
    found = run(f"{flags} -e {binary}", stdin, cwd="saved")
    assert found.stdout.splitlines() == expected.stdout.splitlines()
    assert (found.stderr, found.returncode) == (expected.stderr, expected.returncode)
    return (found.stdout + found.stderr).decode()


def with_sizes(names, sizes):
    return as_lines(f"{name}+1/{size:#x}" for name in names for size in sizes)


def build_namesakes(compiler):
    for unit, padding in (("a", 3), ("b", 20)):
        body = f'asm(".fill {padding}, 1, 0x90");'
        functions = "".join(f"void {unit}{n}(void) {{ twin(); }}\n" for n in range(70))
        write(f"{unit}.c", f"static int count;\nstatic void twin(void) {{ {body} count++; }}\n"
                           f"{functions}")  # fmt: skip
    write("main.c", 'void absent(void) __attribute__((weak));\nasm("fixed = 0x1234");\n'
                    "int main(void) { absent(); }\n")  # fmt: skip
    sh(f"{compiler} -g a.c b.c main.c -o prog")


@pytest.mark.parametrize("compiler", ["gcc", CC_32_BIT, "gcc -r -ffunction-sections"])
@pytest.mark.threads
def test_names_and_sizes(compiler):
    build_namesakes(compiler)
    names = [*symbol_table("prog"), "absent", "a.c", ".text", "nothing"]
    queries = as_lines(f"{name}+0" for name in names) + with_sizes(names, range(1, 48))
    assert "twin" in same_from_index("prog", "-af", queries)
    same_from_index("prog", "--json", with_sizes(["twin", "count"], range(1, 48)))


@pytest.mark.parametrize("strip", ["true", "strip"])
def test_versions(strip):
    write("a.c", 'void old(void) {}\nvoid new(void) {}\nvoid plain(void) {}\n'
                 'asm(".symver old, f@V1; .symver new, f@@V2");\n')  # fmt: skip
    write("map", "V1 { global: f; plain; local: *; }; V2 { global: f; } V1;")
    sh(f"gcc -g -shared -fPIC -Wl,--version-script=map a.c -o lib.so\n{strip} lib.so")
    names = ["f", "f@V1", "f@@V2", "f@V2", "f@V3", "plain@V1", "old"]
    queries = as_lines(f"{name}+0" for name in names) + with_sizes(names, range(1, 24))
    same_from_index("lib.so", "-af", queries)


def test_demangled_names():
    write("a.cc", "struct S { virtual ~S(); int f(int); };\nS::~S() {}\n"
                  "int S::f(int n) { return n; }\n")  # fmt: skip
    sh("g++ -g -shared -fPIC a.cc -o lib.so")
    queries = as_lines(f"{name}+0" for name in ("S::f(int)", "S::~S()", "S.f(int)int", "S::g()"))
    assert "a.cc:3" in same_from_index("lib.so", "-af", queries)
    for flags in ("--demangle=gnu-v3", "--demangle=java", "--demangle=none", "-C -r"):
        same_from_index("lib.so", f"-af {flags}", queries)
    other = save("lib.so", flags="--demangle=java -r")
    assert Path(other).read_bytes() == Path(save("lib.so", "plain")).read_bytes()


@pytest.mark.parametrize(
    ("target", "lines"),
    [
        ("mipsisa32r6-linux-gnu", ["nop", "balc f", "nop", "jal f", "nop", "jalrc $4", "nop"]),
        ("mipsisa64r6el-linux-gnu", ["nop", "balc f", "nop", "jal f", "nop", "nop"]),
        ("sparcv9-linux-gnu", ["nop", "call f", "nop", "nop", "call %g1", "nop", "nop"]),
    ],
)
def test_calls_that_only_instructions_show(target, lines):
    start = ".set noreorder; " if "mips" in target else ""
    write("a.s", f"{start}f: " + "\n".join(lines) + "\n")
    sh(f"clang --target={target} -fintegrated-as -g -c a.s")
    same_from_index("a.o", "--return-address -j .text", as_lines(range(40)))


@pytest.mark.parametrize("is_debug_file", [False, True])
def test_signal_trampolines(is_debug_file):
    write("a.s", ".globl main\nmain: nop\nnop\n__restore_rt: movq $15, %rax\nsyscall\nnop\n")
    sh(f"gcc -g {BARE} a.s -o prog")
    if is_debug_file:
        sh("objcopy --only-keep-debug prog")
    frames = [f"./prog()[{a:#x}]" for a in section_bytes("prog")]
    same_from_index("prog", "--annotate", as_lines(frames))
    trampoline = start_of("prog", "__restore_rt")
    assert "a.s:4" in same_from_index("prog", "--annotate", f"./prog()[{trampoline:#x}]\n")


@pytest.fixture
def address():
    return poke_address(build("gcc -O2 -g -Wl,--build-id", "inlines.c"))


def file_used(arguments):
    lines = run(f"--explain {arguments}").stderr.decode().splitlines()
    return next(line for line in lines if "binary: using" in line).split("'")[1]


def test_found_by_build_id_under_any_name(address):
    save("prog", "store/whatever")
    assert "poke" in ask(f"-f --search=store --build-id={build_id('prog')} {address:#x}")


def test_found_in_a_debug_directory(address):
    save("prog", by_build_id("debug", "prog").replace(".debug", ".a2l"))
    flags = "--debug-file-directory=debug"
    assert "poke" in ask(f"-f {flags} --build-id={build_id('prog')} {address:#x}")
    sh("strip prog")
    assert stack("prog", address, flags) == POKE


@pytest.mark.parametrize("style", ["sha1", "none"])
def test_beats_other_copies_of_its_build(style):
    os.makedirs("store/sub")
    build(f"gcc -O2 -g -Wl,--build-id={style}", "inlines.c", "store/prog")
    save("store/prog", "store/sub/prog.a2l")
    assert file_used("--search=store -e prog 0") == "store/sub/prog.a2l"
    assert file_used("--search=store -e store/gone/../store/prog 0") == "store/sub/prog.a2l"


@pytest.mark.parametrize("name", ["prog", "renamed"])
def test_an_index_without_dwarf_does_not(address, name):
    os.mkdir("store")
    sh(f"strip prog -o bare\nmv prog store/{name}")
    save("bare", "store/prog.a2l")
    assert stack("prog", address, "--search=store") == POKE


def test_an_index_of_other_code_is_another_build():
    os.mkdir("store")
    for value in (1, 2):
        write("a.c", f"int main(void) {{ return {value}; }}\n")
        sh("gcc -g -Wl,--build-id=none a.c -o store/prog")
        if value == 1:
            save("store/prog", "store/prog.a2l")
    assert "different builds" in refusal("--search=store -e prog 0")


def test_serves_a_stripped_binary(address):
    queries = as_lines(allocated_bytes("prog")) + "drive+4\n"
    expected = [ask(f"-afi {flags} -e prog", queries) for flags in ("", "--all")]
    strip_to_debug_file("prog", "gone/prog.debug")
    save("gone/prog.debug", "store/whatever")
    shutil.rmtree("gone")
    assert [ask(f"-afi {f} --search=store -e prog", queries) for f in ("", "--all")] == expected
    assert "an index already" in refusal("--search=store -e prog --write-index=again")


def test_kernel_and_module():
    write("k.c", "int main(void) { return 0; }\n")
    write("m.c", "\nint probe(void) { return 0; }\n")
    sh(f"gcc -g {BARE} k.c -o k\ngcc -g -c m.c -o m")
    save("k", "debug/boot/vmlinux-6.1.0-x.a2l")
    save("m", "debug/lib/modules/6.1.0-x/kernel/snd-m.ko.a2l")
    log = (
        "CPU: 0 PID: 1 Comm: init Not tainted 6.1.0-x #1\nCall Trace:\n"
        f" probe+0x4/{symbol_table('m')['probe'][1]:#x} [snd_m]\n"
        f" main+0x4/{symbol_table('k')['main'][1]:#x}\n"
    )
    for flags in ("--search=debug", "--debug-file-directory=debug"):
        output = ask(f"--annotate {flags}", log)
        assert "m.c:2" in output and "k.c:1" in output


def extent_of(index, section):
    entry = 24 + 24 * section
    start, size = (int.from_bytes(index[at : at + 8], "little") for at in (entry + 8, entry + 16))
    return range(start, start + size)


def test_damage_never_gives_another_answer():
    write("a.s", "".join(f".type f{n}, @function\nf{n}: .fill {n % 7 + 1}\n" for n in range(3000)))
    sh("gcc -g -c a.s")
    index = Path(save("a.o")).read_bytes()
    queries = as_lines(f"f{n}+0/{n % 7 + 1:#x}" for n in range(0, 3000, 7))
    expected = ask("-fp -e index", queries).splitlines()
    assert [line.split()[0] for line in expected] == [f"f{n}" for n in range(0, 3000, 7)]
    offsets = [*extent_of(index, SYMBOLS)[::4096], *extent_of(index, SYMBOL_NAMES)[::4096]]
    assert len(offsets) > 2
    for offset in offsets:
        Path("bad").write_bytes(index[:offset] + bytes([index[offset] ^ 1]) + index[offset + 1 :])
        result = run("-fp -e bad", queries)
        [message] = result.stderr.decode().splitlines()
        found = result.stdout.decode().splitlines()
        if result.returncode == 1:
            assert "damaged" in message and not found
            continue
        assert result.returncode == 0 and "wrong checksum" in message
        assert all(line in (right, "?? ??:0") for line, right in zip(found, expected, strict=True))


def test_damaged_instructions_give_no_answer():
    write("a.s", "f: .fill 4096, 4, 0\nnop\ncall f\nnop\nnop\n.fill 4096, 4, 0\n")
    sh("clang --target=sparcv9-linux-gnu -fintegrated-as -g -c a.s")
    index = bytearray(Path(save("a.o")).read_bytes())
    assert ask("--return-address -s -e index 4004") == "a.s:3\n"
    index[extent_of(index, CODE)[0x4010]] ^= 1
    Path("index").write_bytes(index)
    assert run("--return-address -s -e index 4004").stdout == b"??:0\n"


def test_nonsense_with_right_checksums():
    write("a.s", "_Z1fv: nop\ncall g\nnop\ng: nop\n.data\nv: .word 0\n")
    sh("clang --target=sparcv9-linux-gnu -fintegrated-as -g -c a.s")
    index = without_checksums(Path(save("a.o")).read_bytes())
    offsets = [o for section in (0, SYMBOLS, SYMBOL_NAMES, CODE) for o in extent_of(index, section)]
    chance = random.Random(1)
    for _ in range(150):
        data = bytearray(index)
        for offset in chance.sample(offsets, 2):
            data[offset] = chance.choice((0, 1, 64, 127, 255))
        Path("bad").write_bytes(with_checksums(bytes(data)))
        style = chance.choice(("auto", "gnu-v3"))
        result = run(f"--return-address --demangle={style} -e bad g+0/4 v+0/4 'f()+8' c")
        assert result.returncode in (0, 1)
