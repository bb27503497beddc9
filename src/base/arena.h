/* A bump allocator for tables that live as long as their owner. Zero is an empty arena. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/compiler.h"
#include "base/threads.h"

#include <stddef.h>
#include <string.h>

struct arena {
    struct arena_chunk *chunks;
    char *next;
    size_t room;
};

/* Returns zeroed memory, aligned for pointers and 64-bit integers. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);
char *arena_copy_string(struct arena *arena, const char *text);
/* Copies `length` bytes, and adds a NUL. */
static inline char *arena_copy_text(struct arena *arena, const void *text, size_t length)
{
    return memcpy(arena_alloc(arena, length + 1, 1), text, length);
}

static inline char *arena_copy_or_null(struct arena *arena, const char *text)
{
    return text ? arena_copy_string(arena, text) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

/* Joins with slashes those of the three parts that are not null. Nothing is normalised. */
char *arena_join_path(struct arena *arena, const char *first, const char *second,
                      const char *third);

/* Returns about how many bytes have been handed out. */
size_t arena_size(const struct arena *arena);

/* Frees all allocations, but keeps the latest chunk for reuse. */
void arena_reset(struct arena *arena);

void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_alloc((arena), 1, sizeof(type)))

/* An arena for each worker, so that threads can build tables for one owner without a lock. What
 * any of them allocates lasts until the pool is freed. Zero is an empty pool. */
struct arena_pool {
    struct {
        struct arena arena;
        char padding[64]; /* keeps two workers' arenas out of one cache line */
    } by_worker[BACKGROUND_WORKER + 1];
};

static inline struct arena *arena_pool_get(struct arena_pool *pool, size_t worker)
{
    return &pool->by_worker[worker].arena;
}

static inline void arena_pool_free(struct arena_pool *pool)
{
    for (size_t worker = 0; worker <= BACKGROUND_WORKER; worker++)
        arena_free(arena_pool_get(pool, worker));
}

#endif
