/* A level-compressed radix trie over the boundaries of a span map. Each node covers only the
 * addresses from its first boundary to its last, and has about as many slots as boundaries, so most
 * look-ups take one step. */
#ifndef BASE_TRIE_H
#define BASE_TRIE_H

#include "base/arena.h"
#include "base/span_map.h"

#include <stddef.h>
#include <stdint.h>

/* Zero is an empty trie. */
struct trie {
    struct span_map map;
    const struct trie_node *nodes;
    const uint32_t *slots;
    size_t bytes; /* in all, with the map */
};

/* Indexes the builder's ranges, which may overlap, and empties the builder. */
struct trie trie_build(struct span_builder *ranges, struct arena *arena);

/* Returns the value of the winning range at this address, or SPAN_NONE. */
uint32_t trie_find(const struct trie *trie, uint64_t address);

#endif
