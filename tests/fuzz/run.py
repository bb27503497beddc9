"""Seeds the fuzzers from the test programs, and runs them two at a time."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from testkit import core, pdb
from testkit.index import without_checksums

HERE = Path(__file__).absolute().parent
PROGRAMS = HERE.parent / "programs"
KNOWN_LEAKS = HERE.parent / "e2e/leaks.supp"
SECTIONS = [
    "info",
    "abbrev",
    "aranges",
    "line",
    "str",
    "line_str",
    "str_offsets",
    "addr",
    "ranges",
    "rnglists",
    "cu_index",
]
BIG_ENDIAN, SPLIT = 1, 2
BUILDS = [
    "gcc -gdwarf-2", "gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -gdwarf-5 -gdwarf64", "gcc -g -flto",
    "gcc -g -gz=zlib", "gcc -g -Wl,--compress-debug-sections=zstd", "clang -gdwarf-4",
    "clang -gdwarf-5 -ffunction-sections", "gcc -g -ffunction-sections -Wl,-Ttext=0,--gc-sections",
    "clang -g --target=mips-linux-gnu -fuse-ld=lld",
]  # fmt: skip
OBJECT_TARGETS = ["x86_64-linux-gnu", "i386-linux-gnu", "riscv64", "mips64el", "bpfeb", "msp430"]
QUERIES = '0x1060\r\n\ufeffmain+0x10/0x20\n,\n-1\n\nadd\nns::g() + 4\n"é"\t\\\nFFFFFFFFFFFFFFFFF'
LLVM_QUERIES = "CODE \"a b\" 0x10\nDATA FILE:'a' 0b1\nFRAME BUILDID:abc 0o7\na 017 b\n"
LOGS = [
    "CPU: 0 Tainted: G W 6.1.0 #1\nRIP: 0010:f+0x1/0x2 [m ab]\n[<c0>] (g+0x1/0x2) (P)",
    "Linux version 6.1 (a)\nbelongs to the variable:\n v+0x1/0x2\nWARNING: at f+0x1/0x2",
    "a[1]: segfault at 0 ip 1772 sp 8000 error 4 in a[772,1000+1000]",
    "./a b(f+0x9) [0x401136]\n\033[1ma[0x401136]\r\n[0x401136]",
    "#1 0x12 in f (/a+0x12) (BuildId: ab)\nLocation is global 'v' (a+0x1)",
    "PC: @ 0x12 f\n    @     0x12 (unknown)\n 3: 0x12 - <unknown>",
    "Backtrace: 0x1 /a+0x2\nBacktrace:\n  /a+0x1 (BuildId: ab)\n  --------",
    '{"log":"#01 pc 0012  /a!b (f+2) (BuildId: ab)\\n","stream":"stderr"}',
    "Backtrace: 0x400e6bd9:0x3ffb1f40\nabort() was called at PC 0x1\nr14/lr: 0x3\n(r15/pc): 0x2",
    "#0  0x0000555555555131 in ?? ()\n#1 0x55d0c4a01234 main+0x1 (a + 0x1234)\n[ab]@0x1+0x2",
    'Stack:\n3ffffe40: 00401136 00000007\n| PC | 0x401136 |\n"pc":"0x1"#012lr : [<c0100010>]',
    "1: 2 @ 0x7010 0x7020\n7000-8000 r-xp 00001000 08:01 12 /a\n0x7000 - 0x8000 C:\\a.dll",
    "Module a with build-id 0123456789abcdef\nKernel Offset: 0x1000\nt: a b(main+0x1) [0x7010]",
    "==1==  at 0x109139: f (in /a)\na 1 1.0: cycles:\n\t1139 f+0x1 (/a)\n<signal handler called>",
    "Thread 0 Crashed:\n0 a 0x7010 0x7000 + 16\n1 a 0x7020 f + 4\n0x7000 - 0x7fff a <"
    + "ab" * 16
    + "> /a",
    '{"frames":[{"imageOffset":1,"imageIndex":0}],\n"usedImages":[{"base":1,"size":9,"path":"a"}]}',
    "at f (wasm://wasm/a-12:wasm-function[1]:0x8b)\n"
    "wasm backtrace:\n 0: 0x8b - a!<wasm function 1>",
    "{{{module:0:a:elf:ab}}}{{{mmap:0x7000:16:load:0:rx:0}}}{{{bt:0:0x7001:ra}}}{{{reset}}}",
]
LLVM_TOOLS = Path(shutil.which("llvm-objdump") or ".").resolve().parent
LINK_MACH_O = f"{LLVM_TOOLS}/ld64.lld -platform_version macos 11.0 11.0 -e _main -arch"
GO_TABLE = """
.globl _main
.text
_main: .fill 32, 1, 0x90
.section __DATA,__go_buildinfo
header: .long 0xfffffff1; .byte 0, 0, 1, 8
    .quad 1, 1, 0, names - header, units - header, files - header, steps - header, list - header
