/* Reads what a process had mapped from its ELF core, of any machine. */
#ifndef OBJECT_CORE_H
#define OBJECT_CORE_H

#include "base/error.h"
#include "base/mappings.h"
#include "object/maps.h"
#include "object/memory_file.h"

#include <stdbool.h>

/* Fills an empty list, reading only headers and notes. The caller closes `memory`, even after a
 * failure. */
bool core_open(const char *path, struct memory_file *memory, struct mappings *mappings,
               struct mapping_names *names, struct error *error);

#endif
