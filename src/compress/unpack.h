/* Unpacks a whole file that is compressed with xz, zstd or gzip. */
#ifndef COMPRESS_UNPACK_H
#define COMPRESS_UNPACK_H

#include "base/image.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNPACKED_SIZE_LIMIT (UINT64_C(4) << 30)

enum unpack_result {
    UNPACK_NOT_PACKED,
    UNPACK_DONE,
    UNPACK_DAMAGED,
    UNPACK_UNWANTED,
    UNPACK_TOO_LARGE,
    UNPACK_NO_MEMORY,
};

/* Says from the first MiB of a larger file whether the rest is worth unpacking. */
typedef bool start_test(const uint8_t *start, size_t size);

/* True if the mapped file is in a format that image_unpack takes. */
bool image_is_packed(const struct image *image);

/* Unpacks xz, zstd or gzip into `image`, which keeps its `status`, up to `limit` bytes or
 * UNPACKED_SIZE_LIMIT, whichever is less. `is_wanted` may be NULL. */
enum unpack_result image_unpack(struct image *image, const uint8_t *data, size_t size,
                                uint64_t limit, start_test *is_wanted);

#endif
