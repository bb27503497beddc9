/* Split DWARF: finding a skeleton's split unit in a .dwo file or a .dwp package. */
#ifndef DWARF_SPLIT_H
#define DWARF_SPLIT_H

#include "dwarf/file.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"

#include <stdbool.h>
#include <stdint.h>

/* Returns the unit of `dwo` that has the skeleton's ID, joined to the skeleton, or NULL. */
struct unit *split_find_unit(struct dwarf_file *dwo, const struct unit *skeleton,
                             struct scratch *scratch);

/* If the package has a unit with this ID, initialises `dwo` as a view of that unit's part of it,
 * which then reads like the original .dwo file. */
bool split_view_package(struct dwarf_file *package, uint64_t dwo_id, struct dwarf_file *dwo,
                        struct scratch *scratch);

#endif
