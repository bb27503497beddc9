#include "modules/binaries.h"

#include <config.h>

#include "base/arena.h"
#include "base/c_string.h"
#include "base/compiler.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/vec.h"
#include "changes/probes.h"
#include "search/debuginfod.h"
#include "search/file_identity.h"
#include "search/file_names.h"
#include "search/file_tree.h"
#include "search/guard.h"

#include <dirent.h>
#include <errno.h>
#include <libiberty.h>
#include <safe-ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const system_roots[] = {SYSTEM_DEBUG_ROOTS};

/* Kernels and their modules are installed below these, debug packages first. */
static const char *const kernel_roots[] = {SYSTEM_DEBUG_ROOTS, "", "/usr"};

struct module_directory {
    const char *path;
    struct file_tree *tree;
};

struct binary_finder {
    struct search_options options;
    VEC(struct module_directory) module_directories;
    struct arena arena;
};

/* The file of a tree that a build ID, a path or a kernel release means. */
struct tree_choice {
    const struct tree_file *file;       /* the best copy, with its identity read, or NULL */
    const struct tree_file *tied;       /* another build that fits equally; the search fails */
    const struct tree_file *rejected;   /* one with the right name, but of another build */
    const struct tree_file *unreadable; /* one with the right name, which would not open */
};

/* One of several builds of the same name. */
struct build {
    const struct tree_file *file;
    size_t score; /* of its path */
};

/* The likeliest come first. */
struct builds {
    struct build items[BUILD_LIMIT + 1];
    size_t count;
};

/* The state of one search, including what is needed to explain a failure. */
struct binary_search {
    struct binary_finder *finder;
    struct wanted_binary wanted;
    struct file_search files;
    struct tree_choice ambiguous;
    struct build_rank rank;
};

struct binary_finder *binary_finder_create(struct search_options options)
{
    struct binary_finder *finder = memory_zeroed(1, sizeof *finder);
    finder->options = options;
    return finder;
}

void binary_finder_free(struct binary_finder *finder)
{
    for (size_t i = 0; i < finder->module_directories.count; i++)
        file_tree_free(finder->module_directories.items[i].tree);
    VEC_FREE(&finder->module_directories);
    arena_free(&finder->arena);
    free(finder);
}

static struct objection check_build(void *context, struct object *candidate)
{
    struct binary_search *search = context;
    struct arena *arena = &search->files.arena;
    const char *id =
        build_id_text(candidate->layout.build_id, candidate->layout.build_id_size, arena);
    if (search->wanted.build_id && !strings_are_equal(id, search->wanted.build_id))
        return of_other_build("its build ID does not match");
    if (search->wanted.needs_code && !object_knows_calls(candidate))
        return (struct objection){.text = "it has no code"};
    return (struct objection){0};
}

static bool is_over(const struct binary_search *search)
{
    return search->files.found || search->ambiguous.tied;
}

static void try_path(struct binary_search *search, const char *path)
{
    if (path && !is_over(search))
        file_search_try(&search->files, path, NULL, NULL);
}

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
        if (strings_are_equal(identity->build_id, build_id))
            keep_better_copy(choice, files.items[i]);
        else if (identity->is_binary && !choice->rejected)
            choice->rejected = files.items[i];
        else if (identity->error_number)
            choice->unreadable = files.items[i];
    }
}

static bool has_binary(const struct tree_choice *choice)
{
    return choice->file && file_identity_is_self_contained(choice->file->identity);
}

/* `path` may be NULL. It only says which files to look at first. */
static struct tree_choice choose_by_id(struct file_tree *tree, const char *build_id,
                                       const char *path)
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

/* Puts a build behind those with a higher score, and behind its equals unless `wins_ties`. */
static void insert_build(struct builds *builds, struct build build, bool wins_ties)
{
    size_t at = builds->count;
    while (at > 0 && builds->items[at - 1].score < build.score + wins_ties)
        at--;
    if (at == COUNT_OF(builds->items))
        return;
    builds->count = MIN(builds->count + 1, COUNT_OF(builds->items));
    memmove(builds->items + at + 1, builds->items + at, (builds->count - at - 1) * sizeof build);
    builds->items[at] = build;
}

