"""Writes small ELF files with one code section, and variants of compiled ones."""

import struct
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

TEXT = 0x400000
SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_NOBITS = 1, 2, 3, 8
SHT_RELA, SHT_NOTE, SHT_REL = 4, 7, 9
SHF_DATA, SHF_CODE, SHF_COMPRESSED = 3, 6, 0x800
STT_NOTYPE, STT_OBJECT, STT_FUNC = 0, 1, 2


@dataclass(frozen=True)
class Machine:
    number: int = 62  # x86-64
    address_size: int = 8
    big_endian: bool = False

    def uint(self, value: int, size: int) -> bytes:
        return (value % (1 << 8 * size)).to_bytes(size, "big" if self.big_endian else "little")

    def pack(self, layout: str, *values: int) -> bytes:
        """Packs as struct does, with W for a word of the address size."""
        layout = layout.replace("W", "Q" if self.address_size == 8 else "I")
        return struct.pack((">" if self.big_endian else "<") + layout, *values)


X86_64 = Machine()


@dataclass(frozen=True)
class Symbol:
    name: str
    address: int
    size: int
    type: int = STT_FUNC
    section: int = 1  # .text; those given to write_elf start at 4


class Typed(bytes):
    """A section's contents, with the type and links for its header."""

    kind, link, info, item_size = SHT_PROGBITS, 0, 0, 0


def typed(data: bytes, kind: int, link: int = 0, info: int = 0, item_size: int = 0) -> Typed:
    section = Typed(data)
    section.kind, section.link, section.info, section.item_size = kind, link, info, item_size
    return section


@dataclass(frozen=True)
class Relocation:
    offset: int
    type: int
    symbol: int = 0  # counted from 1
    addend: int = 0


def relocation_table(
    relocations: Iterable[Relocation], target: int, machine: Machine, kind: int = SHT_RELA
) -> Typed:
    """`target` is a section's number. Those given to write_elf start at 4."""
    words = 3 if kind == SHT_RELA else 2
    shift = 32 if machine.address_size == 8 else 8
    data = b"".join(
        machine.uint(word, machine.address_size)
        for entry in relocations
        for word in (entry.offset, entry.symbol << shift | entry.type, entry.addend)[:words]
    )
    return typed(data, kind, 2, target, words * machine.address_size)


class Allocated(bytes):
    """A section that has addresses and no contents, as in a separate debug file."""

    extent, flags = range(0), 0


def allocated(extent: range, flags: int) -> Allocated:
    section = Allocated()
    section.extent, section.flags = extent, flags
    return section


class Compressed(bytes):
    """A section's contents that start with a compression header."""


def compressed(stream: bytes, declared_size: int, algorithm: int = 1) -> Compressed:
    return Compressed(X86_64.pack("IIWW", algorithm, 0, declared_size, 1) + stream)


def symbol_table(symbols: Iterable[Symbol], machine: Machine) -> tuple[bytes, bytes]:
    names = bytearray(1)
    table = bytearray(24 if machine.address_size == 8 else 16)
    for symbol in symbols:
        kind = (0x10 | symbol.type, 0, symbol.section)
        if machine.address_size == 8:
            table += machine.pack("IBBHWW", len(names), *kind, symbol.address, symbol.size)
        else:
            table += machine.pack("IWWBBH", len(names), symbol.address, symbol.size, *kind)
        names += symbol.name.encode() + b"\0"
    return bytes(table), bytes(names)


def write_elf(
    path: Path,
    sections: Mapping[str, bytes],
    symbols: Iterable[Symbol] = (),
    machine: Machine = X86_64,
    text: range = range(TEXT, TEXT + 0x10000),
    relocatable: bool = False,
    code: bytes | None = None,
) -> Path:
    is_64 = machine.address_size == 8
    header_size, segment_size, entry_size = (64, 56, 64) if is_64 else (52, 32, 40)
    table, names = symbol_table(symbols, machine)
    stored = {
        ".text": allocated(text, SHF_CODE),
        ".symtab": table,
        ".strtab": names,
        **sections,
        ".shstrtab": b"",
    }
    stored[".shstrtab"] = b"\0" + b"".join(name.encode() + b"\0" for name in stored)

    body = bytearray()
    entries = bytearray(entry_size)
    name_offset = 1
    for name, data in stored.items():
        kind, address, size, link, info, item_size = SHT_PROGBITS, 0, len(data), 0, 0, 0
        flags = SHF_COMPRESSED if isinstance(data, Compressed) else 0
        if isinstance(data, Allocated):
            kind, flags, address, size = SHT_NOBITS, data.flags, data.extent.start, len(data.extent)
            if code and name == ".text":
                kind, data = SHT_PROGBITS, code
        elif name == ".symtab":
            kind, link, info, item_size = SHT_SYMTAB, 3, 1, 24 if is_64 else 16
        elif name.endswith("strtab"):
            kind = SHT_STRTAB
        elif isinstance(data, Typed):
            kind, link, info, item_size = data.kind, data.link, data.info, data.item_size
        offset = header_size + segment_size + len(body)
        entries += machine.pack(
            "IIWWWWIIWW", name_offset, kind, flags, address, offset, size, link, info, 1, item_size
        )
        body += data + bytes(-len(data) % 8)
        name_offset += len(name) + 1

    header = b"\x7fELF" + bytes([1 + is_64, 1 + machine.big_endian, 1]) + bytes(9)
    header += machine.pack("HHIW", 1 if relocatable else 2, machine.number, 1, text.start)
    header += machine.pack("WWI", header_size, header_size + segment_size + len(body), 0)
    header += machine.pack(
        "6H", header_size, segment_size, 1, entry_size, len(stored) + 1, len(stored)
    )
    extent = (0, text.start, text.start, 0, len(text))
    segment = (1, 5, *extent, 1) if is_64 else (1, *extent, 5, 1)
    path.write_bytes(header + machine.pack("II6W" if is_64 else "8I", *segment) + body + entries)
    return path


def replace_in_sections(image: bytes, replacements: Mapping[bytes, bytes]) -> bytes:
    """Copies an x86-64 object, replacing bytes with as many others, also under zlib."""
    header_size, entry_size, compression_header_size = 64, 64, 24
    table, count = struct.unpack_from("<Q12xH", image, 0x28)
    entries = bytearray(image[table : table + count * entry_size])
    copy = bytearray(image[:header_size])
    for entry in range(entry_size, len(entries), entry_size):
        kind, flags, offset, size = struct.unpack_from("<4xIQ8xQQ", entries, entry)
        if kind == SHT_NOBITS:
            continue
        data = stored = image[offset : offset + size]
        if flags & SHF_COMPRESSED:
            data = zlib.decompress(stored[compression_header_size:])
        for old, new in replacements.items():
            data = data.replace(old, new)
        if flags & SHF_COMPRESSED:
            data = stored[:compression_header_size] + zlib.compress(data)
        struct.pack_into("<QQ", entries, entry + 24, len(copy), len(data))
        copy += data + bytes(-len(data) % 8)
    struct.pack_into("<Q", copy, 0x28, len(copy))
    return bytes(copy + entries)
