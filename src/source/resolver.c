#include "source/resolver.h"

#include "base/compiler.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/valid_length.h"
#include "base/vec.h"
#include "debug_files/debug_files.h"
#include "format/symbol.h"
#include "source/row_set.h"
#include "source/source.h"
#include "symbols/symbols.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    READING_PERCENT = 60,   /* the share of the progress that precedes the first visit */
    REPORT_INTERVAL = 4096, /* in ranges */
};

#define LIST_SOURCE(name) name##_source_open,
static struct source *(*const openers[])(struct debug_info *) = {SOURCES(LIST_SOURCE)};

struct resolver {
    struct debug_info info;
    struct source *sources[COUNT_OF(openers) + 1]; /* ending in NULL */
    /* False if an exhaustive source supplies the reasons itself. */
    bool gives_reasons;
    VEC(bool) is_claimed; /* for the latest batch */
};

struct resolver *resolver_open(struct object *object, const struct resolver_context *context,
                               struct stamps *stamps)
{
    struct resolver *resolver = memory_zeroed(1, sizeof *resolver);
    debug_info_open(&resolver->info, object, context, stamps);
    resolver->gives_reasons = true;
    for (size_t i = 0, count = 0; i < COUNT_OF(openers) && resolver->gives_reasons; i++) {
        struct source *source = openers[i](&resolver->info);
        if (source) {
            resolver->sources[count++] = source;
            resolver->gives_reasons = !source->is_exhaustive;
        }
    }
    return resolver;
}

void resolver_close(struct resolver *resolver)
{
    if (!resolver)
        return;
    for (struct source **source = resolver->sources; *source; source++)
        (*source)->methods->close(*source);
    debug_info_close(&resolver->info);
    VEC_FREE(&resolver->is_claimed);
    free(resolver);
}

const struct debug_info *resolver_info(const struct resolver *resolver)
{
    return &resolver->info;
}

static bool is_absent(const struct debug_file *file)
{
    return file->status != DEBUG_FILE_NOT_NAMED && file->status != DEBUG_FILE_FOUND;
}

static struct reason reason_about(const struct debug_file *file, enum reason_kind kind)
{
    return (struct reason){kind, file->name, file->id, file->status == DEBUG_FILE_MISMATCHED,
                           file->error_number};
}

static struct reason reason_for_file(const struct debug_info *info)
{
    const struct debug_file *separate = &info->separate;
    if (info->has_lines)
        return (struct reason){0};
    if (info->unusable_reason != REASON_NONE)
        return (struct reason){.kind = info->unusable_reason};
    if (separate->kind == LINK_TO_DSYM)
        return reason_about(separate, REASON_DSYM_ABSENT);
    if (separate->kind == LINK_TO_PDB)
        return reason_about(separate,
                            separate->status == DEBUG_FILE_UNREADABLE && !separate->error_number
                                ? REASON_PDB_UNREADABLE
                                : REASON_PDB_ABSENT);
    if (separate->kind == LINK_BY_URL && !separate->name)
        return reason_about(separate, REASON_NO_DWARF_IN_WASM);
    if (is_absent(separate))
        return reason_about(separate, REASON_DEBUG_FILE_ABSENT);
    if (!symbols_are_complete(info->symbols))
        return reason_about(separate, separate->id ? REASON_DEBUG_FILE_ABSENT : REASON_STRIPPED);
    if (info->is_kernel_module)
        return reason_about(separate, REASON_STRIPPED_MODULE);
    return reason_about(separate, info->needs_libbfd ? REASON_NO_DWARF : REASON_NO_DEBUG_INFO);
}

static struct reason reason_for_no_line(const struct debug_info *info, const struct answer *answer)
{
    if (!info->has_lines)
        return reason_for_file(info);
    if (info->separate.error_number) /* A fallback such as a debug map gave the lines. */
        return reason_about(&info->separate, REASON_DEBUG_FILE_ABSENT);
    /* The PDB source reports damage itself, for only the damaged modules. */
    if (debug_info_is_damaged(info) && !info->pdb_object)
        return (struct reason){.kind = REASON_DAMAGED};
    if (answer->reason.kind != REASON_NONE)
        return answer->reason;
    if (info->no_line_reason != REASON_NONE && (!info->dwarf_object || info->pdb_object))
        return (struct reason){.kind = info->no_line_reason};
    if (answer->variable.is_variable)
        return (struct reason){.kind = REASON_NO_DECLARATION};
    return (struct reason){.kind = answer->position.section->is_code ? REASON_NO_LINE_TABLE
                                                                     : REASON_NO_VARIABLE};
}

