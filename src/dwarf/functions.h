/* Finds a unit's function definitions, without reading what is inlined into them. */
#ifndef DWARF_FUNCTIONS_H
#define DWARF_FUNCTIONS_H

#include "dwarf/unit.h"

/* One range of a function. A function's ranges are listed together. */
struct function_range {
    uint64_t low, high;
    uint64_t die_offset;
};

enum scan_depth {
    /* Jumps over types and function bodies where it can. That hides definitions nested in them:
     * GNU C's, Ada's and Fortran's inner functions, and the methods of local classes. */
    SCAN_OUTER,
    SCAN_ALL,
};

/* Replaces workspace->functions. Returns true if it jumped over anything. */
bool functions_scan(struct unit *unit, enum scan_depth depth, struct workspace *workspace);

#endif
