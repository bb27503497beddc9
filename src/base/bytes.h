/* Appends to an array of bytes, in forms that a little-endian cursor reads. */
#ifndef BASE_BYTES_H
#define BASE_BYTES_H

#include "base/vec.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef VEC(uint8_t) byte_vec;

static inline void bytes_put(byte_vec *bytes, const void *data, size_t size)
{
    VEC_RESERVE(bytes, bytes->count + size);
    if (size > 0)
        memcpy(bytes->items + bytes->count, data, size);
    bytes->count += size;
}

/* Appends the terminating NUL too. */
static inline void bytes_put_string(byte_vec *bytes, const char *text)
{
    bytes_put(bytes, text, strlen(text) + 1);
}

static inline void bytes_put_uint(byte_vec *bytes, uint64_t value, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        VEC_PUSH(bytes) = (uint8_t)(value >> 8 * i);
}

static inline void bytes_put_uleb(byte_vec *bytes, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        VEC_PUSH(bytes) = (uint8_t)(value | 0x80);
    VEC_PUSH(bytes) = (uint8_t)value;
}

/* Appends the size as a ULEB128, and then the data, as cursor_block reads them. */
static inline void bytes_put_block(byte_vec *bytes, const void *data, size_t size)
{
    bytes_put_uleb(bytes, size);
    bytes_put(bytes, data, size);
}

#endif
