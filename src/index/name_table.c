#include "index/name_table.h"

#include "base/memory.h"
#include "index/format.h"

#include <stdlib.h>

enum { ENTRIES_PER_BUCKET = 4, TAG_BITS = 6 };

enum { ENTRY_TAG, ENTRY_NUMBER, ENTRY_COLUMN_COUNT };

uint32_t name_table_hash(const char *name, size_t length)
{
    return index_checksum((const uint8_t *)name, length);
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
    /* Entries differ, so they take room, and the size of the file bounds a search. */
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
            return false;
    }
    return true;
}
