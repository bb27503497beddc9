/* Finds the code that returns from a signal handler: by its instructions, or in a debug file, which
 * has no code, by its symbol. */
#ifndef SYMBOLS_TRAMPOLINES_H
#define SYMBOLS_TRAMPOLINES_H

#include "base/layout.h"
#include "base/sort.h"
#include "format/object.h"
#include "symbols/symbols.h"

#include <stdbool.h>

bool trampoline_is_at(struct object *object, struct symbols *symbols,
                      struct section_offset position);

/* Appends the flat address of each trampoline, as a key. Some may come twice. */
void trampolines_list(struct object *object, struct symbols *symbols, keyed_vec *found);

#endif
