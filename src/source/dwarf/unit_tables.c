#include "source/dwarf/unit_tables.h"

#include "base/arena.h"
#include "base/compiler.h"
#include "base/memory.h"
#include "base/valid_length.h"
#include "base/vec.h"
#include "dwarf/file.h"
#include "dwarf/names.h"
#include "dwarf/paths.h"
#include "format/object.h"
#include "source/dwarf/discarded_code.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

/* How many folded sequences are compared with a function. */
enum { FOLDED_SEQUENCE_LIMIT = 4096 };

struct table_reader {
    struct unit_tables *tables;
    const struct unit_cache *cache;
    struct scratch *scratch;
};

void unit_cache_open(struct unit_cache *cache, struct debug_info *info)
{
    *cache = (struct unit_cache){.info = info,
                                 .symbols = info->symbols,
                                 .scratch = info->context->scratch,
                                 .files = dwarf_files_open(info),
                                 .line_cache = line_cache_open(info->object, info->symbols),
                                 .declaration_paths = memory_zeroed(1, sizeof(struct line_sharing)),
                                 .gives_function_details = info->settings->gives_function_details};
    line_sharing_init(cache->declaration_paths);
}

void unit_cache_close(struct unit_cache *cache)
{
    table_free(&cache->by_offset);
    line_sharing_free(cache->declaration_paths);
    free(cache->declaration_paths);
    line_cache_close(cache->line_cache);
    dwarf_files_close(cache->files);
}

struct unit_tables *unit_cache_get(struct unit_cache *cache, uint64_t offset)
{
    return table_intern(&cache->by_offset, offset,
                        arena_pool_get(&cache->files->arenas, MAIN_WORKER),
                        sizeof(struct unit_tables));
}

struct unit *unit_tables_full_unit(struct unit_tables *tables, const struct unit_cache *cache,
                                   struct scratch *scratch)
{
    if (once_begin(&tables->opened)) {
        struct unit *unit = unit_at(&cache->files->main, tables->offset, scratch);
        struct split_unit split = {0};
        if (unit && unit->dwo_name)
            split = dwarf_files_find_split(cache->files, unit, scratch);
        tables->full_unit = split.unit ? split.unit : unit;
        tables->missing_dwo = split.absence;
        tables->watch_number = split.watch_number;
        once_end(&tables->opened);
    }
    return tables->full_unit;
}

static struct arena *arena_of(const struct table_reader *reader)
{
    return dwarf_arena(&reader->cache->files->main, reader->scratch);
}

static enum verdict judge_function(const struct table_reader *reader, struct function_range range)
{
    struct unit *full_unit = reader->tables->full_unit;
    struct function_name name = names_read(full_unit, range.die_offset, reader->scratch);
    enum verdict verdict = discarded_code_judge(reader->cache->info->object, reader->cache->symbols,
                                                range.low, range.high, &name);
    /* GHC gives only some procedures a symbol, and its size includes the procedures that follow. */
    bool has_own_symbol = full_unit->language != DW_LANG_Haskell || range_starts_at_zero(range.low);
    return verdict == VERDICT_DEAD && !has_own_symbol ? VERDICT_UNKNOWN : verdict;
}

/* True if the range starts where none of the unit's discarded code can. */
static bool starts_above_discarded_code(const struct table_reader *reader,
                                        struct function_range range)
{
    return range.low >= reader->tables->lines->discarded_end && !range_starts_at_zero(range.low);
}

static bool function_is_live(const struct table_reader *reader, struct function_range range)
{
    const struct live_lines *lines = reader->tables->lines;
    const struct object *object = reader->cache->info->object;
    if (!range_may_be_live(object, reader->cache->symbols, range.low, range.high))
        return false;
    if (starts_above_discarded_code(reader, range) && range.low >= discarded_code_zone(object))
        return true;

    enum verdict verdict = judge_function(reader, range);
    if (verdict != VERDICT_UNKNOWN)
        return verdict == VERDICT_LIVE;
    return starts_above_discarded_code(reader, range) ||
           span_map_find(&lines->by_address, range.low) != SPAN_NONE ||
           span_map_find(&reader->tables->confirmed, range.low) != SPAN_NONE ||
           (lines->count_at_zero > 0 && range.high <= lines->room_at_zero);
}

/* True for an inlined call that starts or ends outside all functions. No symbol can confirm such a
 * call, so it must lie where no discarded code can. */
