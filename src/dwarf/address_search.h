/* Finds the units that may have a variable in a small range of addresses, by searching for the
 * bytes of DW_OP_addr. That is several times as quick as reading their entries. */
#ifndef DWARF_ADDRESS_SEARCH_H
#define DWARF_ADDRESS_SEARCH_H

#include "base/image.h"
#include "base/sort.h"
#include "dwarf/file.h"

#include <stdbool.h>
#include <stdint.h>

/* Lists their offsets as keys, in order. The range includes `last`. Returns false if the file or
 * the range is of a kind for which a search could miss one. Pages of the image are let go. */
bool address_search(struct dwarf_file *file, const struct image *image, uint64_t first,
                    uint64_t last, address_vec *units);

#endif
