#include "symbols/symbols.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/span_map.h"
#include "base/threads.h"
#include "base/trie.h"
#include "base/valid_length.h"
#include "base/vec.h"
#include "demangle/demangle.h"
#include "symbols/by_address.h"
#include "symbols/by_name.h"
#include "symbols/by_size.h"

#include <stdatomic.h>
#include <stdlib.h>

/* How many look-ups of each kind scan the tables before an index is built. An index costs ten to
 * twenty scans. The address index is built sooner, which wastes less on a client that goes on to
 * ask many. A stack trace has about a dozen names. */
enum { SCAN_LIMIT = 5, NAME_SCAN_LIMIT = 14, DATA_SCAN_LIMIT = 2, MANY_QUESTIONS = 100 };

enum { OWN_TABLE, DEBUG_TABLE, EMBEDDED_TABLE, GO_TABLE, TABLE_COUNT };

/* An index of just the symbols that one scan found near a position. It is kept, as callers point
 * into it. */
struct local_index {
    atomic_bool is_built;
    struct section_offset position;
    symbol_vec symbols;
    struct symbol_addresses index;
};

struct symbols {
    struct object *object, *debug_file;

    struct once opened;
    struct symbol_table *tables[TABLE_COUNT], *versioned_table; /* Any may be NULL. */
    /* the entry of `tables` that has stored indexes, or NULL */
    const struct symbol_table *indexed_table;
    bool complete;
    struct once loaded;
    symbol_vec all;

    atomic_uint address_scans;
    struct local_index local_indexes[SCAN_LIMIT];
    struct once indexed;
    struct symbol_addresses addresses;
    unsigned data_scans;
    bool has_data_map;
    struct span_map data_map;
    struct arena arena;

    unsigned name_scans;
    struct once versioned_loaded;
    symbol_vec versioned;
    struct symbol_names names;
    symbol_vec candidates;
    /* The names that the latest search demangled, as a candidate's version may point into one. */
    struct arena latest_names;

    unsigned size_scans;
    struct once bounded;
    struct symbol_bounds bounds;
};

struct symbols *symbols_open(struct object *object, struct object *debug_file,
                             struct demangler demangler)
{
    struct symbols *symbols = memory_zeroed(1, sizeof *symbols);
    symbols->object = object;
    symbols->debug_file = debug_file;
    uint64_t source_size = object->image.size + (debug_file ? debug_file->image.size : 0);
    symbol_names_init(&symbols->names, object, &symbols->versioned, &symbols->all, source_size,
                      demangler);
    return symbols;
}

void symbols_close(struct symbols *symbols)
{
    VEC_FREE(&symbols->candidates);
    arena_free(&symbols->latest_names);
    arena_free(&symbols->arena);
    symbol_bounds_free(&symbols->bounds);
    symbol_names_free(&symbols->names);
    VEC_FREE(&symbols->versioned);
    symbol_addresses_free(&symbols->addresses);
    for (size_t i = 0; i < SCAN_LIMIT; i++) {
        symbol_addresses_free(&symbols->local_indexes[i].index);
        VEC_FREE(&symbols->local_indexes[i].symbols);
    }
    VEC_FREE(&symbols->all);
    symbol_table_close(symbols->versioned_table);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        symbol_table_close(symbols->tables[i]);
    free(symbols);
}

/* A saved index that serves as the debug file has the binary's own symbols too. */
static void open_tables(struct symbols *symbols)
{
    if (!once_begin(&symbols->opened))
        return;
    struct object *binary = symbols->object, *debug_file = symbols->debug_file;
    struct object *first = debug_file && debug_file->has_answers ? debug_file : binary;
    objects_lock();
    struct symbol_table *own = symbols->tables[OWN_TABLE] =
        object_open_symbols(first, binary, SYMBOLS_MAIN);
    symbols->complete = own && own->is_full;
    if (symbols->complete)
        symbols->versioned_table = object_open_symbols(first, binary, SYMBOLS_VERSIONED);
    if (own && own->methods->visit_named)
        symbols->indexed_table = own;

    if (debug_file && debug_file != first) {
        const struct symbol_table *debug = symbols->tables[DEBUG_TABLE] =
            object_open_symbols(debug_file, binary, SYMBOLS_MAIN);
        bool is_full = debug && debug->is_full;
        symbols->complete |= is_full;
        if (own)
            own->is_superseded = is_full;
    }
    if (!symbols->complete) {
        symbols->tables[EMBEDDED_TABLE] = object_open_symbols(first, binary, SYMBOLS_EMBEDDED);
        symbols->tables[GO_TABLE] = first->has_answers ? NULL : object_open_go_symbols(binary);
    }
    objects_unlock();
    once_end(&symbols->opened);
}

