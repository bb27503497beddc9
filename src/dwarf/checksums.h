/* The checksums that DWARF 5 gives source files. They are keyed by the pointer to the path, not by
 * its text, as two units can mean different files by one path. Any thread may add a checksum. */
#ifndef DWARF_CHECKSUMS_H
#define DWARF_CHECKSUMS_H

#include "base/answer.h"
#include "base/arena.h"
#include "base/hash.h"
#include "base/vec.h"

#include <pthread.h>
#include <stdint.h>

struct path_checksum {
    uint64_t key;
    const char *path;
    struct source_checksum checksum;
};

struct path_checksums {
    pthread_mutex_t lock;
    struct table by_path;
    VEC(const struct path_checksum *) all;
};

void path_checksums_init(struct path_checksums *checksums);
void path_checksums_free(struct path_checksums *checksums);

/* Returns a copy of the path. Only that pointer finds the checksum again. */
const char *path_checksums_add(struct path_checksums *checksums, const char *path,
                               struct source_checksum checksum, struct arena *arena);

struct source_checksum path_checksums_find(const struct path_checksums *checksums,
                                           const char *path);

#endif
