/* Demangling, by libiberty, within limits. A name of a few hundred bytes can refer to its own parts
 * so often that it demangles to terabytes, and libiberty would try. */
#ifndef OBJECT_DEMANGLE_H
#define OBJECT_DEMANGLE_H

#include "base/arena.h"
#include "object/object.h"

enum {
    MANGLED_SIZE_LIMIT = 16 << 10,
    DEMANGLED_SIZE_LIMIT = 1 << 20,
    DEMANGLED_RATIO_LIMIT = 512, /* keeps the work linear in the size of the names */
};

/* Returns the demangled form of a name from the object, in `arena`. Returns NULL if the name is not
 * mangled, or is beyond the limits. The flags are libiberty's, and so is the current style. */
const char *demangle_name(const struct object *object, const char *name, int flags,
                          struct arena *arena);

#endif
