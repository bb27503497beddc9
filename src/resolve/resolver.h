/* Everything that describes one binary, as an ordered list of sources of answers. */
#ifndef RESOLVE_RESOLVER_H
#define RESOLVE_RESOLVER_H

#include "base/answer.h"
#include "base/layout.h"
#include "demangle/demangle.h"
#include "dwarf/scratch.h"
#include "locate/file_search.h"
#include "object/object.h"
#include "object/symbol_table.h"
#include "object/symbols.h"
#include "resolve/debug_info.h"
#include "resolve/source.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct resolver_options {
    struct search_options search;
    bool always_use_bfd;
    bool gives_function_details;
    struct demangler demangler;
};

struct resolver;

/* Searches for the debug files. The object and the options must outlive the resolver. */
struct resolver *resolver_open(struct object *object, const struct resolver_options *options);
void resolver_close(struct resolver *resolver);

struct symbols *resolver_symbols(const struct resolver *resolver);

/* Returns the symbol of the variable or else the function that covers the place, or NULL. */
const struct symbol *resolver_symbol_around(struct resolver *resolver, struct place place);

/* Returns the path of a debug file that has been written to since it was opened, or NULL. */
const char *resolver_overwritten_file(const struct resolver *resolver);

/* Of the sections when inflated, but without .dwo files. */
uint64_t resolver_dwarf_size(const struct resolver *resolver);

/* Says that these places will be asked next, in this order. It changes no answer. */
void resolver_look_ahead(struct resolver *resolver, const struct place *places, size_t count,
                         struct scratch_pool *scratch);

/* Sets the frames and the reason for answer->place. */
void resolver_find(struct resolver *resolver, struct answer *answer, struct scratch_pool *scratch);

/* Returns why the binary has no DWARF, or REASON_NONE. */
struct reason resolver_reason_for_file(const struct resolver *resolver);

/* Visits each place at which a line table has a row, in order. Returns why the binary has no DWARF
 * to list, or REASON_NONE. */
struct reason resolver_visit_rows(struct resolver *resolver, place_visitor *visit, void *context);

/* What a resolver is made of, for the walk. */
struct resolver_parts {
    const struct debug_info *info;
    struct symbols *symbols;
    struct source *dwarf; /* or NULL */
    struct source *const *sources;
    size_t source_count;
};

struct resolver_parts resolver_parts(const struct resolver *resolver);

#endif
