#include "source/dwarf/source.h"

#include "base/answer.h"
#include "base/arena.h"
#include "base/compiler.h"
#include "base/hash.h"
#include "base/image.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/valid_length.h"
#include "base/vec.h"
#include "changes/stamps.h"
#include "dwarf/checksums.h"
#include "dwarf/file.h"
#include "dwarf/lines.h"
#include "dwarf/paths.h"
#include "dwarf/scopes.h"
#include "dwarf/scratch.h"
#include "format/object.h"
#include "source/dwarf/files.h"
#include "source/dwarf/naming.h"
#include "source/dwarf/narrowing.h"
#include "source/dwarf/overlays.h"
#include "source/dwarf/unit_batch.h"
#include "source/dwarf/unit_index.h"
#include "source/dwarf/unit_tables.h"
#include "source/dwarf/variables.h"
#include "source/row_set.h"
#include "symbols/symbols.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

enum { FEW_UNITS = 16, MANY_UNITS = 1000, MANY_VARIABLES = 100 };

/* Iterates over a range of addresses that share one function and one sequence, so that neighbouring
 * addresses need no search. */
struct unit_cursor {
    struct unit_answer answer; /* It has no tables if the unit has no answer. */
    struct unit_choice choice;
    struct line_cursor rows;
    uint64_t scope_end;
};

struct dwarf_source {
    struct source source;
    struct unit_cache cache;
    struct unit_index *index;
    struct unit_batch batch;
    struct helper helper;
    struct overlays *overlays; /* NULL until a position in an overlay is asked about */
    struct variable_index variables;
    VEC(struct unit_lookup) ahead; /* by ticket */
    /* For the paths that `recall` joins. It cannot use the tables' arenas, as the workers that
     * `find` starts may be using those at the same time. */
    struct arena_pool path_arenas;

    /* The range that a walk is in, and the last position that it asked about. */
    struct unit_cursor cursor;
    struct section_offset walked;
    uint64_t range_end;
    address_vec walked_calls;
};

static struct unit_lookup make_lookup(struct section_offset position)
{
    const struct section *section = position.section;
    return (struct unit_lookup){.address = section->dwarf_address + position.offset,
                                .section = section->is_overlay ? NULL : section};
}

static struct overlays *overlays_of(struct dwarf_source *dwarf)
{
    if (!dwarf->overlays)
        dwarf->overlays = overlays_open(&dwarf->cache, dwarf->index);
    return dwarf->overlays;
}

static void note_dwo_use(const struct dwarf_source *dwarf, const struct unit_answer *found)
{
    if (found->tables && found->tables->watch_number != 0)
        stamps_note_use(dwarf->cache.info->stamps, found->tables->watch_number);
}

/* Without .debug_aranges to lead to each unit, all units will be read. */
static bool needs_few_units(const struct dwarf_source *dwarf, bool may_ask_again)
{
    if (may_ask_again || dwarf->ahead.count > FEW_UNITS || dwarf->cache.info->copied_size == 0)
        return false;
    for (size_t i = 0; i < dwarf->ahead.count; i++)
        if (unit_index_scan_aranges(dwarf->index, dwarf->ahead.items[i].address) == NO_UNIT)
            return false;
    return true;
}

/* True if many of the batch's first positions are outside code. Sets `found` to one of those. */
static bool find_data(const struct batch *batch, struct section_offset *found)
{
    enum { SAMPLE_SIZE = 16 * MANY_VARIABLES };
    size_t count = batch->count, data_count = 0;
    for (size_t i = 0; count >= MANY_VARIABLES && i < MIN(count, SAMPLE_SIZE); i++) {
        if (!batch->positions[i].section->is_code) {
            *found = batch->positions[i];
            data_count++;
        }
    }
    return data_count >= MANY_VARIABLES;
}

struct symbol_job {
    struct symbols *symbols;
    struct section_offset position;
};

/* The look-ahead never asks for data symbols, so this can run concurrently with it. */
static void index_symbols(void *context)
{
    const struct symbol_job *job = context;
    symbols_find_data(job->symbols, job->position);
    symbols_index_addresses(job->symbols);
}

