/* Bytes that may still be arriving, such as a section that is being inflated. Zero is empty. */
#ifndef BASE_BLOB_H
#define BASE_BLOB_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

struct blob {
    const uint8_t *data;
    size_t size;
    atomic_size_t ready;
    /* Blocks until `wanted` bytes are ready or no more will come; returns how many are. */
    size_t (*fill)(struct blob *blob, size_t wanted);
};

/* Makes a blob of bytes that are all there. */
static inline void blob_init(struct blob *blob, const uint8_t *data, size_t size)
{
    *blob = (struct blob){.data = data, .size = size, .ready = size};
}

/* Makes the first `wanted` bytes readable. Returns `wanted`, or fewer if that is all there is. */
static inline size_t blob_prefix(struct blob *blob, uint64_t wanted)
{
    size_t size = wanted < blob->size ? (size_t)wanted : blob->size;
    if (atomic_load_explicit(&blob->ready, memory_order_acquire) >= size)
        return size;
    size_t ready = blob->fill(blob, size);
    return ready < size ? ready : size;
}

static inline size_t blob_whole(struct blob *blob)
{
    return blob_prefix(blob, blob->size);
}

#endif
