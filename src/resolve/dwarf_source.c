#include "resolve/dwarf_source.h"

#include "base/answer.h"
#include "base/compiler.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "base/table.h"
#include "base/vec.h"
#include "dwarf/scopes.h"
#include "object/image.h"
#include "object/object.h"
#include "resolve/naming.h"
#include "resolve/overlays.h"
#include "resolve/unit_batch.h"
#include "resolve/unit_index.h"

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

enum { MANY_UNITS = 1000 };

struct dwarf_source {
    struct source source;
    struct unit_cache cache;
    struct unit_index *index;
    struct unit_batch batch;
    struct overlays *overlays; /* NULL until one is asked about */

    /* What look_ahead found, and how much of that has been asked for. */
    VEC(struct unit_lookup) ahead;
    size_t next_ahead;
};

static struct unit_lookup make_lookup(const struct dwarf_source *dwarf, struct place place)
{
    const struct section *section = place.section;
    return (struct unit_lookup){
        .address = object_dwarf_address(dwarf->cache.info->object, section) + place.offset,
        .section = section->is_overlay ? NULL : section};
}

static struct overlays *overlays_of(struct dwarf_source *dwarf, struct scratch_pool *scratch)
{
    if (!dwarf->overlays)
        dwarf->overlays = overlays_open(&dwarf->cache, dwarf->index, scratch);
    return dwarf->overlays;
}

static void look_ahead(struct source *source, const struct place *places, size_t count,
                       struct scratch_pool *scratch)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    VEC_RESERVE(&dwarf->ahead, count);
    for (size_t i = 0; i < count; i++)
        dwarf->ahead.items[i] = make_lookup(dwarf, places[i]);
    dwarf->ahead.count = count;
    dwarf->next_ahead = 0;

    size_t known_units = table_size(&dwarf->cache.by_offset);
    unit_batch_run(&dwarf->batch, dwarf->ahead.items, count, scratch);
    /* After such a batch, most of the mapped file has become tables and will not be read again. */
    const struct image *image = &dwarf->cache.info->dwarf_object->image;
    if (count >= MANY_UNITS && table_size(&dwarf->cache.by_offset) - known_units >= MANY_UNITS)
        image_evict(image, image->data, image->size);
}

/* Answers in input order lie all over the tables. The far stage fetches a scope, so that the near
 * stage can read it and fetch what it points to. */
ALWAYS_INLINE void prefetch_answers(const struct unit_lookup *next, size_t count)
{
    enum { NEAR = 4, FAR = 2 * NEAR };
    if (count <= FAR)
        return;
    __builtin_prefetch(next[FAR].answer.scope);
    __builtin_prefetch(next[FAR].answer.file);
    const struct scope *scope = next[NEAR].answer.scope;
    if (scope) {
        __builtin_prefetch(scope->name);
        __builtin_prefetch(scope_caller(scope));
        __builtin_prefetch(&next[NEAR].answer.tables->lines);
    }
}

static struct unit_answer look_up(struct dwarf_source *dwarf, struct place place,
                                  struct scratch_pool *scratch)
{
    struct unit_lookup lookup = make_lookup(dwarf, place);
    size_t left = dwarf->ahead.count - dwarf->next_ahead;
    const struct unit_lookup *next = left > 0 ? &dwarf->ahead.items[dwarf->next_ahead] : NULL;
    if (next && next->address == lookup.address && next->section == lookup.section) {
        prefetch_answers(next, left);
        dwarf->next_ahead++;
        return next->answer;
    }
    unit_batch_run(&dwarf->batch, &lookup, 1, scratch);
    return lookup.answer;
}

static bool find(struct source *source, struct answer *answer, struct scratch_pool *scratch)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    struct unit_answer found = look_up(dwarf, answer->place, scratch);
    if (answer->place.section->is_overlay)
        found = overlays_find(overlays_of(dwarf, scratch), answer->place,
                              scratch_pool_get(scratch, MAIN_WORKER));
    if (!found.tables)
        return false;
    naming_make_frames(&dwarf->cache, &found, answer->place, &answer->frames);

    const char *missing_dwo = unit_tables_missing_dwo(found.tables);
    if (missing_dwo)
        answer->reason = (struct reason){REASON_DWO_FILE_ABSENT, .file_name = missing_dwo};
    else if (found.file && found.row.line == 0)
        answer->reason.kind = REASON_LINE_ZERO;
    return true;
}

static void close_source(struct source *source)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    VEC_FREE(&dwarf->ahead);
    overlays_close(dwarf->overlays);
    unit_batch_free(&dwarf->batch);
    unit_index_close(dwarf->index);
    unit_cache_close(&dwarf->cache);
    free(dwarf);
}

struct source *dwarf_source_open(struct debug_info *info, struct symbols *symbols)
{
    static const struct source_methods methods = {look_ahead, find, close_source};
    struct dwarf_source *dwarf = memory_zeroed(1, sizeof *dwarf);
    dwarf->source.methods = &methods;
    unit_cache_open(&dwarf->cache, info, symbols);
    dwarf->index = unit_index_open(&dwarf->cache);
    unit_batch_init(&dwarf->batch, &dwarf->cache, dwarf->index);
    return &dwarf->source;
}

struct unit_cache *dwarf_source_units(struct source *source)
{
    return &((struct dwarf_source *)source)->cache;
}

bool dwarf_source_claims(struct source *source, struct place place, struct scratch_pool *scratch)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    uint64_t address = make_lookup(dwarf, place).address;
    for (enum tier tier = 0; tier <= TIER_LINES; tier++) {
        unit_index_build(dwarf->index, tier, scratch, false);
        if (unit_index_find(dwarf->index, tier, address) != NO_UNIT)
            return true;
    }
    return false;
}

static void visit_ordinary_rows(struct dwarf_source *dwarf, place_visitor *visit, void *context)
{
    keyed_vec rows = {0};
    struct scratch_pool scratch = {0};
    unit_index_list_rows(dwarf->index, &scratch, &rows);
    scratch_pool_free(&scratch);
    rows.count = sort_keyed_unique(rows.items, rows.count);

    const struct object *object = dwarf->cache.info->object;
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t address = rows.items[i].key;
        const struct section *section = object_code_section(object, address);
        if (section && !section->is_overlay)
            visit(context,
                  (struct place){section, address - object_dwarf_address(object, section)});
    }
    VEC_FREE(&rows);
}

static void visit_overlay_rows(struct dwarf_source *dwarf, place_visitor *visit, void *context)
{
    keyed_vec rows = {0};
    struct scratch_pool scratch = {0};
    overlays_list_rows(overlays_of(dwarf, &scratch), &rows);
    scratch_pool_free(&scratch);
    rows.count = sort_keyed_unique(rows.items, rows.count);

    for (size_t i = 0; i < rows.count; i++) {
        const struct section *section =
            &dwarf->cache.info->object->layout.sections[rows.items[i].value];
        visit(context, (struct place){section, rows.items[i].key - section->linear});
    }
    VEC_FREE(&rows);
}

void dwarf_source_visit_rows(struct source *source, place_visitor *visit, void *context)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    visit_ordinary_rows(dwarf, visit, context);
    if (dwarf->cache.info->object->overlays.count > 0)
        visit_overlay_rows(dwarf, visit, context);
}
