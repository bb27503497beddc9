"""The tools that we are compared with, and their answers."""

import hashlib
import re
import shutil
import sys
from pathlib import Path

from corpus import inputs
from corpus.cache import CACHE, cached
from corpus.commands import Command, answer_all, output_of, progress

PEER_PACKAGES = ["binutils_impl_linux-64=2.46", "llvm-tools=22", "elfutils=0.194"]
CRATES = Path("/usr/share/cargo/registry")
GIMLI_MANIFEST = """\
[package]
name = "peer"
version = "0.0.0"

[dependencies]
addr2line = "*"
clap = "3"
fallible-iterator = "*"
gimli = "*"
memmap2 = "*"
object = "*"
typed-arena = "*"

[profile.release]
lto = true

[[bin]]
name = "peer"
"""


def peer_tool(name: str) -> Path:
    """Returns a program from conda-forge's builds of binutils, LLVM and elfutils."""
    prefix = CACHE / "peers"
    if not (prefix / "bin" / name).exists():
        if not shutil.which("micromamba"):
            sys.exit("the reference tools come from conda-forge: put micromamba on PATH")
        progress(f"installing {', '.join(PEER_PACKAGES)} in {prefix}")
        output_of(["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *PEER_PACKAGES])
    return prefix / "bin" / name


def gnu_246() -> Path:
    return peer_tool("x86_64-conda-linux-gnu-addr2line")


def llvm_22() -> Path:
    return peer_tool("llvm-addr2line")


def llvm_symbolizer() -> Path:
    return peer_tool("llvm-symbolizer")


def gimli() -> Path:
    """Builds the addr2line that Debian's package of the Rust crate has as an example."""

    def build(folder: Path) -> None:
        output_of([Path(__file__).absolute().parents[2] / "scripts/install-packages", "gimli"])
        source = max(CRATES.glob("addr2line-*")) / "examples/addr2line.rs"
        (folder / "Cargo.toml").write_text(f'{GIMLI_MANIFEST}path = "{source}"\n')
        local = ['source.crates-io.replace-with="debian"', f'source.debian.directory="{CRATES}"']
        output_of(
            ["cargo", *(f"--config={c}" for c in local), "build", "--release", "--offline"], folder
        )
        shutil.copy(folder / "target/release/peer", folder / "addr2line")
        shutil.rmtree(folder / "target")

    return cached("gimli", build) / "addr2line"


def gimli_name() -> str:
    """Names the versions of the two crates that were built."""
    lock = gimli().with_name("Cargo.lock").read_text()
    versions = dict(re.findall(r'name = "(.*)"\nversion = "(\d+\.\d+)', lock))
    return f"gimli {versions['gimli']} (addr2line {versions['addr2line']})"


def kernel_scripts() -> Path:
    def unpack(folder: Path) -> None:
        archive = next(inputs.debian_package("linux-source-6.12").rglob("linux-source-*.tar.xz"))
        wanted = [
            f"*/scripts/{name}" for name in ("faddr2line", "decode_stacktrace.sh", "decodecode")
        ]
        output_of(["tar", "xf", archive, "--strip-components=2", "--wildcards", *wanted], folder)

    return cached("linux-scripts", unpack)


def decodecode() -> Command:
    """It ends with status 1 even when it succeeds."""
    return ["sh", "-c", '"$0" || true', kernel_scripts() / "decodecode"]


def reference_output(command: Command, queries: bytes) -> bytes:
    """Runs a reference tool, which can take minutes, once for each distinct question."""
    key = hashlib.sha256(repr(command).encode() + queries).hexdigest()[:16]

    def run(folder: Path) -> None:
        (folder / "output").write_bytes(answer_all(command, queries))

    return (cached(f"reference-{key}", run) / "output").read_bytes()
