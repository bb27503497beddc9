"""Takes a PDB apart and puts it together, to make what only Microsoft's tools write."""

import random
import struct
from collections.abc import Sequence

MAGIC = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"
INFO, TYPES, DBI, IDS = range(1, 5)
OMAP_TO_LINKED, OMAP_FROM_LINKED, SECTIONS, LINKED_SECTIONS = 3, 4, 5, 10
FIRST_MODULE = 64  # in the DBI stream


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def read(data: bytes) -> list[bytearray]:
    block_size, directory_size, map_block = struct.unpack_from("<I8xI4xI", data, len(MAGIC))

    def gather(numbers: bytes, size: int) -> bytes:
        blocks = struct.unpack_from(f"<{-(-size // block_size)}I", numbers)
        return b"".join(data[n * block_size :][:block_size] for n in blocks)[:size]

    directory = gather(data[map_block * block_size :], directory_size)
    [count] = struct.unpack_from("<I", directory)
    streams, offset = [], 4 + 4 * count
    for size in struct.unpack_from(f"<{count}i", directory, 4):
        streams.append(bytearray(gather(directory[offset:], max(size, 0))))
        offset += 4 * -(-len(streams[-1]) // block_size)
    return streams


def write(streams: Sequence[bytes | bytearray], block_size: int = 512) -> bytes:
    """The blocks of each stream are out of order, as they are after many incremental links."""
    blocks = [bytes(block_size)] * 3
    shuffler = random.Random(1)

    def scatter(data: bytes | bytearray) -> bytes:
        pieces = [data[at : at + block_size] for at in range(0, len(data), block_size)]
        order = shuffler.sample(range(len(pieces)), len(pieces))
        numbers = [len(blocks) + order.index(index) for index in range(len(pieces))]
        blocks.extend(bytes(pieces[index]).ljust(block_size, b"\0") for index in order)
        return words(*numbers)

    directory = words(len(streams), *map(len, streams)) + b"".join(map(scatter, streams))
    root = scatter(scatter(directory))
    header = MAGIC + words(block_size, 1, len(blocks), len(directory), 0) + root
    return b"".join([header.ljust(block_size, b"\0"), *blocks[1:]])


def optional_stream(streams: list[bytearray], place: int, contents: bytes = b"") -> bytearray:
    """Returns a stream from the DBI stream's last list. With contents, it makes a new one."""
    dbi = streams[DBI]
    [list_size] = struct.unpack_from("<I", dbi, 48)
    offset = len(dbi) - list_size + 2 * place
    if contents:
        struct.pack_into("<H", dbi, offset, len(streams))
        streams.append(bytearray(contents))
    number: int = struct.unpack_from("<H", dbi, offset)[0]
    return streams[number]


def first_module(streams: list[bytearray]) -> bytearray:
    number: int = struct.unpack_from("<H", streams[DBI], FIRST_MODULE + 34)[0]
    return streams[number]


def replace_first_module(streams: list[bytearray], records: bytes, subsections: bytes) -> None:
    """It keeps its list of files."""
    stream = first_module(streams)
    symbols_size, _, lines_size = struct.unpack_from("<3I", streams[DBI], FIRST_MODULE + 36)
    rest = stream[symbols_size:][:lines_size]
    while rest:
        kind, size = struct.unpack_from("<2I", rest)
        end = 8 + size + -size % 4
        subsections += rest[:end] if kind == 0xF4 else b""
        rest = rest[end:]
    stream[:] = words(4) + records + subsections
    struct.pack_into("<3I", streams[DBI], FIRST_MODULE + 36, 4 + len(records), 0, len(subsections))


def record(kind: int, body: bytes = b"") -> bytes:
    body += bytes(-len(body) % 4)
    return struct.pack("<2H", len(body) + 2, kind) + body


def function(name: str, code: range, inside: bytes = b"") -> bytes:
    """Its code is at these offsets in the first section, as is that of the records below."""
    body = words(0, 0, 0, len(code), 0, 0, 0, code.start) + b"\1\0\0" + name.encode() + b"\0"
    return record(0x1110, body) + inside + record(6)


def separated_code(code: range, parent: int, inside: bytes = b"") -> bytes:
    body = words(0, 0, len(code), 0, code.start, parent) + b"\1\0\1\0"
    return record(0x1132, body) + inside + record(6)


def inline_site(inlinee: int, annotations: Sequence[int], inside: bytes = b"") -> bytes:
    return record(0x114D, words(0, 0, inlinee) + bytes(annotations)) + inside + record(0x114E)


def subsection(kind: int, body: bytes) -> bytes:
    return words(kind, len(body)) + body


def lines(code: range, rows: Sequence[tuple[int, int]]) -> bytes:
    """The rows are offsets in the code, with lines of the first file."""
    block = words(0, len(rows), 12 + 8 * len(rows), *(number for row in rows for number in row))
    return subsection(0xF2, words(code.start, 1, len(code)) + block)


def inlinees(first_lines: dict[int, int]) -> bytes:
    return subsection(0xF6, words(0) + b"".join(words(i, 0, n) for i, n in first_lines.items()))


def add_module(streams: list[bytearray], name: str, subsections: bytes) -> None:
    """It comes last, and has no code."""
    entry = bytes(34) + struct.pack("<H3I", len(streams), 4, 0, len(subsections)) + bytes(16)
    entry += name.encode() + b"\0\0"
    entry += bytes(-len(entry) % 4)
    streams.append(bytearray(words(4) + subsections))
    [size] = struct.unpack_from("<I", streams[DBI], 24)
    streams[DBI][FIRST_MODULE + size : FIRST_MODULE + size] = entry
    struct.pack_into("<I", streams[DBI], 24, size + len(entry))


def add_name(streams: list[bytearray], name: str) -> int:
    """Appends it to the table of names, where only its offset will find it."""
    table = next(stream for stream in streams if stream.startswith(words(0xEFFEEFFE)))
    size: int = struct.unpack_from("<I", table, 8)[0]
    table[12 + size : 12 + size] = name.encode() + b"\0"
    struct.pack_into("<I", table, 8, size + len(name) + 1)
    return size


def imports(local_ids: dict[int, list[int]]) -> bytes:
    """The keys are the offsets of modules' names."""
    return subsection(0xF7, b"".join(words(n, len(ids), *ids) for n, ids in local_ids.items()))


def exports(ids: dict[int, int]) -> bytes:
    return subsection(0xF8, b"".join(words(*pair) for pair in ids.items()))