static struct build *find_build(struct builds *builds, const struct file_identity *identity)
{
    for (struct build *build = builds->items; build < builds->items + builds->count; build++)
        if (file_identity_same_build(build->file->identity, identity))
            return build;
    return NULL;
}

/* A build has the score of its best path. */
static void add_build(struct builds *builds, struct build build)
{
    struct build *known = find_build(builds, build.file->identity);
    if (known && known->score >= build.score)
        return;
    if (known)
        memmove(known, known + 1, (size_t)(builds->items + --builds->count - known) * sizeof build);
    insert_build(builds, build, false);
}

/* Ranks the file at the wanted path among the tree's builds. It may be this machine's own build or
 * a later one, so it comes after the tree's best match, unless it is older and not a system
 * library. */
static void add_local_build(struct binary_search *search, struct builds *builds)
{
    const struct search_options *options = search->files.options;
    const char *path = search->wanted.path;
    struct stat local, stored;
    if (search->wanted.kind != BINARY_FILE || search->wanted.local_path ||
        file_guard_forbids_path(options->guard, path))
        return;
    stamps_add_file(options->stamps, path);
    if (stat(path, &local) != 0 || stat(builds->items->file->path, &stored) != 0 ||
        is_same_file(&local, &stored))
        return;
    struct arena *arena = &search->files.arena;
    struct file_identity identity = file_identity_read(path, NULL, &options->settings->log, arena);
    if (!identity.is_binary || find_build(builds, &identity))
        return;
    struct tree_file file = {path, .identity = arena_copy(arena, &identity, 1, sizeof identity)};
    insert_build(builds,
                 (struct build){arena_copy(arena, &file, 1, sizeof file), builds->items->score},
                 *path == '/' && !file_name_is_system_library(path) &&
                     time_is_later(stored.st_mtim, local.st_mtim));
}

/* Unless the caller will try each build, a file is opened only if it could be the best so far, or
 * tie with it. */
static struct tree_choice choose_build(struct binary_search *search, struct file_tree *tree,
                                       struct tree_files files, path_score *score_of,
                                       const void *wanted)
{
    unsigned number = search->wanted.build;
    struct tree_choice choice = {0};
    struct builds builds = {.count = 0};
    for (size_t i = 0; i < files.count; i++) {
        struct build build = {files.items[i], score_of(files.items[i]->path, wanted)};
        size_t least = number == 0 && builds.count > 0 ? builds.items->score : 1;
        if (build.score == 0 && !choice.rejected)
            choice.rejected = build.file;
        if (build.score >= least && file_tree_identity(tree, files.items[i])->is_binary)
            add_build(&builds, build);
    }
    if (number > 0 && builds.count > 0)
        add_local_build(search, &builds);
    size_t limit = number > 0 ? BUILD_LIMIT : 1, index = MAX(number, 1) - 1;
    if (index >= builds.count)
        return choice;
    choice.file = builds.items[index].file;
    if (builds.count > limit && builds.items[limit].score == builds.items->score)
        choice.tied = builds.items[1].file;
    search->rank = (struct build_rank){.count = (unsigned)MIN(builds.count, limit)};
    while (builds.items[search->rank.better].score > builds.items[index].score)
        search->rank.better++;
    return choice;
}

/* Picks a build by the paths of these files, and then the best copy of that build. */
static struct tree_choice choose_among(struct binary_search *search, struct file_tree *tree,
                                       struct tree_files files, path_score *score_of,
                                       const void *wanted)
{
    struct tree_choice choice = choose_build(search, tree, files, score_of, wanted);
    if (!choice.file || choice.tied)
        return choice;
    const struct file_identity *build = choice.file->identity;
    for (size_t i = 0; i < files.count; i++) {
        struct tree_file *file = files.items[i];
        /* Only an index can be better than a binary with DWARF, so no other file is opened. */
        if (has_binary(&choice) && choice.file->identity->has_dwarf &&
            !file_name_is_index(file->path))
            continue;
        if (score_of(file->path, wanted) > 0 && file_tree_identity(tree, file)->is_binary &&
            file_identity_same_build(build, file->identity))
            keep_better_copy(&choice, file);
    }
    /* An index made without DWARF never looks for a debug file, so seek a better copy by its ID. */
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
        return SIZE_MAX; /* the same file, however its path is spelled */
    return 1 + file_name_shared_directories(path, wanted->path);
}