static void look_ahead(struct source *source, const struct batch *batch)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    size_t count = batch->count;
    symbols_expect(dwarf->cache.symbols, count); /* Symbols name some functions. */
    VEC_RESERVE(&dwarf->ahead, count);
    for (size_t i = 0; i < count; i++)
        dwarf->ahead.items[i] =
            batch->is_claimed[i] ? (struct unit_lookup){0} : make_lookup(batch->positions[i]);
    dwarf->ahead.count = count;

    dwarf->variables.may_search = !dwarf->batch.has_run && count == 1;
    if (!dwarf->batch.has_run)
        dwarf_files_inflate(dwarf->cache.files, needs_few_units(dwarf, batch->may_ask_again));
    size_t known_units = table_size(&dwarf->cache.by_offset);
    struct symbol_job job = {.symbols = dwarf->cache.symbols};
    bool has_many_variables = !dwarf->variables.is_whole && find_data(batch, &job.position);
    if (has_many_variables)
        helper_start(&dwarf->helper, HELPER_SPARE_PROCESSOR, index_symbols, &job);
    unit_batch_run(&dwarf->batch, dwarf->ahead.items, count);
    bool has_split_files = dwarf->cache.info->stamps->split_count > 0;
    for (size_t i = 0; i < count; i++) {
        const struct unit_answer *found = &dwarf->ahead.items[i].answer;
        batch->is_claimed[i] |= found->tables != NULL;
        if (has_split_files)
            note_dwo_use(dwarf, found);
    }
    /* After a batch that read many units, most of the mapped file has been parsed and will not be
     * read again. */
    const struct image *image = &dwarf->cache.info->dwarf_object->image;
    if (count >= MANY_UNITS && table_size(&dwarf->cache.by_offset) - known_units >= MANY_UNITS)
        image_evict(image, image->data, image->size);
    if (has_many_variables) {
        variable_index_look_ahead(&dwarf->variables, batch);
        helper_finish(&dwarf->helper);
    }
}

/* Input order makes access to the tables random. Prefetches the scope FAR entries ahead, so that
 * what it points to can be prefetched NEAR entries ahead. */
ALWAYS_INLINE void prefetch_answers(const struct unit_lookup *next, size_t count)
{
    enum { NEAR = 6, FAR = 2 * NEAR };
    if (count <= FAR)
        return;
    __builtin_prefetch(next[FAR].answer.scope);
    __builtin_prefetch(next[FAR].answer.file);
    const struct scope *scope = next[NEAR].answer.scope;
    if (scope) {
        __builtin_prefetch(scope->name);
        __builtin_prefetch(scope_caller(scope));
        __builtin_prefetch(&next[NEAR].answer.tables->comp_dir);
    }
}

static struct unit_answer look_up(struct dwarf_source *dwarf, struct section_offset position,
                                  size_t ticket)
{
    if (ticket < dwarf->ahead.count) {
        prefetch_answers(&dwarf->ahead.items[ticket], dwarf->ahead.count - ticket);
        return dwarf->ahead.items[ticket].answer;
    }
    struct unit_lookup lookup = make_lookup(position);
    unit_batch_run(&dwarf->batch, &lookup, 1);
    return lookup.answer;
}

static void set_reason(const struct unit_answer *found, struct answer *answer)
{
    if (found->tables->missing_dwo)
        answer->reason = *found->tables->missing_dwo;
    else if (found->file && found->row.line == 0)
        answer->reason.kind = REASON_LINE_ZERO;
}

static void make_answer(struct dwarf_source *dwarf, const struct unit_answer *found,
                        struct answer *answer, size_t worker)
{
    naming_make_frames(&dwarf->cache, found, answer->position, &answer->frames,
                       arena_pool_get(&dwarf->path_arenas, worker));
    set_reason(found, answer);
}

