/* Answers for any byte of a variable that DWARF describes: its name and its declaration. DWARF has
 * no index of variables, so every unit is scanned. If the first batch has one address, only the
 * units that address_search finds are scanned. A scan reads only addresses, and the rest of a
 * variable is read when it is asked about. */
#ifndef SOURCE_DWARF_VARIABLES_H
#define SOURCE_DWARF_VARIABLES_H

#include "base/answer.h"
#include "base/vec.h"
#include "source/dwarf/unit_tables.h"
#include "source/source.h"

#include <stdbool.h>
#include <stdint.h>

/* Set the cache, and zero the rest. */
struct variable_index {
    struct unit_cache *cache;
    /* All units have been scanned. */
    bool is_whole;
    bool may_search;  /* Only one question is expected, so try address_search first. */
    bool expects_all; /* Every variable will be asked, so the scan reads its declaration too. */
    VEC(struct variable) variables;
    VEC(uint64_t) addresses; /* parallel to the variables, and ascending */
};

/* Reads on all processors what the answers for the positions in data will need. */
void variable_index_look_ahead(struct variable_index *index, const struct batch *batch);

/* As a source's `find_range`. */
bool variable_index_find(struct variable_index *index, struct answer *answer,
                         uint64_t *valid_length);

void variable_index_free(struct variable_index *index);

#endif
