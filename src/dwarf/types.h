/* The size of a type, which gives the extent of a variable that has no symbol. */
#ifndef DWARF_TYPES_H
#define DWARF_TYPES_H

#include "dwarf/scratch.h"
#include "dwarf/unit.h"

#include <stdbool.h>
#include <stdint.h>

/* Returns false if the size is not a constant that the type's entries give. */
bool types_size(struct unit *unit, uint64_t die_offset, struct scratch *scratch, uint64_t *size);

#endif
