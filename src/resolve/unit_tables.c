#include "resolve/unit_tables.h"

#include "dwarf/functions.h"
#include "resolve/liveness.h"

struct function {
    uint64_t die_offset;
    struct scope_tree *tree;
    const struct sequence *chosen_twin; /* if it was folded */
};

struct reading {
    struct unit_tables *tables;
    const struct unit_sources *sources;
    struct workspace *workspace;
};

static bool function_is_live(const struct reading *reading, struct function_range range)
{
    const struct live_lines *lines = reading->tables->lines;
    const struct object *object = reading->sources->info->object;
    if (!liveness_is_in_code(object, range.low, range.high))
        return false;
    if (range.low >= lines->suspect_end && !liveness_starts_at_zero(range.low))
        return true;

    struct function_name name =
        names_read(reading->tables->body, range.die_offset, reading->workspace);
    enum verdict verdict =
        liveness_ask_symbols(object, reading->sources->symbols, range.low, range.high, &name);
    if (verdict != VERDICT_UNKNOWN)
        return verdict == VERDICT_LIVE;
    return span_map_find(&lines->by_address, range.low) != SPAN_NONE ||
           (lines->count_at_zero > 0 && range.high <= lines->room_at_zero);
}

/* Returns true if any function, live or not, starts at zero. */
static bool index_functions(const struct reading *reading, struct function_index *index,
                            enum scan_depth depth)
{
    struct unit_tables *tables = reading->tables;
    struct workspace *workspace = reading->workspace;
    if (!tables->body && tables->unit->dwo_name)
        tables->body = debug_info_split_unit(reading->sources->info, tables->unit, workspace);
    if (!tables->body)
        tables->body = tables->unit;

    index->loaded = true;
    index->may_be_partial = functions_scan(tables->body, depth, workspace);

    struct function_range *ranges = workspace->functions.items;
    bool any_at_zero = false;
    size_t live = 0;
    for (size_t i = 0; i < workspace->functions.count; i++) {
        any_at_zero |= liveness_starts_at_zero(ranges[i].low);
        if (function_is_live(reading, ranges[i]))
            ranges[live++] = ranges[i];
    }

    index->functions = arena_alloc(&workspace->arena, live, sizeof *index->functions);
    uint32_t count = 0;
    for (size_t i = 0; i < live; i++) {
        struct function_range range = ranges[i];
        if (i == 0 || range.die_offset != ranges[i - 1].die_offset)
            index->functions[count++] = (struct function){.die_offset = range.die_offset};
        span_builder_add(&workspace->spans, range.low, range.high, range.high - range.low,
                         count - 1);
    }
    index->by_address = span_builder_finish(&workspace->spans, &workspace->arena);
    return any_at_zero;
}

static struct function *function_at(const struct function_index *index, uint64_t address)
{
    uint32_t found = span_map_find(&index->by_address, address);
    return found == SPAN_NONE ? NULL : &index->functions[found];
}

static const struct sequence *sequence_of(const struct reading *reading,
                                          const struct function *function, struct rivals rivals)
{
    return rivals_choose(rivals, names_read_declaration(reading->tables->body, function->die_offset,
                                                        reading->workspace));
}

/* Of the sequences that start at zero, at most one is live. Returns it, or NULL. */
static const struct sequence *choose_sequence_at_zero(const struct reading *reading)
{
    struct unit_tables *tables = reading->tables;
    struct rivals rivals = live_lines_at_zero(tables->lines);
    if (rivals.count == 0)
        return NULL;

    if (index_functions(reading, &tables->outer, SCAN_OUTER)) {
        const struct function *function = function_at(&tables->outer, rivals.first->low);
        return function ? sequence_of(reading, function, rivals) : NULL;
    }
    /* Start-up code in assembler has lines and no functions. */
    for (const struct sequence *rival = rivals.first; rival < rivals.first + rivals.count; rival++)
        if (liveness_ask_symbols(reading->sources->info->object, reading->sources->symbols,
                                 rival->low, rival->high, NULL) != VERDICT_DEAD)
            return rival;
    return NULL;
}

void unit_tables_load(struct unit_tables *tables, const struct unit_sources *sources,
                      struct workspace *workspace)
{
    static const struct live_lines no_lines;
    if (tables->lines)
        return;
    tables->lines = &no_lines;
    struct unit *unit = unit_at(&sources->info->dwarf, tables->offset, workspace);
    if (!unit || !unit->has_code)
        return;
    tables->unit = unit;
    tables->lines = live_lines_get(sources->line_cache, unit, workspace);
    tables->at_zero = choose_sequence_at_zero(&(struct reading){tables, sources, workspace});
}

const struct span_map *unit_tables_functions(struct unit_tables *tables,
                                             const struct unit_sources *sources,
                                             struct workspace *workspace)
{
    unit_tables_load(tables, sources, workspace);
    if (tables->unit && !tables->outer.loaded)
        index_functions(&(struct reading){tables, sources, workspace}, &tables->outer, SCAN_OUTER);
    return &tables->outer.by_address;
}

static struct scope_tree *tree_of(const struct reading *reading, struct function *function)
{
    if (!function->tree) {
        function->tree = ARENA_NEW(&reading->workspace->arena, struct scope_tree);
        scopes_read(function->tree, reading->tables->body, function->die_offset,
                    reading->workspace);
    }
    return function->tree;
}

static struct function *find_function(const struct reading *reading, uint64_t address)
{
    struct unit_tables *tables = reading->tables;
    struct function *outer = function_at(&tables->outer, address);
    if (!tables->outer.may_be_partial || (outer && !tree_of(reading, outer)->encloses_functions))
        return outer;
    if (!tables->all.loaded)
        index_functions(reading, &tables->all, SCAN_ALL);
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

static const struct sequence *twin_of(const struct reading *reading, struct function *function,
                                      const struct sequence *first)
{
    const struct sequence *known = function->chosen_twin;
    if (!known || known->low != first->low || known->high != first->high)
        function->chosen_twin = sequence_of(
            reading, function, live_lines_twins(reading->tables->lines, first, TWIN_LIMIT));
    return function->chosen_twin;
}

bool unit_tables_find(struct unit_tables *tables, const struct unit_sources *sources,
                      uint64_t address, struct unit_answer *answer, struct workspace *workspace)
{
    unit_tables_functions(tables, sources, workspace);
    struct reading reading = {tables, sources, workspace};
    struct unit_answer found = {.tables = tables};
    struct function *function = find_function(&reading, address);
    if (function)
        found.scope = scopes_find(tree_of(&reading, function), tables->body, address, workspace);

    const struct sequence *sequence = sequence_at(tables, address);
    if (sequence) {
        const struct live_lines *lines = tables->lines;
        found.is_folded = function && sequence != tables->at_zero &&
                          live_lines_twins(lines, sequence, 2).count > 1;
        if (found.is_folded)
            sequence = twin_of(&reading, function, sequence);
        found.row = lines_find(&lines->table, sequence, address);
        found.file = paths_get(&lines->table.paths, found.row.file, &workspace->arena);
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
