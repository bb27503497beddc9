"""Takes a saved index apart and puts it together, as docs/index-format.md specifies it."""

import zlib

CHUNK_SIZE = 4096


def without_checksums(index: bytes) -> bytes:
    return index[: int.from_bytes(index[16:24], "little")]


def with_checksums(data: bytes) -> bytes:
    chunks = (data[start : start + CHUNK_SIZE] for start in range(0, len(data), CHUNK_SIZE))
    return data + b"".join(zlib.crc32(chunk).to_bytes(4, "little") for chunk in chunks)
