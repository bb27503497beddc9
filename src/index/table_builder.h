/* Collects the rows of a table for the index, each once. */
#ifndef INDEX_TABLE_BUILDER_H
#define INDEX_TABLE_BUILDER_H

#include "base/bytes.h"
#include "base/hash.h"
#include "base/vec.h"

#include <stdint.h>

struct table_builder {
    unsigned column_count;
    VEC(uint64_t) values; /* row after row */
    struct hash_index index;
};

static inline struct table_builder table_builder_make(unsigned column_count)
{
    return (struct table_builder){.column_count = column_count};
}

/* Returns the number of the row with these values, counted from 0. */
uint32_t table_builder_intern(struct table_builder *builder, const uint64_t *values);

/* Appends the rows as a packed table, and frees it. */
void table_builder_finish(struct table_builder *builder, byte_vec *output);

#endif
