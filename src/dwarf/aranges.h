/* .debug_aranges: which unit claims which addresses, without reading the units. */
#ifndef DWARF_ARANGES_H
#define DWARF_ARANGES_H

#include "dwarf/file.h"

#include <stdint.h>

typedef void aranges_visitor(void *context, uint64_t unit_offset, uint64_t low, uint64_t high);

/* Visits every range that is not empty. A damaged set is skipped. */
void aranges_visit(struct dwarf_file *file, aranges_visitor *visit, void *context);

#endif
