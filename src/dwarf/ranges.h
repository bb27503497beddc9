/* The addresses that a DIE covers. */
#ifndef DWARF_RANGES_H
#define DWARF_RANGES_H

#include "dwarf/die.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"

#include <stddef.h>
#include <stdint.h>

struct range {
    uint64_t low, high;
};

/* A view of the scratch, which lasts until it reads other ranges. */
struct range_list {
    struct range *items;
    size_t count;
};

/* Returns the DIE's ranges. None is empty. A damaged list gives the entries before the damage. */
struct range_list ranges_read(const struct unit *unit, const struct die *die,
                              struct scratch *scratch);

/* Merges ranges that touch, as GNU does. Of the scopes around an address, the one with the smallest
 * range is chosen, so merging in another way could choose another scope. */
void ranges_merge_touching(struct range_list *list);

#endif
