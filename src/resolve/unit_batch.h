/* Looks up many addresses at once, grouped by unit, with the units spread over the processors. */
#ifndef RESOLVE_UNIT_BATCH_H
#define RESOLVE_UNIT_BATCH_H

#include "base/layout.h"
#include "base/sort.h"
#include "base/vec.h"
#include "dwarf/scratch.h"
#include "resolve/unit_index.h"
#include "resolve/unit_tables.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct unit_lookup {
    uint64_t address;
    const struct section *section; /* NULL if it is not to be looked up */
    struct unit_answer answer;     /* zero until a unit answers */
};

struct unit_batch {
    struct unit_cache *cache;
    struct unit_index *index;
    bool has_run;

    /* The look-ups of the tier in hand, by unit, and where each unit's share starts. */
    keyed_vec by_unit;
    VEC(struct unit_group) groups;
};

void unit_batch_init(struct unit_batch *batch, struct unit_cache *cache, struct unit_index *index);
void unit_batch_free(struct unit_batch *batch);

/* Fills in the answers. */
void unit_batch_run(struct unit_batch *batch, struct unit_lookup *lookups, size_t count,
                    struct scratch_pool *scratch);

#endif