static void scan_table(const struct symbol_table *table, struct symbol_scan scan)
{
    if (!table)
        return;
    objects_lock();
    table->methods->scan(table, scan);
    objects_unlock();
}

static void scan_all(const struct symbols *symbols, struct symbol_scan scan)
{
    for (size_t i = 0; i < TABLE_COUNT; i++)
        scan_table(symbols->tables[i], scan);
}

static void append(void *context, const struct symbol *symbol)
{
    symbol_vec *symbols = context;
    VEC_PUSH(symbols) = *symbol;
}

static struct symbol_scan append_to(symbol_vec *symbols)
{
    return (struct symbol_scan){append, symbols, NULL};
}

const symbol_vec *symbols_all(struct symbols *symbols)
{
    open_tables(symbols);
    if (once_begin(&symbols->loaded)) {
        size_t count = 0;
        for (size_t i = 0; i < TABLE_COUNT; i++)
            count += symbols->tables[i] ? symbols->tables[i]->count : 0;
        VEC_RESERVE(&symbols->all, count);
        scan_all(symbols, append_to(&symbols->all));
        once_end(&symbols->loaded);
    }
    return &symbols->all;
}

bool symbols_are_complete(struct symbols *symbols)
{
    open_tables(symbols);
    return symbols->complete;
}

void symbols_expect(struct symbols *symbols, size_t question_count)
{
    if (question_count > NAME_SCAN_LIMIT)
        symbols->name_scans = symbols->size_scans = NAME_SCAN_LIMIT;
    if (question_count < MANY_QUESTIONS)
        return;
    atomic_store(&symbols->address_scans, SCAN_LIMIT);
    symbols->data_scans = DATA_SCAN_LIMIT;
    open_tables(symbols);
    /* Only a table with `is_in_place` can be scanned concurrently, so load any other now. */
    for (size_t i = 0; i < TABLE_COUNT && !symbols->indexed_table; i++)
        if (symbols->tables[i] && !symbols->tables[i]->is_in_place)
            symbols_all(symbols);
}

static void build_local_index(struct symbols *symbols, struct section_offset position,
                              struct local_index *local)
{
    struct symbol_neighbours neighbours;
    scan_all(symbols, symbol_neighbours_start(&neighbours, position));
    local->symbols = symbol_neighbours_finish(&neighbours);
    symbol_addresses_build(&local->index, &local->symbols, symbols->complete);
    local->position = position;
    local->is_built = true;
}

inline void symbols_index_addresses(struct symbols *symbols)
{
    if (once_begin(&symbols->indexed)) {
        const symbol_vec *all = symbols_all(symbols);
        symbol_addresses_build(&symbols->addresses, all, symbols->complete);
        once_end(&symbols->indexed);
    }
}

/* Returns an index that is right at least for this position. */
static const struct symbol_addresses *index_for(struct symbols *symbols,
                                                struct section_offset position)
{
    open_tables(symbols);
    if (!symbols->indexed_table &&
        atomic_load_explicit(&symbols->address_scans, memory_order_relaxed) < SCAN_LIMIT) {
        for (const struct local_index *local = symbols->local_indexes;
             local < symbols->local_indexes + SCAN_LIMIT; local++)
            if (local->is_built && local->position.section == position.section &&
                local->position.offset == position.offset)
                return &local->index;
        unsigned turn = atomic_fetch_add(&symbols->address_scans, 1);
        if (turn < SCAN_LIMIT) {
            build_local_index(symbols, position, &symbols->local_indexes[turn]);
            return &symbols->local_indexes[turn].index;
        }
    }
    symbols_index_addresses(symbols);
    return &symbols->addresses;
}

