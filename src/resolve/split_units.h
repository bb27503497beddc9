/* Joins skeleton units to their other halves, in a .dwp package or in .dwo files. */
#ifndef RESOLVE_SPLIT_UNITS_H
#define RESOLVE_SPLIT_UNITS_H

#include "dwarf/scratch.h"
#include "dwarf/unit.h"
#include "resolve/debug_info.h"

#include <stdbool.h>

struct split_units;

/* Opens no file yet. */
struct split_units *split_units_open(struct debug_info *info);
void split_units_close(struct split_units *units);

/* Returns the skeleton's split unit, or NULL if it is missing. Any thread may ask, but only once
 * for each skeleton. */
struct unit *split_units_find(struct split_units *units, const struct unit *skeleton,
                              struct scratch *scratch);

/* True if damage has been found in a .dwo file or the package. No look-up may be running. */
bool split_units_are_damaged(const struct split_units *units);

#endif
