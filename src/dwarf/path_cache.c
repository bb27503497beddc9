#include "dwarf/path_cache.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/threads.h"
#include "dwarf/file.h"
#include "dwarf/lines.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

struct path_cache {
    pthread_mutex_t lock;
    struct table by_unit;
};

struct unit_paths {
    uint64_t unit;
    struct once read;
    struct path_table paths;
};

struct path_cache *path_cache_open(void)
{
    struct path_cache *cache = memory_zeroed(1, sizeof *cache);
    pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

void path_cache_close(struct path_cache *cache)
{
    pthread_mutex_destroy(&cache->lock);
    table_free(&cache->by_unit);
    free(cache);
}

const struct path_table *path_cache_get(struct path_cache *cache, const struct unit *unit,
                                        struct scratch *scratch)
{
    if (unit->skeleton)
        unit = unit->skeleton;
    pthread_mutex_lock(&cache->lock);
    struct unit_paths *known = table_intern(&cache->by_unit, (uintptr_t)unit,
                                            dwarf_arena(unit->file, scratch), sizeof *known);
    pthread_mutex_unlock(&cache->lock);
    if (once_begin(&known->read)) {
        lines_read_paths(&known->paths, unit, scratch);
        once_end(&known->read);
    }
    return &known->paths;
}
