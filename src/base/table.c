#include "base/table.h"

#include "base/memory.h"

#include <hashtab.h>
#include <stdlib.h>

enum { INITIAL_SLOTS = 7 };

/* htab reduces modulo a prime, so folding the halves is enough. */
static hashval_t hash_record(const void *record)
{
    uint64_t key = *(const uint64_t *)record;
    return (hashval_t)(key ^ key >> 32);
}

static int same_key(const void *a, const void *b)
{
    return *(const uint64_t *)a == *(const uint64_t *)b;
}

void *table_intern(struct table *table, uint64_t key, struct arena *arena, size_t record_size)
{
    if (!table->records)
        table->records =
            htab_create_alloc(INITIAL_SLOTS, hash_record, same_key, NULL, memory_zeroed, free);
    void **slot = htab_find_slot(table->records, &key, INSERT);
    if (!*slot) {
        *slot = arena_alloc(arena, 1, record_size);
        *(uint64_t *)*slot = key;
    }
    return *slot;
}

size_t table_size(const struct table *table)
{
    return table->records ? htab_elements(table->records) : 0;
}

void table_free(struct table *table)
{
    if (table->records)
        htab_delete(table->records);
    table->records = NULL;
}
