#include "resolve/unit_tables.h"

#include "base/arena.h"
#include "base/arena_pool.h"
#include "base/parallel.h"
#include "dwarf/file.h"
#include "dwarf/functions.h"
#include "dwarf/names.h"
#include "dwarf/paths.h"
#include "object/object.h"
#include "resolve/discarded_code.h"

#include <stddef.h>

struct function {
    uint64_t die_offset;
    struct scope_tree *tree;
    const struct sequence *folded_sequence; /* if it was folded */
};

struct table_reader {
    struct unit_tables *tables;
    const struct unit_cache *cache;
    struct scratch *scratch;
};

void unit_cache_open(struct unit_cache *cache, struct debug_info *info, struct symbols *symbols)
{
    *cache = (struct unit_cache){.info = info,
                                 .symbols = symbols,
                                 .split_units = split_units_open(info),
                                 .line_cache = line_cache_open(info->object, symbols)};
}

void unit_cache_close(struct unit_cache *cache)
{
    table_free(&cache->by_offset);
    line_cache_close(cache->line_cache);
    split_units_close(cache->split_units);
}

struct unit_tables *unit_cache_get(struct unit_cache *cache, uint64_t offset)
{
    return table_intern(&cache->by_offset, offset,
                        arena_pool_get(&cache->info->arenas, MAIN_WORKER),
                        sizeof(struct unit_tables));
}

struct unit *unit_tables_body(struct unit_tables *tables, const struct unit_cache *cache,
                              struct scratch *scratch)
{
    if (!tables->body) {
        struct unit *unit = unit_at(&cache->info->dwarf, tables->offset, scratch);
        struct unit *split =
            unit && unit->dwo_name ? split_units_find(cache->split_units, unit, scratch) : NULL;
        tables->body = split ? split : unit;
    }
    return tables->body;
}

static struct arena *arena_of(const struct table_reader *reader)
{
    return dwarf_arena(&reader->cache->info->dwarf, reader->scratch);
}

static bool function_is_live(const struct table_reader *reader, struct function_range range)
{
    const struct live_lines *lines = reader->tables->lines;
    const struct object *object = reader->cache->info->object;
    if (!range_is_in_code(object, range.low, range.high))
        return false;
    if (range.low >= lines->discarded_end && !range_starts_at_zero(range.low))
        return true;

    struct function_name name = names_read(reader->tables->body, range.die_offset, reader->scratch);
    enum verdict verdict =
        discarded_code_judge(object, reader->cache->symbols, range.low, range.high, &name);
    if (verdict != VERDICT_UNKNOWN)
        return verdict == VERDICT_LIVE;
    return span_map_find(&lines->by_address, range.low) != SPAN_NONE ||
           (lines->count_at_zero > 0 && range.high <= lines->room_at_zero);
}

/* Returns true if any function, live or not, starts at zero. */
static bool index_functions(const struct table_reader *reader, struct function_index *index,
                            enum scan_depth depth)
{
    struct unit_tables *tables = reader->tables;
    struct scratch *scratch = reader->scratch;
    struct function_list list =
        functions_scan(unit_tables_body(tables, reader->cache, scratch), depth, scratch);
    index->loaded = true;
    index->may_be_partial = list.may_be_partial;

    struct function_range *ranges = list.items;
    bool any_at_zero = false;
    size_t live = 0;
    for (size_t i = 0; i < list.count; i++) {
        any_at_zero |= range_starts_at_zero(ranges[i].low);
        if (function_is_live(reader, ranges[i]))
            ranges[live++] = ranges[i];
    }

    index->functions = arena_alloc(arena_of(reader), live, sizeof *index->functions);
    uint32_t count = 0;
    for (size_t i = 0; i < live; i++) {
        struct function_range range = ranges[i];
        if (i == 0 || range.die_offset != ranges[i - 1].die_offset)
            index->functions[count++] = (struct function){.die_offset = range.die_offset};
        span_builder_add(&scratch->spans, range.low, range.high, range.high - range.low, count - 1);
    }
    index->by_address = span_builder_finish(&scratch->spans, arena_of(reader));
    return any_at_zero;
}

static struct function *function_at(const struct function_index *index, uint64_t address)
{
    uint32_t found = span_map_find(&index->by_address, address);
    return found == SPAN_NONE ? NULL : &index->functions[found];
}

static const struct sequence *sequence_of(const struct table_reader *reader,
                                          const struct function *function,
                                          struct candidates candidates)
{
    return candidates_choose(
        candidates,
        names_read_declaration(reader->tables->body, function->die_offset, reader->scratch));
}

/* Of the sequences that start at zero, at most one is live. Returns it, or NULL. */
static const struct sequence *choose_sequence_at_zero(const struct table_reader *reader)
{
    struct unit_tables *tables = reader->tables;
    struct candidates candidates = live_lines_at_zero(tables->lines);
    if (candidates.count == 0)
        return NULL;

    if (index_functions(reader, &tables->outer, SCAN_OUTER)) {
        const struct function *function = function_at(&tables->outer, candidates.first->low);
        return function ? sequence_of(reader, function, candidates) : NULL;
    }
    /* Start-up code in assembler has lines and no functions. */
    for (const struct sequence *candidate = candidates.first;
         candidate < candidates.first + candidates.count; candidate++)
        if (discarded_code_judge(reader->cache->info->object, reader->cache->symbols,
                                 candidate->low, candidate->high, NULL) != VERDICT_DEAD)
            return candidate;
    return NULL;
}

