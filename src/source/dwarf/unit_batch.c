#include "source/dwarf/unit_batch.h"

#include "base/span_map.h"
#include "base/threads.h"
#include "dwarf/file.h"
#include "dwarf/scratch.h"
#include "format/object.h"

/* Below these sizes, the work takes less time than starting a thread. */
enum { THREADED_BATCH = 64, THREADED_UNIT_COUNT = 16, THREADED_INFO_SIZE = 1 << 18 };

/* After small batches have waited for this many units, most units will probably be needed. */
enum { MANY_WAITS = 64 };

/* Of this many addresses that no unit claims, one nearly always needs TIER_LINES. */
enum { MANY_UNCLAIMED = 256 };

/* The members [first, end) of by_unit. */
struct unit_group {
    struct unit_tables *tables;
    size_t first, end;
};

struct batch_job {
    const struct unit_batch *batch;
    struct unit_lookup *lookups;
};

void unit_batch_init(struct unit_batch *batch, struct unit_cache *cache, struct unit_index *index)
{
    *batch = (struct unit_batch){.cache = cache, .index = index};
}

void unit_batch_free(struct unit_batch *batch)
{
    read_ahead_close(batch->ahead);
    VEC_FREE(&batch->by_unit);
    VEC_FREE(&batch->groups);
}

/* Lists the look-ups that the tier could answer, and returns false if all have their answer. They
 * are sorted by address, so that neighbours read the same tables while those are in the processor's
 * cache. */
static bool list_unanswered(struct unit_batch *batch, const struct unit_lookup *lookups,
                            size_t count, enum tier tier)
{
    keyed_vec *list = &batch->by_unit;
    list->count = 0;
    VEC_RESERVE(list, count);
    bool has_any = false;
    for (size_t i = 0; i < count; i++) {
        if (lookups[i].answer.tables || !lookups[i].section)
            continue;
        has_any = true;
        if (unit_index_may_answer(batch->index, tier, lookups[i].section, lookups[i].address))
            VEC_PUSH(list) = (struct keyed){lookups[i].address, i};
    }
    sort_keyed(list->items, list->count);
    return has_any;
}

/* Replaces each address with its unit, and drops those that have none. */
static void find_units(struct unit_batch *batch, enum tier tier)
{
    struct keyed *members = batch->by_unit.items;
    size_t count = 0;
    for (size_t i = 0; i < batch->by_unit.count; i++) {
        uint64_t unit = unit_index_find(batch->index, tier, members[i].key);
        if (unit != NO_UNIT)
            members[count++] = (struct keyed){unit, members[i].value};
    }
    batch->by_unit.count = count;
}

/* Splits by_unit into one group for each unit, in the order of the file. */
static void group_by_unit(struct unit_batch *batch)
{
    struct keyed *members = batch->by_unit.items;
    size_t count = batch->by_unit.count;
    sort_keyed(members, count);
    batch->groups.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || members[i].key != members[i - 1].key)
            VEC_PUSH(&batch->groups) =
                (struct unit_group){unit_cache_get(batch->cache, members[i].key), i, i};
        VEC_LAST(&batch->groups).end++;
    }
}

static void answer_group(void *context, size_t index, size_t worker)
{
    const struct batch_job *job = context;
    struct unit_group group = job->batch->groups.items[index];
    const struct keyed *members = job->batch->by_unit.items;
    struct scratch *scratch = unit_cache_scratch(job->batch->cache, worker);
    for (size_t i = group.first; i < group.end; i++) {
        if (i + 1 < group.end) /* The look-ups are in input order, so scattered. */
            __builtin_prefetch(&job->lookups[members[i + 1].value]);
        struct unit_lookup *lookup = &job->lookups[members[i].value];
        unit_tables_find(group.tables, job->batch->cache, lookup->address, &lookup->answer,
                         scratch);
    }
}

/* Many runs ask only one address, and a linear scan is quicker than building a trie. Returns
 * true if no tier has more to say. */
static bool answer_without_trie(const struct unit_batch *batch, struct unit_lookup *lookup,
                                struct scratch *scratch)
{
    uint64_t unit = unit_index_scan_aranges(batch->index, lookup->address);
    if (unit == NO_UNIT && lookup->section->is_code)
        unit = unit_index_scan_roots(batch->index, lookup->address);
    if (unit == NO_UNIT)
        return lookup->section->is_code &&
               unit_index_rules_out_lines(
                   batch->index,
                   &(keyed_vec){.items = &(struct keyed){.key = lookup->address}, .count = 1});
    unit_tables_find(unit_cache_get(batch->cache, unit), batch->cache, lookup->address,
                     &lookup->answer, scratch);
    return lookup->answer.tables != NULL;
}

/* Counts the units that a small batch must wait for, and reads ahead once there have been many. */
static void note_waits(struct unit_batch *batch)
{
    for (size_t i = 0; i < batch->groups.count; i++) {
        if (unit_tables_are_prepared(batch->groups.items[i].tables))
            continue;
        if (++batch->wait_count == MANY_WAITS)
            batch->ahead = read_ahead_open(batch->cache, batch->index);
        if (batch->ahead)
            read_ahead_note_wait(batch->ahead);
    }
}

