"""Builds programs, runs addr2line on them, and reads what it says."""

import functools
import hashlib
import json
import os
import re
import resource
import select
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from testkit import answers, gnu

ADDR2LINE = os.path.abspath(os.environ.get("ADDR2LINE", "addr2line"))
# Under `make check-hosts`, ADDR2LINE is a script that starts a build for another host.
IS_FOREIGN = "NATIVE_ADDR2LINE" in os.environ
IS_EMULATED = bool(os.environ.get("EMULATOR"))
native_only = pytest.mark.skipif(IS_FOREIGN, reason="needs the program itself, not a script")
IS_32_BIT = os.environ.get("HOST_ARCHITECTURE") == "i386" or sys.maxsize < 2**32
GNU = gnu.find()  # None if there is none, which need() reports
ROOT = Path(__file__).absolute().parents[2]
PROGRAMS = ROOT / "tests/programs"
# Only to keep a hang from blocking the suite; no test is about speed.
PATIENCE = 60
BARE = "-nostdlib -static -Wl,-e,main"
# Only x86's gcc has -m32.
CC_32_BIT = f"clang --target=i386-linux -fuse-ld=lld -fno-pic {BARE}"
# The shell's words, which also show where the line goes on after a ";", then gcc's and clang's.
MISSING_TOOL = re.compile(r"(?m)^/bin/sh: .*not found$|cannot find .ld.$|invalid linker name")