static size_t score_by_release(const char *path, const void *release)
{
    return release ? file_name_match_release(path, release) : RELEASE_NOT_NAMED;
}

/* Chooses the build whose path has the longest end in common with the wanted one. A path that names
 * a kernel by its release means that release only. */
static struct tree_choice choose_in(struct binary_search *search, struct file_tree *tree)
{
    const struct wanted_binary *wanted = &search->wanted;
    if (wanted->build_id)
        return choose_by_id(tree, wanted->build_id, wanted->path);
    struct tree_files files = file_tree_named(tree, wanted->path);
    bool is_kernel = wanted->kind == BINARY_KERNEL || wanted->kind == BINARY_KERNEL_MODULE;
    const char *release =
        is_kernel ? wanted->release : file_name_kernel_release(wanted->path, &search->files.arena);
    if (is_kernel || release)
        return choose_among(search, tree, files, score_by_release, release);
    struct wanted_path path = {.path = wanted->path};
    path.exists = wanted->kind == BINARY_FILE && stat(wanted->path, &path.status) == 0;
    return choose_among(search, tree, files, score_by_path, &path);
}

/* If the tree has only a debug file, its build ID can confirm a binary at the wanted path. That
 * binary is better, as it has the code. */
static void try_binary_of(struct binary_search *search, const struct file_identity *identity)
{
    if (file_identity_is_self_contained(identity) || !identity->build_id || identity->is_slice ||
        search->wanted.kind != BINARY_FILE)
        return;
    search->wanted.build_id = search->files.choice.build_id = identity->build_id;
    try_path(search, search->wanted.path);
}

static void try_copy(struct binary_search *search, const struct tree_file *file)
{
    try_binary_of(search, file->identity);
    try_path(search, file->path);
}

/* Tries the tree as it was last listed: a file with the right build ID stays right whatever files
 * have been added. The exception is an index made without DWARF, which would hide a new debug
 * file. */
static void try_known_build(struct binary_search *search, struct file_tree *tree)
{
    const struct tree_file *file = choose_in(search, tree).file;
    if (file && (file->identity->has_dwarf || !file->identity->has_answers))
        try_copy(search, file);
}

static void try_tree(struct binary_search *search, struct file_tree *tree)
{
    if (tree && search->wanted.build_id && !is_over(search))
        try_known_build(search, tree);
    if (!tree || is_over(search))
        return;
    /* Any file that appears in the tree could change the outcome from here on. */
    file_search_note_miss(&search->files);
    stamps_add(search->files.options->stamps, &probe_tree, tree, "");
    struct tree_choice choice = choose_in(search, tree);
    if (choice.tied) {
        search->ambiguous = choice;
    } else if (choice.file) {
        try_copy(search, choice.file);
    } else if (choice.unreadable) {
        try_path(search, choice.unreadable->path);
    } else if (choice.rejected && !search->files.other_build) {
        search->files.other_build = choice.rejected->path;
    }
}

static size_t score_by_loose_name(const char *path, const void *stem)
{
    struct arena arena = {0};
    bool may_mean = file_name_may_mean(stem, file_name_stem(path, &arena));
    arena_free(&arena);
    return may_mean;
}

/* Tries the files whose names loosely match the wanted one; see file_name_may_mean. */
static void try_loose_name(struct binary_search *search, struct file_tree *tree)
{
    if (!tree || is_over(search))
        return;
    const char *stem = file_name_stem(search->wanted.path, &search->files.arena);
    struct tree_choice choice =
        choose_among(search, tree, file_tree_named_like(tree, stem), score_by_loose_name, stem);
    if (choice.tied)
        search->ambiguous = choice;
    else if (choice.file)
        try_path(search, choice.file->path);
}