/* Returns the likeliest reason, given any that the answer's source set. */
static struct reason reason_for_answer(const struct debug_info *info, const struct answer *answer)
{
    if (answer->reason.kind == REASON_DWO_FILE_ABSENT)
        return answer->reason;
    if (!frames_have_line(&answer->frames))
        return reason_for_no_line(info, answer);
    if (is_absent(&info->supplement))
        for (size_t i = 0; i < answer->frames.count; i++)
            if (!answer->frames.items[i].function)
                return reason_about(&info->supplement, REASON_DWZ_FILE_ABSENT);
    return answer->reason;
}

struct reason resolver_reason_for_file(const struct resolver *resolver)
{
    return reason_for_file(&resolver->info);
}

void resolver_warm_up(struct resolver *resolver)
{
    if (!resolver->sources[0]->has_own_names)
        symbols_index_addresses(resolver->info.symbols);
}

void resolver_look_ahead(struct resolver *resolver, const struct section_offset *positions,
                         size_t count, bool may_ask_again)
{
    VEC_RESERVE(&resolver->is_claimed, count);
    struct batch batch = {positions, count, may_ask_again,
                          memset(resolver->is_claimed.items, false, count * sizeof(bool))};
    for (struct source **source = resolver->sources; *source; source++)
        if ((*source)->methods->batch.look_ahead)
            (*source)->methods->batch.look_ahead(*source, &batch);
}

void resolver_find(struct resolver *resolver, struct answer *answer, size_t ticket)
{
    answer->frames.count = 0;
    answer->reason = (struct reason){0};
    answer->variable = (struct variable_extent){0};
    for (struct source **source = resolver->sources; *source; source++)
        if ((*source)->methods->lookup.find(*source, answer, ticket))
            break;
    if (resolver->gives_reasons)
        answer->reason = reason_for_answer(&resolver->info, answer);
}

bool resolver_can_recall(const struct resolver *resolver)
{
    return resolver->sources[0]->methods->batch.recall != NULL;
}

bool resolver_recall(struct resolver *resolver, struct answer *answer, size_t ticket, size_t worker)
{
    struct source **source = resolver->sources;
    answer->reason = (struct reason){0};
    answer->variable = (struct variable_extent){0};
    while (!(*source)->methods->batch.recall(*source, answer, ticket, worker)) {
        if (!(*source)->methods->batch.declines ||
            !(*source)->methods->batch.declines(*source, ticket))
            return false;
        source++; /* The last source never declines. */
        if (!(*source)->methods->batch.recall)
            return false;
    }
    if (resolver->gives_reasons)
        answer->reason = reason_for_answer(&resolver->info, answer);
    return true;
}

struct source_checksum resolver_find_checksum(struct resolver *resolver, const char *file)
{
    struct source_checksum checksum = {0};
    for (struct source **source = resolver->sources; *source && !source_checksum_is_known(checksum);
         source++)
        if ((*source)->methods->lookup.find_checksum)
            checksum = (*source)->methods->lookup.find_checksum(*source, file);
    return checksum;
}

void resolver_visit_checksums(struct resolver *resolver, checksum_visitor *visit, void *context)
{
    for (struct source **source = resolver->sources; *source; source++)
        if ((*source)->methods->export.visit_checksums)
            (*source)->methods->export.visit_checksums(*source, visit, context);
}

bool resolver_lists_call(struct resolver *resolver, struct section_offset last_byte)
{
    for (struct source **source = resolver->sources; *source; source++)
        if ((*source)->methods->lookup.lists_call)
            return (*source)->methods->lookup.lists_call(*source, last_byte);
    return false;
}

const address_vec *resolver_walked_calls(struct resolver *resolver)
{
    for (struct source **source = resolver->sources; *source; source++)
        if ((*source)->methods->export.walked_calls)
            return (*source)->methods->export.walked_calls(*source);
    return NULL;
}

struct reason resolver_visit_rows(struct resolver *resolver, position_visitor *visit, void *context)
{
    struct source *listers[COUNT_OF(openers)];
    size_t count = 0;
    for (struct source **source = resolver->sources; *source; source++)
        if ((*source)->methods->export.visit_rows)
            listers[count++] = *source;
    if (count == 0)
        return resolver_reason_for_file(resolver);
    if (count == 1)
        return listers[0]->methods->export.visit_rows(listers[0], visit, context);
    struct row_set rows = {0};
    for (size_t i = 0; i < count; i++)
        listers[i]->methods->export.visit_rows(listers[i], row_set_add_position, &rows);
    row_set_visit(&rows, &resolver->info.object->layout, visit, context);
    row_set_free(&rows);
    return (struct reason){0};
}

