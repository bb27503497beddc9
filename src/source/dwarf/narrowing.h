/* Finds the units that can have code from some files or functions, without reading the rest. */
#ifndef SOURCE_DWARF_NARROWING_H
#define SOURCE_DWARF_NARROWING_H

#include "base/sort.h"
#include "source/dwarf/unit_tables.h"
#include "source/source.h"

#include <stdbool.h>

/* As a source's `narrow`. It loads those units, on all processors. */
bool units_narrow(struct unit_cache *cache, const struct code_filter *filter, keyed_vec *ranges);

#endif
