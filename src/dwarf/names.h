/* The name and the declaration of a function or a variable, through its chain of origins. */
#ifndef DWARF_NAMES_H
#define DWARF_NAMES_H

#include "dwarf/scratch.h"
#include "dwarf/unit.h"

#include <stdbool.h>
#include <stdint.h>

struct function_name {
    const char *text; /* NULL if there is none */
    /* It is a linkage name, or its language does not mangle, so GNU prefers it to any symbol. */
    bool overrides_symbol;
};

struct function_name names_read(struct unit *unit, uint64_t die_offset, struct scratch *scratch);

/* What is unknown is NULL or 0. */
struct declaration {
    const char *name;       /* never the linkage name */
    struct unit *file_unit; /* whose line table numbers the file */
    uint32_t file, line;
    bool file_is_local; /* `file_unit` is the unit in which the chain started. */

    bool has_low_pc; /* Variables, and code in several ranges, have none. */
    uint64_t low_pc;

    /* These are read only for a variable. */
    const char *linkage_name;
    struct unit *type_unit;
    uint64_t type_offset;
};

enum declared { DECLARED_FUNCTION, DECLARED_VARIABLE };

struct declaration names_read_declaration(struct unit *unit, uint64_t die_offset,
                                          enum declared what, struct scratch *scratch);

#endif
