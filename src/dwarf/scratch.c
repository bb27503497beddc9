#include "dwarf/scratch.h"

#include "base/memory.h"

#include <stdlib.h>

void scratch_free(struct scratch *scratch)
{
    span_builder_free(&scratch->spans);
    VEC_FREE(&scratch->abbrevs);
    VEC_FREE(&scratch->steps);
    VEC_FREE(&scratch->abbrev_codes);
    VEC_FREE(&scratch->ranges);
    VEC_FREE(&scratch->path_entries);
    VEC_FREE(&scratch->checksums);
    VEC_FREE(&scratch->line_marks);
    free(scratch->line_skip_table);
    VEC_FREE(&scratch->sequences);
    VEC_FREE(&scratch->functions);
    VEC_FREE(&scratch->variables);
    VEC_FREE(&scratch->scopes);
    VEC_FREE(&scratch->enclosing_scopes);
    VEC_FREE(&scratch->return_addresses);
}

struct scratch *scratch_pool_get(struct scratch_pool *pool, size_t worker)
{
    if (!pool->by_worker[worker]) {
        pool->by_worker[worker] = memory_zeroed(1, sizeof(struct scratch));
        pool->by_worker[worker]->worker = worker;
    }
    return pool->by_worker[worker];
}

void scratch_pool_free(struct scratch_pool *pool)
{
    for (size_t worker = 0; worker < PARALLEL_MAX_WORKERS; worker++) {
        if (pool->by_worker[worker])
            scratch_free(pool->by_worker[worker]);
        free(pool->by_worker[worker]);
    }
    *pool = (struct scratch_pool){0};
}
