/* The sections INDEX_SYMBOLS and INDEX_SYMBOL_NAMES. A look-up in damaged data finds nothing. */
#ifndef FORMAT_INDEX_SYMBOLS_H
#define FORMAT_INDEX_SYMBOLS_H

#include "base/vec.h"
#include "format/index/file.h"
#include "format/object.h"
#include "format/symbol.h"

#include <stdbool.h>
#include <stddef.h>

/* The symbols, in the order in which a search by name visits them. */
struct symbol_list {
    VEC(const struct symbol *) all;
    size_t versioned_count; /* how many come first from a table of the kind SYMBOLS_VERSIONED */
    bool is_complete;
};

void index_write_symbols(struct index_writer *writer, const struct object *object,
                         const struct symbol_list *symbols);

/* A method of `struct format`. */
struct symbol_table *index_open_symbols(struct object *source, struct object *binary,
                                        enum symbol_table_kind kind);

#endif
