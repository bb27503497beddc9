/* Looks up symbols by name. */
#ifndef SYMBOLS_BY_NAME_H
#define SYMBOLS_BY_NAME_H

#include "base/arena.h"
#include "base/layout.h"
#include "base/settings.h"
#include "base/vec.h"
#include "format/object.h"
#include "format/symbol.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most symbols of one name that are considered. It bounds the work for a query. */
enum { NAMESAKE_LIMIT = 4096 };

/* Collects the symbols of one name. In ELF, `name@V` and `name@@V` mean version V, and `name` means
 * the default version, or else a hidden one. A definition wins over a marker or a reference. */
struct name_search {
    const char *name;
    size_t length;       /* without the version */
    const char *version; /* or NULL */
    bool has_versions, takes_any_version;
    symbol_vec *found;
    size_t offer_count;
    struct symbol_filter filter;
};

/* Empties `found`. */
void name_search_start(struct name_search *search, const struct layout *layout, const char *name,
                       symbol_vec *found);
struct symbol_scan name_search_scan(struct name_search *search);

/* Adds the symbol to `found` if `name`, its stored or demangled name, matches the search. */
void name_search_offer(struct name_search *search, const struct symbol *symbol, const char *name);

/* Keeps the best of the symbols found, one for each position. A default version comes first, and
 * the rest keep their order. */
void name_search_finish(struct name_search *search);

enum { NAME_TABLE_COUNT = 2 };

struct name_index {
    VEC(struct name_entry) entries;
    uint32_t *buckets; /* NULL until it is built */
    size_t mask;
};

/* Hash tables that offer a search only the symbols that may match. Each is built on first need, and
 * the symbols must not change after that. */
struct symbol_names {
    struct object *object;
    const symbol_vec *tables[NAME_TABLE_COUNT];
    uint64_t source_size; /* of the files that the symbols are from */
    struct demangler demangler;
    struct name_index stored, demangled, suffixed;
    struct name_index non_members; /* a small part of `demangled` */
    struct arena arena;
};

void symbol_names_init(struct symbol_names *names, struct object *object, const symbol_vec *first,
                       const symbol_vec *second, uint64_t source_size, struct demangler demangler);

/* Visits the symbols in order. It stops, and reports damage, if their names overlap too much. */
void symbol_names_visit(const struct symbol_names *names, symbol_visitor *visit, void *context);

/* Builds the index of stored names ahead of its first search. */
void symbol_names_index(struct symbol_names *names);

void symbol_names_search(struct symbol_names *names, struct name_search *search, bool is_demangled);

/* Offers the symbols named NAME.SUFFIX. With `only_from_lto`, the suffix must be "llvm.N" or a
 * number: a kernel may strip those, but prints others such as gcc's ".isra.0" in full. */
void symbol_names_search_suffixed(struct symbol_names *names, struct name_search *search,
                                  bool only_from_lto);

void symbol_names_free(struct symbol_names *names);

#endif
