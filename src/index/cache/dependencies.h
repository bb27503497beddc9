/* What the searches for one binary's files saw of the world, kept so that another process can tell
 * whether they would end the same way now. docs/index-format.md specifies the records. */
#ifndef INDEX_CACHE_DEPENDENCIES_H
#define INDEX_CACHE_DEPENDENCIES_H

#include "base/bytes.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "locate/file_search.h"
#include "locate/file_tree.h"

#include <pthread.h>

/* Searches record into it through its observer. If a file is so new that a further change could
 * leave its times as they are, that waits. */
struct dependencies {
    struct search_observer observer;
    struct file_tree *tree; /* or NULL */
    byte_vec records;

    struct hash_index known;
    pthread_mutex_t lock;
};

void dependencies_init(struct dependencies *dependencies, struct file_tree *tree);
void dependencies_free(struct dependencies *dependencies);

/* Returns the subject of the first record that no longer holds, or NULL if all do. A record that
 * cannot be read has the subject "". */
const char *dependencies_find_change(struct cursor records, struct file_tree *tree);

#endif
