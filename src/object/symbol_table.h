/* Reads a file's symbols and undoes each machine's conventions. */
#ifndef OBJECT_SYMBOL_TABLE_H
#define OBJECT_SYMBOL_TABLE_H

#include "base/layout.h"
#include "base/vec.h"
#include "object/elf.h"
#include "object/object.h"
#include "object/symbol_versions.h"

#include <stdbool.h>
#include <stddef.h>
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
    bool is_superseded; /* It does not name code, as a debug file has a table for that. */
    bool is_hidden_version;
    const char *version; /* from .gnu.version, or NULL. Other tables put it in the name. */
};

typedef VEC(struct symbol) symbol_vec;

/* One table of symbols, which is read in place. */
struct symbol_table {
    struct object *source; /* `object`, or a file with its debug information */
    struct object *object; /* whose sections the symbols are given in */
    struct elf_symbol_table elf;
    struct symbol_versions versions;
    size_t count;       /* no less than there are symbols */
    bool is_full;       /* It has more than what a dynamic linker needs. */
    bool is_superseded; /* The caller may set this, and the symbols inherit it. */
};

/* Opens the full table of `source`, or else its dynamic one. */
void symbol_table_open(struct symbol_table *table, struct object *source, struct object *object);

/* Opens the dynamic table if it defines versions. Otherwise the table is empty. */
void symbol_table_open_versioned(struct symbol_table *table, struct object *object);

/* Accepts a zeroed table. */
void symbol_table_close(struct symbol_table *table);

/* The symbol lasts only for the call, but its strings as long as the file. */
typedef void symbol_visitor(void *context, const struct symbol *symbol);

/* A visit of symbols. It may get some that the filter rules out. The filter's range is of section
 * addresses plus offsets, and the visitor may narrow it as it goes. */
struct symbol_scan {
    symbol_visitor *visit;
    void *context;
    const struct elf_symbol_filter *filter; /* or NULL */
};

/* Visits the symbols in order. A zeroed table has none. Hold libbfd's lock. */
void symbol_table_scan(const struct symbol_table *table, struct symbol_scan scan);

static inline bool symbol_names_code(const struct symbol *symbol)
{
    return symbol->kind <= SYMBOL_LABEL;
}

#endif