const struct symbol *symbols_find(struct symbols *symbols, const struct section *section,
                                  uint64_t offset)
{
    if (symbols->object->layout.conventions.libbfd_names_code)
        return NULL;
    const struct symbol_addresses *index =
        index_for(symbols, (struct section_offset){section, offset});
    uint32_t found = trie_find(&index->names_code, section->flat_address + offset);
    return found == SPAN_NONE ? NULL : &index->table[found];
}

uint64_t symbols_named_length(struct symbols *symbols, struct section_offset position)
{
    symbols_index_addresses(symbols);
    uint64_t length = position.section->size - position.offset;
    valid_length_stop_in_map(&length, position_flat_address(position),
                             &symbols->addresses.names_code.map);
    return length;
}

struct symbol_group symbols_starting_at(struct symbols *symbols, const struct section *section,
                                        uint64_t offset)
{
    const struct symbol_addresses *index =
        index_for(symbols, (struct section_offset){section, offset});
    const keyed_vec *starts = &index->by_start;
    uint64_t start = section->flat_address + offset;
    size_t first = search_keyed(starts->items, starts->count, start);
    size_t count = 0;
    while (count < SYMBOL_GROUP_LIMIT && first + count < starts->count &&
           starts->items[first + count].key == start)
        count++;
    return (struct symbol_group){index->table, count ? &starts->items[first] : NULL, count};
}

/* Of the variables that cover an address, the lowest rank wins, and then the first. */
static uint64_t data_rank(const struct symbol *symbol)
{
    return symbol->size ? symbol->size : UINT64_MAX;
}

static uint64_t data_extent(const struct symbol *symbol)
{
    return symbol->kind == SYMBOL_DATA ? symbol_extent(symbol) : 0;
}

struct data_scan {
    struct section_offset position;
    struct symbol best; /* It has no section until one is found. */
};

static void offer_data(void *context, const struct symbol *symbol)
{
    struct data_scan *scan = context;
    if (symbol->section == scan->position.section &&
        scan->position.offset - symbol->value < data_extent(symbol) &&
        (!scan->best.section || data_rank(symbol) < data_rank(&scan->best)))
        scan->best = *symbol;
}

static const struct symbol *scan_for_data(struct symbols *symbols, struct section_offset position)
{
    struct data_scan scan = {.position = position};
    struct symbol_filter filter = {.low = position_address(position),
                                   .high = position_address(position)};
    scan_all(symbols, (struct symbol_scan){offer_data, &scan, &filter});
    return scan.best.section ? arena_copy(&symbols->arena, &scan.best, 1, sizeof scan.best) : NULL;
}

static void map_data(struct symbols *symbols)
{
    const symbol_vec *table = symbols_all(symbols);
    struct span_builder spans = {0};
    /* Of equal spans the builder keeps the last, and we want the first symbol. */
    for (size_t i = table->count; i-- > 0;) {
        const struct symbol *symbol = &table->items[i];
        uint64_t size = data_extent(symbol);
        if (size == 0)
            continue;
        uint64_t start = symbol_flat_address(symbol);
        span_builder_add(&spans, start, start + size, data_rank(symbol), (uint32_t)i);
    }
    symbols->data_map = span_builder_finish(&spans, &symbols->arena);
    span_builder_free(&spans);
    symbols->has_data_map = true;
}

const struct symbol *symbols_find_data(struct symbols *symbols, struct section_offset position)
{
    if (position.section->is_code) {
        const struct symbol *code = symbols_find(symbols, position.section, position.offset);
        if (code && position.offset - code->value < code->size)
            return NULL;
    }
    open_tables(symbols);
    if (!symbols->indexed_table && symbols->data_scans < DATA_SCAN_LIMIT) {
        symbols->data_scans++;
        return scan_for_data(symbols, position);
    }
    if (!symbols->has_data_map)
        map_data(symbols);
    uint32_t index = span_map_find(&symbols->data_map, position_flat_address(position));
    return index == SPAN_NONE ? NULL : &symbols_all(symbols)->items[index];
}

