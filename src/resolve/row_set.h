/* The places at which line tables have rows, as a sparse bitmap of linear addresses. */
#ifndef RESOLVE_ROW_SET_H
#define RESOLVE_ROW_SET_H

#include "base/sort.h"
#include "dwarf/scratch.h"
#include "object/object.h"
#include "resolve/unit_index.h"

#include <stddef.h>
#include <stdint.h>

enum { ROW_BLOCK_SIZE = 64 };

/* Zero is an empty set. */
struct row_set {
    keyed_vec blocks; /* The key is a block's first address, and the value has a bit for each. */
    size_t position;  /* where the last search ended */
};

/* Adds the live rows of all units, except those in overlays. */
void row_set_add_units(struct row_set *set, const struct object *object, struct unit_index *index,
                       struct scratch_pool *scratch);
void row_set_add(struct row_set *set, uint64_t address);

/* Call it after the last addition. */
void row_set_finish(struct row_set *set);
void row_set_free(struct row_set *set);

/* Makes the next search start at an address, which may lie anywhere. */
void row_set_seek(struct row_set *set, uint64_t address);

/* Returns the first row at or after an address, or UINT64_MAX. Addresses must not descend. */
static inline uint64_t row_set_next(struct row_set *set, uint64_t address)
{
    for (; set->position < set->blocks.count; set->position++) {
        struct keyed block = set->blocks.items[set->position];
        uint64_t passed = address > block.key ? address - block.key : 0;
        if (passed < ROW_BLOCK_SIZE && block.value >> passed != 0)
            return block.key + passed + (uint64_t)__builtin_ctzll(block.value >> passed);
    }
    return UINT64_MAX;
}

#endif
