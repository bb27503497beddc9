#include "base/hash.h"

#include "base/memory.h"

#include <hashtab.h>
#include <stdlib.h>
#include <sys/param.h>

enum { INITIAL_SLOTS = 7, FIRST_CAPACITY = 8 };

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

void *table_find(const struct table *table, uint64_t key)
{
    return table->records ? htab_find(table->records, &key) : NULL;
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

const char *string_set_intern(struct string_set *set, const char *text, struct arena *arena)
{
    if (!set->strings)
        set->strings = htab_create_alloc(INITIAL_SLOTS, htab_hash_string, htab_eq_string, NULL,
                                         memory_zeroed, free);
    void **slot = htab_find_slot(set->strings, text, INSERT);
    if (!*slot)
        *slot = arena_copy_string(arena, text);
    return *slot;
}

void string_set_free(struct string_set *set)
{
    if (set->strings)
        htab_delete(set->strings);
    set->strings = NULL;
}

static void grow(struct hash_index *index)
{
    struct hash_index grown = {.capacity = MAX(2 * index->capacity, FIRST_CAPACITY),
                               .count = index->count};
    grown.slots = memory_zeroed(grown.capacity, sizeof *grown.slots);
    for (size_t i = 0; i < index->capacity; i++) {
        struct hash_slot slot = index->slots[i];
        if (slot.number == 0)
            continue;
        size_t at = slot.hash & (grown.capacity - 1);
        while (grown.slots[at].number != 0)
            at = (at + 1) & (grown.capacity - 1);
        grown.slots[at] = slot;
    }
    free(index->slots);
    *index = grown;
}

uint32_t hash_index_intern_hashed(struct hash_index *index, uint32_t hash, record_test *is_sought,
                                  const void *context, uint32_t new_number)
{
    if (2 * index->count >= index->capacity)
        grow(index);
    for (size_t at = hash;; at++) {
        struct hash_slot *slot = &index->slots[at & (index->capacity - 1)];
        if (slot->number == 0) {
            *slot = (struct hash_slot){hash, new_number};
            index->count++;
            return new_number;
        }
        if (slot->hash == hash && is_sought(context, slot->number))
            return slot->number;
    }
}

void hash_index_free(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){0};
}
