/* The positions at which line tables have rows, as a sparse bitmap of flat addresses. */
#ifndef SOURCE_ROW_SET_H
#define SOURCE_ROW_SET_H

#include "base/sort.h"
#include "base/vec.h"

#include <stddef.h>
#include <stdint.h>

enum { ROW_BLOCK_SIZE = 64 };

/* Zero is an empty set. */
struct row_set {
    keyed_vec blocks;  /* The key is a block's first address, and the value has a bit for each. */
    size_t next_block; /* where the last search ended */
};

static inline void row_set_add_block(struct row_set *set, struct keyed block)
{
    if (set->blocks.count > 0 && VEC_LAST(&set->blocks).key == block.key)
        VEC_LAST(&set->blocks).value |= block.value;
    else
        VEC_PUSH(&set->blocks) = block;
}

static inline void row_set_add(struct row_set *set, uint64_t address)
{
    uint64_t bit = address % ROW_BLOCK_SIZE;
    row_set_add_block(set, (struct keyed){address - bit, UINT64_C(1) << bit});
}

/* Call it after the last addition. */
static inline void row_set_finish(struct row_set *set)
{
    size_t count = set->blocks.count;
    sort_keyed(set->blocks.items, count);
    set->blocks.count = 0;
    for (size_t i = 0; i < count; i++)
        row_set_add_block(set, set->blocks.items[i]);
}

static inline void row_set_free(struct row_set *set)
{
    VEC_FREE(&set->blocks);
}

/* Makes the next search start at an address, which may lie anywhere. */
static inline void row_set_seek(struct row_set *set, uint64_t address)
{
    set->next_block =
        search_keyed(set->blocks.items, set->blocks.count, address - address % ROW_BLOCK_SIZE);
}

/* Returns the first row at or after an address, or UINT64_MAX. Addresses must not descend. */
static inline uint64_t row_set_next(struct row_set *set, uint64_t address)
{
    for (; set->next_block < set->blocks.count; set->next_block++) {
        struct keyed block = set->blocks.items[set->next_block];
        uint64_t passed = address > block.key ? address - block.key : 0;
        if (passed < ROW_BLOCK_SIZE && block.value >> passed != 0)
            return block.key + passed + (uint64_t)__builtin_ctzll(block.value >> passed);
    }
    return UINT64_MAX;
}

#endif