names: .asciz "drive"; .asciz "poke[int]"
units: .long 0
files: .asciz "a.go"
steps: .byte 0, 2, 32, 0, 20, 8, 4, 24, 0, 0, 8, 2, 24, 0
list: .long 0, 16, 32, 0
    .long 0, 0, 0, 0, 0, 1, 4, 3, 0, 7; .byte 0, 0, 0, 4; .long 0, 0, 9, -1, -1, -1, 0
calls: .long 0, 6, 4, 3
.section __DATA,__noptrdata
.p2align 3
    .quad header, 0, 9, 9, 0, 1, 1, 0, 5, 5, 0, 9, 9, 0, 9, 9, 0, 2, 2, 0, 0, 0, _main, _main + 32
    .fill 16, 8; .quad calls; .fill 16, 8
"""


def shell(command, folder):
    subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)


def container(binary, flags):
    """Packs the file's sections as fuzz.h describes."""
    parts = []
    for name in SECTIONS:
        suffix = ".dwo" if flags & SPLIT and name != "cu_index" else ""
        dump = binary.with_name("section")
        dump.write_bytes(b"")
        command = ["llvm-objcopy", f"--dump-section=.debug_{name}{suffix}={dump}"]
        subprocess.run([*command, binary, "/dev/null"], capture_output=True, check=False)
        parts.append(dump.read_bytes())
    return bytes([flags]) + b"<SECTION>".join(parts)


def address_spaces(library):
    """Returns maps, and cores of each class and byte order."""
    mappings = [
        core.Mapping(0x10000, 0x11000, "r--p", 0, str(library)),
        core.Mapping(0x11000, 0x12000, "r-xp", 0x1000, str(library)),
        core.Mapping(0x12000, 0x20000, "rw-p", 0, "[heap]"),
    ]
    cores = [core.make_core(mappings, bits, order) for bits in (32, 64) for order in "<>"]
    maps = core.format_maps(mappings) + "log: 30000-31000 r-xp 0 fe:01 7 /a\\012b (deleted)\r\n"
    return [*cores, maps.encode()]


def index_of(binary, folder):
    (folder / "seed").write_bytes(binary)
    shell(f"{Path('addr2line').absolute()} --write-index=index -e seed", folder)
    return without_checksums((folder / "index").read_bytes())


def deflated_runs(level):
    """Returns many small blocks, whose output is long enough for a second worker to join in. Runs
    would refer back for ever, so some blocks start afresh."""
    generator = random.Random(level)
    packer = zlib.compressobj(level, wbits=-zlib.MAX_WBITS)
    blocks = []
    for flush in [zlib.Z_BLOCK, zlib.Z_BLOCK, zlib.Z_FULL_FLUSH] * 14:
        runs = [bytes([generator.randrange(6)]) * generator.randrange(900) for _ in range(60)]
        blocks += [packer.compress(b"".join(runs)), packer.flush(flush)]
    return b"".join(blocks) + packer.flush()


def go_table(folder):
    """Returns a tiny Mach-O program with Go's table: one function, with an inlined call."""
    (folder / "go.s").write_text(GO_TABLE)
    shell(
        f"clang --target=x86_64-apple-macos11 -c go.s && {LINK_MACH_O} x86_64 go.o -o seed", folder
    )
    return (folder / "seed").read_bytes()


