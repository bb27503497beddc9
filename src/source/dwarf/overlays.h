/* Answers for overlays: sections of a linked file that share their addresses.
 *
 * DWARF does not say which overlay a range is in. So each function is assigned to the section that
 * has its symbol, and each line sequence to the section of its first function. Failing that, the
 * ranges' bounds decide, and then the order in the file. */
#ifndef SOURCE_DWARF_OVERLAYS_H
#define SOURCE_DWARF_OVERLAYS_H

#include "base/layout.h"
#include "source/dwarf/unit_index.h"
#include "source/dwarf/unit_tables.h"
#include "source/row_set.h"

#include <stdint.h>

/* Only the main worker may use it. */
struct overlays;

/* Reads all units' lines, and assigns what lies in overlays to their sections. */
struct overlays *overlays_open(struct unit_cache *cache, struct unit_index *index);

/* Accepts NULL. */
void overlays_close(struct overlays *overlays);

/* The position must be in an overlay. The choice is zero if no unit describes it. The valid length
 * is shortened to that of the choice. */
struct unit_choice overlays_choose(struct overlays *overlays, struct section_offset position,
                                   uint64_t *valid_length);

/* Adds the rows that are in overlays. */
void overlays_list_rows(const struct overlays *overlays, struct row_set *rows);

#endif
