#include "demangle/cache.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/threads.h"
#include "demangle/demangle.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

enum { LEAST_BUCKET_BITS = 6 };

struct entry {
    const char *mangled, *text;
    struct entry *next;
};

/* An entry never changes once it is in a bucket, so readers need no lock. */
typedef _Atomic(struct entry *) bucket;

struct demangle_cache {
    char leading_char;
    struct demangler demangler;
    bucket *buckets;
    unsigned bucket_bits;
    struct arena_pool arenas;
    atomic_size_t count;
};

struct demangle_cache *demangle_cache_create(char leading_char, struct demangler demangler)
{
    struct demangle_cache *cache = memory_zeroed(1, sizeof *cache);
    cache->leading_char = leading_char;
    cache->demangler = demangler;
    cache->bucket_bits = LEAST_BUCKET_BITS;
    cache->buckets = memory_zeroed(1 << LEAST_BUCKET_BITS, sizeof(bucket));
    return cache;
}

void demangle_cache_free(struct demangle_cache *cache)
{
    if (!cache)
        return;
    arena_pool_free(&cache->arenas);
    free(cache->buckets);
    free(cache);
}

/* Fibonacci hashing. */
static bucket *bucket_of(const struct demangle_cache *cache, const char *name)
{
    return &cache->buckets[(uintptr_t)name * UINT64_C(0x9e3779b97f4a7c15) >>
                           (64 - cache->bucket_bits)];
}

static void insert(struct demangle_cache *cache, struct entry *entry)
{
    bucket *head = bucket_of(cache, entry->mangled);
    entry->next = atomic_load(head);
    while (!atomic_compare_exchange_weak(head, &entry->next, entry))
        continue;
}

void demangle_cache_expect(struct demangle_cache *cache, size_t count)
{
    size_t old_size = (size_t)1 << cache->bucket_bits, wanted = cache->count + count;
    if (wanted <= old_size)
        return;
    while (((size_t)1 << cache->bucket_bits) < wanted)
        cache->bucket_bits++;
    bucket *old = cache->buckets;
    cache->buckets = memory_zeroed((size_t)1 << cache->bucket_bits, sizeof(bucket));
    for (size_t i = 0; i < old_size; i++) {
        for (struct entry *entry = old[i], *next; entry; entry = next) {
            next = entry->next;
            insert(cache, entry);
        }
    }
    free(old);
}

const char *demangle_cache_get(struct demangle_cache *cache, const char *name, size_t worker)
{
    if (!demangle_may_change(name, cache->leading_char, cache->demangler))
        return name;
    for (const struct entry *entry = *bucket_of(cache, name); entry; entry = entry->next)
        if (entry->mangled == name)
            return entry->text;
    if (worker != MAIN_WORKER && demangle_needs_large_stack(name, cache->demangler))
        return NULL;

    /* If two workers get here, both entries are right. */
    struct arena *arena = arena_pool_get(&cache->arenas, worker);
    struct entry *entry = ARENA_NEW(arena, struct entry);
    const char *text = demangle_name(name, cache->leading_char, cache->demangler, arena);
    *entry = (struct entry){name, .text = text ? text : name};
    insert(cache, entry);
    cache->count++;
    return entry->text;
}
