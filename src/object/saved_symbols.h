/* The symbols of a saved index, by name, by size or as a list. A question that meets damage finds
 * nothing. */
#ifndef OBJECT_SAVED_SYMBOLS_H
#define OBJECT_SAVED_SYMBOLS_H

#include "base/layout.h"
#include "demangle/demangle.h"
#include "object/object.h"
#include "object/symbol_names.h"
#include "object/symbol_sizes.h"
#include "object/symbol_table.h"

#include <stdbool.h>
#include <stdint.h>

struct saved_symbols;

/* `source` is the index. The symbols are given in the sections of `layout`, which is the index's
 * own or its binary's. */
struct saved_symbols *saved_symbols_open(struct object *source, const struct layout *layout,
                                         struct demangler demangler);

/* Accepts NULL. */
void saved_symbols_close(struct saved_symbols *saved);

bool saved_symbols_are_complete(const struct saved_symbols *saved);

const symbol_vec *saved_symbols_all(struct saved_symbols *saved);

/* Offers the search the symbols of its name. Returns false on damage. */
bool saved_symbols_search_stored(struct saved_symbols *saved, struct name_search *search);
void saved_symbols_search_demangled(struct saved_symbols *saved, struct name_search *search);

enum size_fit saved_symbols_keep_by_size(struct saved_symbols *saved, symbol_vec *candidates,
                                         uint64_t size);

#endif
