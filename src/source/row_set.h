/* The positions at which line tables have rows, as a sparse bitmap of flat addresses. */
#ifndef SOURCE_ROW_SET_H
#define SOURCE_ROW_SET_H

#include "base/layout.h"
#include "base/sort.h"
#include "base/vec.h"

#include <stddef.h>
#include <stdint.h>

enum { ROW_BLOCK_SIZE = 64 };

/* Zero is an empty set. */
struct row_set {
    /* Each key is a block's first address, and the value has a bit for each address in the
     * block. */
    keyed_vec blocks;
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

/* Sorts and merges the blocks. Call it after the last addition, and before any search. */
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

/* Prepares row_set_next for `address`, which may be lower than earlier ones. */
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

/* A position_visitor, whose context is the set. */
static inline void row_set_add_position(void *set, struct section_offset position)
{
    row_set_add(set, position_flat_address(position));
}

static inline void row_set_visit_section(struct row_set *set, const struct section *section,
                                         position_visitor *visit, void *context)
{
    row_set_seek(set, section->flat_address);
    for (uint64_t row = row_set_next(set, section->flat_address);
         row != UINT64_MAX && row - section->flat_address < section->size;
         row = row_set_next(set, row + 1))
        visit(context, (struct section_offset){section, row - section->flat_address});
}

/* Finishes the set, and visits its rows in the order of the sections. */
static inline void row_set_visit(struct row_set *set, const struct layout *layout,
                                 position_visitor *visit, void *context)
{
    row_set_finish(set);
    for (size_t i = 0; i < layout->section_count; i++)
        if (layout->sections[i].is_allocated)
            row_set_visit_section(set, &layout->sections[i], visit, context);
}

#endif
