/* A stored hash table from names to numbers. It holds no names, so the caller checks each match. */
#ifndef INDEX_NAME_TABLE_H
#define INDEX_NAME_TABLE_H

#include "base/bytes.h"
#include "base/sort.h"
#include "index/file.h"
#include "index/packed_table.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

uint32_t name_table_hash(const char *name, size_t length);

/* An entry's key is a hash, and its value a number. Entries with one hash keep their order. */
void name_table_write(byte_vec *output, const keyed_vec *entries);

struct name_table {
    const struct index_file *file;
    struct packed_table buckets, entries;
};

/* Opens the table at the start of `*extent`, and moves that past it. Returns false on damage. */
bool name_table_open(struct name_table *table, const struct index_file *file,
                     struct index_extent *extent);

/* Returns false on damage, which ends the search. */
typedef bool match_visitor(void *context, uint64_t number);

/* Visits the numbers that may belong to a name with this hash. Returns false on damage. */
bool name_table_find(const struct name_table *table, uint32_t hash, match_visitor *visit,
                     void *context);

#endif
