#include "dwarf/checksums.h"

void path_checksums_init(struct path_checksums *checksums)
{
    *checksums = (struct path_checksums){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void path_checksums_free(struct path_checksums *checksums)
{
    table_free(&checksums->by_path);
    VEC_FREE(&checksums->all);
    pthread_mutex_destroy(&checksums->lock);
}

const char *path_checksums_add(struct path_checksums *checksums, const char *path,
                               struct source_checksum checksum, struct arena *arena)
{
    const char *copy = arena_copy_string(arena, path);
    pthread_mutex_lock(&checksums->lock);
    struct path_checksum *entry =
        table_intern(&checksums->by_path, (uintptr_t)copy, arena, sizeof *entry);
    entry->path = copy;
    entry->checksum = checksum;
    VEC_PUSH(&checksums->all) = entry;
    pthread_mutex_unlock(&checksums->lock);
    return copy;
}

struct source_checksum path_checksums_find(const struct path_checksums *checksums, const char *path)
{
    const struct path_checksum *entry = table_find(&checksums->by_path, (uintptr_t)path);
    return entry ? entry->checksum : (struct source_checksum){0};
}
