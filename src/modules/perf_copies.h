/* perf record keeps each file that it has sampled, as ~/.debug/PATH/BUILD-ID/elf. */
#ifndef MODULES_PERF_COPIES_H
#define MODULES_PERF_COPIES_H

#include "base/arena.h"

#include <stddef.h>
#include <time.h>

enum { PERF_COPY_LIMIT = 8 };

struct perf_copies {
    struct perf_copy {
        const char *path, *build_id;
        struct timespec made;
    } items[PERF_COPY_LIMIT + 1];
    size_t count;
};

/* Returns the latest copies of the file at a path, the newest first. */
struct perf_copies perf_copies_list(const char *path, struct arena *arena);

#endif
