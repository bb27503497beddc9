#include "resolve/walk.h"

#include "base/blob.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "dwarf/file.h"
#include "dwarf/scratch.h"
#include "object/object.h"
#include "object/symbol_table.h"
#include "object/symbols.h"
#include "resolve/debug_info.h"
#include "resolve/dwarf_source.h"
#include "resolve/reach.h"
#include "resolve/reasons.h"
#include "resolve/row_set.h"
#include "resolve/source.h"
#include "resolve/split_units.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    READING_PERCENT = 60,   /* about how much of the time goes by before the first visit */
    REPORT_INTERVAL = 4096, /* in ranges */
};

struct walker {
    const struct walk *walk;
    struct resolver_parts parts;
    const struct layout *layout;
    struct scratch_pool scratch;
    struct row_set rows;
    keyed_vec symbol_edges; /* the linear addresses at which symbols start or end */
    struct answer answer;
    struct progress progress;
    size_t range_count;
};

static bool is_walked(const struct section *section)
{
    return section->is_allocated && section->size > 0;
}

/* A symbol without a size covers one byte. */
static keyed_vec list_symbol_edges(struct symbols *symbols)
{
    const symbol_vec *table = symbols_all(symbols);
    keyed_vec edges = {0};
    for (size_t i = 0; i < table->count; i++) {
        const struct symbol *symbol = &table->items[i];
        const struct section *section = symbol->section;
        if (!section || symbol->kind >= SYMBOL_MARKER || symbol->value >= section->size)
            continue;
        uint64_t start = section->linear + symbol->value;
        uint64_t size = MIN(MAX(symbol->size, 1), section->size - symbol->value);
        VEC_PUSH(&edges) = (struct keyed){.key = start};
        VEC_PUSH(&edges) = (struct keyed){.key = start + size};
    }
    edges.count = sort_keyed_unique(edges.items, edges.count);
    return edges;
}

/* Appends the sections of one kind that have rows, by the address of their first. */
static void list_row_sections(struct walker *walker, bool of_overlays, keyed_vec *order)
{
    size_t first = order->count;
    for (size_t i = 0; i < walker->layout->section_count; i++) {
        const struct section *section = &walker->layout->sections[i];
        if (!is_walked(section) || section->is_overlay != of_overlays)
            continue;
        row_set_seek(&walker->rows, section->linear);
        uint64_t offset = row_set_next(&walker->rows, section->linear) - section->linear;
        uint64_t start = of_overlays ? section->linear
                                     : object_dwarf_address(walker->parts.info->object, section);
        if (offset < section->size)
            VEC_PUSH(order) = (struct keyed){start + offset, i};
    }
    if (order->count > first)
        sort_keyed(&order->items[first], order->count - first);
}

static void visit_row_sections(struct walker *walker)
{
    keyed_vec order = {0};
    list_row_sections(walker, false, &order);
    list_row_sections(walker, true, &order);
    for (size_t i = 0; i < order.count; i++)
        walker->walk->visit_row_section(walker->walk->context,
                                        &walker->layout->sections[order.items[i].value]);
    VEC_FREE(&order);
}

/* As resolver_find, and shortens the reach. */
static void find_range(struct walker *walker, uint64_t *reach)
{
    const struct resolver_parts *parts = &walker->parts;
    struct answer *answer = &walker->answer;
    answer->reason = (struct reason){0};
    answer->variable = (struct variable_extent){0};
    bool found = false;
    for (size_t i = 0; i < parts->source_count && !found; i++) {
        struct source *source = parts->sources[i];
        found = source->methods->find_range(source, answer, reach, &walker->scratch);
    }
    if (!found)
        answer->frames.count = 0;
    answer->reason = reason_for_answer(parts->info, parts->symbols, answer);
}

static bool lacks_outermost_frame(const struct frames *frames)
{
    return frames->count > 0 && frames->items[frames->count - 1].inlined;
}

