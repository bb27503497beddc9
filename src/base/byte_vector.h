/* Sixteen bytes at a time, for loops that would otherwise branch on each. A comparison gives a
 * vector whose lanes are all ones or all zeros. */
#ifndef BASE_BYTE_VECTOR_H
#define BASE_BYTE_VECTOR_H

#include "base/compiler.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { VECTOR_SIZE = 16 };

typedef uint8_t byte_vector __attribute__((vector_size(VECTOR_SIZE)));

ALWAYS_INLINE byte_vector vector_load(const void *bytes)
{
    byte_vector vector;
    memcpy(&vector, bytes, sizeof vector);
    return vector;
}

/* Returns `wanted` bytes that can be loaded: those at `bytes` if so many are `left`, or else a copy
 * in `padded` that ends in zeros. */
ALWAYS_INLINE const uint8_t *vector_pad(const void *bytes, size_t left, uint8_t *padded,
                                        size_t wanted)
{
    return left >= wanted ? bytes : memcpy(memset(padded, 0, wanted), bytes, left);
}

/* Returns the top bit of each lane, with the first lane's as bit 0. */
ALWAYS_INLINE uint64_t vector_bits(byte_vector vector)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)vector);
#else
    /* The product gathers the eight bits in its top byte. */
    const uint64_t tops = UINT64_C(0x8080808080808080), gather = UINT64_C(0x0002040810204081);
    uint64_t halves[2];
    memcpy(halves, &vector, sizeof halves);
    return (le64toh(halves[0]) & tops) * gather >> 56 |
           (le64toh(halves[1]) & tops) * gather >> 56 << 8;
#endif
}

#endif
