/* Where line sequences start and end, from quick passes over all of .debug_line that read no unit
 * and store no row. They can show that no line table covers an address, which spares loading them
 * all. */
#ifndef DWARF_SEQUENCE_BOUNDS_H
#define DWARF_SEQUENCE_BOUNDS_H

#include "base/sort.h"
#include "dwarf/file.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void address_visitor(void *context, uint64_t address);

/* Visits the operand of everything that looks like DW_LNE_set_address with an address of `size`
 * bytes. It runs no program, so some of the addresses may be chance patterns. Several
 * threads may visit at once. */
void sequence_bounds_visit_starts(struct dwarf_file *file, uint8_t size, address_visitor *visit,
                                  void *context);

struct cover_search {
    struct dwarf_file *file;
    const keyed_vec *addresses; /* They are the keys, and are sorted. */
    atomic_size_t next_table;
    atomic_bool may_cover;
};

/* Sets `may_cover` if a sequence covers any of the addresses, or a table cannot be read. Threads
 * that call this at once share the work. */
void sequence_bounds_search(struct cover_search *search);

#endif
