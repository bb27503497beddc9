/* Sorting and searching by integer key, without a comparison callback. */
#ifndef BASE_SORT_H
#define BASE_SORT_H

#include "base/vec.h"

#include <stddef.h>
#include <stdint.h>

struct keyed {
    uint64_t key;
    uint64_t value;
};

typedef VEC(struct keyed) keyed_vec;

/* Sorts by ascending key; equal keys keep their order. */
void sort_keyed(struct keyed *items, size_t count);

/* Sorts, keeps only the first item of each key, and returns how many that leaves. */
size_t sort_keyed_unique(struct keyed *items, size_t count);

/* Rearranges an array so that item i is the one that was at index order[i].value. */
void sort_rearrange(void *items, size_t item_size, const struct keyed *order, size_t count);

/* Returns the index of the first item whose key is not below `key`, or `count`. */
size_t search_keyed(const struct keyed *items, size_t count, uint64_t key);

/* Returns how many of the ascending `keys` are at or below `key`. */
static inline size_t count_up_to(const uint64_t *keys, size_t count, uint64_t key)
{
    if (count == 0)
        return 0;
    const uint64_t *first = keys;
    for (; count > 1; count -= count / 2) {
        /* Tables are often cold, so fetch both keys that could come next. */
        __builtin_prefetch(first + count / 4);
        __builtin_prefetch(first + count / 4 + count / 2);
        first = first[count / 2] <= key ? first + count / 2 : first;
    }
    return (size_t)(first - keys) + (*first <= key);
}

#endif