static void try_given_files(struct binary_search *search)
{
    const struct settings *settings = search->files.options->settings;
    const struct wanted_binary *wanted = &search->wanted;
    struct arena *arena = &search->files.arena;
    for (size_t i = 0; i < settings->other_binaries.count && !wanted->local_path; i++) {
        const char *path = settings->other_binaries.items[i], *stem = file_name_stem(path, arena),
                   *named = wanted->path ? file_name_stem(wanted->path, arena) : "";
        if (strcmp(stem, named) == 0 || file_name_may_mean(named, stem) ||
            (wanted->build_id &&
             strings_are_equal(file_identity_read(path, NULL, &log_silence, arena).build_id,
                               wanted->build_id)))
            try_path(search, path);
    }
}

/* Tries the folders in which the loader looks for a library that has no path. */
static void try_system_libraries(struct binary_search *search)
{
    static const char *const folders[] = {"/usr/lib/" MULTIARCH "/",
                                          "/lib/" MULTIARCH "/",
                                          "/usr/lib64/",
                                          "/lib64/",
                                          "/usr/lib/",
                                          "/lib/",
                                          LOCAL_LIBRARIES MULTIARCH "/",
                                          LOCAL_LIBRARIES};
    const char *name = search->wanted.path;
    for (size_t i = 0; i < COUNT_OF(folders) && name && !strchr(name, '/') && strstr(name, ".so");
         i++)
        try_path(search, arena_printf(&search->files.arena, "%s%s", folders[i], name));
}

static void find_file(struct binary_search *search)
{
    const struct wanted_binary *wanted = &search->wanted;
    try_path(search, wanted->local_path);
    if (wanted->build_id)
        try_path(search, wanted->path);
    try_tree(search, search->finder->options.tree);
    if (!wanted->local_path)
        try_path(search, wanted->path);
    if (wanted->may_be_loose && !wanted->build_id && !search->files.unopenable)
        try_loose_name(search, search->finder->options.tree);
    if (wanted->may_be_loose && !wanted->local_path)
        try_system_libraries(search);
}

static void try_kernel_below(struct binary_search *search, const char *root)
{
    static const struct {
        const char *before, *after;
    } places[] = {
        {"boot/vmlinux-", INDEX_SUFFIX},    {"lib/modules/", "/vmlinux" INDEX_SUFFIX},
        {"vmlinux-", INDEX_SUFFIX},         {"boot/vmlinux-", ""},
        {"boot/vmlinux-", ".debug"},        {"lib/modules/", "/vmlinux"},
        {"lib/modules/", "/vmlinux.debug"}, {"vmlinux-", ""},
        {"lib/modules/", "/build/vmlinux"},
    };
    for (size_t i = 0; i < COUNT_OF(places); i++)
        try_path(search, arena_printf(&search->files.arena, "%s/%s%s%s", root, places[i].before,
                                      search->wanted.release, places[i].after));
}

/* Only a directory that exists gets a tree, so a log cannot make us create trees without end. */
static struct file_tree *tree_of_modules(struct binary_finder *finder, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return NULL;
    for (size_t i = 0; i < finder->module_directories.count; i++)
        if (paths_are_same_file(finder->module_directories.items[i].path, path))
            return finder->module_directories.items[i].tree;
    const char **kept = ARENA_NEW(&finder->arena, const char *);
    *kept = arena_copy_string(&finder->arena, path);
    struct file_tree *tree = file_tree_create(
        (struct tree_options){kept, 1, TREE_ENTRY_LIMIT, finder->options.guard,
                              &finder->options.settings->log, finder->options.pacer});
    VEC_PUSH(&finder->module_directories) = (struct module_directory){*kept, tree};
    return tree;
}

static void try_modules_in(struct binary_search *search, const char *directory)
{
    if (is_over(search))
        return;
    stamps_add(search->files.options->stamps, &probe_real_path, NULL, directory);
    try_tree(search, tree_of_modules(search->finder, directory));
}

