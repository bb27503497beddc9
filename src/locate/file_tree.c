#include "locate/file_tree.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/vec.h"
#include "format/object.h"
#include "locate/file_names.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef VEC(struct tree_file *) file_vec;
typedef VEC(const char *) path_vec;
typedef const char *file_key(const struct tree_file *file);

struct file_tree {
    const char *const *directories;
    size_t directory_count;
    const struct log_sink *log;

    bool is_walked;
    file_vec by_stem;
    struct arena names;

    bool has_ids, ids_are_sorted;
    file_vec by_id;
    struct arena contents;
};

struct file_tree *file_tree_create(const char *const *directories, size_t count,
                                   const struct log_sink *log)
{
    struct file_tree *tree = memory_zeroed(1, sizeof *tree);
    *tree = (struct file_tree){.directories = directories, .directory_count = count, .log = log};
    return tree;
}

void file_tree_free(struct file_tree *tree)
{
    if (!tree)
        return;
    VEC_FREE(&tree->by_stem);
    VEC_FREE(&tree->by_id);
    arena_free(&tree->names);
    arena_free(&tree->contents);
    free(tree);
}

static const char *stem_of(const struct tree_file *file)
{
    return file->stem;
}

static const char *id_of(const struct tree_file *file)
{
    return file->build_id;
}

static int compare_files(const void *first, const void *second, void *context)
{
    const struct tree_file *a = *(struct tree_file *const *)first;
    const struct tree_file *b = *(struct tree_file *const *)second;
    file_key *key = *(file_key **)context;
    int order = strcmp(key(a), key(b));
    return order ? order : strcmp(a->path, b->path);
}

static void sort_files(file_vec *files, file_key *key)
{
    if (files->count > 0)
        qsort_r(files->items, files->count, sizeof(struct tree_file *), compare_files, &key);
}

