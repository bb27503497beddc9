/* The addresses that a DIE covers. */
#ifndef DWARF_RANGES_H
#define DWARF_RANGES_H

#include "dwarf/unit.h"

struct range {
    uint64_t low, high;
};

/* Replaces workspace->ranges with the DIE's ranges. None is empty. A damaged list gives the entries
 * before the damage. */
void ranges_read(const struct unit *unit, const struct die *die, struct workspace *workspace);

/* Merges workspace->ranges as GNU does. The smallest range names an address, so it shows. */
void ranges_merge_touching(struct workspace *workspace);

#endif