def cannot_run(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(tool):
    if tool is None:
        cannot_run("no addr2line here is GNU's; install binutils")
    if not shutil.which(tool):
        cannot_run(f"{tool} is not installed; ./quickstart test installs it")
    return tool


def sh(script, env=None):
    """Runs each line as a shell command, and returns the last one's output."""
    for line in script.strip().splitlines():
        result = subprocess.run(
            line, shell=True, capture_output=True, errors="replace", timeout=PATIENCE, env=env
        )
        if MISSING_TOOL.search(result.stderr):
            cannot_run(result.stderr)
        assert result.returncode == 0, f"{line}\n{result.stderr}"
    return result.stdout


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def build(compiler, source, output="prog"):
    """Compiles a copy of a file of tests/programs in the current folder."""
    shutil.copyfile(PROGRAMS / source, source)
    sh(f"{compiler} {source} -o {output}")
    return output


def run(arguments, stdin=b"", tool=ADDR2LINE, **options):
    words = shlex.split(arguments) if isinstance(arguments, str) else arguments
    data = stdin.encode() if isinstance(stdin, str) else stdin
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([need(tool), *words], input=data, timeout=PATIENCE, **options)


def ask(arguments, stdin=b"", **options):
    """Returns the output of a run that must succeed in silence."""
    result = run(arguments, stdin, **options)
    assert (result.returncode, result.stderr.decode(errors="replace")) == (0, "")
    return result.stdout.decode(errors="replace")


def refusal(arguments, stdin=b"", **options):
    """Returns the one-line message of a run that must fail."""
    result = run(arguments, stdin, **options)
    assert result.returncode == 1
    assert not result.stdout
    [line] = result.stderr.decode().splitlines()
    return line


def as_lines(queries):
    return "".join(f"{query:#x}\n" if isinstance(query, int) else f"{query}\n" for query in queries)


def stacks(binary, queries, flags=""):
    """Returns each query's frames, as ("function", "file:line") pairs."""
    found = answers.parse(ask(f"-afis {flags} -e {binary}", as_lines(queries)).encode())
    assert len(found) == len(queries)
    return [[(name, re.sub(r" \(discr.*", "", place)) for name, place in stack] for stack in found]


def stack(binary, query, flags=""):
    return stacks(binary, [query], flags)[0]


def stack_and_warnings(binary, query):
    result = run(f"-afis -e {binary}", as_lines([query]))
    assert result.returncode == 0
    [frames] = answers.parse(result.stdout)
    return [tuple(frame) for frame in frames], re.findall(r"warning: (.*)", result.stderr.decode())


LISTINGS = {}


def listing(command, binary):
    """LLVM's tools are slow to start, and tests ask again and again about the same bytes."""
    key = command, hashlib.sha1(Path(binary).read_bytes()).digest()
    if key not in LISTINGS:
        LISTINGS[key] = sh(f"{command} {binary}")
    return LISTINGS[key]


def symbol_table(binary):
    lines = listing("llvm-nm -P --defined-only", binary).splitlines()
    rows = (line.rsplit(" ", 3) for line in lines)
    return {name: (int(value, 16), int(size, 16)) for name, _, value, size in rows if name}


def bytes_of(binary, function):
    start, size = symbol_table(binary)[function]
    return range(start, start + size)


def start_of(binary, symbol):
    return symbol_table(binary)[symbol][0]


def section_bytes(binary, name=".text"):
    pattern = rf"\d+ {re.escape(name)} +([0-9a-f]+) ([0-9a-f]+)"
    row = re.search(pattern, listing("llvm-objdump -h", binary))
    size, start = (int(number, 16) for number in row.groups())
    return range(start, start + size)


def allocated_bytes(binary):
    """Every address of every allocated section, and the one after it."""
    pattern = r"\] \S+ +\S+ +([0-9a-f]+) [0-9a-f]+ ([0-9a-f]+) [0-9a-f]+ +\w*A"
    extents = [
        (int(a, 16), int(s, 16)) for a, s in re.findall(pattern, sh(f"readelf -SW {binary}"))
    ]
    return sorted({a for start, size in extents for a in range(start, start + size + 1)})


def check_index(binary, addresses=None):
    """Writes the file `index`, and compares it with the binary, by default at every byte."""
    Path("index").unlink(missing_ok=True)  # A more complete one would not be replaced.
    assert run(f"--write-index=index -e {binary}").returncode == 0
    queries = as_lines(addresses or allocated_bytes(binary))
    assert run("--all -e index").stdout == run(f"--all -e {binary}").stdout
    expected = run(f"--json -e {binary}", queries).stdout.splitlines()
    found = run("--json -e index", queries).stdout.splitlines()
    assert len(found) == len(expected) > 0
    assert [pair for pair in zip(found, expected, strict=True) if pair[0] != pair[1]][:1] == []


def all_section_bytes(binary):
    """As allocated_bytes(), for any format but ELF."""
    rows = re.findall(
        r" (\w+) (\w+) (?:TEXT|DATA|BSS)$", listing("llvm-objdump -h", binary), re.MULTILINE
    )
    extents = [(int(start, 16), int(size, 16)) for size, start in rows]
    return sorted({a for start, size in extents for a in range(start, start + size + 1)})


def llvm_stacks(binary, addresses):
    """As stacks(), with None where LLVM has no line."""
    output = ask(f"-afi -e {binary}", as_lines(addresses), tool="llvm-addr2line").encode()
    found = [
        [(name, re.sub(r".*[/\\]| \(discr.*", "", place)) for name, place in stack]
        for stack in answers.parse(output)
    ]
    return [None if stack[0][1].endswith(":0") else stack for stack in found]


def check_against_llvm(binary, addresses, reference=None):
    pairs = zip(stacks(binary, addresses), llvm_stacks(reference or binary, addresses), strict=True)
    compared = [(ours, theirs) for ours, theirs in pairs if theirs]
    assert [pair for pair in compared if pair[0] != pair[1]][:1] == []
    assert len(compared) > len(addresses) / 2


def answer_as_json(arguments):
    return json.loads(run(f"--json {arguments}").stdout)


def as_llvm_symbolizer(arguments, stdin=""):
    if not os.path.exists("llvm-symbolizer"):
        os.symlink(ADDR2LINE, "llvm-symbolizer")
    return ask(arguments, stdin, tool="./llvm-symbolizer")


def check_cache(binary, address):
    expected = ask(f"-fi -e {binary} {address:x}")
    ask(f"--cache=cache --write-index -e {binary}")
    result = run(f"--cache=cache --explain -fi -e {binary} {address:x}")
    assert result.stdout.decode() == expected and b"cache: using" in result.stderr


def line_of(source, mark):
    lines = (PROGRAMS / source).read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if re.search(rf"@{mark}\b", line)]
    return f"{source}:{number}"


