/* Finds records that are kept elsewhere, by a hash of their contents. It stores only their numbers,
 * so it suits millions of small records in an array that moves. Zero is an empty index. */
#ifndef BASE_HASH_INDEX_H
#define BASE_HASH_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_slot {
    uint32_t hash;
    uint32_t number; /* The caller's, from 1 up. */
};

struct hash_index {
    struct hash_slot *slots;
    size_t capacity, count;
};

/* True if the record with this number is the one sought. */
typedef bool record_test(const void *context, uint32_t number);

/* Returns the number of the record. If there is none, `new_number` is entered and returned. */
uint32_t hash_index_intern(struct hash_index *index, const void *key, size_t key_size,
                           record_test *is_sought, const void *context, uint32_t new_number);

void hash_index_free(struct hash_index *index);

#endif
