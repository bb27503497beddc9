/* The tables that an index's sections are made of. Functions that read return false on damage. */
#ifndef FORMAT_INDEX_TABLES_H
#define FORMAT_INDEX_TABLES_H

#include "base/bytes.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/sort.h"
#include "base/vec.h"
#include "format/index/file.h"

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum { PACKED_COLUMN_LIMIT = 16 };

/* Appends a table whose values are given row after row. */
void packed_table_write(byte_vec *output, const uint64_t *values, size_t row_count,
                        unsigned column_count);

struct packed_column {
    uint64_t base;
    uint32_t first_bit, width;
};

/* Unsigned integers in as few bits as their values need, with random access to rows. Each column
 * stores the distance from its least value, so a column that never changes takes no room. */
struct packed_table {
    const uint8_t *rows;
    uint64_t rows_offset; /* in the file */
    uint32_t row_count, row_bits;
    struct packed_column columns[PACKED_COLUMN_LIMIT];
};

/* Reads the header at the cursor, and moves past the rows. Of the `column_count` that are wanted,
 * any that the table lacks are all 0, and further ones are ignored. The cursor fails on damage. */
ALWAYS_INLINE void packed_table_parse(struct packed_table *table, struct cursor *cursor,
                                      unsigned column_count)
{
    uint64_t row_count = cursor_uleb(cursor);
    unsigned stored_count = cursor_u8(cursor);
    uint32_t row_bits = 0;
    bool is_valid = row_count <= UINT32_MAX;
    for (unsigned i = 0; i < MAX(stored_count, column_count); i++) {
        struct packed_column column = {.first_bit = row_bits};
        if (i < stored_count) {
            column.width = cursor_u8(cursor);
            column.base = cursor_uleb(cursor);
        }
        is_valid &= column.width <= 64;
        row_bits += column.width;
        if (i < column_count)
            table->columns[i] = column;
    }
    table->rows = cursor->at;
    table->rows_offset = cursor_offset(cursor);
    table->row_bits = row_bits;
    cursor_skip(cursor, is_valid ? howmany(row_count * row_bits, 8) : UINT64_MAX);
    table->row_count = cursor->failed ? 0 : (uint32_t)row_count;
}

/* Opens the table at the start of `*extent`, verifying only its header, and moves the extent's
 * start past it. An empty extent is an empty table. */
bool packed_table_open(struct packed_table *table, const struct index_file *file,
                       struct index_extent *extent, unsigned column_count);

/* Returns a value of a row that exists and has been verified. */
ALWAYS_INLINE uint64_t packed_value(const struct packed_table *table, uint64_t row,
                                    unsigned column_number)
{
    const struct packed_column *column = &table->columns[column_number];
    uint64_t bit = row * table->row_bits + column->first_bit;
    const uint8_t *bytes = table->rows + bit / 8;
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    word = le64toh(word) >> bit % 8;
    if (__builtin_expect(column->width > 56, 0)) {
        if (column->width + bit % 8 > 64)
            word |= (uint64_t)bytes[sizeof word] << (64 - bit % 8);
        return column->base + (word & UINT64_MAX >> (64 - column->width));
    }
    return column->base + (word & ((UINT64_C(1) << column->width) - 1));
}

/* True if the row exists and is intact. Otherwise that is reported as damage. */
ALWAYS_INLINE bool packed_table_verify(const struct packed_table *table,
                                       const struct index_file *file, uint64_t row)
{
    if (row >= table->row_count)
        return index_damaged(file, table->rows_offset, "a row lies outside its table");
    uint64_t bit = row * table->row_bits;
    return index_verify(file, table->rows_offset + bit / 8,
                        table->rows_offset + howmany(bit + table->row_bits, 8));
}

/* Counts the rows whose value in an ascending column is at most `value`, verifying those that it
 * reads. */
bool packed_table_count_up_to(const struct packed_table *table, const struct index_file *file,
                              unsigned column, uint64_t value, uint64_t *count);

/* A table of one row and one column. Reading moves the extent's start past it. */
void single_value_write(byte_vec *output, uint64_t value);
bool single_value_read(const struct index_file *file, struct index_extent *extent, uint64_t *value);

/* Collects the rows of a packed table, each once. Set the column count, and zero the rest. */
struct table_builder {
    unsigned column_count;
    VEC(uint64_t) values; /* row after row */
    struct hash_index index;
};

/* Returns the number of the row with these values, counted from 0. */
uint32_t table_builder_intern(struct table_builder *builder, const uint64_t *values);

/* Appends the rows as a packed table, and frees the builder. */
void table_builder_finish(struct table_builder *builder, byte_vec *output);

/* Appends a table whose values are given row after row. No two rows may be equal. */
void sorted_table_write(byte_vec *output, const uint64_t *values, size_t row_count,
                        unsigned column_count);

/* A long table that ascends in its first column. It is stored as short packed tables behind a
 * directory, as neighbouring rows are alike and so need few bits. */
struct sorted_table {
    const struct index_file *file;
    uint64_t row_count; /* checked against the file's size */
    unsigned column_count;
    struct packed_table directory;
    struct index_extent blocks;
};

/* Opens the table at the start of `*extent`, and moves that past it. */
bool sorted_table_open(struct sorted_table *table, const struct index_file *file,
                       struct index_extent *extent, unsigned column_count);

/* Gives the values of a row that exists. */
bool sorted_table_read(const struct sorted_table *table, uint64_t row, uint64_t *values);

/* Finds whether any row has a first value from `low` to `high`, inclusive. */
bool sorted_table_has_key(const struct sorted_table *table, uint64_t low, uint64_t high,
                          bool *has_key);

uint32_t name_table_hash(const char *name, size_t length);

/* An entry's key is a hash, and its value a number. Entries with one hash keep their order. */
void name_table_write(byte_vec *output, const keyed_vec *entries);

/* A hash table from names to numbers. It holds no names, so the caller checks each match. */
struct name_table {
    const struct index_file *file;
    struct packed_table buckets, entries;
};

/* Opens the table at the start of `*extent`, and moves that past it. */
bool name_table_open(struct name_table *table, const struct index_file *file,
                     struct index_extent *extent);

/* Returns false to end the search. */
typedef bool match_visitor(void *context, uint64_t number);

/* Visits the numbers that may belong to a name with this hash. */
bool name_table_find(const struct name_table *table, uint32_t hash, match_visitor *visit,
                     void *context);

#endif
