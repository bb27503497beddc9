#include "resolve/unit_tables.h"

#include "dwarf/functions.h"
#include "resolve/liveness.h"

#include <sys/param.h>

/* How many sequences with the same start are compared with a function. */
enum { RIVAL_LIMIT = 4096 };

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

static bool keep_sequence(void *context, uint64_t low, uint64_t high)
{
    const struct reading *reading = context;
    const struct object *object = reading->sources->info->object;
    bool keep = liveness_is_in_code(object, low, high);
    if (keep && low < liveness_suspect_zone(object) && !liveness_starts_at_zero(low))
        keep = liveness_ask_symbols(object, reading->sources->symbols, low, high, NULL) !=
               VERDICT_DEAD;
    /* What starts near the top of the address space reaches over nothing. */
    if ((!keep && low <= INT32_MAX) || liveness_starts_at_zero(low))
        reading->tables->suspect_end = MAX(reading->tables->suspect_end, high);
    return keep;
}

/* Puts the sequences in GNU's order of precedence: by start, then longest, then latest. */
static void sort_sequences(struct line_table *lines, struct workspace *workspace)
{
    size_t count = lines->sequence_count;
    if (count < 2)
        return;
    /* The workspace still holds them as they were read. */
    const struct sequence *unsorted = workspace->sequences.items;
    struct keyed *order = memory_resize(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[count - 1 - i] = (struct keyed){UINT64_MAX - (unsorted[i].high - unsorted[i].low), i};
    sort_keyed(order, count);
    for (size_t i = 0; i < count; i++)
        order[i].key = unsorted[order[i].value].low;
    sort_keyed(order, count);
    for (size_t i = 0; i < count; i++)
        lines->sequences[i] = unsorted[order[i].value];
    free(order);
}

/* Returns how many sequences start at zero. They come first. */
static size_t count_at_zero(const struct line_table *lines)
{
    size_t count = 0;
    while (count < lines->sequence_count && liveness_starts_at_zero(lines->sequences[count].low))
        count++;
    return count;
}

/* Maps the sequences that do not start at zero, and `at_zero` if it is not NULL. */
static void map_sequences(const struct reading *reading, const struct sequence *at_zero)
{
    const struct line_table *lines = &reading->tables->lines;
    struct workspace *workspace = reading->workspace;
    for (uint32_t i = 0; i < lines->sequence_count; i++) {
        const struct sequence *sequence = &lines->sequences[i];
        if (!liveness_starts_at_zero(sequence->low) || sequence == at_zero)
            span_builder_add(&workspace->spans, sequence->low, sequence->high, i, i);
    }
    reading->tables->sequences = span_builder_finish(&workspace->spans, &workspace->arena);
}

/* Code at zero cannot be live if it runs into other code of the same unit. */
static uint64_t room_at_zero(const struct line_table *lines)
{
    size_t next = count_at_zero(lines);
    return next < lines->sequence_count ? lines->sequences[next].low : UINT64_MAX;
}

static bool function_is_live(const struct reading *reading, struct function_range range,
                             uint64_t room)
{
    const struct unit_tables *tables = reading->tables;
    const struct object *object = reading->sources->info->object;
    if (!liveness_is_in_code(object, range.low, range.high))
        return false;
    if (range.low >= tables->suspect_end && !liveness_starts_at_zero(range.low))
        return true;

    struct function_name name = names_read(tables->body, range.die_offset, reading->workspace);
    enum verdict verdict =
        liveness_ask_symbols(object, reading->sources->symbols, range.low, range.high, &name);
    if (verdict != VERDICT_UNKNOWN)
        return verdict == VERDICT_LIVE;
    if (span_map_find(&tables->sequences, range.low) != SPAN_NONE)
        return true;
    return tables->lines.sequence_count > 0 &&
           liveness_starts_at_zero(tables->lines.sequences[0].low) && range.high <= room;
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
    uint64_t room = room_at_zero(&tables->lines);
    bool any_at_zero = false;
    size_t live = 0;
    for (size_t i = 0; i < workspace->functions.count; i++) {
        any_at_zero |= liveness_starts_at_zero(ranges[i].low);
        if (function_is_live(reading, ranges[i], room))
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

/* How unlike the opening of the declared function the sequence's first row is. */
static uint64_t mismatch(const struct reading *reading, const struct sequence *sequence,
                         struct declaration declared)
{
    struct path_table *paths = &reading->tables->lines.paths;
    struct arena *arena = &reading->workspace->arena;
    bool other_file =
        declared.has_file && strcmp(paths_get(paths, declared.file, arena),
                                    paths_get(paths, sequence->opening_file, arena)) != 0;
    /* A line above the declaration wraps round to a great distance. */
    return (uint64_t)other_file << 32 | (uint32_t)(sequence->opening_line - declared.line);
}

/* Among `count` sequences that claim the function's address, picks the one that describes it. */
static const struct sequence *choose_sequence(const struct reading *reading,
                                              const struct function *function,
                                              const struct sequence *rivals, size_t count)
{
    struct declaration declared =
        names_read_declaration(reading->tables->body, function->die_offset, reading->workspace);
    const struct sequence *best = rivals;
    for (size_t i = 1; i < MIN(count, RIVAL_LIMIT); i++)
        if (mismatch(reading, &rivals[i], declared) < mismatch(reading, best, declared))
            best = &rivals[i];
    return best;
}

/* Of the sequences that start at zero, at most one is live. Returns it, or NULL. */
static const struct sequence *choose_sequence_at_zero(const struct reading *reading)
{
    struct unit_tables *tables = reading->tables;
    const struct sequence *first = tables->lines.sequences;
    const struct sequence *end = first + count_at_zero(&tables->lines);
    uint64_t room = room_at_zero(&tables->lines);
    while (first < end && first->high > room)
        first++;

    bool any_function = index_functions(reading, &tables->outer, SCAN_OUTER);
    const struct function *function = function_at(&tables->outer, 1);
    if (first < end && function)
        return choose_sequence(reading, function, first, (size_t)(end - first));

    /* Start-up code in assembler has lines and no functions. */
    for (; !any_function && first < end; first++)
        if (liveness_ask_symbols(reading->sources->info->object, reading->sources->symbols,
                                 first->low, first->high, NULL) != VERDICT_DEAD)
            return first;
    return NULL;
}

void unit_tables_load(struct unit_tables *tables, const struct unit_sources *sources,
                      struct workspace *workspace)
{
    if (tables->loaded)
        return;
    tables->loaded = true;
    struct unit *unit = unit_at(&sources->info->dwarf, tables->offset, workspace);
    if (!unit || !unit->has_code)
        return;
    tables->unit = unit;
    tables->suspect_end = liveness_suspect_zone(sources->info->object);

    struct reading reading = {tables, sources, workspace};
    lines_read(&tables->lines, unit, keep_sequence, &reading, workspace);
    sort_sequences(&tables->lines, workspace);
    map_sequences(&reading, NULL);
    if (count_at_zero(&tables->lines) > 0)
        map_sequences(&reading, choose_sequence_at_zero(&reading));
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

/* Identical code folding leaves several sequences for the same addresses. They are neighbours. */
static size_t count_twins(const struct line_table *lines, const struct sequence *first,
                          size_t limit)
{
    size_t available = MIN((size_t)(lines->sequences + lines->sequence_count - first), limit);
    size_t count = 1;
    while (count < available && first[count].low == first->low && first[count].high == first->high)
        count++;
    return count;
}

static const struct sequence *twin_of(const struct reading *reading, struct function *function,
                                      const struct sequence *first)
{
    if (!function->chosen_twin || function->chosen_twin->low != first->low ||
        function->chosen_twin->high != first->high)
        function->chosen_twin = choose_sequence(
            reading, function, first, count_twins(&reading->tables->lines, first, RIVAL_LIMIT));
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

    uint32_t index = span_map_find(&tables->sequences, address);
    if (index != SPAN_NONE) {
        const struct line_table *lines = &tables->lines;
        const struct sequence *sequence = &lines->sequences[index];
        found.is_folded = function && !liveness_starts_at_zero(sequence->low) &&
                          count_twins(lines, sequence, 2) > 1;
        if (found.is_folded)
            sequence = twin_of(&reading, function, sequence);
        found.row = lines_find(lines, sequence, address);
        found.file = paths_get(&tables->lines.paths, found.row->file, &workspace->arena);
    }
    if (!found.row && !found.scope)
        return false;
    *answer = found;
    return true;
}

const char *unit_tables_missing_dwo(const struct unit_tables *tables)
{
    return tables->unit && tables->body == tables->unit ? tables->unit->dwo_name : NULL;
}
