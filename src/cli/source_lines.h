/* The source text around a frame, where its file is on this machine. */
#ifndef CLI_SOURCE_LINES_H
#define CLI_SOURCE_LINES_H

#include "base/vec.h"

#include <stddef.h>
#include <stdint.h>

enum { CONTEXT_LINE_LIMIT = 1000, SOURCE_SIZE_LIMIT = 64 << 20, SOURCE_CACHE_SLOTS = 64 };

struct source_line {
    uint32_t number;
    const char *text; /* without its ending */
};

/* Keeps some of the files that it has read. Zero is empty. */
struct source_cache {
    struct source_file *files[SOURCE_CACHE_SLOTS];
    size_t size;
    VEC(struct source_line) found;
};

struct source_excerpt {
    const struct source_line *lines; /* They last until the next call. */
    size_t count;
};

/* Returns a line and up to `radius` on each side. It is empty unless the path is a regular file
 * within the limit, and has that line. */
struct source_excerpt source_cache_excerpt(struct source_cache *cache, const char *path,
                                           uint32_t line, unsigned radius);
void source_cache_free(struct source_cache *cache);

#endif
