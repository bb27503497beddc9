/* Checksums, from the quickest library that the build has. */
#ifndef BASE_CHECKSUM_H
#define BASE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* The CRC of gzip, debug links and the saved index. It continues from `crc`, which starts at 0. */
uint32_t checksum_crc32(uint32_t crc, const void *bytes, size_t size);

/* The CRC of xz. It serves as a hash. */
uint64_t checksum_crc64(const void *bytes, size_t size);

/* The checksum of zlib's streams. It continues from `adler`, which is 1 at the start. */
uint32_t checksum_adler32(uint32_t adler, const void *bytes, size_t size);

/* Returns the checksum of two runs of bytes together, from the checksum of each. */
uint32_t checksum_adler32_join(uint32_t first, uint32_t second, uint64_t second_size);

#endif
