#include "format/index/checksums.h"

#include "base/cursor.h"
#include "base/sort.h"
#include "format/index/tables.h"

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { COLUMN_PATH, COLUMN_FIRST_HALF, COLUMN_SECOND_HALF, COLUMN_COUNT };

struct listed_checksum {
    const char *file;
    uint64_t halves[2];
};

void checksum_list_add(void *list, const char *file, struct source_checksum checksum)
{
    struct cursor bytes = cursor_make(checksum.bytes, sizeof checksum.bytes, 0, false);
    VEC_PUSH(&((struct checksum_list *)list)->all) =
        (struct listed_checksum){file,
                                 {cursor_peek(bytes, 0, sizeof(uint64_t)),
                                  cursor_peek(bytes, sizeof(uint64_t), sizeof(uint64_t))}};
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const struct listed_checksum *)a)->file,
                  ((const struct listed_checksum *)b)->file);
}

void index_write_checksums(struct index_writer *writer, struct checksum_list *list)
{
    if (list->all.count == 0)
        return;
    /* Threads built the list in any order, and the string table must be reproducible. */
    qsort(list->all.items, list->all.count, sizeof *list->all.items, compare_files);
    keyed_vec order = {0};
    struct listed_checksum *first = NULL;
    for (size_t i = 0; i < list->all.count; i++) {
        struct listed_checksum *next = &list->all.items[i];
        if (!first || compare_files(first, next) != 0) {
            first = next;
            VEC_PUSH(&order) = (struct keyed){index_writer_string(writer, next->file), i};
        } else if (memcmp(first->halves, next->halves, sizeof next->halves) != 0) {
            /* One path has two checksums. Store one that no source file will match. */
            memset(first->halves, UINT8_MAX, sizeof first->halves);
        }
    }
    sort_keyed(order.items, order.count);

    VEC(uint64_t) rows = {0};
    for (size_t i = 0; i < order.count; i++) {
        VEC_PUSH(&rows) = order.items[i].key;
        VEC_PUSH(&rows) = list->all.items[order.items[i].value].halves[0];
        VEC_PUSH(&rows) = list->all.items[order.items[i].value].halves[1];
    }
    packed_table_write(&writer->sections[INDEX_SOURCE_CHECKSUMS], rows.items, order.count,
                       COLUMN_COUNT);
    VEC_FREE(&rows);
    VEC_FREE(&order);
    VEC_FREE(&list->all);
}

struct source_checksum index_find_checksum(const struct index_file *file, const char *path)
{
    uint64_t reference =
        (uintptr_t)path - (uintptr_t)file->data - file->sections[INDEX_STRINGS].start + 1;
    struct index_extent extent = file->sections[INDEX_SOURCE_CHECKSUMS];
    struct packed_table table;
    uint64_t count;
    struct source_checksum checksum = {0};
    if (packed_table_open(&table, file, &extent, COLUMN_COUNT) &&
        packed_table_count_up_to(&table, file, COLUMN_PATH, reference, &count) && count > 0 &&
        packed_value(&table, count - 1, COLUMN_PATH) == reference) {
        const uint64_t halves[] = {htole64(packed_value(&table, count - 1, COLUMN_FIRST_HALF)),
                                   htole64(packed_value(&table, count - 1, COLUMN_SECOND_HALF))};
        memcpy(checksum.bytes, halves, sizeof halves);
    }
    return checksum;
}
