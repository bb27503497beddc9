/* Answers from DWARF, by our own reader. */
#ifndef RESOLVE_DWARF_SOURCE_H
#define RESOLVE_DWARF_SOURCE_H

#include "base/layout.h"
#include "base/log.h"
#include "dwarf/scratch.h"
#include "object/symbols.h"
#include "resolve/debug_info.h"
#include "resolve/row_set.h"
#include "resolve/source.h"
#include "resolve/unit_tables.h"

#include <stdbool.h>

/* The debug information must have DWARF. It and the symbols must outlive the source. */
struct source *dwarf_source_open(struct debug_info *info, struct symbols *symbols);

/* Returns the units, for other sources to share. */
struct unit_cache *dwarf_source_units(struct source *source);

/* True if any unit claims the place. */
bool dwarf_source_claims(struct source *source, struct place place, struct scratch_pool *scratch);

/* Visits the place of every live row once, in order of address, with the overlays last. */
void dwarf_source_visit_rows(struct source *source, place_visitor *visit, void *context);

/* Reads what a walk will need, and fills an empty set with the places of those rows. */
void dwarf_source_prepare_walk(struct source *source, struct row_set *rows,
                               struct progress *progress, struct scratch_pool *scratch);

#endif
