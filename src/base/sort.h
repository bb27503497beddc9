/* Sorting and searching by integer key, without a comparison callback. */
#ifndef BASE_SORT_H
#define BASE_SORT_H

#include "base/compiler.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct keyed {
    uint64_t key;
    uint64_t value;
};

typedef VEC(struct keyed) keyed_vec;
typedef VEC(uint64_t) address_vec;

/* Sorts by ascending key; equal keys keep their order. */
void sort_keyed(struct keyed *items, size_t count);

/* Sorts, keeps only the first item of each key, and returns how many that leaves. */
size_t sort_keyed_unique(struct keyed *items, size_t count);

/* Rearranges an array so that item i is the one that was at index order[i].value. */
void sort_rearrange(void *items, size_t item_size, const struct keyed *order, size_t count);

/* Sorts records that each start with a uint64_t key. Equals keep their order, or with `is_unique`
 * only the first stays. Returns how many that leaves. */
size_t sort_records(void *records, size_t count, size_t size, bool is_unique);

#define VEC_SORT(vec, is_unique)                                                                   \
    ((vec)->count = sort_records((vec)->items, (vec)->count, sizeof *(vec)->items, (is_unique)))

/* Returns how many records have a key at or below `key`. The records are `stride` bytes apart and
 * sorted, and each starts with its uint64_t key. */
ALWAYS_INLINE size_t count_records_up_to(const void *records, size_t count, size_t stride,
                                         uint64_t key)
{
    if (count == 0)
        return 0;
    const char *first = records;
    for (; count > 1; count -= count / 2) {
        /* Tables are often cold, so fetch both keys that could come next. */
        __builtin_prefetch(first + count / 4 * stride);
        __builtin_prefetch(first + (count / 4 + count / 2) * stride);
        const char *middle = first + count / 2 * stride;
        first = *(const uint64_t *)middle <= key ? middle : first;
    }
    return (size_t)(first - (const char *)records) / stride + (*(const uint64_t *)first <= key);
}

static inline size_t count_up_to(const uint64_t *keys, size_t count, uint64_t key)
{
    return count_records_up_to(keys, count, sizeof *keys, key);
}

/* Returns the index of the first item whose key is not below `key`, or `count`. */
static inline size_t search_keyed(const struct keyed *items, size_t count, uint64_t key)
{
    return key == 0 ? 0 : count_records_up_to(items, count, sizeof *items, key - 1);
}

#endif
