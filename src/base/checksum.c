#include "base/checksum.h"

#include "base/isal.h"

#include <lzma.h>

#ifdef USE_ISAL
#include <isa-l/crc.h>

uint32_t checksum_crc32(uint32_t crc, const void *bytes, size_t size)
{
    return crc32_gzip_refl(crc, bytes, size);
}
#else
#include <zlib.h>

/* zlib takes a null pointer as a request to start again. */
uint32_t checksum_crc32(uint32_t crc, const void *bytes, size_t size)
{
    return size > 0 ? (uint32_t)crc32_z(crc, bytes, size) : crc;
}
#endif

uint64_t checksum_crc64(const void *bytes, size_t size)
{
    return lzma_crc64(bytes, size, 0);
}
