/* Bytes that may be produced on demand, such as those of a compressed section. Zero is empty. */
#ifndef BASE_BLOB_H
#define BASE_BLOB_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct blob {
    const uint8_t *data;
    size_t size;
    atomic_size_t ready; /* All the bytes before this can be read. */
    /* Makes the bytes from `start` to `end` readable. Returns false if the blob is damaged. */
    bool (*fill)(struct blob *blob, size_t start, size_t end);
};

/* Makes a blob of bytes that are all readable already. */
static inline void blob_init(struct blob *blob, const uint8_t *data, size_t size)
{
    *blob = (struct blob){.data = data, .size = size, .ready = size};
}

static inline bool blob_is_whole(struct blob *blob)
{
    return atomic_load_explicit(&blob->ready, memory_order_acquire) == blob->size;
}

/* Makes the bytes from `start` to `end` readable. Returns `end`, or the blob's size if that is
 * less, or 0 if the blob is damaged. */
static inline size_t blob_range(struct blob *blob, uint64_t start, uint64_t end)
{
    size_t limit = end < blob->size ? (size_t)end : blob->size;
    if (atomic_load_explicit(&blob->ready, memory_order_acquire) >= limit)
        return limit;
    return blob->fill(blob, start < limit ? (size_t)start : limit, limit) ? limit : 0;
}

static inline size_t blob_whole(struct blob *blob)
{
    return blob_range(blob, 0, blob->size);
}

#endif