/* Returns false if inlining is too deep. */
static bool walk_section(struct walker *walker, const struct section *section)
{
    const keyed_vec *edges = &walker->symbol_edges;
    size_t next_edge = search_keyed(edges->items, edges->count, section->linear);
    row_set_seek(&walker->rows, section->linear);
    uint64_t next_row = row_set_next(&walker->rows, section->linear);

    for (uint64_t offset = 0, reach; offset < section->size; offset += reach) {
        uint64_t address = section->linear + offset;
        reach = section->size - offset;
        while (next_edge < edges->count && edges->items[next_edge].key <= address)
            next_edge++;
        if (next_edge < edges->count)
            reach_stop_at(&reach, address, edges->items[next_edge].key);

        walker->answer.place = (struct place){section, offset};
        find_range(walker, &reach);
        if (lacks_outermost_frame(&walker->answer.frames))
            return false;

        bool is_row = address == next_row;
        if (is_row)
            next_row = row_set_next(&walker->rows, address + 1);
        reach_stop_at(&reach, address, next_row);
        walker->walk->visit(walker->walk->context, &walker->answer, is_row);
        if (++walker->range_count % REPORT_INTERVAL == 0)
            progress_report(&walker->progress, next_edge + walker->rows.position,
                            edges->count + walker->rows.blocks.count);
    }
    return true;
}

static bool needs_libbfd(const struct resolver_parts *parts)
{
    for (size_t i = 0; i < parts->source_count; i++)
        if (!parts->sources[i]->methods->find_range)
            return true;
    return false;
}

/* Returns false if inlining is too deep. */
static bool visit_all(const struct resolver_parts *parts, const struct walk *walk)
{
    struct walker *walker = memory_zeroed(1, sizeof *walker);
    walker->walk = walk;
    walker->parts = *parts;
    walker->layout = &parts->info->object->layout;
    walker->answer.frames.selection = FRAMES_ALL;
    walker->progress = (struct progress){
        .log = walk->log, .action = "indexing", .path = parts->info->object->path};

    progress_begin_stage(&walker->progress, READING_PERCENT);
    symbols_stop_scanning(parts->symbols);
    walker->symbol_edges = list_symbol_edges(parts->symbols);
    if (parts->dwarf)
        dwarf_source_prepare_walk(parts->dwarf, &walker->rows, &walker->progress, &walker->scratch);

    progress_begin_stage(&walker->progress, 100);
    visit_row_sections(walker);
    bool is_complete = true;
    for (size_t i = 0; i < walker->layout->section_count && is_complete; i++)
        if (is_walked(&walker->layout->sections[i]))
            is_complete = walk_section(walker, &walker->layout->sections[i]);
    progress_end(&walker->progress);

    VEC_FREE(&walker->symbol_edges);
    row_set_free(&walker->rows);
    scratch_pool_free(&walker->scratch);
    free(walker);
    return is_complete;
}

/* A compressed section's checksum comes at its end, which no answer may have needed. */
static bool is_damaged(const struct resolver_parts *parts)
{
    const struct debug_info *info = parts->info;
    for (const struct dwarf_file *file = parts->dwarf ? &info->dwarf : NULL; file;
         file = file->supplement)
        for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++)
            blob_whole(file->sections[id]);
    return debug_info_is_damaged(info) ||
           (parts->dwarf && split_units_are_damaged(dwarf_source_units(parts->dwarf)->split_units));
}

bool resolver_walk(struct resolver *resolver, const struct walk *walk, struct error *error)
{
    struct resolver_parts parts = resolver_parts(resolver);
    const char *path = parts.info->object->path;
    if (needs_libbfd(&parts))
        return error_set(error, ERROR_BAD_FILE, "%s: only libbfd can read its debug information",
                         path);
    if (!visit_all(&parts, walk))
        return error_set(error, ERROR_BAD_FILE, "%s: calls are inlined more than %d deep", path,
                         CALLER_LIMIT);
    if (is_damaged(&parts))
        return error_set(error, ERROR_BAD_FILE, "%s: it or its debug information is damaged", path);
    return true;
}
