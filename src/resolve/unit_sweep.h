/* Follows one unit's answer along a stretch of addresses in which its function and its sequence
 * stay the same. Neighbouring addresses then need no search. */
#ifndef RESOLVE_UNIT_SWEEP_H
#define RESOLVE_UNIT_SWEEP_H

#include "dwarf/lines.h"
#include "dwarf/scratch.h"
#include "resolve/unit_tables.h"

#include <stdint.h>

struct unit_sweep {
    struct unit_answer answer; /* It has no tables if the unit has no answer. */
    struct unit_choice choice;
    struct line_cursor rows;
    uint64_t scope_end;
};

/* Finds the answer at the start of a stretch. Without a sequence, it shortens the stretch's reach
 * to that of the scope, so that the unit answers for all of the stretch or for none. */
void unit_sweep_start(struct unit_sweep *sweep, const struct unit_cache *cache,
                      struct unit_choice choice, uint64_t address, uint64_t *reach,
                      struct scratch *scratch);

/* Moves the answer forward within the stretch, and shortens the reach to that of the answer. */
void unit_sweep_advance(struct unit_sweep *sweep, const struct unit_cache *cache, uint64_t address,
                        uint64_t *reach, struct scratch *scratch);

#endif
