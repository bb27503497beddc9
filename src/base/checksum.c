#include "base/checksum.h"

#include "base/isal.h"

#include <lzma.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <zlib.h>

#ifdef HAVE_ISAL
/* Returns ISA-L once zlib has taken about as long as loading ISA-L would, and NULL before that. */
static const struct isal *isal_for(size_t size)
{
    enum { BYTES_WORTH_LOADING = 128 << 10 };
    static atomic_size_t total;
    bool is_worth = atomic_load_explicit(&total, memory_order_relaxed) >= BYTES_WORTH_LOADING ||
                    atomic_fetch_add(&total, size) + size >= BYTES_WORTH_LOADING;
    return is_worth ? isal_load() : NULL;
}
#endif

uint32_t checksum_crc32(uint32_t crc, const void *bytes, size_t size)
{
#ifdef HAVE_ISAL
    const struct isal *isal = isal_for(size);
    if (isal)
        return isal->crc32_gzip_refl(crc, bytes, size);
#endif
    /* zlib takes a null pointer as a request to start again. */
    return size > 0 ? (uint32_t)crc32_z(crc, bytes, size) : crc;
}

uint32_t checksum_adler32(uint32_t adler, const void *bytes, size_t size)
{
#ifdef HAVE_ISAL
    const struct isal *isal = isal_for(size);
    if (isal)
        return isal->isal_adler32(adler, bytes, size);
#endif
    return size > 0 ? (uint32_t)adler32_z(adler, bytes, size) : adler;
}

uint32_t checksum_adler32_join(uint32_t first, uint32_t second, uint64_t second_size)
{
    enum { MODULUS = 65521 }; /* Only the remainder counts, and that fits any z_off_t. */
    return (uint32_t)adler32_combine(first, second, (z_off_t)(second_size % MODULUS));
}

uint64_t checksum_crc64(const void *bytes, size_t size)
{
    return lzma_crc64(bytes, size, 0);
}
