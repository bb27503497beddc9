#include "base/checksum.h"

#include "base/isal.h"

#include <lzma.h>

#ifdef USE_ISAL
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

uint32_t checksum_crc32(uint32_t crc, const void *bytes, size_t size)
{
    return crc32_gzip_refl(crc, bytes, size);
}

uint32_t checksum_adler32(uint32_t adler, const void *bytes, size_t size)
{
    return isal_adler32(adler, bytes, size);
}
#else
#include <zlib.h>

/* zlib takes a null pointer as a request to start again. */
uint32_t checksum_crc32(uint32_t crc, const void *bytes, size_t size)
{
    return size > 0 ? (uint32_t)crc32_z(crc, bytes, size) : crc;
}

uint32_t checksum_adler32(uint32_t adler, const void *bytes, size_t size)
{
    return size > 0 ? (uint32_t)adler32_z(adler, bytes, size) : adler;
}
#endif

/* An Adler-32's low half is 1 plus the sum of the bytes. Its high half is the sum of the values
 * that the low half had after each byte. */
uint32_t checksum_adler32_join(uint32_t first, uint32_t second, uint64_t second_size)
{
    const uint64_t modulus = 65521;
    uint64_t carried = (first & UINT16_MAX) + modulus - 1;
    uint64_t low = (carried + (second & UINT16_MAX)) % modulus;
    uint64_t high = ((first >> 16) + (second >> 16) + second_size % modulus * carried) % modulus;
    return (uint32_t)(high << 16 | low);
}

uint64_t checksum_crc64(const void *bytes, size_t size)
{
    return lzma_crc64(bytes, size, 0);
}
