/* What the searches for one binary's files saw of the world, kept so that another process can tell
 * whether they would end the same way now. docs/index-format.md specifies the records. */
#ifndef LOCATE_DEPENDENCIES_H
#define LOCATE_DEPENDENCIES_H

#include "base/bytes.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "locate/file_tree.h"

#include <pthread.h>
#include <stdbool.h>

enum dependency_kind {
    DEPENDS_ON_FILE,      /* the file at a path, or that there is none */
    DEPENDS_ON_REAL_PATH, /* where a path's symbolic links lead */
    DEPENDS_ON_TREE_NAME, /* the files of the search tree that share a stem with a path */
    DEPENDS_ON_TREE_ID,   /* those that have a build ID */
    DEPENDENCY_KIND_COUNT,
};

struct dependencies {
    struct file_tree *tree; /* or NULL */
    byte_vec records;
    bool awaits_server; /* A file was missing that debuginfod can supply later, with no sign. */

    struct hash_index known;
    pthread_mutex_t lock;
};

void dependencies_init(struct dependencies *dependencies, struct file_tree *tree);
void dependencies_free(struct dependencies *dependencies);

/* Call it before the subject is read. If a file is so new that a further change could leave its
 * times as they are, it waits. Any thread may call it, and `dependencies` may be NULL. */
void dependencies_add(struct dependencies *dependencies, enum dependency_kind kind,
                      const char *subject);

/* Returns the subject of the first record that no longer holds, or NULL if all do. A record that
 * cannot be read has the subject "". */
const char *dependencies_find_change(struct cursor records, struct file_tree *tree);

#endif
