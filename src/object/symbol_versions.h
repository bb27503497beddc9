/* The versions that a shared library gives to the symbols of its .dynsym. */
#ifndef OBJECT_SYMBOL_VERSIONS_H
#define OBJECT_SYMBOL_VERSIONS_H

#include "base/cursor.h"
#include "base/vec.h"
#include "object/object.h"

#include <stdbool.h>
#include <stddef.h>

struct symbol_versions {
    struct cursor numbers;   /* one for each symbol */
    VEC(const char *) names; /* by number; empty if the file defines no version */
};

struct symbol_version {
    const char *name; /* NULL if the symbol has no version, or one that another file defines */
    bool is_hidden;   /* It is not the default version. */
};

void symbol_versions_read(const struct object *object, struct symbol_versions *versions);
struct symbol_version symbol_versions_at(const struct symbol_versions *versions, size_t index);
void symbol_versions_free(struct symbol_versions *versions);

#endif
