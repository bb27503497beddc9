/* A record of the files and directories that searches looked at, kept to tell later whether they
 * would still end the same way. docs/index-format.md specifies the records. */
#ifndef LOCATE_DEPENDENCIES_H
#define LOCATE_DEPENDENCIES_H

#include "base/arena.h"
#include "base/bytes.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "locate/file_search.h"
#include "locate/file_tree.h"

#include <pthread.h>
#include <stdint.h>

enum dependency_use {
    FOR_THIS_PROCESS,
    /* Nothing else watches the files meanwhile, so the records also describe their contents. If a
     * file is so new that a further change could leave its times as they are, recording waits. */
    FOR_LATER_PROCESSES,
};

/* To have a search recorded, put `observer` in its options. */
struct dependencies {
    struct search_observer observer;
    struct file_tree *tree; /* or NULL */
    enum dependency_use use;
    byte_vec records;
    uint64_t since; /* by clock_nanoseconds */

    struct hash_index known; /* of the records, so that none is added twice */
    pthread_mutex_t lock;
};

/* Returns the names in a path's directory that differ from its last part at most in case. The list
 * ends in NULL. */
const char *const *list_spellings(const char *path, struct arena *arena);

void dependencies_init(struct dependencies *dependencies, struct file_tree *tree,
                       enum dependency_use use);
void dependencies_free(struct dependencies *dependencies);

/* Returns the subject of the first record that no longer holds, or NULL if all do. Returns "" if a
 * record cannot be read, or if a search failed for a passing reason and is worth repeating. */
const char *dependencies_find_change(const struct dependencies *dependencies);

/* The same for the records of an earlier process. */
const char *dependencies_find_change_in(struct cursor records, struct file_tree *tree);

#endif
