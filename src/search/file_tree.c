#include "search/file_tree.h"

#include "base/arena.h"
#include "base/image.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/vec.h"
#include "changes/probes.h"
#include "format/object.h"
#include "search/file_names.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <sys/stat.h>

typedef VEC(struct tree_file *) file_vec;
typedef VEC(const char *) path_vec;
typedef const char *file_key(const struct tree_file *file);

/* The stamp of a directory modified so recently that another change could leave its times the same.
 * It never matches, as real stamps are odd or 0. */
enum { UNSETTLED = 2 };

/* All that one walk has found. */
struct tree_contents {
    file_vec by_stem;
    bool has_ids, ids_are_sorted;
    file_vec by_id;
    file_vec by_prefix; /* in the order of compare_prefixes; empty until it is needed */
    struct arena arena;
};

struct file_tree {
    struct tree_options options;
    bool is_walked;
    struct tree_contents contents;
    uint64_t version;
    struct stamps stamps; /* of the directories, and of the files that have been read */
};

struct file_tree *file_tree_create(struct tree_options options)
{
    struct file_tree *tree = memory_zeroed(1, sizeof *tree);
    tree->options = options;
    return tree;
}

static void free_contents(struct tree_contents *contents)
{
    VEC_FREE(&contents->by_stem);
    VEC_FREE(&contents->by_id);
    VEC_FREE(&contents->by_prefix);
    arena_free(&contents->arena);
}