static bool is_live_outside_functions(const struct table_reader *reader,
                                      struct function_range range)
{
    const struct span_map *functions = &reader->tables->outer.by_address;
    return starts_above_discarded_code(reader, range) &&
           (span_map_find(functions, range.low) == SPAN_NONE ||
            span_map_find(functions, range.high - 1) == SPAN_NONE) &&
           range_may_be_live(reader->cache->info->object, reader->cache->symbols, range.low,
                             range.high);
}

static struct function_list scan_functions(const struct table_reader *reader, enum scan_depth depth)
{
    return functions_scan(unit_tables_full_unit(reader->tables, reader->cache, reader->scratch),
                          depth, reader->scratch);
}

static void keep_live(const struct table_reader *reader, struct function_list *list,
                      enum scan_depth depth)
{
    size_t live = 0;
    for (size_t i = 0; i < list->count; i++)
        if (depth == SCAN_INLINED ? is_live_outside_functions(reader, list->items[i])
                                  : function_is_live(reader, list->items[i]))
            list->items[live++] = list->items[i];
    list->count = live;
}

static void index_functions(const struct table_reader *reader, struct function_index *index,
                            enum scan_depth depth)
{
    struct scratch *scratch = reader->scratch;
    if (!once_begin(&index->loaded))
        return;
    struct function_list list = scan_functions(reader, depth);
    index->may_be_partial = list.may_be_partial;

    const struct function_range *ranges = list.items;
    bool any_at_zero = false;
    for (size_t i = 0; i < list.count; i++)
        any_at_zero |= range_starts_at_zero(ranges[i].low);
    index->has_any_at_zero = any_at_zero;
    keep_live(reader, &list, depth);
    size_t live = list.count;

    index->functions = arena_alloc(arena_of(reader), live, sizeof *index->functions);
    uint32_t count = 0;
    for (size_t i = 0; i < live; i++) {
        struct function_range range = ranges[i];
        if (i == 0 || range.die_offset != ranges[i - 1].die_offset)
            index->functions[count++] = (struct function){.die_offset = range.die_offset};
        span_builder_add(&scratch->spans, range.low, range.high, range.high - range.low, count - 1);
    }
    index->by_address = span_builder_finish(&scratch->spans, arena_of(reader));
    once_end(&index->loaded);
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
    struct declaration declaration = names_read_declaration(
        reader->tables->full_unit, function->die_offset, DECLARED_FUNCTION, reader->scratch);
    return candidates_choose(candidates, &declaration);
}

