/* The symbols of a file and its debug file, by address and by name. Everything is built on first
 * need. Any thread may look up by address; only one may by name. */
#ifndef OBJECT_SYMBOLS_H
#define OBJECT_SYMBOLS_H

#include "base/layout.h"
#include "base/sort.h"
#include "object/object.h"
#include "object/symbol_table.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct symbols;

/* `debug_file` may be NULL. The flags are the demangler's, for names given in source form. */
struct symbols *symbols_open(struct object *object, struct object *debug_file, int demangle_flags);
void symbols_close(struct symbols *symbols);

/* Returns the symbol that names the code at this place, or NULL. Only ELF files have one. */
const struct symbol *symbols_find(struct symbols *symbols, const struct section *section,
                                  uint64_t offset);

/* The symbols that start at one place, without markers. */
struct symbol_group {
    const struct symbol *table;
    const struct keyed *members;
    size_t count;
};

enum { SYMBOL_GROUP_LIMIT = 256 };

/* Gives the first SYMBOL_GROUP_LIMIT of them. */
struct symbol_group symbols_starting_at(struct symbols *symbols, const struct section *section,
                                        uint64_t offset);

static inline const struct symbol *symbol_group_member(struct symbol_group group, size_t index)
{
    return &group.table[group.members[index].value];
}

/* True if the symbol is in the file itself, and not only in its debug file. */
bool symbols_in_main_file(const struct symbols *symbols, const struct symbol *symbol);

/* Returns all the symbols: the file's own, then those of its debug file. Any thread may ask. */
const symbol_vec *symbols_all(struct symbols *symbols);

/* True if there is a full table, and not just the exported symbols. */
bool symbols_are_complete(struct symbols *symbols);

/* Returns the first symbol with this name, as stored or else demangled; NULL if there is none. */
const struct symbol *symbols_named(struct symbols *symbols, const char *name);

#endif
