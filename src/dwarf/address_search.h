/* Finds the units that may have a variable in a small range of addresses, by searching for the
 * bytes of DW_OP_addr. That is several times as quick as reading their entries. */
#ifndef DWARF_ADDRESS_SEARCH_H
#define DWARF_ADDRESS_SEARCH_H

#include "base/image.h"
#include "base/sort.h"
#include "dwarf/file.h"

#include <stdbool.h>
#include <stdint.h>

/* Lists the offsets of those units, in order. The range includes `last`. Returns false if the list
 * may lack a unit, as when the file has .debug_addr. The pages that were searched are evicted. */
bool address_search(struct dwarf_file *file, const struct image *image, uint64_t first,
                    uint64_t last, address_vec *units);

#endif
