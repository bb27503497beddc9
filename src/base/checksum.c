#include "base/checksum.h"

#include "base/isal.h"

#include <limits.h>
#include <sys/param.h>

#ifdef USE_ISAL
#include <isa-l/crc.h>

uint32_t checksum_crc32(uint32_t crc, const void *bytes, size_t size)
{
    return crc32_gzip_refl(crc, bytes, size);
}

/* ISA-L leaves the inversions to its caller. */
uint32_t checksum_crc32c(const void *bytes, size_t size)
{
    return ~crc32_iscsi((uint8_t *)bytes, (int)MIN(size, INT_MAX), UINT32_MAX);
}
#else
#include <pthread.h>
#include <zlib.h>

/* zlib takes a null pointer as a request to start again. */
uint32_t checksum_crc32(uint32_t crc, const void *bytes, size_t size)
{
    return size > 0 ? (uint32_t)crc32_z(crc, bytes, size) : crc;
}

/* None of our other libraries has CRC-32C. */
#define CASTAGNOLI_POLYNOMIAL UINT32_C(0x82f63b78)
static uint32_t remainders[UINT8_MAX + 1];

static void fill_remainders(void)
{
    for (uint32_t byte = 0; byte <= UINT8_MAX; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < CHAR_BIT; bit++)
            crc = (crc >> 1) ^ (crc & 1 ? CASTAGNOLI_POLYNOMIAL : 0);
        remainders[byte] = crc;
    }
}

uint32_t checksum_crc32c(const void *bytes, size_t size)
{
    static pthread_once_t filled = PTHREAD_ONCE_INIT;
    pthread_once(&filled, fill_remainders);
    const uint8_t *data = bytes;
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < MIN(size, INT_MAX); i++)
        crc = (crc >> CHAR_BIT) ^ remainders[(uint8_t)crc ^ data[i]];
    return ~crc;
}
#endif
