/* A valid length is the number of bytes, from an address on, that are sure to have the same answer.
 * It starts large, and each table that the answer depends on shortens it. It is never 0. */
#ifndef BASE_VALID_LENGTH_H
#define BASE_VALID_LENGTH_H

#include "base/sort.h"
#include "base/span_map.h"

#include <stddef.h>
#include <stdint.h>

/* A boundary that is not above the address has no effect. */
static inline void valid_length_stop_at(uint64_t *valid_length, uint64_t address, uint64_t boundary)
{
    if (boundary > address && boundary - address < *valid_length)
        *valid_length = boundary - address;
}

/* Stops at the first boundary above the address. The boundaries must be sorted. */
static inline void valid_length_stop_at_next(uint64_t *valid_length, uint64_t address,
                                             const uint64_t *boundaries, size_t count)
{
    size_t passed = count_up_to(boundaries, count, address);
    if (passed < count)
        valid_length_stop_at(valid_length, address, boundaries[passed]);
}

static inline void valid_length_stop_in_map(uint64_t *valid_length, uint64_t address,
                                            const struct span_map *map)
{
    valid_length_stop_at_next(valid_length, address, map->starts, map->count);
}

#endif
