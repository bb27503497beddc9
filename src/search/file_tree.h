/* An index of the files below some directories. They are walked at the first look-up, and a file is
 * opened only when a look-up needs its contents. One thread may use a tree at a time. */
#ifndef SEARCH_FILE_TREE_H
#define SEARCH_FILE_TREE_H

#include "base/log.h"
#include "changes/stamps.h"
#include "search/file_identity.h"
#include "search/guard.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The limits apply to each top directory. Links to files are followed; links to directories are
 * not. */
enum { TREE_DEPTH_LIMIT = 64, TREE_ENTRY_LIMIT = 2000000 };

struct tree_file {
    const char *path;
    const char *stem;                     /* See file_name_stem. */
    const char *build_id, *all_ids;       /* NULL until they are read; see object_peek_build_id */
    const struct file_identity *identity; /* Use file_tree_identity. */
    uint64_t stamp;                       /* by probe_status, once it is stamped */
    bool is_stamped, is_link, is_forbidden;
};

/* In the order of their paths. */
struct tree_files {
    struct tree_file *const *items;
    size_t count;
};

struct file_tree;

/* All that the options point to must outlive the tree. */
struct tree_options {
    const char *const *directories;
    size_t directory_count;
    size_t entry_limit;
    const struct file_guard *guard; /* or NULL */
    const struct log_sink *log;
    struct pacer *pacer;
};

struct file_tree *file_tree_create(struct tree_options options);

/* Accepts NULL. */
void file_tree_free(struct file_tree *tree);

/* Returns the files that have the same stem as `path`. */
struct tree_files file_tree_named(struct file_tree *tree, const char *path);

/* Returns the files whose stem agrees with this one up to its first dot, ignoring case. */
struct tree_files file_tree_named_like(struct file_tree *tree, const char *stem);

/* Returns the files that are named after a build ID, as they are in a .build-id directory. */
struct tree_files file_tree_named_after_id(struct file_tree *tree, const char *build_id);

/* Returns the files with a build ID, whatever they are called. The first call looks into every
 * file, but a compressed one counts only once its identity has been read. The result lasts until
 * the next call. */
struct tree_files file_tree_with_id(struct file_tree *tree, const char *build_id);

/* Reads the identities of all compressed binaries, which is slow. */
void file_tree_unpack_all(struct file_tree *tree);

const struct file_identity *file_tree_identity(struct file_tree *tree, struct tree_file *file);

/* Looks for changes on the disk if that is due, but never starts the first walk. A change
 * invalidates all that the tree has returned. */
void file_tree_refresh(struct file_tree *tree, enum urgency urgency);

/* Each probe's context is a tree, which it refreshes. Only probe_tree needs it to be non-NULL. */
extern const struct probe probe_tree;      /* how often the tree has been found changed */
extern const struct probe probe_tree_name; /* the files of file_tree_named */
extern const struct probe probe_tree_id;   /* the files of file_tree_with_id */

#endif