void unit_tables_load(struct unit_tables *tables, const struct unit_cache *cache,
                      struct scratch *scratch)
{
    static const struct live_lines no_lines;
    if (tables->lines)
        return;
    tables->lines = &no_lines;
    struct unit *unit = unit_at(&cache->info->dwarf, tables->offset, scratch);
    if (!unit || !unit->has_code)
        return;
    tables->unit = unit;
    tables->lines = live_lines_get(cache->line_cache, unit, scratch);
    tables->at_zero = choose_sequence_at_zero(&(struct table_reader){tables, cache, scratch});
}

const struct span_map *unit_tables_functions(struct unit_tables *tables,
                                             const struct unit_cache *cache,
                                             struct scratch *scratch)
{
    unit_tables_load(tables, cache, scratch);
    if (tables->unit && !tables->outer.loaded)
        index_functions(&(struct table_reader){tables, cache, scratch}, &tables->outer, SCAN_OUTER);
    return &tables->outer.by_address;
}

static struct scope_tree *tree_of(const struct table_reader *reader, struct function *function)
{
    if (!function->tree) {
        function->tree = ARENA_NEW(arena_of(reader), struct scope_tree);
        scopes_read(function->tree, reader->tables->body, function->die_offset, reader->scratch);
    }
    return function->tree;
}

static struct function *find_function(const struct table_reader *reader, uint64_t address)
{
    struct unit_tables *tables = reader->tables;
    struct function *outer = function_at(&tables->outer, address);
    if (!tables->outer.may_be_partial || (outer && !tree_of(reader, outer)->encloses_functions))
        return outer;
    if (!tables->all.loaded)
        index_functions(reader, &tables->all, SCAN_ALL);
    struct function *inner = function_at(&tables->all, address);
    return !inner || (outer && outer->die_offset == inner->die_offset) ? outer : inner;
}

static const struct sequence *sequence_at(const struct unit_tables *tables, uint64_t address)
{
    const struct sequence *at_zero = tables->at_zero;
    if (at_zero && address >= at_zero->low && address < at_zero->high)
        return at_zero;
    uint32_t index = span_map_find(&tables->lines->by_address, address);
    return index == SPAN_NONE ? NULL : &tables->lines->table.sequences[index];
}

static const struct sequence *choose_folded_sequence(const struct table_reader *reader,
                                                     struct function *function,
                                                     const struct sequence *first)
{
    const struct sequence *known = function->folded_sequence;
    if (!known || known->low != first->low || known->high != first->high)
        function->folded_sequence =
            sequence_of(reader, function,
                        live_lines_folded(reader->tables->lines, first, FOLDED_SEQUENCE_LIMIT));
    return function->folded_sequence;
}

bool unit_tables_find(struct unit_tables *tables, const struct unit_cache *cache, uint64_t address,
                      struct unit_answer *answer, struct scratch *scratch)
{
    unit_tables_functions(tables, cache, scratch);
    struct table_reader reader = {tables, cache, scratch};
    struct unit_answer found = {.tables = tables};
    struct function *function = find_function(&reader, address);
    if (function)
        found.scope = scopes_find(tree_of(&reader, function), tables->body, address, scratch);

    const struct sequence *sequence = sequence_at(tables, address);
    if (sequence) {
        const struct live_lines *lines = tables->lines;
        found.is_folded = function && sequence != tables->at_zero &&
                          live_lines_folded(lines, sequence, 2).count > 1;
        if (found.is_folded)
            sequence = choose_folded_sequence(&reader, function, sequence);
        found.row = lines_find(&lines->table, sequence, address);
        found.file = paths_get(&lines->table.paths, found.row.file, arena_of(&reader));
    }
    if (!found.file && !found.scope)
        return false;
    *answer = found;
    return true;
}

static void list_rows(const struct unit_tables *tables, const struct sequence *sequence,
                      keyed_vec *addresses)
{
    size_t kept = addresses->count;
    lines_list_addresses(&tables->lines->table, sequence, addresses);
    for (size_t i = kept; i < addresses->count; i++)
        if (sequence_at(tables, addresses->items[i].key) == sequence)
            addresses->items[kept++] = addresses->items[i];
    addresses->count = kept;
}

void unit_tables_list_rows(const struct unit_tables *tables, bool only_at_zero,
                           keyed_vec *addresses)
{
    const struct live_lines *lines = tables->lines;
    if (tables->at_zero)
        list_rows(tables, tables->at_zero, addresses);
    for (size_t i = lines->count_at_zero; !only_at_zero && i < lines->table.sequence_count; i++)
        list_rows(tables, &lines->table.sequences[i], addresses);
}

const char *unit_tables_missing_dwo(const struct unit_tables *tables)
{
    return tables->unit && tables->body == tables->unit ? tables->unit->dwo_name : NULL;
}
