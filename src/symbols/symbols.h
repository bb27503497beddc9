/* The symbols of a file and its debug file, by address and by name. The first few questions of each
 * kind are answered by scanning the tables in place, and later ones from an index. Any thread may
 * look up code by address; only one may ask anything else. */
#ifndef SYMBOLS_SYMBOLS_H
#define SYMBOLS_SYMBOLS_H

#include "base/layout.h"
#include "base/settings.h"
#include "base/sort.h"
#include "format/object.h"
#include "format/symbol.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct symbols;

/* `debug_file` may be NULL. The demangler is for names given in source form. */
struct symbols *symbols_open(struct object *object, struct object *debug_file,
                             struct demangler demangler);
void symbols_close(struct symbols *symbols);

/* Announces how many look-ups are coming. If they are many, the scans are skipped, and from then on
 * other threads may look up addresses concurrently with the main thread. */
void symbols_expect(struct symbols *symbols, size_t question_count);

/* Returns for how many bytes from the position symbols_find gives the same symbol. */
uint64_t symbols_named_length(struct symbols *symbols, struct section_offset position);

/* Builds the index by address now. Any thread may call it. */
void symbols_index_addresses(struct symbols *symbols);

/* Returns the symbol that names the code at this position, or NULL. */
const struct symbol *symbols_find(struct symbols *symbols, const struct section *section,
                                  uint64_t offset);

/* Returns the smallest data symbol that covers the position, or NULL. A symbol without a size
 * covers one byte, and ranks last. Returns NULL if a function covers the position. */
const struct symbol *symbols_find_data(struct symbols *symbols, struct section_offset position);

/* The symbols that start at one position, without markers. */
struct symbol_group {
    const struct symbol *table;
    const struct keyed *members;
    size_t count;
};

enum { SYMBOL_GROUP_LIMIT = 256 };

/* Returns at most the first SYMBOL_GROUP_LIMIT symbols that start at this position. */
struct symbol_group symbols_starting_at(struct symbols *symbols, const struct section *section,
                                        uint64_t offset);

static inline const struct symbol *symbol_group_member(struct symbol_group group, size_t index)
{
    return &group.table[group.members[index].value];
}

/* Returns all the symbols: the file's own, then those of its debug file. Any thread may ask. */
const symbol_vec *symbols_all(struct symbols *symbols);

/* True if there is a full table, and not just the exported symbols. */
bool symbols_are_complete(struct symbols *symbols);

/* A position as the kernel prints it: name+offset/size. */
struct symbol_query {
    const char *name; /* as stored, or else demangled; with @VERSION if not the default one */
    uint64_t offset;
    uint64_t size; /* 0 if not given */
    bool is_return_address;
    bool takes_any_version; /* Hidden versions count beside the default one. */
    bool may_lack_suffix;   /* such as ".llvm.123", which some kernels strip */
};

struct symbol_choice {
    /* The chosen symbol, then any that fit equally well. They last until the next
     * symbols_choose. */
    const struct symbol *symbols;
    size_t count;
    bool size_is_wrong; /* No symbol of the name has the size, so this is probably another build. */
    /* As in the query, or because the offset equals the size, as it does after a final call. */
    bool is_return_address;
};

/* Chooses among the symbols of a name: by the size, then by whether the offset lies within the
 * symbol, then the first. See by_name.h and by_size.h. Returns false if there is none. */
bool symbols_choose(struct symbols *symbols, const struct symbol_query *query,
                    struct symbol_choice *choice);

/* Visits every symbol that a search by name can find. Returns how many of them, at the start, come
 * from the table of versioned symbols. They last until `symbols` is closed. */
size_t symbols_visit_by_name(struct symbols *symbols, symbol_visitor *visit, void *context);

#endif
