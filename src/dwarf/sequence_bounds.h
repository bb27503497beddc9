/* Where line sequences start and end, from quick passes over all of .debug_line that read no unit
 * and store no row. They can show that no line table covers an address, which spares loading them
 * all. */
#ifndef DWARF_SEQUENCE_BOUNDS_H
#define DWARF_SEQUENCE_BOUNDS_H

#include "base/span_map.h"
#include "dwarf/file.h"
#include "dwarf/scratch.h"

#include <stdbool.h>
#include <stdint.h>

typedef void address_visitor(void *context, uint64_t address);

/* Visits the operand of everything that looks like DW_LNE_set_address with an address of `size`
 * bytes. It runs no program, so some of the addresses may be chance patterns. */
void sequence_bounds_visit_starts(struct dwarf_file *file, uint8_t size, address_visitor *visit,
                                  void *context);

/* Runs every program, and returns a map of the addresses in sequences. If it cannot read one, the
 * map has every address. */
struct span_map sequence_bounds_map(struct dwarf_file *file, bool use_threads,
                                    struct scratch *scratch);

#endif