static bool find(struct source *source, struct answer *answer, size_t ticket)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    struct section_offset position = answer->position;
    struct unit_answer found = look_up(dwarf, position, ticket);
    if (position.section->is_overlay)
        unit_tables_answer(
            &dwarf->cache, overlays_choose(overlays_of(dwarf), position, &(uint64_t){1}),
            position_address(position), &found, unit_cache_scratch(&dwarf->cache, MAIN_WORKER));
    if (!found.tables)
        return variable_index_find(&dwarf->variables, answer, &(uint64_t){1});
    note_dwo_use(dwarf, &found);
    make_answer(dwarf, &found, answer, MAIN_WORKER);
    return true;
}

static bool recall(struct source *source, struct answer *answer, size_t ticket, size_t worker)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    assert(ticket < dwarf->ahead.count);
    const struct unit_lookup *lookup = &dwarf->ahead.items[ticket];
    prefetch_answers(lookup, dwarf->ahead.count - ticket);
    if (lookup->answer.tables)
        make_answer(dwarf, &lookup->answer, answer, worker);
    return lookup->answer.tables != NULL;
}

static bool declines(struct source *source, size_t ticket)
{
    const struct unit_lookup *lookup = &((struct dwarf_source *)source)->ahead.items[ticket];
    return lookup->section && !lookup->answer.tables;
}

static void find_scope_end(struct unit_cursor *cursor, uint64_t address)
{
    uint64_t valid_length = UINT64_MAX - address;
    if (cursor->choice.function)
        valid_length_stop_in_map(&valid_length, address,
                                 &cursor->choice.function->tree->by_address);
    cursor->scope_end = address + valid_length;
}

/* Finds the answer at the start of a range. Without a sequence, it shortens the valid length to
 * that of the scope, so that the unit answers for all of the range or for none. */
static void start_cursor(struct unit_cursor *cursor, const struct unit_cache *cache,
                         struct unit_choice choice, uint64_t address, uint64_t *valid_length,
                         struct scratch *scratch)
{
    cursor->choice = choice;
    cursor->answer = (struct unit_answer){0};
    unit_tables_answer(cache, choice, address, &cursor->answer, scratch);
    find_scope_end(cursor, address);
    if (choice.sequence)
        line_cursor_start(&cursor->rows, &choice.tables->lines->table, choice.sequence, address);
    else
        valid_length_stop_at(valid_length, address, cursor->scope_end);
}

/* Moves the answer forward within the range, and shortens the valid length to that of
 * the answer. */
static void advance_cursor(struct unit_cursor *cursor, const struct unit_cache *cache,
                           uint64_t address, uint64_t *valid_length, struct scratch *scratch)
{
    if (!cursor->choice.sequence)
        return;
    struct unit_answer *answer = &cursor->answer;
    if (address >= cursor->scope_end) {
        answer->scope = unit_tables_scope(cache, cursor->choice, address, scratch);
        find_scope_end(cursor, address);
    }
    line_cursor_advance(&cursor->rows, address);
    if (cursor->rows.row.file != answer->row.file)
        answer->file = paths_get(&cursor->rows.table->paths, cursor->rows.row.file,
                                 dwarf_arena(&cache->files->main, scratch));
    answer->row = cursor->rows.row;
    valid_length_stop_at(valid_length, address, cursor->scope_end);
    valid_length_stop_at(valid_length, address, cursor->rows.end);
}

/* Tries the tiers in the same order as a batch, so that a walk gives the same answers. */
static void start_range(struct dwarf_source *dwarf, struct section_offset position,
                        uint64_t *valid_length)
{
    struct unit_cache *cache = &dwarf->cache;
    struct scratch *scratch = unit_cache_scratch(&dwarf->cache, MAIN_WORKER);
    uint64_t address = make_lookup(position).address;
    if (position.section->is_overlay) {
        struct unit_choice choice = overlays_choose(overlays_of(dwarf), position, valid_length);
        start_cursor(&dwarf->cursor, cache, choice, address, valid_length, scratch);
        return;
    }
    dwarf->cursor.answer.tables = NULL;
    for (enum tier tier = 0; tier < TIER_COUNT && !dwarf->cursor.answer.tables; tier++) {
        if (!unit_index_may_answer(dwarf->index, tier, position.section, address))
            continue;
        unit_index_build(dwarf->index, tier, false);
        unit_index_limit(dwarf->index, tier, address, valid_length);
        uint64_t unit = unit_index_find(dwarf->index, tier, address);
        if (unit == NO_UNIT)
            continue;
        struct unit_tables *tables = unit_cache_get(cache, unit);
        start_cursor(&dwarf->cursor, cache,
                     unit_tables_choose(tables, cache, address, valid_length, scratch), address,
                     valid_length, scratch);
    }
}

