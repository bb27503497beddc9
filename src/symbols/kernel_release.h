/* Reads the release that a Linux kernel or one of its modules was built as. */
#ifndef SYMBOLS_KERNEL_RELEASE_H
#define SYMBOLS_KERNEL_RELEASE_H

#include "base/arena.h"
#include "format/object.h"
#include "symbols/symbols.h"

/* Returns NULL for any other file, and for a debug-only copy, which has lost the text. */
const char *kernel_release_read(struct object *object, struct symbols *symbols,
                                struct arena *arena);

#endif
