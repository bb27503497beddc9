/* A hash table of records whose first member is a uint64_t key. Zero is an empty table. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include "base/arena.h"

#include <stddef.h>
#include <stdint.h>

struct table {
    struct htab *records;
};

/* Returns the record for `key`. A new one comes from `arena`, zeroed but for its key. */
void *table_intern(struct table *table, uint64_t key, struct arena *arena, size_t record_size);

size_t table_size(const struct table *table);
void table_free(struct table *table);

#endif
