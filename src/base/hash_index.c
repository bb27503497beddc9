#include "base/hash_index.h"

#include "base/memory.h"

#include <hashtab.h>
#include <stdlib.h>
#include <sys/param.h>

enum { FIRST_CAPACITY = 256 };

static void grow(struct hash_index *index)
{
    struct hash_index grown = {.capacity = MAX(2 * index->capacity, FIRST_CAPACITY),
                               .count = index->count};
    grown.slots = memory_zeroed(grown.capacity, sizeof *grown.slots);
    for (size_t i = 0; i < index->capacity; i++) {
        struct hash_slot slot = index->slots[i];
        size_t at = slot.hash & (grown.capacity - 1);
        while (slot.number != 0 && grown.slots[at].number != 0)
            at = (at + 1) & (grown.capacity - 1);
        if (slot.number != 0)
            grown.slots[at] = slot;
    }
    free(index->slots);
    *index = grown;
}

uint32_t hash_index_intern(struct hash_index *index, const void *key, size_t key_size,
                           record_test *is_sought, const void *context, uint32_t new_number)
{
    if (2 * index->count >= index->capacity)
        grow(index);
    uint32_t hash = iterative_hash(key, key_size, 0);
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
