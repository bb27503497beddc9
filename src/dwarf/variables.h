/* Finds a unit's variables that have a fixed address. */
#ifndef DWARF_VARIABLES_H
#define DWARF_VARIABLES_H

#include "dwarf/scratch.h"
#include "dwarf/unit.h"

#include <stddef.h>
#include <stdint.h>

/* A variable, or one piece of a variable that the optimiser took apart. */
struct variable_location {
    uint64_t address;
    uint64_t piece_size; /* 0 for a whole variable */
    uint64_t die_offset;
};

/* A view of the scratch, which lasts until it scans another unit. */
struct variable_list {
    const struct variable_location *items;
    size_t count;
};

struct variable_list variables_scan(struct unit *unit, struct scratch *scratch);

#endif
