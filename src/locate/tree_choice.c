#include "locate/tree_choice.h"

#include "base/arena.h"
#include "base/image.h"
#include "locate/file_identity.h"
#include "locate/file_names.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

static void keep_better_copy(struct tree_choice *choice, const struct tree_file *file)
{
    if (!choice->file ||
        file_identity_rank(file->identity) > file_identity_rank(choice->file->identity))
        choice->file = file;
}

static void consider_by_id(struct file_tree *tree, struct tree_files files, const char *build_id,
                           struct tree_choice *choice)
{
    for (size_t i = 0; i < files.count; i++) {
        const struct file_identity *identity = file_tree_identity(tree, files.items[i]);
        if (identity->build_id && strcmp(identity->build_id, build_id) == 0)
            keep_better_copy(choice, files.items[i]);
        else if (identity->is_binary && !choice->rejected)
            choice->rejected = files.items[i];
    }
}

static bool has_binary(const struct tree_choice *choice)
{
    return choice->file && file_identity_stands_alone(choice->file->identity);
}

struct tree_choice tree_choose_by_id(struct file_tree *tree, const char *build_id, const char *path)
{
    struct tree_choice choice = {0};
    if (path)
        consider_by_id(tree, file_tree_named(tree, path), build_id, &choice);
    if (!has_binary(&choice))
        consider_by_id(tree, file_tree_named_after_id(tree, build_id), build_id, &choice);
    if (!has_binary(&choice))
        consider_by_id(tree, file_tree_with_id(tree, build_id), build_id, &choice);
    if (!choice.file && !path) {
        file_tree_unpack_all(tree);
        consider_by_id(tree, file_tree_with_id(tree, build_id), build_id, &choice);
    }
    return choice;
}

/* Says how well a file's path fits. 0 rules the file out. */
typedef size_t path_score(const char *path, const void *wanted);

/* Opens a file only if it could be the best so far, or tie with it. */
static struct tree_choice choose_build(struct file_tree *tree, struct tree_files files,
                                       path_score *score_of, const void *wanted)
{
    struct tree_choice choice = {0};
    size_t best = 0;
    for (size_t i = 0; i < files.count; i++) {
        struct tree_file *file = files.items[i];
        size_t score = score_of(file->path, wanted);
        if (score == 0 && !choice.rejected)
            choice.rejected = file;
        if (score == 0 || score < best || !file_tree_identity(tree, file)->is_binary)
            continue;
        if (!choice.file || score > best)
            choice = (struct tree_choice){.file = file};
        else if (file_identity_same_build(choice.file->identity, file->identity))
            keep_better_copy(&choice, file);
        else if (!choice.tied)
            choice.tied = file;
        best = score;
    }
    return choice;
}

/* The path tells the build, and then any copy of that build will do. */
static struct tree_choice choose(struct file_tree *tree, const char *name, path_score *score_of,
                                 const void *wanted)
{
    struct tree_files files = file_tree_named(tree, name);
    struct tree_choice choice = choose_build(tree, files, score_of, wanted);
    if (!choice.file || choice.tied)
        return choice;
    const struct file_identity *build = choice.file->identity;
    for (size_t i = 0; i < files.count; i++) {
        struct tree_file *file = files.items[i];
        if (has_binary(&choice) && choice.file->identity->has_dwarf &&
            !file_name_is_index(file->path))
            continue;
        if (score_of(file->path, wanted) > 0 && file_tree_identity(tree, file)->is_binary &&
            file_identity_same_build(build, file->identity))
            keep_better_copy(&choice, file);
    }
    /* Unlike a stripped binary, such an index will not look for its debug file. */
    const struct file_identity *best = choice.file->identity;
    if (best->has_answers && !best->has_dwarf && best->build_id)
        consider_by_id(tree, file_tree_with_id(tree, best->build_id), best->build_id, &choice);
    return choice;
}

struct wanted_path {
    const char *path;
    bool exists;
    struct stat status;
};

static size_t score_by_path(const char *path, const void *context)
{
    const struct wanted_path *wanted = context;
    struct stat status;
    if (wanted->exists && stat(path, &status) == 0 && is_same_file(&status, &wanted->status))
        return SIZE_MAX; /* the very file, however its path is spelt */
    return 1 + file_name_shared_directories(path, wanted->path);
}

static size_t score_by_release(const char *path, const void *release)
{
    return release ? file_name_match_release(path, release) : RELEASE_NOT_NAMED;
}

/* A path that names a kernel by its release means that release only. */
struct tree_choice tree_choose_by_path(struct file_tree *tree, const char *path)
{
    struct arena arena = {0};
    const char *release = file_name_kernel_release(path, &arena);
    struct wanted_path wanted = {.path = path};
    wanted.exists = stat(path, &wanted.status) == 0;
    struct tree_choice choice = release ? tree_choose_by_release(tree, path, release)
                                        : choose(tree, path, score_by_path, &wanted);
    arena_free(&arena);
    return choice;
}

struct tree_choice tree_choose_by_release(struct file_tree *tree, const char *name,
                                          const char *release)
{
    return choose(tree, name, score_by_release, release);
}