static struct tree_files select_files(const file_vec *files, file_key *key, const char *wanted)
{
    size_t low = 0;
    for (size_t high = files->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(key(files->items[middle]), wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    size_t end = low;
    while (end < files->count && strcmp(key(files->items[end]), wanted) == 0)
        end++;
    return (struct tree_files){end > low ? files->items + low : NULL, end - low};
}

static unsigned entry_type(DIR *directory, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type == DT_UNKNOWN &&
        fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return IFTODT(status.st_mode);
    return entry->d_type;
}

struct tree_listing {
    struct file_tree *tree;
    path_vec level, next_level;
    size_t entry_count;
};

static void add_entry(struct tree_listing *listing, const char *directory, const char *name,
                      unsigned type)
{
    struct arena *names = &listing->tree->names;
    const char *path = arena_join_path(names, strcmp(directory, "/") ? directory : "", name, NULL);
    if (type == DT_DIR) {
        VEC_PUSH(&listing->next_level) = path;
    } else if (type == DT_REG || type == DT_LNK) {
        struct tree_file *file = ARENA_NEW(names, struct tree_file);
        *file = (struct tree_file){.path = path, .stem = file_name_stem(name, names)};
        VEC_PUSH(&listing->tree->by_stem) = file;
    }
}

/* A directory that passes the limit is left out whole, so the order of its entries never counts. */
static void read_directory(struct tree_listing *listing, const char *path, bool is_top)
{
    DIR *directory = opendir(path);
    if (!directory) {
        log_message(listing->tree->log, is_top ? MESSAGE_WARNING : MESSAGE_DETAIL,
                    PROBLEM(PROBLEM_CANNOT_SEARCH, .subject = path, .error_number = errno), "%s",
                    "");
        return;
    }
    size_t file_count = listing->tree->by_stem.count;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (++listing->entry_count > TREE_ENTRY_LIMIT) {
            listing->tree->by_stem.count = file_count;
            break;
        }
        add_entry(listing, path, entry->d_name, entry_type(directory, entry));
    }
    closedir(directory);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *without_final_slashes(const char *path, struct arena *arena)
{
    char *copy = arena_copy_string(arena, path);
    for (size_t length = strlen(copy); length > 1 && copy[length - 1] == '/';)
        copy[--length] = '\0';
    return copy;
}

/* It goes level by level, so that a limit costs only the deepest files. */
static void walk_directory(struct file_tree *tree, const char *top)
{
    struct tree_listing listing = {.tree = tree};
    VEC_PUSH(&listing.level) = without_final_slashes(top, &tree->names);
    for (size_t depth = 0; depth <= TREE_DEPTH_LIMIT && listing.level.count > 0; depth++) {
        qsort(listing.level.items, listing.level.count, sizeof *listing.level.items, compare_paths);
        for (size_t i = 0; i < listing.level.count && listing.entry_count <= TREE_ENTRY_LIMIT; i++)
            read_directory(&listing, listing.level.items[i], depth == 0);
        VEC_FREE(&listing.level);
        listing.level = listing.next_level;
        listing.next_level = (path_vec){0};
    }
    if (listing.entry_count > TREE_ENTRY_LIMIT)
        log_warning(tree->log, PROBLEM_TREE_TOO_LARGE, .subject = top, .limit = TREE_ENTRY_LIMIT);
    else if (listing.level.count > 0)
        log_warning(tree->log, PROBLEM_TREE_TOO_DEEP, .subject = top, .limit = TREE_DEPTH_LIMIT);
    log_detail(tree->log, "search: listed %zu entries below '%s'", listing.entry_count, top);
    VEC_FREE(&listing.level);
}

static void walk_once(struct file_tree *tree)
{
    if (tree->is_walked)
        return;
    tree->is_walked = true;
    for (size_t i = 0; i < tree->directory_count; i++)
        walk_directory(tree, tree->directories[i]);
    sort_files(&tree->by_stem, stem_of);
}

struct tree_files file_tree_named(struct file_tree *tree, const char *path)
{
    walk_once(tree);
    struct arena arena = {0};
    struct tree_files files = select_files(&tree->by_stem, stem_of, file_name_stem(path, &arena));
    arena_free(&arena);
    return files;
}

struct tree_files file_tree_named_after_id(struct file_tree *tree, const char *build_id)
{
    return file_tree_named(tree, build_id + 2); /* The first byte names the directory. */
}

static void record_id(struct file_tree *tree, struct tree_file *file, const char *build_id)
{
    if (!build_id || file->build_id)
        return;
    file->build_id = build_id;
    VEC_PUSH(&tree->by_id) = file;
    tree->ids_are_sorted = false;
}

struct tree_files file_tree_with_id(struct file_tree *tree, const char *build_id)
{
    walk_once(tree);
    if (!tree->has_ids) {
        log_detail(tree->log, "search: reading the build IDs of %zu files", tree->by_stem.count);
        for (size_t i = 0; i < tree->by_stem.count; i++) {
            struct tree_file *file = tree->by_stem.items[i];
            if (!file->identity)
                record_id(tree, file, object_peek_build_id(file->path, &tree->contents));
        }
        tree->has_ids = true;
    }
    if (!tree->ids_are_sorted)
        sort_files(&tree->by_id, id_of);
    tree->ids_are_sorted = true;
    return select_files(&tree->by_id, id_of, build_id);
}

void file_tree_unpack_all(struct file_tree *tree)
{
    walk_once(tree);
    for (size_t i = 0; i < tree->by_stem.count; i++)
        if (file_name_is_packed_binary(tree->by_stem.items[i]->path))
            file_tree_identity(tree, tree->by_stem.items[i]);
}

const struct file_identity *file_tree_identity(struct file_tree *tree, struct tree_file *file)
{
    if (!file->identity) {
        struct file_identity identity = file_identity_read(file->path, tree->log, &tree->contents);
        file->identity = arena_copy(&tree->contents, &identity, 1, sizeof identity);
        record_id(tree, file, identity.build_id);
    }
    return file->identity;
}

void file_tree_forget_contents(struct file_tree *tree)
{
    for (size_t i = 0; i < tree->by_stem.count; i++) {
        tree->by_stem.items[i]->build_id = NULL;
        tree->by_stem.items[i]->identity = NULL;
    }
    tree->by_id.count = 0;
    tree->has_ids = false;
    arena_free(&tree->contents);
}
