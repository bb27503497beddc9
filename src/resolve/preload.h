/* Reads at once all the tables that a walk will need. A walk goes by address, on one thread. This
 * goes by unit, on all processors, and keeps up with a section that is still being inflated. */
#ifndef RESOLVE_PRELOAD_H
#define RESOLVE_PRELOAD_H

#include "base/log.h"
#include "dwarf/scratch.h"
#include "resolve/unit_index.h"
#include "resolve/unit_tables.h"

/* It changes no answer. */
void preload_units(struct unit_cache *cache, struct unit_index *index, struct progress *progress,
                   struct scratch_pool *scratch);

#endif