static void load_for_names(struct symbols *symbols)
{
    if (!once_begin(&symbols->versioned_loaded))
        return;
    symbols_all(symbols);
    scan_table(symbols->versioned_table, append_to(&symbols->versioned));
    once_end(&symbols->versioned_loaded);
}

size_t symbols_visit_by_name(struct symbols *symbols, symbol_visitor *visit, void *context)
{
    load_for_names(symbols);
    symbol_names_visit(&symbols->names, visit, context);
    return symbols->versioned.count;
}

struct indexed_search {
    struct name_search *search;
    const struct symbol_table *table;
    bool is_demangled;
    struct arena *arena;
};

static bool offer_indexed(void *context, const struct symbol *symbol)
{
    const struct indexed_search *job = context;
    const char *name = symbol->name;
    if (job->is_demangled)
        name = demangle_name(name, job->table->source->leading_char, (struct demangler){0},
                             job->arena);
    if (name)
        name_search_offer(job->search, symbol, name);
    return job->search->offer_count < NAMESAKE_LIMIT;
}

/* Returns false if the table is damaged, and then nothing is found. */
static bool search_names(struct symbols *symbols, struct name_search *search, bool is_demangled)
{
    const struct symbol_table *table = symbols->indexed_table;
    search->offer_count = 0;
    if (table && (!is_demangled || demangler_is_default(symbols->names.demangler))) {
        arena_free(&symbols->latest_names);
        bool is_intact = table->methods->visit_named(
            table, search->name, search->length, is_demangled, offer_indexed,
            &(struct indexed_search){search, table, is_demangled, &symbols->latest_names});
        if (!is_intact)
            search->found->count = 0;
        return is_intact;
    }
    if (!is_demangled && symbols->name_scans < NAME_SCAN_LIMIT) {
        symbols->name_scans++;
        scan_table(symbols->versioned_table, name_search_scan(search));
        scan_all(symbols, name_search_scan(search));
    } else {
        load_for_names(symbols);
        symbol_names_search(&symbols->names, search, is_demangled);
    }
    return true;
}

struct indexed_bounds {
    const struct symbol_table *table;
    bool is_damaged;
};

static bool has_indexed_bound(void *context, enum bound_kind kind, uint64_t low, uint64_t high)
{
    struct indexed_bounds *bounds = context;
    bool is_found;
    bounds->is_damaged |=
        !bounds->table->methods->find_bound(bounds->table, kind, low, high, &is_found);
    return is_found;
}

static void index_bounds(struct symbols *symbols)
{
    if (!once_begin(&symbols->bounded))
        return;
    symbol_bounds_start(&symbols->bounds, &symbols->object->layout, symbols->complete);
    struct symbol_scan scan = symbol_bounds_scan(&symbols->bounds);
    const symbol_vec *all = symbols_all(symbols);
    for (size_t i = 0; i < all->count; i++)
        scan.visit(scan.context, &all->items[i]);
    symbol_bounds_finish(&symbols->bounds);
    once_end(&symbols->bounded);
}

static void index_names_or_bounds(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct symbols *symbols = context;
    if (index == 0)
        index_bounds(symbols);
    else
        symbol_names_index(&symbols->names);
}

/* Builds the indexes of names and of bounds in parallel, as a kernel's frames need both. */
static void prepare_for_size(struct symbols *symbols)
{
    enum { THREADED_COUNT = 20000 };
    if (symbols->indexed_table || symbols->name_scans < NAME_SCAN_LIMIT ||
        once_is_done(&symbols->bounded))
        return;
    symbols->size_scans = NAME_SCAN_LIMIT;
    load_for_names(symbols);
    parallel_for(2, symbols->all.count >= THREADED_COUNT, index_names_or_bounds, symbols);
}

/* Keeps those of the candidates that fit the size best, and returns how well. If the table is
 * damaged, none is kept. */
