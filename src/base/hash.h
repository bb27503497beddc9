/* Hash tables. Zero is an empty one of each kind. */
#ifndef BASE_HASH_H
#define BASE_HASH_H

#include "base/arena.h"
#include "base/checksum.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Records whose first member is a uint64_t key. */
struct table {
    struct htab *records;
};

/* Returns the record for `key`. A new one comes from `arena`, zeroed but for its key. */
void *table_intern(struct table *table, uint64_t key, struct arena *arena, size_t record_size);

/* Returns the record for `key`, or NULL. */
void *table_find(const struct table *table, uint64_t key);

size_t table_size(const struct table *table);
void table_free(struct table *table);

/* Interned strings: equal ones have the same address. */
struct string_set {
    struct htab *strings;
};

/* Returns the set's copy of the text. A new copy comes from `arena`. */
const char *string_set_intern(struct string_set *set, const char *text, struct arena *arena);

void string_set_free(struct string_set *set);

struct hash_slot {
    uint32_t hash;
    uint32_t number; /* the caller's number for the record, from 1 up; 0 in an empty slot */
};

/* Finds records that are kept elsewhere, by a hash of their contents. It stores only their numbers,
 * so it suits millions of small records in an array that moves. */
struct hash_index {
    struct hash_slot *slots;
    size_t capacity, count;
};

/* True if the record with this number is the one sought. */
typedef bool record_test(const void *context, uint32_t number);

/* Returns the number of the record. If there is none, `new_number` is entered and returned. */
uint32_t hash_index_intern_hashed(struct hash_index *index, uint32_t hash, record_test *is_sought,
                                  const void *context, uint32_t new_number);

static inline uint32_t hash_index_intern(struct hash_index *index, const void *key, size_t key_size,
                                         record_test *is_sought, const void *context,
                                         uint32_t new_number)
{
    return hash_index_intern_hashed(index, (uint32_t)checksum_crc64(key, key_size), is_sought,
                                    context, new_number);
}

/* Returns the number in the first slot that a search would try, or 0. That is usually the record
 * sought, but the caller must check. */
static inline uint32_t hash_index_guess(const struct hash_index *index, uint32_t hash)
{
    return index->slots ? index->slots[hash & (index->capacity - 1)].number : 0;
}

void hash_index_free(struct hash_index *index);

#endif