void unit_batch_run(struct unit_batch *batch, struct unit_lookup *lookups, size_t count)
{
    if (!batch->has_run && count == 1 && lookups->section &&
        answer_without_trie(batch, lookups, unit_cache_scratch(batch->cache, MAIN_WORKER))) {
        batch->has_run = true;
        return;
    }

    bool use_threads = count >= THREADED_BATCH;
    for (enum tier tier = 0; tier < TIER_COUNT && list_unanswered(batch, lookups, count, tier);
         tier++) {
        if (batch->by_unit.count == 0)
            continue;
        if (tier == TIER_LINES && batch->by_unit.count < MANY_UNCLAIMED &&
            batch->wait_count < MANY_WAITS &&
            unit_index_rules_out_lines(batch->index, &batch->by_unit))
            continue;
        unit_index_build(batch->index, tier, use_threads);
        find_units(batch, tier);
        group_by_unit(batch);
        if (!use_threads && batch->has_run)
            note_waits(batch);
        parallel_for(batch->groups.count, use_threads, answer_group,
                     &(struct batch_job){batch, lookups});
    }
    batch->has_run = true;
}

struct preload_job {
    const struct unit_batch *batch;
    enum tier tier;
    struct progress *progress;
};

static uint64_t info_size(const struct unit_cache *cache)
{
    return cache->files->main.sections[DEBUG_INFO]->size;
}

static void name_scopes(const struct unit_cache *cache, struct unit_choice choice, uint64_t low,
                        uint64_t high, struct scratch *scratch)
{
    unit_tables_scope(cache, choice, low, scratch);
    const struct span_map *map = &choice.function->tree->by_address;
    for (size_t i = count_up_to(map->starts, map->count, low);
         i < map->count && map->starts[i] < high; i++)
        unit_tables_scope(cache, choice, map->starts[i], scratch);
}

static bool is_claimed_earlier(const struct preload_job *job, uint64_t address,
                               uint64_t *valid_length)
{
    for (enum tier tier = 0; tier < job->tier; tier++) {
        unit_index_limit(job->batch->index, tier, address, valid_length);
        if (unit_index_find(job->batch->index, tier, address) != NO_UNIT)
            return true;
    }
    return false;
}

static void preload_claim(const struct preload_job *job, struct unit_tables *tables,
                          uint64_t address, struct scratch *scratch)
{
    uint64_t left = UINT64_MAX - address;
    unit_index_limit(job->batch->index, job->tier, address, &left);
    for (uint64_t valid_length; left > 0; address += valid_length, left -= valid_length) {
        valid_length = left;
        if (is_claimed_earlier(job, address, &valid_length))
            continue;
        struct unit_choice choice =
            unit_tables_choose(tables, job->batch->cache, address, &valid_length, scratch);
        if (choice.function)
            name_scopes(job->batch->cache, choice, address, address + valid_length, scratch);
    }
}

static void preload_unit(void *context, size_t index, size_t worker)
{
    const struct preload_job *job = context;
    const struct unit_batch *batch = job->batch;
    struct unit_group group = batch->groups.items[index];
    for (size_t i = group.first; i < group.end; i++)
        preload_claim(job, group.tables, batch->by_unit.items[i].value,
                      unit_cache_scratch(batch->cache, worker));
    if (worker == MAIN_WORKER)
        progress_report(job->progress, group.tables->offset, info_size(batch->cache));
}

/* TIER_HIDDEN is costly and seldom asked, so it is still built only on demand. */
void unit_batch_preload(struct unit_batch *batch, struct progress *progress)
{
    for (enum tier tier = 0; tier < TIER_HIDDEN; tier++) {
        unit_index_build(batch->index, tier, false);
        batch->by_unit.count = 0;
        unit_index_list_claims(batch->index, tier, &batch->by_unit);
        group_by_unit(batch);
        parallel_for(batch->groups.count, info_size(batch->cache) >= THREADED_INFO_SIZE,
                     preload_unit, &(struct preload_job){batch, tier, progress});
    }
}

struct listed_unit {
    const struct unit_tables *tables;
    bool shares_earlier_lines;
    struct row_set rows;
};

struct listing_job {
    const struct object *object;
    VEC(struct listed_unit) units;
};

static void note_unit(void *context, struct unit_tables *tables, bool shares_earlier_lines)
{
    struct listing_job *job = context;
    VEC_PUSH(&job->units) =
        (struct listed_unit){.tables = tables, .shares_earlier_lines = shares_earlier_lines};
}

static void list_unit(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct listing_job *job = context;
    struct listed_unit *unit = &job->units.items[index];
    keyed_vec addresses = {0};
    unit_tables_list_rows(unit->tables, unit->shares_earlier_lines, &addresses);
    struct row_set rows = {0};
    for (size_t i = 0; i < addresses.count; i++) {
        uint64_t address = addresses.items[i].key;
        const struct section *section = object_code_section(job->object, address);
        if (section && !section->is_overlay)
            row_set_add(&rows, section->flat_address + (address - section->dwarf_address));
    }
    unit->rows = rows;
    VEC_FREE(&addresses);
}

void unit_batch_list_rows(struct unit_batch *batch, struct row_set *rows)
{
    struct listing_job job = {.object = batch->cache->info->object};
    unit_index_visit(batch->index, note_unit, &job);
    parallel_for(job.units.count, job.units.count >= THREADED_UNIT_COUNT, list_unit, &job);
    for (size_t i = 0; i < job.units.count; i++) {
        struct row_set *own = &job.units.items[i].rows;
        for (size_t j = 0; j < own->blocks.count; j++)
            row_set_add_block(rows, own->blocks.items[j]);
        row_set_free(own);
    }
    VEC_FREE(&job.units);
}