/* Of the sequences that start at zero, at most one is live. Returns it, or NULL. */
static const struct sequence *choose_sequence_at_zero(const struct table_reader *reader)
{
    struct unit_tables *tables = reader->tables;
    struct candidates candidates = live_lines_at_zero(tables->lines);
    if (candidates.count == 0)
        return NULL;

    index_functions(reader, &tables->outer, SCAN_OUTER);
    if (tables->outer.has_any_at_zero) {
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

/* Returns a map of the starts of the functions that the symbols show to be discarded. Fills
 * `without_lines`, sorted, with the last byte of each confirmed function that no sequence in
 * `by_address` covers. */
static struct span_map judge_functions(const struct table_reader *reader, keyed_vec *without_lines)
{
    struct span_builder *spans = &reader->scratch->spans;
    struct function_list list = scan_functions(reader, SCAN_ALL);
    for (size_t i = 0; i < list.count; i++) {
        struct function_range range = list.items[i];
        if (!range_is_in_code(reader->cache->info->object, range.low, range.high))
            continue;
        enum verdict verdict = judge_function(reader, range);
        if (verdict == VERDICT_DEAD)
            span_builder_add(spans, range.low, range.low + 1, 0, 0);
        else if (verdict == VERDICT_LIVE &&
                 span_map_find(&reader->tables->lines->by_address, range.high - 1) == SPAN_NONE)
            VEC_PUSH(without_lines) = (struct keyed){.key = range.high - 1};
    }
    sort_keyed(without_lines->items, without_lines->count);
    return span_builder_finish(spans, arena_of(reader));
}

/* Returns the map of the doubtful sequences that are live. A sequence is discarded if it starts at
 * a discarded function and no live function depends on it for lines. */
static struct span_map confirm_doubtful_sequences(const struct table_reader *reader)
{
    const struct unit *unit = reader->tables->unit;
    const struct live_lines *lines = reader->tables->lines;
    if (!dwarf_charge(unit->file, DEBUG_LINE, unit->line_offset,
                      lines->doubtful_count * sizeof(uint32_t)))
        return (struct span_map){0};

    keyed_vec without_lines = {0};
    struct span_map dead_starts = judge_functions(reader, &without_lines);
    for (size_t i = 0; i < lines->doubtful_count; i++) {
        uint32_t index = lines->doubtful[i];
        struct sequence sequence = lines->table.sequences[index];
        size_t next = search_keyed(without_lines.items, without_lines.count, sequence.low);
        bool is_needed =
            next < without_lines.count && without_lines.items[next].key < sequence.high;
        bool opens_dead = span_map_find(&dead_starts, sequence.low) != SPAN_NONE;
        if (is_needed || !opens_dead)
            span_builder_add(&reader->scratch->spans, sequence.low, sequence.high,
                             (uint64_t)opens_dead << 32 | index, index);
    }
    VEC_FREE(&without_lines);
    return span_builder_finish(&reader->scratch->spans, arena_of(reader));
}

static void load(struct unit_tables *tables, const struct unit_cache *cache,
                 struct scratch *scratch)
{
    static const struct live_lines no_lines;
    tables->lines = &no_lines;
    struct unit *unit = unit_at(&cache->files->main, tables->offset, scratch);
    if (!unit)
        return;
    tables->unit = unit;
    tables->comp_dir = unit->comp_dir;
    tables->lines = live_lines_get(cache->line_cache, unit, scratch);
    struct table_reader reader = {tables, cache, scratch};
    if (tables->lines->doubtful_count > 0)
        tables->confirmed = confirm_doubtful_sequences(&reader);
    tables->at_zero = choose_sequence_at_zero(&reader);
}

inline void unit_tables_load(struct unit_tables *tables, const struct unit_cache *cache,
                             struct scratch *scratch)
{
    if (once_begin(&tables->loaded)) {
        load(tables, cache, scratch);
        once_end(&tables->loaded);
    }
}

static const struct function_index *ensure_indexed(const struct table_reader *reader,
                                                   struct function_index *index,
                                                   enum scan_depth depth)
{
    if (reader->tables->unit && !once_is_done(&index->loaded))
        index_functions(reader, index, depth);
    return index;
}

void unit_tables_prepare(struct unit_tables *tables, const struct unit_cache *cache,
                         struct scratch *scratch)
{
    unit_tables_load(tables, cache, scratch);
    ensure_indexed(&(struct table_reader){tables, cache, scratch}, &tables->outer, SCAN_OUTER);
}

const struct span_map *unit_tables_functions(struct unit_tables *tables,
                                             const struct unit_cache *cache,
                                             struct scratch *scratch)
{
    unit_tables_load(tables, cache, scratch);
    return &ensure_indexed(&(struct table_reader){tables, cache, scratch}, &tables->all, SCAN_ALL)
                ->by_address;
}

struct function_list unit_tables_list_functions(struct unit_tables *tables,
                                                const struct unit_cache *cache,
                                                struct scratch *scratch)
{
    unit_tables_load(tables, cache, scratch);
    if (!tables->unit)
        return (struct function_list){0};
    struct table_reader reader = {tables, cache, scratch};
    struct function_list list = scan_functions(&reader, SCAN_ALL);
    keep_live(&reader, &list, SCAN_ALL);
    return list;
}

static struct scope_tree *tree_of(const struct table_reader *reader, struct function *function)
{
    if (!function->tree) {
        function->tree = ARENA_NEW(arena_of(reader), struct scope_tree);
        scopes_read(function->tree, reader->tables->full_unit, function->die_offset,
                    reader->scratch);
    }
    return function->tree;
}

static struct function *find_function(const struct table_reader *reader, uint64_t address)
{
    struct unit_tables *tables = reader->tables;
    struct function *outer =
        function_at(ensure_indexed(reader, &tables->outer, SCAN_OUTER), address);
    if (!tables->outer.may_be_partial || (outer && !tree_of(reader, outer)->encloses_functions))
        return outer;
    struct function *inner = function_at(ensure_indexed(reader, &tables->all, SCAN_ALL), address);
    return !inner || (outer && outer->die_offset == inner->die_offset) ? outer : inner;
}

static const struct sequence *sequence_at(const struct unit_tables *tables, uint64_t address)
{
    const struct sequence *at_zero = tables->at_zero;
    if (at_zero && address >= at_zero->low && address < at_zero->high)
        return at_zero;
    uint32_t index = span_map_find(&tables->lines->by_address, address);
    if (index == SPAN_NONE && tables->confirmed.count > 0)
        index = span_map_find(&tables->confirmed, address);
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

const struct scope *unit_tables_scope(const struct unit_cache *cache, struct unit_choice choice,
                                      uint64_t address, struct scratch *scratch)
{
    if (!choice.function)
        return NULL;
    struct table_reader reader = {choice.tables, cache, scratch};
    struct scope_files files = {&choice.tables->lines->table.paths, cache->declaration_paths};
    return scopes_find(tree_of(&reader, choice.function), choice.tables->full_unit, address,
                       cache->gives_function_details ? &files : NULL, scratch);
}

void unit_tables_answer(const struct unit_cache *cache, struct unit_choice choice, uint64_t address,
                        struct unit_answer *answer, struct scratch *scratch)
{
    struct unit_answer found = {.tables = choice.tables,
                                .scope = unit_tables_scope(cache, choice, address, scratch),
                                .is_folded = choice.is_folded};
    if (choice.sequence) {
        const struct line_table *table = &choice.tables->lines->table;
        found.row = lines_find(table, choice.sequence, address);
        found.file =
            paths_get(&table->paths, found.row.file, dwarf_arena(&cache->files->main, scratch));
    }
    if (found.file || found.scope)
        *answer = found;
}

/* The padding after a function continues its last row, whereas code has rows of its own. */
static bool is_padding(const struct unit_tables *tables, const struct sequence *sequence,
                       uint64_t address)
{
    const struct span_map *map = &tables->outer.by_address;
    size_t passed = count_up_to(map->starts, map->count, address);
    if (!sequence || passed == 0 || map->starts[passed - 1] <= sequence->low)
        return false;
    struct row last = lines_find(&tables->lines->table, sequence, map->starts[passed - 1] - 1);
    struct row here = lines_find(&tables->lines->table, sequence, address);
    return memcmp(&last, &here, sizeof last) == 0;
}

ALWAYS_INLINE struct unit_choice choose(struct unit_tables *tables, const struct unit_cache *cache,
                                        uint64_t address, struct scratch *scratch)
{
    unit_tables_load(tables, cache, scratch);
    struct table_reader reader = {tables, cache, scratch};
    const struct sequence *sequence = sequence_at(tables, address);
    struct function *function = find_function(&reader, address);
    if (!function && !is_padding(tables, sequence, address))
        function = function_at(ensure_indexed(&reader, &tables->inlined, SCAN_INLINED), address);

    bool is_folded = function && sequence && sequence != tables->at_zero &&
                     live_lines_folded(tables->lines, sequence, 2).count > 1;
    if (is_folded)
        sequence = choose_folded_sequence(&reader, function, sequence);
    return (struct unit_choice){tables, function, sequence, is_folded};
}

void unit_tables_find(struct unit_tables *tables, const struct unit_cache *cache, uint64_t address,
                      struct unit_answer *answer, struct scratch *scratch)
{
    unit_tables_answer(cache, choose(tables, cache, address, scratch), address, answer, scratch);
}

/* Outside all functions, is_padding depends on the row, so the valid length ends with the row. */
static void stop_at_row_outside_functions(const struct table_reader *reader, uint64_t address,
                                          uint64_t *valid_length)
{
    const struct sequence *sequence = sequence_at(reader->tables, address);
    if (!sequence || find_function(reader, address))
        return;
    struct line_cursor rows;
    line_cursor_start(&rows, &reader->tables->lines->table, sequence, address);
    valid_length_stop_at(valid_length, address, rows.end);
}

struct unit_choice unit_tables_choose(struct unit_tables *tables, const struct unit_cache *cache,
                                      uint64_t address, uint64_t *valid_length,
                                      struct scratch *scratch)
{
    struct unit_choice choice = choose(tables, cache, address, scratch);
    if (tables->at_zero) {
        valid_length_stop_at(valid_length, address, tables->at_zero->low);
        valid_length_stop_at(valid_length, address, tables->at_zero->high);
    }
    /* A map that is not loaded yet is empty, and had no part in the choice. */
    const struct span_map *maps[] = {&tables->lines->by_address, &tables->confirmed,
                                     &tables->outer.by_address, &tables->all.by_address,
                                     &tables->inlined.by_address};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        valid_length_stop_in_map(valid_length, address, maps[i]);
    stop_at_row_outside_functions(&(struct table_reader){tables, cache, scratch}, address,
                                  valid_length);
    return choice;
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

void unit_tables_list_rows(const struct unit_tables *tables, bool shares_earlier_lines,
                           keyed_vec *addresses)
{
    const struct live_lines *lines = tables->lines;
    if (tables->at_zero)
        list_rows(tables, tables->at_zero, addresses);
    for (size_t i = lines->count_at_zero; !shares_earlier_lines && i < lines->table.sequence_count;
         i++)
        list_rows(tables, &lines->table.sequences[i], addresses);
    for (size_t i = 0;
         shares_earlier_lines && tables->confirmed.count > 0 && i < lines->doubtful_count; i++)
        list_rows(tables, &lines->table.sequences[lines->doubtful[i]], addresses);
}
