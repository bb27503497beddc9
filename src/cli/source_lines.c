#include "cli/source_lines.h"

#include "base/arena.h"
#include "base/memory.h"
#include "cli/input.h"

#include <fcntl.h>
#include <hashtab.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

struct source_file {
    struct arena arena;
    const char *path;
    size_t size;
    VEC(const char *) lines;
};

/* The path comes from the binary, and opening a device or a FIFO can block or have effects. */
static char *read_regular_file(const char *path, size_t *size, struct arena *arena)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
        status.st_size > SOURCE_SIZE_LIMIT)
        return NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return NULL;
    char *text = arena_alloc(arena, (size_t)status.st_size + 1, 1);
    ssize_t length = read(descriptor, text, (size_t)status.st_size);
    close(descriptor);
    *size = (size_t)MAX(length, 0);
    return text;
}

static struct source_file *read_source(const char *path)
{
    struct source_file *file = memory_zeroed(1, sizeof *file);
    file->path = arena_copy_string(&file->arena, path);
    char *text = read_regular_file(path, &file->size, &file->arena);
    if (!text)
        return file;
    const char *end = text + file->size;
    for (char *line = skip_byte_order_mark(text); line < end;) {
        char *newline = memchr(line, '\n', (size_t)(end - line));
        size_t length = (size_t)((newline ? newline : end) - line);
        line[length - (length > 0 && line[length - 1] == '\r')] = '\0';
        VEC_PUSH(&file->lines) = line;
        line += length + 1;
    }
    return file;
}

static void drop(struct source_cache *cache, size_t slot)
{
    struct source_file *file = cache->files[slot];
    if (!file)
        return;
    cache->size -= file->size;
    cache->files[slot] = NULL;
    VEC_FREE(&file->lines);
    arena_free(&file->arena);
    free(file);
}

static const struct source_file *get_source(struct source_cache *cache, const char *path)
{
    size_t slot = htab_hash_string(path) % SOURCE_CACHE_SLOTS;
    if (cache->files[slot] && strcmp(cache->files[slot]->path, path) == 0)
        return cache->files[slot];
    drop(cache, slot);
    for (size_t other = 0; cache->size > SOURCE_SIZE_LIMIT; other++)
        drop(cache, other);
    cache->files[slot] = read_source(path);
    cache->size += cache->files[slot]->size;
    return cache->files[slot];
}

struct source_excerpt source_cache_excerpt(struct source_cache *cache, const char *path,
                                           uint32_t line, unsigned radius)
{
    if (!path || line == 0)
        return (struct source_excerpt){0};
    const struct source_file *file = get_source(cache, path);
    cache->found.count = 0;
    if (line <= file->lines.count)
        for (uint32_t number = line - MIN(radius, line - 1);
             number <= MIN(line + radius, file->lines.count); number++)
            VEC_PUSH(&cache->found) = (struct source_line){number, file->lines.items[number - 1]};
    return (struct source_excerpt){cache->found.items, cache->found.count};
}

void source_cache_free(struct source_cache *cache)
{
    for (size_t slot = 0; slot < SOURCE_CACHE_SLOTS; slot++)
        drop(cache, slot);
    VEC_FREE(&cache->found);
}
