#include "index/sorted_table.h"

#include "base/cursor.h"
#include "base/vec.h"

#include <sys/param.h>

enum { BLOCK_ROWS = 64 };

enum { TOTAL_ROWS, TOTAL_SIZE, TOTAL_COLUMN_COUNT };
enum { BLOCK_KEY, BLOCK_OFFSET, BLOCK_SIZE, BLOCK_COLUMN_COUNT };

void sorted_table_write(byte_vec *output, const uint64_t *values, size_t row_count,
                        unsigned column_count)
{
    byte_vec blocks = {0};
    VEC(uint64_t) directory = {0};
    for (size_t row = 0; row < row_count; row += BLOCK_ROWS) {
        const uint64_t *first = values + row * column_count;
        size_t offset = blocks.count;
        packed_table_write(&blocks, first, MIN(row_count - row, BLOCK_ROWS), column_count);
        VEC_PUSH(&directory) = first[0];
        VEC_PUSH(&directory) = offset;
        VEC_PUSH(&directory) = blocks.count - offset;
    }
    packed_table_write(output, (uint64_t[]){row_count, blocks.count}, 1, TOTAL_COLUMN_COUNT);
    packed_table_write(output, directory.items, directory.count / BLOCK_COLUMN_COUNT,
                       BLOCK_COLUMN_COUNT);
    bytes_put(output, blocks.items, blocks.count);
    VEC_FREE(&directory);
    VEC_FREE(&blocks);
}

bool sorted_table_open(struct sorted_table *table, const struct index_file *file,
                       struct index_extent *extent, unsigned column_count)
{
    *table = (struct sorted_table){.file = file, .column_count = column_count};
    struct packed_table totals;
    if (!packed_table_open(&totals, file, extent, TOTAL_COLUMN_COUNT) ||
        !packed_table_verify(&totals, file, 0) ||
        !packed_table_open(&table->directory, file, extent, BLOCK_COLUMN_COUNT))
        return false;
    uint64_t row_count = packed_value(&totals, 0, TOTAL_ROWS);
    uint64_t size = packed_value(&totals, 0, TOTAL_SIZE);
    /* No two rows are equal, so a block takes at least half a byte for each. */
    if (size > extent->end - extent->start || row_count / 2 > size ||
        howmany(row_count, BLOCK_ROWS) != table->directory.row_count)
        return index_damaged(file, extent->start, "bad table");
    table->row_count = row_count;
    table->blocks = (struct index_extent){extent->start, extent->start + size};
    extent->start += size;
    return true;
}

/* Verifies the whole block. */
static bool open_block(const struct sorted_table *table, uint64_t number,
                       struct packed_table *block)
{
    if (!packed_table_verify(&table->directory, table->file, number))
        return false;
    uint64_t offset = packed_value(&table->directory, number, BLOCK_OFFSET);
    uint64_t size = packed_value(&table->directory, number, BLOCK_SIZE);
    uint64_t room = table->blocks.end - table->blocks.start;
    if (offset > room || size > room - offset)
        return index_damaged(table->file, table->blocks.start, "a block lies outside its table");
    uint64_t start = table->blocks.start + offset;
    struct cursor cursor = index_cursor(table->file, (struct index_extent){start, start + size});
    packed_table_parse(block, &cursor, table->column_count);
    return block->row_count == MIN(table->row_count - number * BLOCK_ROWS, BLOCK_ROWS) ||
           index_damaged(table->file, start, "bad block");
}

bool sorted_table_read(const struct sorted_table *table, uint64_t row, uint64_t *values)
{
    struct packed_table block = {0};
    if (!open_block(table, row / BLOCK_ROWS, &block))
        return false;
    for (unsigned i = 0; i < table->column_count; i++)
        values[i] = packed_value(&block, row % BLOCK_ROWS, i);
    return true;
}

bool sorted_table_has_key(const struct sorted_table *table, uint64_t low, uint64_t high,
                          bool *has_key)
{
    *has_key = false;
    uint64_t count;
    if (!packed_table_count_up_to(&table->directory, table->file, BLOCK_KEY, high, &count))
        return false;
    if (count == 0)
        return true;
    struct packed_table block = {0};
    if (!open_block(table, count - 1, &block) ||
        !packed_table_count_up_to(&block, table->file, 0, high, &count))
        return false;
    *has_key = count > 0 && packed_value(&block, count - 1, 0) >= low;
    return true;
}
