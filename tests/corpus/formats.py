"""Large real files in formats other than ELF with DWARF, from npm and conda-forge."""

import random
import re
import shutil
import zipfile
from pathlib import Path

from corpus import peers, sampling
from corpus.cache import CACHE, cached
from corpus.commands import Command, output_of


def npm_file(package: str, member: str, folder: Path) -> Path:
    archive = folder / output_of(["npm", "pack", "--silent", package], folder).strip()
    output_of(["tar", "xf", archive, f"package/{member}"], folder)
    archive.unlink()
    return folder / "package" / member


def conda_package(name: str, *arguments: str) -> Path:
    prefix = CACHE / name
    if not prefix.exists():
        output_of(["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *arguments])
    return prefix


def apple_frameworks() -> Path:
    def unpack(folder: Path) -> None:
        member = "framework/internal/XCFrameworks.zip"
        archive = npm_file("@nativescript/ios@8.9.2", member, folder)
        with zipfile.ZipFile(archive) as frameworks:
            wanted = [n for n in frameworks.namelist() if n.startswith("NativeScript.xcframework/")]
            frameworks.extractall(folder, wanted)
        archive.unlink()

    return cached("nativescript", unpack) / "NativeScript.xcframework"


def dsym(platform: str = "ios-arm64") -> Path:
    """Returns the file inside a dSYM that Apple's tools made."""
    bundle = apple_frameworks() / platform / "dSYMs/NativeScript.framework.dSYM"
    return bundle / "Contents/Resources/DWARF/NativeScript"


def webassembly() -> Path:
    member = "dist/ruby.debug+stdlib.wasm"
    folder = cached("ruby-wasm", lambda f: npm_file("@ruby/3.4-wasm-wasi@2.10.1", member, f))
    return folder / "package" / member


def new_go() -> Path:
    return conda_package("go-1.26", "go-nocgo=1.26") / "bin/go"


def stripped_go() -> Path:
    def strip(folder: Path) -> None:
        program = conda_package("traefik-package", "traefik") / "bin/traefik"
        output_of(["strip", "-o", folder / "traefik", program])

    return cached("traefik", strip) / "traefik"


def python_for_windows() -> Path:
    """Returns a DLL from Microsoft's compiler, beside its PDB. An installed copy is altered."""

    def fetch(folder: Path) -> None:
        create: Command = [
            "micromamba",
            "create",
            "-y",
            "-r",
            folder / "root",
            "-p",
            folder / "unused",
        ]
        package = ["--platform=win-64", "--no-deps", "-c", "conda-forge", "python=3.13"]
        output_of(["env", f"CONDA_PKGS_DIRS={folder}/packages", *create, *package])
        for name in ("python313.dll", "python313.pdb"):
            next((folder / "packages").rglob(name)).rename(folder / name)
        for name in ("packages", "unused", "root"):
            shutil.rmtree(folder / name, ignore_errors=True)

    return cached("python-windows", fetch) / "python313.dll"


ASK_SYMBOLIC = """
import sys
from symbolic import debuginfo, symcache
cache = symcache.SymCache.from_object(next(debuginfo.Archive.open(sys.argv[1]).iter_objects()))
for line in sys.stdin:
    frames = cache.lookup(int(line, 16) - 0x180000000)
    places = [f"{f.symbol.split('(')[0]}\\n{f.full_path or '??'}:{f.line}" for f in frames]
    print(hex(int(line, 16)), *(places or ["??", "??:0"]), sep="\\n")
"""


def symbolic_on(pdb: Path) -> Command:
    """Returns a command by which Sentry's library answers as `-afi` does, for a 64-bit DLL."""
    return [conda_package("symbolic", "symbolic=12") / "bin/python", "-c", ASK_SYMBOLIC, pdb]


def go_addr2line() -> Path:
    def build(folder: Path) -> None:
        output_of([new_go(), "build", "-o", folder / "addr2line", "cmd/addr2line"])

    return cached("go-addr2line", build) / "addr2line"


def section_of(binary: Path, pattern: str, architecture: str | None = None) -> range:
    """Returns the addresses, or a module's offsets, of the first section whose row matches."""
    slices = [f"--arch={architecture}", "--macho"] if architecture else []
    headers = output_of([peers.peer_tool("llvm-objdump"), *slices, "--section-headers", binary])
    row = next(row for row in headers.splitlines() if re.search(pattern, row))
    size, start = (int(number, 16) for number in row.split()[2:4])
    return range(start, start + size)


def code_of(binary: Path, architecture: str | None = None) -> range:
    return section_of(binary, " TEXT$", architecture)


def draw_addresses(binary: Path, count: int, architecture: str | None = None) -> list[int]:
    return random.Random(sampling.SEED).choices(code_of(binary, architecture), k=count)
