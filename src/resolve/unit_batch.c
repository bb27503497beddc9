#include "resolve/unit_batch.h"

#include "base/threads.h"

enum { THREADED_BATCH = 64 }; /* A smaller batch does not repay starting threads. */

/* The members [first, end) of by_unit. */
struct unit_group {
    struct unit_tables *tables;
    size_t first, end;
};

struct batch_job {
    const struct unit_batch *batch;
    struct unit_lookup *lookups;
    struct scratch_pool *scratch;
};

void unit_batch_init(struct unit_batch *batch, struct unit_cache *cache, struct unit_index *index)
{
    *batch = (struct unit_batch){.cache = cache, .index = index};
}

void unit_batch_free(struct unit_batch *batch)
{
    VEC_FREE(&batch->by_unit);
    VEC_FREE(&batch->groups);
}

/* Lists the look-ups that the tier could answer, and returns false if all have their answer. In
 * order of address, neighbours read the same tables while those are in the processor's cache. */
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

static bool are_all_without_lines(const struct unit_batch *batch, struct scratch_pool *scratch)
{
    for (size_t i = 0; i < batch->by_unit.count; i++)
        if (!unit_index_rules_out_lines(batch->index, batch->by_unit.items[i].key, scratch))
            return false;
    return true;
}

/* The units come in the order of the file, which is the order in which they are inflated. */
static void group_by_unit(struct unit_batch *batch, enum tier tier)
{
    struct keyed *members = batch->by_unit.items;
    size_t count = 0;
    for (size_t i = 0; i < batch->by_unit.count; i++) {
        uint64_t unit = unit_index_find(batch->index, tier, members[i].key);
        if (unit != NO_UNIT)
            members[count++] = (struct keyed){unit, members[i].value};
    }
    sort_keyed(members, count);

    batch->groups.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || members[i].key != members[i - 1].key)
            VEC_PUSH(&batch->groups) =
                (struct unit_group){unit_cache_get(batch->cache, members[i].key), i, i};
        VEC_LAST(&batch->groups).end++;
    }
}

/* One worker has all of a unit's look-ups, so the unit's tables need no lock. */
static void answer_group(void *context, size_t index, size_t worker)
{
    const struct batch_job *job = context;
    struct unit_group group = job->batch->groups.items[index];
    const struct keyed *members = job->batch->by_unit.items;
    struct scratch *scratch = scratch_pool_get(job->scratch, worker);
    for (size_t i = group.first; i < group.end; i++) {
        if (i + 1 < group.end) /* The look-ups are in input order, so far apart. */
            __builtin_prefetch(&job->lookups[members[i + 1].value]);
        struct unit_lookup *lookup = &job->lookups[members[i].value];
        unit_tables_find(group.tables, job->batch->cache, lookup->address, &lookup->answer,
                         scratch);
    }
}

/* Many runs ask only one address, and those are usually over before a trie could be built. */
static void answer_without_trie(const struct unit_batch *batch, struct unit_lookup *lookup,
                                struct scratch *scratch)
{
    uint64_t unit = unit_index_scan_aranges(batch->index, lookup->address);
    if (unit != NO_UNIT)
        unit_tables_find(unit_cache_get(batch->cache, unit), batch->cache, lookup->address,
                         &lookup->answer, scratch);
}

void unit_batch_run(struct unit_batch *batch, struct unit_lookup *lookups, size_t count,
                    struct scratch_pool *scratch)
{
    if (!batch->has_run && count == 1 && lookups->section)
        answer_without_trie(batch, lookups, scratch_pool_get(scratch, MAIN_WORKER));
    batch->has_run = true;

    bool use_threads = count >= THREADED_BATCH;
    for (enum tier tier = 0; tier < TIER_COUNT && list_unanswered(batch, lookups, count, tier);
         tier++) {
        if (batch->by_unit.count == 0)
            continue;
        /* A large batch nearly always needs the tier, so trying to avoid it would be a loss. */
        if (tier == TIER_LINES && !use_threads && are_all_without_lines(batch, scratch))
            continue;
        unit_index_build(batch->index, tier, scratch, use_threads);
        group_by_unit(batch, tier);
        parallel_for(batch->groups.count, use_threads, answer_group,
                     &(struct batch_job){batch, lookups, scratch});
    }
}
