/* The symbols of a file and its debug file, by address and by name. The first few questions of
 * each kind are answered by scanning the tables in place, and later ones from an index. Any thread
 * may look up by address; only one may by name or size. If either file is a saved index, its
 * symbols are the only ones. */
#ifndef OBJECT_SYMBOLS_H
#define OBJECT_SYMBOLS_H

#include "base/layout.h"
#include "base/sort.h"
#include "demangle/demangle.h"
#include "index/writer.h"
#include "object/object.h"
#include "object/symbol_sizes.h"
#include "object/symbol_table.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct symbols;

/* `debug_file` may be NULL. The demangler is for names given in source form. */
struct symbols *symbols_open(struct object *object, struct object *debug_file,
                             struct demangler demangler);
void symbols_close(struct symbols *symbols);

/* Says that many questions are coming, so that any scan would be wasted. */
void symbols_stop_scanning(struct symbols *symbols);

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

/* Returns all the symbols: the file's own, then those of its debug file. Any thread may ask. */
const symbol_vec *symbols_all(struct symbols *symbols);

bool symbols_have_debug_file(const struct symbols *symbols);

/* True if there is a full table, and not just the exported symbols. */
bool symbols_are_complete(struct symbols *symbols);

/* Replaces `found` with the symbols that a name can mean, as stored or else demangled. See
 * symbol_names.h for which they are. */
void symbols_named(struct symbols *symbols, const char *name, symbol_vec *found);

/* Keeps those of the candidates that fit the size best, and returns how well. See symbol_sizes.h.
 * Only a damaged index leaves none. */
enum size_fit symbols_keep_by_size(struct symbols *symbols, symbol_vec *candidates, uint64_t size);

/* Writes what a saved index needs to answer by name and size. */
void symbols_save(struct symbols *symbols, struct index_writer *writer);

#endif