struct walker {
    const struct walk_visitor *visitor;
    struct resolver *resolver;
    struct row_set rows;
    const struct section *last_row_section;
    keyed_vec symbol_edges; /* the flat addresses at which symbols start or end */
    struct answer answer;
    struct progress progress;
    size_t range_count;
    bool needs_all_frames;
};

static keyed_vec list_symbol_edges(struct symbols *symbols)
{
    const symbol_vec *table = symbols_all(symbols);
    keyed_vec edges = {0};
    VEC_RESERVE(&edges, 2 * table->count);
    for (size_t i = 0; i < table->count; i++) {
        const struct symbol *symbol = &table->items[i];
        uint64_t size = symbol->kind < SYMBOL_MARKER ? symbol_extent(symbol) : 0;
        if (size == 0)
            continue;
        uint64_t start = symbol_flat_address(symbol);
        VEC_PUSH(&edges) = (struct keyed){.key = start};
        VEC_PUSH(&edges) = (struct keyed){.key = start + size};
    }
    edges.count = sort_keyed_unique(edges.items, edges.count);
    return edges;
}

static void note_row(void *context, struct section_offset row)
{
    struct walker *walker = context;
    if (row.section != walker->last_row_section)
        walker->visitor->visit_row_section(walker->visitor->context, row.section);
    walker->last_row_section = row.section;
    row_set_add(&walker->rows, position_flat_address(row));
}

/* A source without `find_range` is queried one byte at a time. */
static bool ask_range(struct source *source, struct answer *answer, uint64_t *valid_length)
{
    if (source->methods->export.find_range)
        return source->methods->export.find_range(source, answer, valid_length);
    *valid_length = 1;
    return source->methods->lookup.find(source, answer, NO_TICKET);
}

/* As resolver_find, and shortens the valid length. */
static void find_range(struct resolver *resolver, struct answer *answer, uint64_t *valid_length)
{
    answer->reason = (struct reason){0};
    answer->variable = (struct variable_extent){0};
    struct source **source = resolver->sources;
    while (*source && !ask_range(*source, answer, valid_length))
        source++;
    if (!*source)
        answer->frames.count = 0;
    if (resolver->gives_reasons)
        answer->reason = reason_for_answer(&resolver->info, answer);
}

static bool lacks_outermost_frame(const struct frames *frames)
{
    return frames->count > 0 && frames->items[frames->count - 1].inlined;
}

/* Returns false if inlining is too deep. */
static bool walk_part(struct walker *walker, const struct section *section, uint64_t offset,
                      uint64_t end)
{
    const keyed_vec *edges = &walker->symbol_edges;
    size_t next_edge = search_keyed(edges->items, edges->count, section->flat_address + offset);
    row_set_seek(&walker->rows, section->flat_address + offset);
    uint64_t next_row = row_set_next(&walker->rows, section->flat_address + offset);

    for (uint64_t valid_length; offset < end; offset += valid_length) {
        uint64_t address = section->flat_address + offset;
        valid_length = end - offset;
        while (next_edge < edges->count && edges->items[next_edge].key <= address)
            next_edge++;
        if (next_edge < edges->count)
            valid_length_stop_at(&valid_length, address, edges->items[next_edge].key);

        walker->answer.position = (struct section_offset){section, offset};
        find_range(walker->resolver, &walker->answer, &valid_length);
        if (walker->needs_all_frames && lacks_outermost_frame(&walker->answer.frames))
            return false;

        bool is_row = address == next_row;
        if (is_row)
            next_row = row_set_next(&walker->rows, address + 1);
        valid_length_stop_at(&valid_length, address, next_row);
        walker->visitor->visit(walker->visitor->context, &walker->answer, valid_length, is_row);
        if (++walker->range_count % REPORT_INTERVAL == 0)
            progress_report(&walker->progress, next_edge + walker->rows.next_block,
                            edges->count + walker->rows.blocks.count);
    }
    return true;
}

