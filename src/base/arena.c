#include "base/arena.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Under AddressSanitizer, memory that is not handed out yet is poisoned. */
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size)
#define ASAN_UNPOISON_MEMORY_REGION(start, size)
#endif

enum {
    ALIGNMENT = 8,
    FIRST_CHUNK_SIZE = 4 << 10,
    MAPPED_CHUNK_SIZE = 64 << 10,
    LARGEST_CHUNK_SIZE = 4 * HUGE_PAGE_SIZE,
};

struct arena_chunk {
    struct arena_chunk *previous;
    size_t size;
};

/* Chunks grow, so that a short run touches few pages and a long one gets huge pages. */
static void add_chunk(struct arena *arena, size_t needed)
{
    size_t size = arena->chunks ? 4 * arena->chunks->size : FIRST_CHUNK_SIZE;
    if (size > LARGEST_CHUNK_SIZE)
        size = LARGEST_CHUNK_SIZE;
    if (size < needed + sizeof(struct arena_chunk))
        size = needed + sizeof(struct arena_chunk);

    struct arena_chunk *chunk =
        size < MAPPED_CHUNK_SIZE ? memory_zeroed(size, 1) : pages_reserve(size);
    *chunk = (struct arena_chunk){arena->chunks, size};
    *arena = (struct arena){chunk, (char *)(chunk + 1), size - sizeof *chunk};
    ASAN_POISON_MEMORY_REGION(arena->next, arena->room);
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        memory_exhausted();
    size_t padded = (bytes + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (padded >= arena->room)
        add_chunk(arena, padded);

    char *block = arena->next;
    arena->next += padded;
    arena->room -= padded;
    ASAN_UNPOISON_MEMORY_REGION(block, bytes);
    return block;
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = arena_alloc(arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

char *arena_copy_string(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text) + 1, 1);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        memory_exhausted();

    char *text = arena_alloc(arena, (size_t)length + 1, 1);
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

char *arena_join_path(struct arena *arena, const char *first, const char *second, const char *third)
{
    const char *parts[] = {first, second, third};
    size_t size = 1;
    for (size_t i = 0; i < 3; i++)
        size += parts[i] ? strlen(parts[i]) + 1 : 0;

    char *path = arena_alloc(arena, size, 1);
    char *end = NULL;
    for (size_t i = 0; i < 3; i++)
        if (parts[i])
            end = stpcpy(end ? stpcpy(end, "/") : path, parts[i]);
    return path;
}

size_t arena_size(const struct arena *arena)
{
    size_t size = 0;
    for (const struct arena_chunk *chunk = arena->chunks; chunk; chunk = chunk->previous)
        size += chunk->size;
    return size - arena->room;
}

void arena_reset(struct arena *arena)
{
    struct arena_chunk *kept = arena->chunks;
    if (!kept)
        return;
    arena_free(&(struct arena){.chunks = kept->previous});
    kept->previous = NULL;
    char *start = (char *)(kept + 1);
    ASAN_UNPOISON_MEMORY_REGION(kept, kept->size);
    memset(start, 0, (size_t)(arena->next - start));
    *arena = (struct arena){kept, start, kept->size - sizeof *kept};
    ASAN_POISON_MEMORY_REGION(arena->next, arena->room);
}

void arena_free(struct arena *arena)
{
    while (arena->chunks) {
        struct arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->previous;
        ASAN_UNPOISON_MEMORY_REGION(chunk, chunk->size);
        if (chunk->size < MAPPED_CHUNK_SIZE)
            free(chunk);
        else
            pages_release(chunk, chunk->size);
    }
    *arena = (struct arena){0};
}