static const struct scope_tree *tree_of(struct unit_choice choice)
{
    static const struct scope_tree none;
    return choice.function && choice.function->tree ? choice.function->tree : &none;
}

static bool lists_call(struct source *source, struct section_offset last_byte)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    if (!dwarf->batch.has_run)
        dwarf_files_inflate(dwarf->cache.files, false);
    struct unit_answer found = look_up(dwarf, last_byte, NO_TICKET);
    if (!found.tables)
        return false;
    note_dwo_use(dwarf, &found);
    uint64_t address = make_lookup(last_byte).address;
    const struct scope_tree *tree =
        tree_of(unit_tables_choose(found.tables, &dwarf->cache, address, &(uint64_t){1},
                                   unit_cache_scratch(&dwarf->cache, MAIN_WORKER)));
    size_t passed = count_up_to(tree->return_addresses, tree->call_count, address);
    return passed < tree->call_count && tree->return_addresses[passed] == address + 1;
}

/* Notes the calls that end in the range that a walk has just entered. */
static void note_calls(struct dwarf_source *dwarf, struct section_offset position, uint64_t length)
{
    const struct scope_tree *tree = tree_of(dwarf->cursor.choice);
    uint64_t address = make_lookup(position).address;
    address_vec *calls = &dwarf->walked_calls;
    for (size_t i = count_up_to(tree->return_addresses, tree->call_count, address);
         i < tree->call_count && tree->return_addresses[i] - address <= length; i++)
        VEC_PUSH(calls) =
            position_flat_address(position) + (tree->return_addresses[i] - address) - 1;
}

static const address_vec *walked_calls(struct source *source)
{
    return &((struct dwarf_source *)source)->walked_calls;
}

static bool find_range(struct source *source, struct answer *answer, uint64_t *valid_length)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    struct section_offset position = answer->position;
    bool is_new = position.section != dwarf->walked.section ||
                  position.offset <= dwarf->walked.offset || position.offset >= dwarf->range_end;
    if (is_new) {
        start_range(dwarf, position, valid_length);
        dwarf->range_end = position.offset + *valid_length;
    }
    dwarf->walked = position;
    *valid_length = dwarf->range_end - position.offset;
    const struct unit_answer *found = &dwarf->cursor.answer;
    if (!found->tables)
        return variable_index_find(&dwarf->variables, answer, valid_length);

    if (is_new && !position.section->is_overlay)
        note_calls(dwarf, position, *valid_length);
    const struct scope *last_scope = found->scope;
    advance_cursor(&dwarf->cursor, &dwarf->cache, make_lookup(position).address, valid_length,
                   unit_cache_scratch(&dwarf->cache, MAIN_WORKER));
    if (is_new || found->scope != last_scope) {
        make_answer(dwarf, found, answer, MAIN_WORKER);
    } else {
        naming_set_row(found, &answer->frames);
        set_reason(found, answer);
    }
    return true;
}

static void preload(struct source *source, struct progress *progress)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    dwarf_files_inflate(dwarf->cache.files, false);
    unit_batch_preload(&dwarf->batch, progress);
    dwarf->variables.expects_all = true;
}

static bool narrow(struct source *source, const struct code_filter *filter, keyed_vec *ranges)
{
    return units_narrow(&((struct dwarf_source *)source)->cache, filter, ranges);
}

/* Visits the sections that are overlays, or those that are not, by the address of their
 * first row. */