static struct walker *walker_create(struct resolver *resolver, const struct walk_visitor *visitor,
                                    const char *action)
{
    const struct debug_info *info = &resolver->info;
    struct walker *walker = memory_zeroed(1, sizeof *walker);
    walker->visitor = visitor;
    walker->resolver = resolver;
    walker->answer.frames.selection = FRAMES_ALL;
    walker->progress = (struct progress){.log = action ? &info->settings->log : &log_silence,
                                         .action = action,
                                         .path = info->object->path};
    progress_begin_stage(&walker->progress, READING_PERCENT);
    symbols_expect(info->symbols, SIZE_MAX);
    walker->symbol_edges = list_symbol_edges(info->symbols);
    return walker;
}

static void walker_free(struct walker *walker)
{
    progress_end(&walker->progress);
    VEC_FREE(&walker->symbol_edges);
    row_set_free(&walker->rows);
    free(walker);
}

static void preload(struct walker *walker)
{
    for (struct source **source = walker->resolver->sources; *source; source++)
        if ((*source)->methods->export.preload)
            (*source)->methods->export.preload(*source, &walker->progress);
}

/* Returns false if inlining is too deep. */
static bool visit_all(struct resolver *resolver, const struct walk_visitor *visitor)
{
    const struct debug_info *info = &resolver->info;
    struct walker *walker = walker_create(resolver, visitor, "indexing");
    walker->needs_all_frames = true;
    preload(walker);
    resolver_visit_rows(resolver, note_row, walker);
    row_set_finish(&walker->rows);

    progress_begin_stage(&walker->progress, 100);
    const struct layout *layout = &info->object->layout;
    bool is_complete = true;
    for (size_t i = 0; i < layout->section_count && is_complete; i++)
        is_complete = !layout->sections[i].is_allocated ||
                      walk_part(walker, &layout->sections[i], 0, layout->sections[i].size);
    walker_free(walker);
    return is_complete;
}

bool resolver_walk(struct resolver *resolver, const struct walk_visitor *visitor,
                   struct error *error)
{
    const char *path = resolver->info.object->path;
    for (struct source **source = resolver->sources; *source; source++)
        if (!(*source)->methods->export.find_range)
            return error_set(error, PROBLEM_ONLY_LIBBFD_READS, .subject = path);
    if (!visit_all(resolver, visitor))
        return error_set(error, PROBLEM_INLINED_TOO_DEEP, .subject = path, .limit = CALLER_LIMIT);
    bool is_intact = true;
    for (struct source **source = resolver->sources; *source; source++)
        is_intact &=
            !(*source)->methods->export.verify || (*source)->methods->export.verify(*source);
    if (!is_intact || debug_info_is_damaged(&resolver->info))
        return error_set(error, PROBLEM_INPUT_DAMAGED, .subject = path);
    return true;
}

/* Lists, sorted and merged, the ranges that may pass the filter. Returns false if some source
 * cannot narrow the search. */
static bool narrow(struct resolver *resolver, const struct code_filter *filter, keyed_vec *ranges)
{
    for (struct source **source = resolver->sources; *source; source++)
        if (!(*source)->methods->export.narrow ||
            !(*source)->methods->export.narrow(*source, filter, ranges))
            return false;
    sort_keyed(ranges->items, ranges->count);
    size_t count = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        if (count > 0 && ranges->items[i].key <= ranges->items[count - 1].value)
            ranges->items[count - 1].value =
                MAX(ranges->items[count - 1].value, ranges->items[i].value);
        else
            ranges->items[count++] = ranges->items[i];
    }
    ranges->count = count;
    return true;
}

void resolver_walk_code(struct resolver *resolver, const struct code_filter *filter,
                        range_visitor *visit, void *context)
{
    const struct walk_visitor visitor = {visit, .context = context};
    struct walker *walker = walker_create(resolver, &visitor, NULL);
    keyed_vec ranges = {0};
    if (!narrow(resolver, filter, &ranges)) {
        ranges.count = 0;
        VEC_PUSH(&ranges) = (struct keyed){0, UINT64_MAX};
        preload(walker);
    }
    const struct layout *layout = &resolver->info.object->layout;
    for (const struct section *section = layout->sections;
         section < layout->sections + layout->section_count; section++) {
        uint64_t start = section->flat_address, end = start + section->size;
        size_t first = search_keyed(ranges.items, ranges.count, start);
        for (size_t i = first - (first > 0); section->is_allocated && section->is_code &&
                                             i < ranges.count && ranges.items[i].key < end;
             i++)
            if (ranges.items[i].value > start)
                walk_part(walker, section, MAX(ranges.items[i].key, start) - start,
                          MIN(ranges.items[i].value, end) - start);
    }
    VEC_FREE(&ranges);
    walker_free(walker);
}
