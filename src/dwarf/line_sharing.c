#include "dwarf/line_sharing.h"

#include "base/arena.h"
#include "base/memory.h"

#include <hashtab.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>

static hashval_t hash_table(const void *entry)
{
    const struct shared_line_table *table = entry;
    const char *directory = table->comp_dir ? table->comp_dir : "";
    return iterative_hash(directory, strnlen(directory, PATH_MAX), (hashval_t)table->offset);
}

/* Comparing directories longer than any path could take quadratic time, so those count as equal
 * only if they are the same string. At worst a table is read again. */
static bool same_directory(const char *a, const char *b)
{
    return a == b || (a && b && strnlen(a, PATH_MAX) < PATH_MAX && strcmp(a, b) == 0);
}

static int same_table(const void *first, const void *second)
{
    const struct shared_line_table *a = first;
    const struct shared_line_table *b = second;
    return a->file == b->file && a->offset == b->offset && same_directory(a->comp_dir, b->comp_dir);
}

void line_sharing_init(struct line_sharing *sharing)
{
    pthread_mutex_init(&sharing->lock, NULL);
    sharing->records = htab_create_alloc(1, hash_table, same_table, NULL, memory_zeroed, free);
}

void line_sharing_free(struct line_sharing *sharing)
{
    htab_delete(sharing->records);
    pthread_mutex_destroy(&sharing->lock);
}

void *line_sharing_get(struct line_sharing *sharing, const struct unit *unit, size_t record_size,
                       struct scratch *scratch)
{
    struct shared_line_table key = {.file = unit->file,
                                    .offset = unit->has_lines ? unit->line_offset : UINT64_MAX,
                                    .comp_dir = unit->comp_dir};
    pthread_mutex_lock(&sharing->lock);
    void **slot = htab_find_slot(sharing->records, &key, INSERT);
    if (!*slot)
        *slot =
            memcpy(arena_alloc(dwarf_arena(unit->file, scratch), 1, record_size), &key, sizeof key);
    void *record = *slot;
    pthread_mutex_unlock(&sharing->lock);
    return record;
}