static void visit_sections(const struct object *object, struct row_set *rows, bool of_overlays,
                           position_visitor *visit, void *context)
{
    keyed_vec order = {0};
    for (size_t i = 0; i < object->layout.section_count; i++) {
        const struct section *section = &object->layout.sections[i];
        if (!section->is_allocated || section->is_overlay != of_overlays)
            continue;
        row_set_seek(rows, section->flat_address);
        uint64_t offset = row_set_next(rows, section->flat_address) - section->flat_address;
        uint64_t start = of_overlays ? section->flat_address : section->dwarf_address;
        if (offset < section->size)
            VEC_PUSH(&order) = (struct keyed){start + offset, i};
    }
    sort_keyed(order.items, order.count);

    for (size_t i = 0; i < order.count; i++)
        row_set_visit_section(rows, &object->layout.sections[order.items[i].value], visit, context);
    VEC_FREE(&order);
}

static struct reason visit_rows(struct source *source, position_visitor *visit, void *context)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    const struct object *object = dwarf->cache.info->object;
    struct row_set rows = {0};
    dwarf_files_inflate(dwarf->cache.files, false);
    unit_batch_list_rows(&dwarf->batch, &rows);
    if (object->overlays.count > 0)
        overlays_list_rows(overlays_of(dwarf), &rows);
    row_set_finish(&rows);
    visit_sections(object, &rows, false, visit, context);
    visit_sections(object, &rows, true, visit, context);
    row_set_free(&rows);
    return (struct reason){0};
}

static bool verify(struct source *source)
{
    return dwarf_files_verify(((struct dwarf_source *)source)->cache.files);
}

static void close_source(struct source *source)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    VEC_FREE(&dwarf->ahead);
    VEC_FREE(&dwarf->walked_calls);
    unit_batch_free(&dwarf->batch);
    variable_index_free(&dwarf->variables);
    overlays_close(dwarf->overlays);
    unit_index_close(dwarf->index);
    unit_cache_close(&dwarf->cache);
    arena_pool_free(&dwarf->path_arenas);
    free(dwarf);
}

static struct source_checksum find_checksum(struct source *source, const char *file)
{
    return path_checksums_find(&((struct dwarf_source *)source)->cache.files->checksums, file);
}

static void visit_checksums(struct source *source, checksum_visitor *visit, void *context)
{
    const struct path_checksums *checksums =
        &((struct dwarf_source *)source)->cache.files->checksums;
    for (size_t i = 0; i < checksums->all.count; i++)
        visit(context, checksums->all.items[i]->path, checksums->all.items[i]->checksum);
}

struct source *dwarf_source_create(struct debug_info *info)
{
    static const struct source_methods methods = {
        .lookup = {.find = find, .find_checksum = find_checksum, .lists_call = lists_call},
        .batch = {.look_ahead = look_ahead, .recall = recall, .declines = declines},
        .export = {.preload = preload,
                   .find_range = find_range,
                   .narrow = narrow,
                   .verify = verify,
                   .visit_rows = visit_rows,
                   .visit_checksums = visit_checksums,
                   .walked_calls = walked_calls},
        .close = close_source,
    };
    struct dwarf_source *dwarf = memory_zeroed(1, sizeof *dwarf);
    dwarf->source.methods = &methods;
    unit_cache_open(&dwarf->cache, info);
    dwarf->variables.cache = &dwarf->cache;
    dwarf->index = unit_index_open(&dwarf->cache);
    unit_batch_init(&dwarf->batch, &dwarf->cache, dwarf->index);
    return &dwarf->source;
}

struct source *dwarf_source_open(struct debug_info *info)
{
    const struct object *object = info->dwarf_object;
    return object && !(info->settings->always_use_bfd && object->is_open_in_libbfd)
               ? dwarf_source_create(info)
               : NULL;
}

bool dwarf_source_claims(struct source *source, struct section_offset position)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    uint64_t address = make_lookup(position).address;
    for (enum tier tier = 0; tier <= TIER_LINES; tier++) {
        unit_index_build(dwarf->index, tier, false);
        if (unit_index_find(dwarf->index, tier, address) != NO_UNIT)
            return true;
    }
    return false;
}