POKE = [(name, line_of("inlines.c", name)) for name in ("poke", "pulse", "drive")]
NOT_FOUND = [("??", "??:0")]


def check_inlines(binary, addresses=None, flags=""):
    """Checks the answers for the bytes of drive() in inlines.c."""
    found = stacks(binary, addresses or bytes_of(binary, "drive"), flags)
    assert POKE in found
    assert [("drive", line_of("inlines.c", "plain"))] in found
    assert {frames[-1][0] for frames in found} == {"drive"}


def poke_address(binary):
    addresses = bytes_of(binary, "drive")
    return addresses[stacks(binary, addresses).index(POKE)]


def build_id(binary):
    return re.search(r"Build ID: (\w+)", sh(f"readelf -n {binary}"))[1]


def strip_to_debug_file(binary, debug_file, link=True, flags=""):
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    sh(f"objcopy --only-keep-debug {flags} {binary} {debug_file}")
    sh(f"objcopy --strip-all {f'--add-gnu-debuglink={debug_file}' if link else ''} {binary}")


def by_build_id(root, binary):
    digits = build_id(binary)
    return f"{root}/.build-id/{digits[:2]}/{digits[2:]}.debug"


def spoil_first_relocation(binary, section):
    """Gives it a type that no 64-bit little-endian machine has."""
    pattern = rf"\.rela{re.escape(section)} +RELA +\w+ (\w+)"
    offset = int(re.search(pattern, sh(f"readelf -SW {binary}"))[1], 16)
    with open(binary, "r+b") as file:
        file.seek(offset + 8)
        file.write(b"\xee\xee")


def relocation_warning(file, section):
    place = rf"{re.escape(file)}: {re.escape(section)} at offset 0x[0-9a-f]+"
    return re.compile(rf".*: warning: (\S*/)?{place}: cannot relocate: .+\n".encode())


@functools.cache
def has_multiarch_libbfd():
    return "elf64-littleriscv" in ask("--help") and "elf64-x86-64" in ask("--help")


@functools.cache
def is_sanitized():
    return re.search(rb"__[at]san_init", Path(ADDR2LINE).read_bytes()) is not None


def memory_cap(megabytes):
    """Returns options for run(). Sanitizers reserve terabytes, so they enforce their own cap."""
    if IS_EMULATED:  # The emulator alone is over any cap.
        return {}
    if is_sanitized():
        cap = f"hard_rss_limit_mb={2 * megabytes}:quarantine_size_mb=16"
        return {"env": {**os.environ, "ASAN_OPTIONS": cap}}
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20,) * 2)}


def with_preload(source):
    """Returns an environment in which the C source's functions replace libc's."""
    if IS_FOREIGN:
        pytest.skip("another host's build cannot load this one's libraries")
    sh(f"gcc -shared -fPIC {write('shim.c', source)} -o shim.so")
    preload = {"LD_PRELOAD": os.path.abspath("shim.so")}
    return {**os.environ, **preload, "ASAN_OPTIONS": "verify_asan_link_order=0"}


def with_on_path(tool, folder):
    """Returns an environment in which `addr2line` is the tool."""
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "addr2line").symlink_to(need(tool))
    return {**os.environ, "PATH": f"{Path(folder).absolute()}:{os.environ['PATH']}"}


def with_us_on_path():
    return with_on_path(ADDR2LINE, "bin")


class Conversation:
    """A client that waits for each answer before it asks again."""

    def __init__(self, process, timeout):
        self.process = process
        self.timeout = timeout

    def send(self, text):
        self.process.stdin.write(text.encode())

    def line(self):
        text = b""
        while not text.endswith(b"\n"):
            assert select.select([self.process.stdout], [], [], self.timeout)[0], "no answer"
            byte = self.process.stdout.read(1)
            assert byte, "the output ended"
            text += byte
        return text.decode().rstrip("\n")


@contextmanager
def conversation(arguments, timeout=PATIENCE, **options):
    options = {**dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE), **options}
    with subprocess.Popen([ADDR2LINE, *shlex.split(arguments)], bufsize=0, **options) as process:
        try:
            yield Conversation(process, timeout)
        finally:
            process.kill()
