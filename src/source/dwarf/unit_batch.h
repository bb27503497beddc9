/* Work on many addresses at once, grouped by unit, with the units spread over the processors. One
 * worker handles all of a unit's addresses, so the unit's tables need no lock. */
#ifndef SOURCE_DWARF_UNIT_BATCH_H
#define SOURCE_DWARF_UNIT_BATCH_H

#include "base/layout.h"
#include "base/log.h"
#include "base/sort.h"
#include "base/vec.h"
#include "source/dwarf/read_ahead.h"
#include "source/dwarf/unit_index.h"
#include "source/dwarf/unit_tables.h"
#include "source/row_set.h"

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
    size_t wait_count;        /* how many units small batches have had to wait for */
    struct read_ahead *ahead; /* or NULL */

    /* The current tier's work, keyed by its unit's offset, and each unit's slice of that list. */
    keyed_vec by_unit;
    VEC(struct unit_group) groups;
};

void unit_batch_init(struct unit_batch *batch, struct unit_cache *cache, struct unit_index *index);
void unit_batch_free(struct unit_batch *batch);

/* Fills in the answers. */
void unit_batch_run(struct unit_batch *batch, struct unit_lookup *lookups, size_t count);

/* Reads all the tables that a walk will need. A walk goes by address, on one thread, whereas this
 * uses all processors. It changes no answer. */
void unit_batch_preload(struct unit_batch *batch, struct progress *progress);

/* Adds the live rows of all units, except those in overlays. */
void unit_batch_list_rows(struct unit_batch *batch, struct row_set *rows);

#endif
