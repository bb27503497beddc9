/* Chooses the file of a tree that is meant by a build ID, a path or a kernel release. */
#ifndef LOCATE_TREE_CHOICE_H
#define LOCATE_TREE_CHOICE_H

#include "locate/file_tree.h"

struct tree_choice {
    const struct tree_file *file;     /* the best copy, with its identity read, or NULL */
    const struct tree_file *tied;     /* another build that fits as well, so neither will do */
    const struct tree_file *rejected; /* one with the right name, but of another build */
};

/* `path` may be NULL. It only says which files to look at first. */
struct tree_choice tree_choose_by_id(struct file_tree *tree, const char *build_id,
                                     const char *path);

/* Chooses the build whose path has the longest end in common with `path`. */
struct tree_choice tree_choose_by_path(struct file_tree *tree, const char *path);

/* For a kernel or its module. The release may be NULL. */
struct tree_choice tree_choose_by_release(struct file_tree *tree, const char *name,
                                          const char *release);

#endif