def other_formats(folder):
    files = []
    source = PROGRAMS / "inlines.c"
    for command, outputs in (
        (f"clang --target=wasm32 -g -O2 -c {source}", ["inlines.o"]),
        ("wasm-ld --no-entry --export=main inlines.o -o seed", ["seed"]),
        (f"clang --target=arm64-apple-macos11 -g -O2 -c {source}", ["inlines.o"]),
        (f"{LINK_MACH_O} arm64 inlines.o -o seed", ["seed"]),
        ("dsymutil --flat seed && lipo -create seed.dwarf -output fat", ["seed.dwarf", "fat"]),
        ("llvm-ar --format=darwin q archive inlines.o", ["archive"]),
        (f"clang --target=x86_64-windows -g -gcodeview -O2 -c {PROGRAMS / 'members.cc'}", []),
        ("lld-link /debug /nodefaultlib /entry:main members.o", ["members.exe"]),
    ):
        shell(f"PATH={LLVM_TOOLS}:$PATH; {command.replace('lipo', 'llvm-lipo')}", folder)
        files += [(folder / name).read_bytes() for name in outputs]
    small_pdb = pdb.write(pdb.read((folder / "members.pdb").read_bytes()))
    return [*files, small_pdb, go_table(folder)]


def make_seeds(folder):
    seeds = {"dwarf": [], "object": [], "package": []}
    seeds["query"] = [QUERIES.encode(), LLVM_QUERIES.encode()]
    seeds["inflate"] = [deflated_runs(level) for level in (1, 6, 9)]
    seeds["formats"] = other_formats(folder)
    seeds["logs"] = [log.encode() for log in LOGS]
    link = f"-O2 -nostdlib -static -Wl,-N,-e,main {PROGRAMS / 'inlines.c'} -o seed"
    for build in BUILDS:
        shell(f"{build} {link}", folder)
        seeds["object"].append((folder / "seed").read_bytes())
        seeds["dwarf"].append(container(folder / "seed", BIG_ENDIAN * ("mips" in build)))
    for target in OBJECT_TARGETS:
        shell(f"clang --target={target} -g -O2 -c {PROGRAMS / 'module.c'} -o seed", folder)
        seeds["object"].append((folder / "seed").read_bytes())
    for build in ("gcc -gdwarf-4", "clang -gdwarf-5"):
        shell(f"{build} -O2 -gsplit-dwarf -c {PROGRAMS / 'inlines.c'}", folder)
        shell("llvm-dwp inlines.dwo -o seed", folder)
        seeds["package"].append(container(folder / "seed", SPLIT))
    # Only a line program of a kilobyte or more has rows skipped by table.
    stores = "".join(f"{' ' * (n % 7)}port = {n};\n" for n in range(500))
    (folder / "long.c").write_text(f"volatile int port; void f(void) {{\n{stores}}}")
    shell("gcc -g -O2 -nostdlib -shared -fPIC long.c -o seed", folder)
    seeds["dwarf"].append(container(folder / "seed", 0))
    seeds["address_space"] = address_spaces(folder / "seed")
    seeds["index"] = [index_of(seed, folder) for seed in seeds["object"]]
    seeds["dwarf"] += seeds["package"]
    return seeds


def fuzz(fuzzer, seeds, limits):
    name = fuzzer.name
    corpus = Path("fuzz-corpus") / name
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds.get(name, seeds["dwarf"])):
        (corpus / f"seed-{index}").write_bytes(seed)
    regressions = list((HERE / "regressions").glob(name))
    flags = [
        "-seed=1",
        "-timeout=20",
        f"-max_len={65536 if name == 'formats' else 16384}",
        f"-artifact_prefix=fuzz-{name}-",
        *limits,
    ]
    result = subprocess.run(
        [fuzzer, *flags, corpus, *regressions],
        env=os.environ | {"LSAN_OPTIONS": f"suppressions='{KNOWN_LEAKS}':print_suppressions=0"},
        capture_output=True,
        text=True,
        errors="replace",
    )
    lines = result.stderr.splitlines()
    print(f"{name}: " + "\n".join(lines[-60:] if result.returncode else lines[-1:]), flush=True)
    return result.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="for each fuzzer")
    parser.add_argument("--runs", type=int, default=-1, help="a limit on each fuzzer's inputs")
    parser.add_argument("fuzzers", nargs="+", type=Path)
    options = parser.parse_args()
    limits = [f"-runs={options.runs}", f"-max_total_time={options.seconds}"]
    with tempfile.TemporaryDirectory() as folder:
        seeds = make_seeds(Path(folder))
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda f: fuzz(f.absolute(), seeds, limits), options.fuzzers))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
