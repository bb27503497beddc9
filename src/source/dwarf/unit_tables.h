/* One unit's live lines and functions. They are read in three steps, each on first need: the line
 * table, the list of functions, and one function's inline tree. Threads may race for the first two
 * steps. All else is for one thread at a time. */
#ifndef SOURCE_DWARF_UNIT_TABLES_H
#define SOURCE_DWARF_UNIT_TABLES_H

#include "base/hash.h"
#include "base/sort.h"
#include "base/span_map.h"
#include "base/threads.h"
#include "dwarf/functions.h"
#include "dwarf/line_machine.h"
#include "dwarf/line_sharing.h"
#include "dwarf/lines.h"
#include "dwarf/scopes.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"
#include "source/debug_info.h"
#include "source/dwarf/files.h"
#include "source/dwarf/live_lines.h"
#include "symbols/symbols.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The tables of all of a binary's units, and what they are read from. */
struct unit_cache {
    struct debug_info *info;
    struct symbols *symbols;
    struct dwarf_files *files;
    struct line_cache *line_cache;
    struct line_sharing *declaration_paths; /* for lines_get_paths */
    struct table by_offset;
    bool gives_function_details;
    struct scratch_pool *scratch;
};

struct function {
    uint64_t die_offset;
    struct scope_tree *tree; /* NULL until it is read */
    /* which of several folded sequences is its own, once chosen */
    const struct sequence *folded_sequence;
};

struct function_index {
    struct once loaded;
    bool may_be_partial;
    bool has_any_at_zero; /* Some function starts at zero, be it live or discarded. */
    struct function *functions;
    struct span_map by_address;
};

struct unit_tables {
    uint64_t offset;
    struct once opened, loaded; /* for full_unit, and for the lines */
    struct unit *unit;          /* NULL if it is damaged */
    struct unit *full_unit;     /* where the functions are: the split unit, if there is one */

    /* Every answer needs these three, and reading them from the unit would miss the processor's
     * cache. */
    const char *comp_dir;
    const struct reason *missing_dwo; /* why the split unit was not found, or NULL */
    uint32_t watch_number;            /* of a .dwo file that stays open, or 0 */

    const struct live_lines *lines; /* NULL until it is loaded */
    const struct sequence *at_zero; /* the live one of those that start at zero, or NULL */
    struct span_map confirmed;      /* the doubtful sequences that turned out to be live */

    /* One for each scan_depth. */
    struct function_index outer, all, inlined;
};

/* The function and the sequence that describe an address. Either may be NULL. */
struct unit_choice {
    struct unit_tables *tables;
    struct function *function;
    const struct sequence *sequence;
    bool is_folded;
};

/* What a unit knows about an address. It counts as an answer if it has a row or a scope. */
struct unit_answer {
    struct unit_tables *tables;
    struct row row;
    const char *file; /* of the row, or NULL if there is none */
    const struct scope *scope;
    bool is_folded; /* The linker merged several identical functions here. */
};

void unit_cache_open(struct unit_cache *cache, struct debug_info *info);
void unit_cache_close(struct unit_cache *cache);

static inline struct scratch *unit_cache_scratch(const struct unit_cache *cache, size_t worker)
{
    return scratch_pool_get(cache->scratch, worker);
}

/* Returns the tables of the unit at `offset`, without reading any. Only the main worker may ask. */
struct unit_tables *unit_cache_get(struct unit_cache *cache, uint64_t offset);

/* Returns the unit that has the DIEs: the split unit if there is one, and NULL if it is damaged. It
 * reads no table. */
struct unit *unit_tables_full_unit(struct unit_tables *tables, const struct unit_cache *cache,
                                   struct scratch *scratch);

/* Sets `lines`, `at_zero` and `confirmed`. */
void unit_tables_load(struct unit_tables *tables, const struct unit_cache *cache,
                      struct scratch *scratch);

/* Reads the line table and the list of outer functions. */
void unit_tables_prepare(struct unit_tables *tables, const struct unit_cache *cache,
                         struct scratch *scratch);

static inline bool unit_tables_are_prepared(struct unit_tables *tables)
{
    return once_is_done(&tables->outer.loaded);
}

/* Returns the map of the addresses that the unit's functions cover, nested ones included. */
const struct span_map *unit_tables_functions(struct unit_tables *tables,
                                             const struct unit_cache *cache,
                                             struct scratch *scratch);

/* Sets the answer if the unit has a row or a scope at the address, and otherwise leaves it
 * alone. */
void unit_tables_find(struct unit_tables *tables, const struct unit_cache *cache, uint64_t address,
                      struct unit_answer *answer, struct scratch *scratch);

/* Returns the ranges of all the unit's live functions, as a view of the scratch. */
struct function_list unit_tables_list_functions(struct unit_tables *tables,
                                                const struct unit_cache *cache,
                                                struct scratch *scratch);

/* The first half of unit_tables_find. It shortens the valid length to that of the choice. */
struct unit_choice unit_tables_choose(struct unit_tables *tables, const struct unit_cache *cache,
                                      uint64_t address, uint64_t *valid_length,
                                      struct scratch *scratch);

/* The second half of unit_tables_find. The caller may also build the choice itself. */
void unit_tables_answer(const struct unit_cache *cache, struct unit_choice choice, uint64_t address,
                        struct unit_answer *answer, struct scratch *scratch);

/* Returns only the scope that unit_tables_answer would give. */
const struct scope *unit_tables_scope(const struct unit_cache *cache, struct unit_choice choice,
                                      uint64_t address, struct scratch *scratch);

/* Appends the address of each live row, as a key. If an earlier unit shares the line table, this
 * lists only the sequences whose liveness depends on this unit's functions. */
void unit_tables_list_rows(const struct unit_tables *tables, bool shares_earlier_lines,
                           keyed_vec *addresses);

#endif
