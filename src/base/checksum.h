/* CRCs, from the quickest library that the build has. */
#ifndef BASE_CHECKSUM_H
#define BASE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* The CRC of gzip, debug links and the saved index. It continues from `crc`, which is 0 at the
 * start. */
uint32_t checksum_crc32(uint32_t crc, const void *bytes, size_t size);

/* The CRC of xz. It serves as a hash. */
uint64_t checksum_crc64(const void *bytes, size_t size);

#endif
