#include "source/dwarf/read_ahead.h"

#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/vec.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"
#include "symbols/symbols.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

enum { UNITS_PER_WAIT = 4, CREDIT_LIMIT = 32 };

struct read_ahead {
    const struct unit_cache *cache;
    VEC(struct unit_tables *) units;
    struct helper helper;
    size_t credit; /* in units */
};

/* Waits for credit to read one unit. Returns false if the thread must exit. */
static bool take_credit(struct read_ahead *ahead)
{
    pthread_mutex_lock(&ahead->helper.lock);
    while (ahead->credit == 0 && helper_sleep(&ahead->helper, NO_DEADLINE))
        continue;
    bool goes_on = !ahead->helper.is_finishing;
    ahead->credit -= goes_on;
    pthread_mutex_unlock(&ahead->helper.lock);
    return goes_on;
}

static void run(void *context)
{
    struct read_ahead *ahead = context;
    struct scratch scratch = {.worker = BACKGROUND_WORKER};
    symbols_index_addresses(ahead->cache->symbols);
    for (size_t i = 0; i < ahead->units.count; i++) {
        struct unit_tables *tables = ahead->units.items[i];
        if (unit_tables_are_prepared(tables))
            continue;
        if (!take_credit(ahead))
            break;
        /* Skip skeletons: their .dwo file would be opened, or reported missing, though no query
         * needs it. */
        const struct unit *unit = unit_at(&ahead->cache->files->main, tables->offset, &scratch);
        if (unit && !unit->dwo_name)
            unit_tables_prepare(tables, ahead->cache, &scratch);
    }
    scratch_free(&scratch);
}

struct read_ahead *read_ahead_open(struct unit_cache *cache, const struct unit_index *index)
{
    if (parallel_worker_count() == 1)
        return NULL;
    struct read_ahead *ahead = memory_zeroed(1, sizeof *ahead);
    ahead->cache = cache;
    symbols_expect(cache->symbols, SIZE_MAX);
    keyed_vec units = unit_index_list_units(index);
    for (size_t i = 0; i < units.count; i++)
        VEC_PUSH(&ahead->units) = unit_cache_get(cache, units.items[i].key);
    VEC_FREE(&units);
    if (helper_start(&ahead->helper, HELPER_SPARE_PROCESSOR, run, ahead))
        return ahead;
    read_ahead_close(ahead);
    return NULL;
}

void read_ahead_close(struct read_ahead *ahead)
{
    if (!ahead)
        return;
    helper_finish(&ahead->helper);
    VEC_FREE(&ahead->units);
    free(ahead);
}

void read_ahead_note_wait(struct read_ahead *ahead)
{
    pthread_mutex_lock(&ahead->helper.lock);
    ahead->credit = MIN(ahead->credit + UNITS_PER_WAIT, CREDIT_LIMIT);
    pthread_cond_signal(&ahead->helper.woken);
    pthread_mutex_unlock(&ahead->helper.lock);
}