void file_tree_free(struct file_tree *tree)
{
    if (!tree)
        return;
    free_contents(&tree->contents);
    stamps_clear(&tree->stamps);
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

/* Compares names up to their first dot, ignoring case. */
static int compare_prefixes(const char *a, const char *b)
{
    size_t a_length = strcspn(a, "."), b_length = strcspn(b, ".");
    int order = strncasecmp(a, b, MIN(a_length, b_length));
    return order ? order : (a_length > b_length) - (a_length < b_length);
}

static int compare_by_prefix(const void *first, const void *second)
{
    const struct tree_file *a = *(struct tree_file *const *)first;
    const struct tree_file *b = *(struct tree_file *const *)second;
    int order = compare_prefixes(a->stem, b->stem);
    return order ? order : strcmp(a->path, b->path);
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

/* Returns the run of sorted files whose key equals `wanted`. */
static struct tree_files select_files(const file_vec *files, file_key *key,
                                      int (*compare)(const char *, const char *),
                                      const char *wanted)
{
    size_t low = 0;
    for (size_t high = files->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare(key(files->items[middle]), wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    size_t end = low;
    while (end < files->count && compare(key(files->items[end]), wanted) == 0)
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
    const struct log_sink *log;
    path_vec level, next_level;
    size_t entry_count;
};

static void add_entry(struct tree_listing *listing, const char *directory, const char *name,
                      unsigned type)
{
    struct arena *names = &listing->tree->contents.arena;
    const char *path = arena_join_path(names, strcmp(directory, "/") ? directory : "", name, NULL);
    if (type == DT_DIR) {
        VEC_PUSH(&listing->next_level) = path;
    } else if (type == DT_REG || type == DT_LNK) {
        struct tree_file *file = ARENA_NEW(names, struct tree_file);
        *file = (struct tree_file){
            .path = path, .stem = file_name_stem(name, names), .is_link = type == DT_LNK};
        VEC_PUSH(&listing->tree->contents.by_stem) = file;
    }
}

static void put_stamp(struct file_tree *tree, const char *path, uint64_t value)
{
    stamps_put(&tree->stamps, (struct stamp){&probe_status, .value = value}, path);
}

/* A directory that exceeds the entry limit is left out whole, so that the result does not depend on
 * readdir's order. */
static void read_directory(struct tree_listing *listing, const char *path, bool is_top)
{
    struct stat status;
    uint64_t stamp = 0;
    if (stat(path, &status) == 0) {
        if (!is_top && file_guard_forbids_entry(listing->tree->options.guard, &status))
            return;
        stamp = file_time_to_settle(&status) > 0 ? UNSETTLED : file_stamp(&status);
    }
    put_stamp(listing->tree, path, stamp);
    DIR *directory = opendir(path);
    if (!directory) {
        /* The front end has warned of a missing tree, which may also come and go later. */
        log_message(listing->log, is_top && errno != ENOENT ? MESSAGE_WARNING : MESSAGE_DETAIL,
                    PROBLEM(PROBLEM_CANNOT_SEARCH, .subject = path, .error_number = errno), "%s",
                    "");
        return;
    }
    size_t file_count = listing->tree->contents.by_stem.count;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (++listing->entry_count > listing->tree->options.entry_limit) {
            listing->tree->contents.by_stem.count = file_count;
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

/* The walk is breadth-first, so that reaching a limit drops only the deepest files. */
static void walk_directory(struct file_tree *tree, const char *top, const struct log_sink *log)
{
    struct tree_listing listing = {.tree = tree, .log = log};
    VEC_PUSH(&listing.level) = without_final_slashes(top, &tree->contents.arena);
    for (size_t depth = 0; depth <= TREE_DEPTH_LIMIT && listing.level.count > 0; depth++) {
        qsort(listing.level.items, listing.level.count, sizeof *listing.level.items, compare_paths);
        for (size_t i = 0;
             i < listing.level.count && listing.entry_count <= tree->options.entry_limit; i++)
            read_directory(&listing, listing.level.items[i], depth == 0);
        VEC_FREE(&listing.level);
        listing.level = listing.next_level;
        listing.next_level = (path_vec){0};
    }
    if (listing.entry_count > tree->options.entry_limit)
        log_warning(log, PROBLEM_TREE_TOO_LARGE, .subject = top,
                    .limit = tree->options.entry_limit);
    else if (listing.level.count > 0)
        log_warning(log, PROBLEM_TREE_TOO_DEEP, .subject = top, .limit = TREE_DEPTH_LIMIT);
    log_detail(log, "search: listed %zu entries below '%s'", listing.entry_count, top);
    VEC_FREE(&listing.level);
}

static void walk(struct file_tree *tree, const struct log_sink *log)
{
    tree->contents = (struct tree_contents){0};
    for (size_t i = 0; i < tree->options.directory_count; i++)
        walk_directory(tree, tree->options.directories[i], log);
    sort_files(&tree->contents.by_stem, stem_of);
}

/* Each further slice of a universal file gets a record of its own, which only its ID leads to. */
static void record_ids(struct tree_contents *contents, struct tree_file *file, const char *ids)
{
    if (!ids || file->all_ids)
        return;
    char *rest = arena_copy_string(&contents->arena, ids);
    file->all_ids = arena_copy_string(&contents->arena, ids);
    file->build_id = strsep(&rest, " ");
    VEC_PUSH(&contents->by_id) = file;
    while (rest) {
        struct tree_file slice = *file;
        slice.build_id = strsep(&rest, " ");
        slice.identity = NULL;
        VEC_PUSH(&contents->by_id) = arena_copy(&contents->arena, &slice, 1, sizeof slice);
    }
    contents->ids_are_sorted = false;
}

/* A broken link gets 0, so a target that appears later counts as a change. */
static uint64_t stamp_of(const struct tree_file *file, struct stat *status)
{
    if (stat(file->path, status) == 0)
        return file_stamp(status);
    *status = (struct stat){0};
    return 0;
}

static void stamp_file(struct file_tree *tree, struct tree_file *file, uint64_t stamp)
{
    file->stamp = stamp;
    file->is_stamped = true;
    put_stamp(tree, file->path, stamp);
}

/* Keeps what was read from a file, unless it has changed. */
static void carry_over(struct file_tree *tree, struct tree_file *file, const struct tree_file *old)
{
    struct stat status;
    if (!old->is_stamped || old->stamp != stamp_of(old, &status))
        return;
    struct tree_contents *contents = &tree->contents;
    stamp_file(tree, file, old->stamp);
    file->is_forbidden = old->is_forbidden;
    record_ids(contents, file, old->all_ids);
    if (old->identity) {
        struct file_identity *identity =
            arena_copy(&contents->arena, old->identity, 1, sizeof *identity);
        identity->build_id = arena_copy_or_null(&contents->arena, identity->build_id);
        file->identity = identity;
    }
}

/* Rebuilds the index. It logs nothing, as the first walk gave the warnings. */
static void walk_again(struct file_tree *tree)
{
    struct tree_contents old = tree->contents;
    stamps_clear(&tree->stamps);
    walk(tree, &log_silence);
    tree->version++;
    file_key *key = stem_of;
    for (size_t i = 0, j = 0; i < tree->contents.by_stem.count && j < old.by_stem.count;) {
        int order = compare_files(&tree->contents.by_stem.items[i], &old.by_stem.items[j], &key);
        if (order == 0)
            carry_over(tree, tree->contents.by_stem.items[i], old.by_stem.items[j]);
        i += order <= 0;
        j += order >= 0;
    }
    free_contents(&old);
}

void file_tree_refresh(struct file_tree *tree, enum urgency urgency)
{
    if (tree->is_walked && stamps_check(&tree->stamps, urgency) != FILE_UNCHANGED)
        walk_again(tree);
}

static struct tree_contents *contents_of(struct file_tree *tree)
{
    if (!tree->is_walked) {
        stamps_init(&tree->stamps, tree->options.pacer);
        /* Time the walk, as the pacer's first estimate of the cost of a check. */
        uint64_t start = pacer_begin_check(tree->options.pacer);
        walk(tree, tree->options.log);
        pacer_end_check(tree->options.pacer, &tree->stamps.pace, start, true);
        tree->is_walked = true;
    }
    return &tree->contents;
}

struct tree_files file_tree_named(struct file_tree *tree, const char *path)
{
    struct arena arena = {0};
    struct tree_files files =
        select_files(&contents_of(tree)->by_stem, stem_of, strcmp, file_name_stem(path, &arena));
    arena_free(&arena);
    return files;
}

struct tree_files file_tree_named_like(struct file_tree *tree, const char *stem)
{
    struct tree_contents *contents = contents_of(tree);
    file_vec *files = &contents->by_prefix;
    if (files->count < contents->by_stem.count) {
        for (size_t i = 0; i < contents->by_stem.count; i++)
            VEC_PUSH(files) = contents->by_stem.items[i];
        qsort(files->items, files->count, sizeof(struct tree_file *), compare_by_prefix);
    }
    return select_files(files, stem_of, compare_prefixes, stem);
}

struct tree_files file_tree_named_after_id(struct file_tree *tree, const char *build_id)
{
    return file_tree_named(tree, build_id + 2); /* The first byte names the directory. */
}

/* Stamps the file and asks the guard, before the first reading. Returns false if the guard forbids
 * the file. */
static bool prepare_to_read(struct file_tree *tree, struct tree_file *file)
{
    if (!file->is_stamped) {
        struct stat status;
        stamp_file(tree, file, stamp_of(file, &status));
        file->is_forbidden = file->is_link
                                 ? file_guard_forbids_path(tree->options.guard, file->path)
                                 : file_guard_forbids_entry(tree->options.guard, &status);
    }
    return !file->is_forbidden;
}

struct tree_files file_tree_with_id(struct file_tree *tree, const char *build_id)
{
    struct tree_contents *contents = contents_of(tree);
    if (!contents->has_ids) {
        log_detail(tree->options.log, "search: reading the build IDs of %zu files",
                   contents->by_stem.count);
        for (size_t i = 0; i < contents->by_stem.count; i++) {
            struct tree_file *file = contents->by_stem.items[i];
            if (!file->is_stamped && prepare_to_read(tree, file))
                record_ids(contents, file, object_peek_build_id(file->path, &contents->arena));
        }
        contents->has_ids = true;
    }
    if (!contents->ids_are_sorted)
        sort_files(&contents->by_id, id_of);
    contents->ids_are_sorted = true;
    return select_files(&contents->by_id, id_of, strcmp, build_id);
}

void file_tree_unpack_all(struct file_tree *tree)
{
    const file_vec *files = &contents_of(tree)->by_stem;
    for (size_t i = 0; i < files->count; i++)
        if (file_name_is_packed_binary(files->items[i]->path))
            file_tree_identity(tree, files->items[i]);
}

const struct file_identity *file_tree_identity(struct file_tree *tree, struct tree_file *file)
{
    if (!file->identity) {
        struct arena *arena = &tree->contents.arena;
        struct file_identity identity = {0};
        if (prepare_to_read(tree, file))
            identity = file_identity_read(file->path, file->build_id, tree->options.log, arena);
        file->identity = arena_copy(arena, &identity, 1, sizeof identity);
        const char *slices = identity.is_slice ? object_peek_build_id(file->path, arena) : NULL;
        record_ids(&tree->contents, file, slices ? slices : identity.build_id);
    }
    return file->identity;
}

/* A list can have many stamps of one tree, and one check of the tree serves them all. */
static struct file_tree *refreshed(const struct probing *probing)
{
    struct file_tree *tree = probing->stamp->context;
    if (tree)
        file_tree_refresh(tree, MIN(probing->urgency, URGENCY_MISS));
    return tree;
}

static uint64_t read_version(const struct probing *probing)
{
    return refreshed(probing)->version;
}

static uint64_t read_files(const struct probing *probing)
{
    struct file_tree *tree = refreshed(probing);
    if (!tree)
        return 0;
    bool is_by_id = probing->stamp->probe == &probe_tree_id;
    struct tree_files files = is_by_id ? file_tree_with_id(tree, probing->subject)
                                       : file_tree_named(tree, probing->subject);
    uint64_t hash = 0;
    for (size_t i = 0; i < files.count; i++) {
        const char *path = files.items[i]->path;
        /* The tree knows the ID of a compressed file only if this process has opened it. */
        if (!is_by_id || !file_name_is_packed_binary(path))
            hash = stamp_mix(stamp_mix_text(hash, path), file_state(path));
    }
    return hash;
}

const struct probe probe_tree = {.read = read_version};
const struct probe probe_tree_name = {read_files, .is_for_misses = true};
const struct probe probe_tree_id = {read_files, .is_for_misses = true};
