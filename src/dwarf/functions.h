/* Finds a unit's function definitions, without reading what is inlined into them. */
#ifndef DWARF_FUNCTIONS_H
#define DWARF_FUNCTIONS_H

#include "dwarf/scratch.h"
#include "dwarf/unit.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
    /* Lists the ranges of inlined calls instead, each under the function that it is in. Some
     * compilers put a call outside its function's ranges, or give the function none. */
    SCAN_INLINED,
};

/* A view of the scratch, which lasts until it scans another unit. */
struct function_list {
    struct function_range *items;
    size_t count;
    bool may_be_partial; /* The scan jumped over something. */
};

struct function_list functions_scan(struct unit *unit, enum scan_depth depth,
                                    struct scratch *scratch);

#endif
