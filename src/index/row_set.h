/* Collects the rows of a table for the index, each once. */
#ifndef INDEX_ROW_SET_H
#define INDEX_ROW_SET_H

#include "base/bytes.h"
#include "base/hash_index.h"
#include "base/vec.h"

#include <stdint.h>

struct row_set {
    unsigned column_count;
    VEC(uint64_t) values; /* row after row */
    struct hash_index index;
};

static inline struct row_set row_set_make(unsigned column_count)
{
    return (struct row_set){.column_count = column_count};
}

/* Returns the number of the row with these values, counted from 0. */
uint32_t row_set_intern(struct row_set *set, const uint64_t *values);

/* Appends the set as a packed table, and frees it. */
void row_set_finish(struct row_set *set, byte_vec *output);

#endif
