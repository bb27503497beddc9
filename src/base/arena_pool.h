/* An arena for each worker, so that threads can build tables for one owner without a lock. What
 * any of them allocates lasts until the pool is freed. Zero is an empty pool. */
#ifndef BASE_ARENA_POOL_H
#define BASE_ARENA_POOL_H

#include "base/arena.h"
#include "base/parallel.h"

#include <stddef.h>

struct arena_pool {
    struct {
        struct arena arena;
        char padding[64]; /* keeps two workers' arenas out of one cache line */
    } by_worker[PARALLEL_MAX_WORKERS];
};

static inline struct arena *arena_pool_get(struct arena_pool *pool, size_t worker)
{
    return &pool->by_worker[worker].arena;
}

static inline void arena_pool_free(struct arena_pool *pool)
{
    for (size_t worker = 0; worker < PARALLEL_MAX_WORKERS; worker++)
        arena_free(arena_pool_get(pool, worker));
}

#endif
