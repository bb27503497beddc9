#include "index/packed_table.h"

#include "base/vec.h"

/* The row count, the column count, and a width and a base for as many columns as there can be. */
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

/* Bits that wait for their word to fill. */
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
