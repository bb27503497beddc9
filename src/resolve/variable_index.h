/* All the variables of a binary, by address. DWARF has no index of them, so building this takes a
 * scan of every unit. It reads only their addresses; the rest is read for those that are asked. */
#ifndef RESOLVE_VARIABLE_INDEX_H
#define RESOLVE_VARIABLE_INDEX_H

#include "base/vec.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"
#include "dwarf/variables.h"
#include "resolve/unit_tables.h"

#include <stddef.h>
#include <stdint.h>

struct variable {
    struct unit *unit;
    struct variable_location location;
    struct variable_details *details; /* for the index's user; NULL at first */
};

/* The variables that start at one address, in the order of the file. */
struct variable_group {
    struct variable *items;
    size_t count;
};

/* Zero is an empty index. */
struct variable_index {
    VEC(struct variable) variables;
    VEC(uint64_t) addresses; /* parallel to the variables, and ascending */
};

void variable_index_build(struct variable_index *index, struct unit_cache *cache,
                          struct scratch_pool *scratch);
void variable_index_free(struct variable_index *index);

/* Returns those that start nearest to a DWARF address, at or below it. */
struct variable_group variable_index_nearest(const struct variable_index *index, uint64_t address);

#endif
