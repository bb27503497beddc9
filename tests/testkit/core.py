"""Writes the maps and the core of a process, real or imagined, for any machine."""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

ET_CORE, PT_LOAD, PT_NOTE, NT_FILE = 4, 1, 4, 0x46494C45
PAGE = 4096


class Mapping(NamedTuple):
    start: int
    end: int
    rights: str
    offset: int
    path: str


def parse_maps(text: str) -> list[Mapping]:
    found = []
    for line in text.splitlines():
        span, rights, offset, _, _, *path = line.split(maxsplit=5)
        start, end = (int(number, 16) for number in span.split("-"))
        found.append(Mapping(start, end, rights, int(offset, 16), "".join(path)))
    return found


def format_maps(mappings: Sequence[Mapping]) -> str:
    rows = (f"{m.start:x}-{m.end:x} {m.rights} {m.offset:08x} 00:00 0 {m.path}\n" for m in mappings)
    return "".join(rows)


def make_core(
    mappings: Sequence[Mapping], bits: int = 64, order: str = "<", like_gdb: bool = False
) -> bytes:
    """Dumps the first page of each file, as the kernel does. gdb counts offsets in bytes, and
    writes no segment for code."""
    word = "Q" if bits == 64 else "I"
    files = [m for m in mappings if m.path.startswith("/")]
    unit = 1 if like_gdb else PAGE
    numbers = [len(files), unit, *(n for m in files for n in (m.start, m.end, m.offset // unit))]
    contents = struct.pack(order + word * len(numbers), *numbers)
    contents += b"".join(m.path.encode() + b"\0" for m in files)
    body = struct.pack(f"{order}3I8s", 5, len(contents), NT_FILE, b"CORE") + contents
    body += bytes(-len(body) % 4)

    dumped = [m for m in mappings if not (like_gdb and m in files and "x" in m.rights)]
    header_size, entry_size = (64, 56) if bits == 64 else (52, 32)
    body_offset = header_size + entry_size * (len(dumped) + 1)

    def entry(kind: int, flags: int, *places: int) -> bytes:
        if bits == 64:
            return struct.pack(f"{order}2I6Q", kind, flags, *places, 1)
        return struct.pack(f"{order}8I", kind, *places, flags, 1)

    table = entry(PT_NOTE, 0, body_offset, 0, 0, len(body), 0)
    for m in dumped:
        page = Path(m.path).read_bytes()[:PAGE] if m in files and m.offset == 0 else b""
        flags = sum(bit for bit, letter in zip((4, 2, 1), "rwx", strict=True) if letter in m.rights)
        offset = body_offset + len(body)
        table += entry(PT_LOAD, flags, offset, m.start, 0, len(page), m.end - m.start)
        body += page
    ident = b"\x7fELF" + bytes([bits // 32, 1 if order == "<" else 2, 1])
    fields = (ET_CORE, 0, 1, 0, header_size, 0, 0, header_size, entry_size, len(dumped) + 1)
    return struct.pack(f"{order}16s2HI3{word}I3H6x", ident, *fields) + table + body
