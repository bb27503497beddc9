"""Takes a saved index apart and puts it together, as docs/index-format.md specifies it."""

CHUNK_SIZE = 4096


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def without_checksums(index: bytes) -> bytes:
    return index[: int.from_bytes(index[16:24], "little")]


def with_checksums(data: bytes) -> bytes:
    chunks = (data[start : start + CHUNK_SIZE] for start in range(0, len(data), CHUNK_SIZE))
    return data + b"".join(crc32c(chunk).to_bytes(4, "little") for chunk in chunks)
