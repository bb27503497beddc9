/* The name and the declaration of a function or a variable, through its chain of origins. */
#ifndef DWARF_NAMES_H
#define DWARF_NAMES_H

#include "dwarf/scratch.h"
#include "dwarf/unit.h"

#include <stdbool.h>
#include <stdint.h>

enum { ORIGIN_CHAIN_LIMIT = 100 };

struct function_name {
    const char *text; /* NULL if there is none */
    /* It is a linkage name, or its language does not mangle, so GNU prefers it to any symbol. */
    bool overrides_symbol;
};

struct declaration {
    uint32_t file, line;
    bool has_file; /* a number in this unit's line table */
};

struct function_name names_read(struct unit *unit, uint64_t die_offset, struct scratch *scratch);

struct declaration names_read_declaration(struct unit *unit, uint64_t die_offset,
                                          struct scratch *scratch);

/* What is unknown is NULL or 0. */
struct function_description {
    const char *name;       /* never the linkage name */
    struct unit *file_unit; /* whose line table numbers the file */
    uint32_t file, line;
    bool has_low_pc; /* Code in several ranges has none. */
    uint64_t low_pc;
};

struct function_description names_describe_function(struct unit *unit, uint64_t die_offset,
                                                    struct scratch *scratch);

/* What is unknown is NULL or 0. */
struct variable_declaration {
    const char *name, *linkage_name;
    struct unit *file_unit; /* whose line table numbers the file */
    uint32_t file, line;
    struct unit *type_unit;
    uint64_t type_offset;
};

struct variable_declaration names_read_variable(struct unit *unit, uint64_t die_offset,
                                                struct scratch *scratch);

#endif
