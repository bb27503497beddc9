/* Reads a file's symbols and undoes each machine's conventions. */
#ifndef OBJECT_SYMBOL_TABLE_H
#define OBJECT_SYMBOL_TABLE_H

#include "base/layout.h"
#include "base/vec.h"
#include "object/object.h"

#include <stdbool.h>
#include <stdint.h>

/* The first three can name code, in this order of preference. */
enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_OTHER_TYPED,
    SYMBOL_LABEL,
    SYMBOL_DATA,
    SYMBOL_MARKER, /* for a file, a section or an instruction set */
    SYMBOL_UNDEFINED,
};

struct symbol {
    const char *name;
    const char *file;              /* from STT_FILE, or NULL */
    const struct section *section; /* NULL unless it is in an allocated one */
    uint64_t value;                /* an offset in the section, if there is one */
    uint64_t size;                 /* 0 if unknown */
    enum symbol_kind kind;
};

typedef VEC(struct symbol) symbol_vec;

/* Appends the symbols of `source`, which is `object` or holds its debug information. Their
 * sections are those of `object`. Returns true for a full table, and false for one that has only
 * what a dynamic linker needs. */
bool symbol_table_read(struct object *source, struct object *object, symbol_vec *symbols);

static inline bool symbol_names_code(const struct symbol *symbol)
{
    return symbol->kind <= SYMBOL_LABEL;
}

#endif