static void try_modules_below(struct binary_search *search, const char *root)
{
    try_modules_in(
        search, arena_join_path(&search->files.arena, root, "lib/modules", search->wanted.release));
}

/* The kernel may be ROOT/boot/vmlinux-R, ROOT/lib/modules/R/vmlinux, or in its build tree. */
static void try_modules_beside_kernel(struct binary_search *search)
{
    struct file_search *files = &search->files;
    const char *directory = file_search_real_directory(files, search->wanted.kernel_path);
    const char *parent = file_search_directory(files, directory);
    if (strcmp(lbasename(parent), "modules") == 0 ||
        access(arena_join_path(&files->arena, directory, "modules.order", NULL), F_OK) == 0)
        try_modules_in(search, directory);
    else if (search->wanted.release)
        try_modules_below(search, parent);
}

static void try_kernel_roots(struct binary_search *search,
                             void (*try_below)(struct binary_search *, const char *))
{
    const struct search_options *options = &search->finder->options;
    if (!search->wanted.release)
        return;
    for (size_t i = 0; i < options->settings->debug_directories.count; i++) {
        const char *directory = options->settings->debug_directories.items[i];
        try_below(search, directory);
        try_below(search, arena_printf(&search->files.arena, "%s" STANDARD_DEBUG_ROOT, directory));
    }
    for (size_t i = 0; i < COUNT_OF(kernel_roots); i++)
        try_below(search, kernel_roots[i]);
}

static void list_releases_below(const char *root, const char *folder, release_vec *releases,
                                struct arena *arena)
{
    DIR *modules = opendir(arena_printf(arena, "%s%s/lib/modules", root, folder));
    for (struct dirent *entry; modules && (entry = readdir(modules));)
        if (ISDIGIT(*entry->d_name))
            VEC_PUSH(releases) = arena_copy_string(arena, entry->d_name);
    if (modules)
        closedir(modules);
}

void list_kernel_releases(const struct settings *settings, release_vec *releases,
                          struct arena *arena)
{
    for (size_t i = 0; i < settings->debug_directories.count; i++) {
        list_releases_below(settings->debug_directories.items[i], "", releases, arena);
        list_releases_below(settings->debug_directories.items[i], STANDARD_DEBUG_ROOT, releases,
                            arena);
    }
    for (size_t i = 0; i < COUNT_OF(system_roots); i++)
        list_releases_below(system_roots[i], "", releases, arena);
}

static void find_kernel_or_module(struct binary_search *search)
{
    bool is_module = search->wanted.kind == BINARY_KERNEL_MODULE;
    try_tree(search, search->finder->options.tree);
    if (is_module && search->wanted.kernel_path)
        try_modules_beside_kernel(search);
    try_kernel_roots(search, is_module ? try_modules_below : try_kernel_below);
}

static void find_by_id(struct binary_search *search)
{
    struct file_search *files = &search->files;
    const char *index = file_search_id_path(files, search->wanted.build_id, INDEX_SUFFIX);
    /* Some distributions link to the binary as well as to its debug file. */
    const char *binary = file_search_id_path(files, search->wanted.build_id, "");
    const char *debug = file_search_id_path(files, search->wanted.build_id, ".debug");
    TRY_PLACES(files, {GIVEN_ROOTS, NULL, {index}}, {GIVEN_ROOTS, NULL, {binary, debug}},
               {SYSTEM_ROOTS, NULL, {index}}, {SYSTEM_ROOTS, NULL, {binary, debug}});
    if (!search->wanted.needs_code) /* We download only debug files, which lack the code. */
        debuginfod_try(&search->files, search->wanted.build_id);
}

