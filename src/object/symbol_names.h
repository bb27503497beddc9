/* Hash tables from names to symbols, built on first need. */
#ifndef OBJECT_SYMBOL_NAMES_H
#define OBJECT_SYMBOL_NAMES_H

#include "base/arena.h"
#include "object/object.h"
#include "object/symbol_table.h"

#include <stdint.h>

struct symbol_names {
    struct object *object;
    uint64_t source_size; /* of the files that the symbols are from */
    int demangle_flags;
    struct htab *stored, *demangled;
    struct arena arena;
};

void symbol_names_init(struct symbol_names *names, struct object *object, uint64_t source_size,
                       int demangle_flags);

/* `table` must be the same at every call. */
const struct symbol *symbol_names_find(struct symbol_names *names, const symbol_vec *table,
                                       const char *name);
void symbol_names_free(struct symbol_names *names);

#endif
