#include "resolve/preload.h"

#include "base/sort.h"
#include "base/span_map.h"
#include "base/threads.h"
#include "base/vec.h"
#include "dwarf/file.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A smaller .debug_info is read before a thread could start. */
enum { THREADED_SIZE = 1 << 18 };

/* A unit, and the members [first, end) of by_unit. */
struct unit_claims {
    struct unit_tables *tables;
    size_t first, end;
};

struct preload_job {
    struct unit_cache *cache;
    const struct unit_index *index;
    enum tier tier;
    keyed_vec by_unit; /* the start of each of the tier's claims, under its unit's offset */
    VEC(struct unit_claims) units;
    struct progress *progress;
    struct scratch_pool *scratch;
};

static uint64_t info_size(const struct unit_cache *cache)
{
    return cache->info->dwarf.sections[DEBUG_INFO]->size;
}

static void group_claims(struct preload_job *job)
{
    unit_index_list_claims(job->index, job->tier, &job->by_unit);
    const struct keyed *claims = job->by_unit.items;
    sort_keyed(job->by_unit.items, job->by_unit.count);
    for (size_t i = 0; i < job->by_unit.count; i++) {
        if (i == 0 || claims[i].key != claims[i - 1].key)
            VEC_PUSH(&job->units) =
                (struct unit_claims){unit_cache_get(job->cache, claims[i].key), i, i};
        VEC_LAST(&job->units).end++;
    }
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

static bool is_claimed_earlier(const struct preload_job *job, uint64_t address, uint64_t *reach)
{
    for (enum tier tier = 0; tier < job->tier; tier++) {
        unit_index_limit(job->index, tier, address, reach);
        if (unit_index_find(job->index, tier, address) != NO_UNIT)
            return true;
    }
    return false;
}

static void preload_claim(const struct preload_job *job, struct unit_tables *tables,
                          uint64_t address, struct scratch *scratch)
{
    uint64_t left = UINT64_MAX - address;
    unit_index_limit(job->index, job->tier, address, &left);
    for (uint64_t reach; left > 0; address += reach, left -= reach) {
        reach = left;
        if (is_claimed_earlier(job, address, &reach))
            continue;
        struct unit_choice choice =
            unit_tables_choose(tables, job->cache, address, &reach, scratch);
        if (choice.function)
            name_scopes(job->cache, choice, address, address + reach, scratch);
    }
}

static void preload_unit(void *context, size_t position, size_t worker)
{
    const struct preload_job *job = context;
    struct unit_claims unit = job->units.items[position];
    for (size_t i = unit.first; i < unit.end; i++)
        preload_claim(job, unit.tables, job->by_unit.items[i].value,
                      scratch_pool_get(job->scratch, worker));
    if (worker == MAIN_WORKER)
        progress_report(job->progress, unit.tables->offset, info_size(job->cache));
}

/* The last tier is costly and seldom asked, so it is left until it is. */
void preload_units(struct unit_cache *cache, struct unit_index *index, struct progress *progress,
                   struct scratch_pool *scratch)
{
    for (enum tier tier = 0; tier < TIER_HIDDEN; tier++) {
        unit_index_build(index, tier, scratch, false);
        struct preload_job job = {
            .cache = cache, .index = index, .tier = tier, .progress = progress, .scratch = scratch};
        group_claims(&job);
        parallel_for(job.units.count, info_size(cache) >= THREADED_SIZE, preload_unit, &job);
        VEC_FREE(&job.by_unit);
        VEC_FREE(&job.units);
    }
}