static struct problem describe_absent(struct binary_search *search)
{
    const struct wanted_binary *wanted = &search->wanted;
    struct problem problem = {PROBLEM_NO_FILE_FOR_PATH, .subject = wanted->path,
                              .number = search->finder->options.tree != NULL};
    if (wanted->kind == BINARY_KERNEL) {
        problem.code = PROBLEM_NO_FILE_FOR_KERNEL;
        problem.subject = wanted->release;
    } else if (!wanted->path) {
        problem.code = PROBLEM_NO_FILE_FOR_BUILD_ID;
        problem.subject = wanted->build_id;
    } else if (wanted->kind == BINARY_KERNEL_MODULE) {
        problem.code = PROBLEM_NO_FILE_FOR_MODULE;
        problem.detail = wanted->release;
        problem.subject = arena_printf(&search->files.arena, "%.*s",
                                       (int)(strlen(wanted->path) - strlen(".ko")), wanted->path);
    }
    return problem;
}

/* True if the reason why a file would not open tells the user more than "not a binary" does. */
static bool is_informative(const struct problem *problem)
{
    return problem->error_number || problem->code == PROBLEM_OFF_LIMITS ||
           problem->code == PROBLEM_NO_SUCH_SLICE || problem->code == PROBLEM_FOREIGN_FORMAT;
}

static void explain_failure(struct binary_search *search, struct error *error)
{
    const struct tree_choice *ambiguous = &search->ambiguous;
    const struct problem *unopenable = search->files.unopenable;
    struct problem problem = describe_absent(search);
    if (ambiguous->tied)
        problem = (struct problem){
            search->wanted.build ? PROBLEM_TOO_MANY_BUILDS : PROBLEM_TWO_BUILDS,
            .subject = ambiguous->file->path, .other = ambiguous->tied->path, .limit = BUILD_LIMIT};
    else if (search->files.other_build)
        problem = (struct problem){search->wanted.build_id ? PROBLEM_WRONG_BUILD_ID
                                                           : PROBLEM_WRONG_RELEASE,
                                   .subject = search->files.other_build};
    else if (unopenable && is_informative(unopenable))
        problem = *unopenable;
    else if (unopenable)
        problem = (struct problem){PROBLEM_NOT_A_BINARY, .subject = unopenable->subject};

    /* If `local_path` was the only candidate, errno explains the failure. */
    const char *local_path = search->wanted.local_path;
    if (local_path && !search->finder->options.tree && access(local_path, R_OK) != 0)
        problem.error_number = errno;
    error_keep(error, &problem);
}

static bool is_build_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return !text[length] && length > 0 && length % 2 == 0 && length / 2 <= BUILD_ID_SIZE_LIMIT;
}

/* A release becomes part of a path, and must not lead out of its directory. */
static bool is_release(const char *text)
{
    return ISALNUM(text[0]) && !strchr(text, '/');
}

struct object *binary_finder_find(struct binary_finder *finder, const struct wanted_binary *wanted,
                                  const struct search_options *options, struct build_rank *rank,
                                  struct error *error)
{
    *rank = (struct build_rank){0};
    if (wanted->build_id && !is_build_id(wanted->build_id)) {
        error_set(error, PROBLEM_NOT_A_BUILD_ID, .subject = wanted->build_id);
        return NULL;
    }
    if (!wanted->path && !wanted->build_id) {
        error_set(error, PROBLEM_NO_FILE_NAMED);
        return NULL;
    }
    struct binary_search search = {.finder = finder, .wanted = *wanted};
    if (wanted->release && !is_release(wanted->release))
        search.wanted.release = NULL;
    search.files = file_search_begin(options, "binary", check_build, &search);
    search.files.other_build = wanted->other_build;
    search.files.choice =
        (struct object_choice){.architecture = wanted->architecture,
                               .build_id = wanted->build_id,
                               .default_architecture = options->settings->default_architecture,
                               .is_one_of_many = wanted->is_one_of_many};

    try_given_files(&search);
    if (wanted->kind == BINARY_FILE)
        find_file(&search);
    else if (wanted->kind == BINARY_ARCHIVE_MEMBER)
        try_tree(&search, options->tree);
    else
        find_kernel_or_module(&search);
    if (wanted->build_id && !is_over(&search))
        find_by_id(&search);
    if (!search.files.found) {
        file_search_note_miss(&search.files);
        explain_failure(&search, error);
    }
    *rank = search.rank;
    return file_search_end(&search.files);
}
