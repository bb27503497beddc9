#include "format/index/tables.h"

#include "base/checksum.h"
#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>

/* The largest header has a row count, a column count, and a width and a base for 255 columns. */
enum {
    LEB_SIZE_LIMIT = 10,
    HEADER_SIZE_LIMIT = LEB_SIZE_LIMIT + 1 + UINT8_MAX * (1 + LEB_SIZE_LIMIT)
};

static struct packed_column measure_column(const uint64_t *values, size_t row_count,
                                           unsigned stride)
{
    uint64_t least = row_count > 0 ? values[0] : 0;
    uint64_t greatest = least;
    for (size_t row = 1; row < row_count; row++) {
        least = MIN(least, values[row * stride]);
        greatest = MAX(greatest, values[row * stride]);
    }
    return (struct packed_column){
        .base = least,
        .width = greatest > least ? 64 - (uint32_t)__builtin_clzll(greatest - least) : 0};
}

/* Packs bits into 64-bit words, and stores each word when it is full. */
struct bit_stream {
    uint8_t *at;
    uint64_t word;
    uint32_t used;
};

ALWAYS_INLINE void store_word(struct bit_stream *stream)
{
    uint64_t stored = htole64(stream->word);
    stream->at = mempcpy(stream->at, &stored, sizeof stored);
}

ALWAYS_INLINE void put_bits(struct bit_stream *stream, uint64_t value, uint32_t width)
{
    stream->word |= value << stream->used;
    stream->used += width;
    if (stream->used >= 64) {
        store_word(stream);
        stream->used -= 64;
        stream->word = stream->used > 0 ? value >> (width - stream->used) : 0;
    }
}

void packed_table_write(byte_vec *output, const uint64_t *values, size_t row_count,
                        unsigned column_count)
{
    assert(column_count <= PACKED_COLUMN_LIMIT);
    bytes_put_uleb(output, row_count);
    bytes_put_uint(output, column_count, 1);
    struct packed_column columns[PACKED_COLUMN_LIMIT];
    size_t row_bits = 0;
    for (unsigned i = 0; i < column_count; i++) {
        columns[i] = measure_column(row_count > 0 ? values + i : NULL, row_count, column_count);
        bytes_put_uint(output, columns[i].width, 1);
        bytes_put_uleb(output, columns[i].base);
        row_bits += columns[i].width;
    }

    size_t size = howmany(row_count * row_bits, 8);
    VEC_RESERVE(output, output->count + size + sizeof(uint64_t));
    struct bit_stream stream = {.at = output->items + output->count};
    for (size_t row = 0; row < row_count; row++)
        for (unsigned i = 0; i < column_count; i++)
            put_bits(&stream, *values++ - columns[i].base, columns[i].width);
    store_word(&stream);
    output->count += size;
}

bool packed_table_open(struct packed_table *table, const struct index_file *file,
                       struct index_extent *extent, unsigned column_count)
{
    *table = (struct packed_table){0};
    if (extent->start == extent->end)
        return true;
    if (!index_verify(file, extent->start, MIN(extent->start + HEADER_SIZE_LIMIT, extent->end)))
        return false;
    struct cursor cursor = cursor_make(file->data, (size_t)extent->end, extent->start, false);
    packed_table_parse(table, &cursor, column_count);
    if (cursor.failed)
        return index_damaged(file, extent->start, "bad table");
    extent->start = cursor_offset(&cursor);
    return true;
}

bool packed_table_count_up_to(const struct packed_table *table, const struct index_file *file,
                              unsigned column, uint64_t value, uint64_t *count)
{
    uint64_t passed = 0;
    for (uint64_t left = table->row_count; left > 0;) {
        uint64_t half = left / 2;
        if (!packed_table_verify(table, file, passed + half))
            return false;
        bool is_passed = packed_value(table, passed + half, column) <= value;
        passed += is_passed ? half + 1 : 0;
        left = is_passed ? left - half - 1 : half;
    }
    *count = passed;
    return true;
}

void single_value_write(byte_vec *output, uint64_t value)
{
    packed_table_write(output, &value, 1, 1);
}

bool single_value_read(const struct index_file *file, struct index_extent *extent, uint64_t *value)
{
    struct packed_table table;
    if (!packed_table_open(&table, file, extent, 1) || !packed_table_verify(&table, file, 0))
        return false;
    *value = packed_value(&table, 0, 0);
    return true;
}