static enum size_fit keep_by_size(struct symbols *symbols, symbol_vec *candidates, uint64_t size)
{
    const struct layout *layout = &symbols->object->layout;
    bool is_complete = symbols_are_complete(symbols);
    if (symbols->indexed_table) {
        struct indexed_bounds bounds = {.table = symbols->indexed_table};
        struct size_judge judge = {layout, is_complete, has_indexed_bound, &bounds};
        enum size_fit fit = size_judge_keep_best(&judge, candidates, size);
        if (bounds.is_damaged)
            candidates->count = 0;
        return fit;
    }
    if (symbols->size_scans < NAME_SCAN_LIMIT) {
        symbols->size_scans++;
        struct symbol_bounds near;
        symbol_bounds_start(&near, layout, is_complete);
        symbol_bounds_confine(&near, candidates, size);
        scan_all(symbols, symbol_bounds_scan(&near));
        symbol_bounds_finish(&near);
        enum size_fit fit = symbol_bounds_keep_best(&near, candidates, size);
        symbol_bounds_free(&near);
        return fit;
    }
    index_bounds(symbols);
    return symbol_bounds_keep_best(&symbols->bounds, candidates, size);
}

static bool can_hold(const struct symbol *symbol, uint64_t offset)
{
    if (symbol->size != 0)
        return offset < symbol->size;
    return symbol->section && symbol->value < symbol->section->size &&
           offset < symbol->section->size - symbol->value;
}

/* Keeps the candidates that are large enough for the offset, or all if none is. */
static void keep_by_offset(symbol_vec *candidates, uint64_t offset)
{
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++)
        if (can_hold(&candidates->items[i], offset))
            candidates->items[kept++] = candidates->items[i];
    if (kept > 0)
        candidates->count = kept;
}

enum name_match { MATCH_EXACT, MATCH_ANY_SUFFIX, MATCH_LTO_SUFFIX };

/* Returns false if the name is known, and no symbol of it has the size. */
static bool find_candidates(struct symbols *symbols, const struct symbol_query *query,
                            enum name_match match)
{
    symbol_vec *candidates = &symbols->candidates;
    struct name_search search;
    name_search_start(&search, &symbols->object->layout, query->name, candidates);
    search.takes_any_version = query->takes_any_version;
    if (match != MATCH_EXACT) {
        load_for_names(symbols);
        symbol_names_search_suffixed(&symbols->names, &search, match == MATCH_LTO_SUFFIX);
    } else if (search_names(symbols, &search, false) && candidates->count == 0) {
        search_names(symbols, &search, true);
    }
    name_search_finish(&search);
    return candidates->count == 0 || query->size == 0 || !candidates->items[0].section ||
           keep_by_size(symbols, candidates, query->size) != SIZE_WRONG;
}

bool symbols_choose(struct symbols *symbols, const struct symbol_query *query,
                    struct symbol_choice *choice)
{
    open_tables(symbols);
    if (query->size != 0)
        prepare_for_size(symbols);
    symbol_vec *candidates = &symbols->candidates;
    choice->size_is_wrong = !find_candidates(symbols, query, MATCH_EXACT);
    if (candidates->count == 0 && *query->name == '_' &&
        symbols->object->layout.conventions.drops_underscores) {
        struct symbol_query shorter = *query;
        shorter.name++;
        choice->size_is_wrong = !find_candidates(symbols, &shorter, MATCH_EXACT);
    }
    if (query->may_lack_suffix && (candidates->count == 0 || choice->size_is_wrong)) {
        bool has_exact_name = choice->size_is_wrong;
        choice->size_is_wrong =
            !find_candidates(symbols, query, has_exact_name ? MATCH_LTO_SUFFIX : MATCH_ANY_SUFFIX);
        /* If no suffixed name fits either, go back to the exact one. */
        if (has_exact_name && (candidates->count == 0 || choice->size_is_wrong))
            choice->size_is_wrong = !find_candidates(symbols, query, MATCH_EXACT);
    }
    bool has_size = query->size != 0;
    choice->is_return_address =
        query->is_return_address || (has_size && query->offset == query->size);
    keep_by_offset(candidates, query->offset - (choice->is_return_address && query->offset > 0));
    choice->symbols = candidates->items;
    choice->count = candidates->count;
    return choice->count > 0;
}
