/* Checksums that come out the same with ISA-L and without. */
#ifndef BASE_CHECKSUM_H
#define BASE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* The CRC of gzip and of debug links. It continues from `crc`, which is 0 at the start. */
uint32_t checksum_crc32(uint32_t crc, const void *bytes, size_t size);

/* Castagnoli's CRC, which is the quicker on few bytes. It covers at most the first INT_MAX. */
uint32_t checksum_crc32c(const void *bytes, size_t size);

#endif
