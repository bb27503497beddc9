/* A long table that ascends in its first column. It is stored as short packed tables behind a
 * directory, as neighbouring rows are alike and so need few bits. */
#ifndef INDEX_SORTED_TABLE_H
#define INDEX_SORTED_TABLE_H

#include "base/bytes.h"
#include "index/file.h"
#include "index/packed_table.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Appends a table whose values are given row after row. No two rows may be equal. */
void sorted_table_write(byte_vec *output, const uint64_t *values, size_t row_count,
                        unsigned column_count);

struct sorted_table {
    const struct index_file *file;
    uint64_t row_count; /* The size of the file bounds it. */
    unsigned column_count;
    struct packed_table directory;
    struct index_extent blocks;
};

/* All of these return false on damage. */

/* Opens the table at the start of `*extent`, and moves that past it. */
bool sorted_table_open(struct sorted_table *table, const struct index_file *file,
                       struct index_extent *extent, unsigned column_count);

/* Gives the values of a row that exists. */
bool sorted_table_read(const struct sorted_table *table, uint64_t row, uint64_t *values);

/* Finds whether any row has a first value from `low` to `high`, inclusive. */
bool sorted_table_has_key(const struct sorted_table *table, uint64_t low, uint64_t high,
                          bool *has_key);

#endif