struct row_search {
    const struct table_builder *builder;
    const uint64_t *values;
};

static bool is_same_row(const void *context, uint32_t number)
{
    const struct row_search *search = context;
    unsigned width = search->builder->column_count;
    return memcmp(search->builder->values.items + (size_t)(number - 1) * width, search->values,
                  width * sizeof(uint64_t)) == 0;
}

uint32_t table_builder_intern(struct table_builder *builder, const uint64_t *values)
{
    uint32_t fresh = (uint32_t)builder->index.count + 1;
    uint32_t number =
        hash_index_intern(&builder->index, values, builder->column_count * sizeof *values,
                          is_same_row, &(struct row_search){builder, values}, fresh);
    for (unsigned i = 0; number == fresh && i < builder->column_count; i++)
        VEC_PUSH(&builder->values) = values[i];
    return number - 1;
}

void table_builder_finish(struct table_builder *builder, byte_vec *output)
{
    packed_table_write(output, builder->values.items, builder->index.count, builder->column_count);
    VEC_FREE(&builder->values);
    hash_index_free(&builder->index);
}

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

enum { ENTRIES_PER_BUCKET = 4, TAG_BITS = 6 };

enum { ENTRY_TAG, ENTRY_NUMBER, ENTRY_COLUMN_COUNT };

uint32_t name_table_hash(const char *name, size_t length)
{
    return checksum_crc32(0, (const uint8_t *)name, length);
}

static size_t bucket_of(uint32_t hash, uint64_t bucket_count)
{
    return (size_t)(hash * bucket_count >> 32);
}

/* A few more bits of the hash, so that a search can pass over most other names in a bucket. */
static uint32_t tag_of(uint32_t hash)
{
    return hash % (1 << TAG_BITS);
}

void name_table_write(byte_vec *output, const keyed_vec *entries)
{
    size_t bucket_count = entries->count / ENTRIES_PER_BUCKET + 1;
    uint64_t *starts = memory_zeroed(bucket_count + 1, sizeof *starts);
    for (size_t i = 0; i < entries->count; i++)
        starts[bucket_of((uint32_t)entries->items[i].key, bucket_count) + 1]++;
    for (size_t i = 0; i < bucket_count; i++)
        starts[i + 1] += starts[i];
    packed_table_write(output, starts, bucket_count + 1, 1);

    uint64_t *rows = memory_zeroed(entries->count + 1, ENTRY_COLUMN_COUNT * sizeof *rows);
    for (size_t i = 0; i < entries->count; i++) {
        uint32_t hash = (uint32_t)entries->items[i].key;
        uint64_t *row = rows + starts[bucket_of(hash, bucket_count)]++ * ENTRY_COLUMN_COUNT;
        row[ENTRY_TAG] = tag_of(hash);
        row[ENTRY_NUMBER] = entries->items[i].value;
    }
    packed_table_write(output, rows, entries->count, ENTRY_COLUMN_COUNT);
    free(rows);
    free(starts);
}

bool name_table_open(struct name_table *table, const struct index_file *file,
                     struct index_extent *extent)
{
    table->file = file;
    if (!packed_table_open(&table->buckets, file, extent, 1) ||
        !packed_table_open(&table->entries, file, extent, ENTRY_COLUMN_COUNT))
        return false;
    /* Entries are distinct, so several cannot take zero bits. The file's size thus bounds a
     * search. */
    return (table->buckets.row_count > 1 &&
            (table->entries.row_bits > 0 || table->entries.row_count <= 1)) ||
           index_damaged(file, extent->start, "bad table of names");
}

bool name_table_find(const struct name_table *table, uint32_t hash, match_visitor *visit,
                     void *context)
{
    const struct packed_table *buckets = &table->buckets;
    const struct packed_table *entries = &table->entries;
    size_t bucket = bucket_of(hash, buckets->row_count - 1);
    if (!packed_table_verify(buckets, table->file, bucket) ||
        !packed_table_verify(buckets, table->file, bucket + 1))
        return false;
    uint64_t end = packed_value(buckets, bucket + 1, 0);
    for (uint64_t row = packed_value(buckets, bucket, 0); row < end; row++) {
        if (!packed_table_verify(entries, table->file, row))
            return false;
        if (packed_value(entries, row, ENTRY_TAG) == tag_of(hash) &&
            !visit(context, packed_value(entries, row, ENTRY_NUMBER)))
            break;
    }
    return true;
}
