#include "resolve/dwarf_source.h"

#include "base/answer.h"
#include "base/compiler.h"
#include "base/hash.h"
#include "base/image.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/vec.h"
#include "dwarf/scopes.h"
#include "object/object.h"
#include "resolve/naming.h"
#include "resolve/overlays.h"
#include "resolve/preload.h"
#include "resolve/unit_batch.h"
#include "resolve/unit_index.h"
#include "resolve/unit_sweep.h"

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

    /* The stretch that a walk is in, and the last place that it asked about. */
    struct unit_sweep sweep;
    struct place swept;
    uint64_t stretch_end;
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

static void set_reason(const struct unit_answer *found, struct answer *answer)
{
    const char *missing_dwo = found->tables->missing_dwo;
    if (missing_dwo)
        answer->reason = (struct reason){REASON_DWO_FILE_ABSENT, .file_name = missing_dwo};
    else if (found->file && found->row.line == 0)
        answer->reason.kind = REASON_LINE_ZERO;
}

static bool find(struct source *source, struct answer *answer, struct scratch_pool *scratch)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    struct place place = answer->place;
    struct unit_answer found = look_up(dwarf, place, scratch);
    if (place.section->is_overlay)
        unit_tables_answer(
            &dwarf->cache, overlays_choose(overlays_of(dwarf, scratch), place, &(uint64_t){1}),
            place.section->address + place.offset, &found, scratch_pool_get(scratch, MAIN_WORKER));
    if (!found.tables)
        return false;
    naming_make_frames(&dwarf->cache, &found, place, &answer->frames);
    set_reason(&found, answer);
    return true;
}

/* Asks the tiers in the order in which a batch does. */
static void start_stretch(struct dwarf_source *dwarf, struct place place, uint64_t *reach,
                          struct scratch_pool *scratch)
{
    struct unit_cache *cache = &dwarf->cache;
    struct scratch *own = scratch_pool_get(scratch, MAIN_WORKER);
    uint64_t address = make_lookup(dwarf, place).address;
    if (place.section->is_overlay) {
        struct unit_choice choice = overlays_choose(overlays_of(dwarf, scratch), place, reach);
        unit_sweep_start(&dwarf->sweep, cache, choice, address, reach, own);
        return;
    }
    dwarf->sweep.answer.tables = NULL;
    for (enum tier tier = 0; tier < TIER_COUNT && !dwarf->sweep.answer.tables; tier++) {
        if (!unit_index_may_answer(dwarf->index, tier, place.section, address))
            continue;
        unit_index_build(dwarf->index, tier, scratch, false);
        unit_index_limit(dwarf->index, tier, address, reach);
        uint64_t unit = unit_index_find(dwarf->index, tier, address);
        if (unit == NO_UNIT)
            continue;
        struct unit_tables *tables = unit_cache_get(cache, unit);
        unit_sweep_start(&dwarf->sweep, cache,
                         unit_tables_choose(tables, cache, address, reach, own), address, reach,
                         own);
    }
}

static bool find_range(struct source *source, struct answer *answer, uint64_t *reach,
                       struct scratch_pool *scratch)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    struct place place = answer->place;
    bool is_new = place.section != dwarf->swept.section || place.offset <= dwarf->swept.offset ||
                  place.offset >= dwarf->stretch_end;
    if (is_new) {
        start_stretch(dwarf, place, reach, scratch);
        dwarf->stretch_end = place.offset + *reach;
    }
    dwarf->swept = place;
    *reach = dwarf->stretch_end - place.offset;
    const struct unit_answer *found = &dwarf->sweep.answer;
    if (!found->tables)
        return false;

    const struct scope *last_scope = found->scope;
    unit_sweep_advance(&dwarf->sweep, &dwarf->cache, make_lookup(dwarf, place).address, reach,
                       scratch_pool_get(scratch, MAIN_WORKER));
    if (is_new || found->scope != last_scope)
        naming_make_frames(&dwarf->cache, found, place, &answer->frames);
    else
        naming_set_row(found, &answer->frames);
    set_reason(found, answer);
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
    static const struct source_methods methods = {look_ahead, find, find_range, close_source};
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

void dwarf_source_prepare_walk(struct source *source, struct row_set *rows,
                               struct progress *progress, struct scratch_pool *scratch)
{
    struct dwarf_source *dwarf = (struct dwarf_source *)source;
    const struct object *object = dwarf->cache.info->object;
    preload_units(&dwarf->cache, dwarf->index, progress, scratch);
    row_set_add_units(rows, object, dwarf->index, scratch);
    keyed_vec in_overlays = {0};
    if (object->overlays.count > 0)
        overlays_list_rows(overlays_of(dwarf, scratch), &in_overlays);
    for (size_t i = 0; i < in_overlays.count; i++)
        row_set_add(rows, in_overlays.items[i].key);
    VEC_FREE(&in_overlays);
    row_set_finish(rows);
}
