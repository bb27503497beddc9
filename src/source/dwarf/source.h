/* Answers from DWARF, by our own reader: for code, and then for variables. */
#ifndef SOURCE_DWARF_SOURCE_H
#define SOURCE_DWARF_SOURCE_H

#include "base/layout.h"
#include "source/debug_info.h"
#include "source/source.h"

#include <stdbool.h>

/* As dwarf_source_open, whatever the settings say. There must be DWARF. */
struct source *dwarf_source_create(struct debug_info *info);

/* True if any unit claims the position. */
bool dwarf_source_claims(struct source *source, struct section_offset position);

#endif
