#include "locate/file_search.h"

#include "base/log.h"
#include "base/problem.h"
#include "base/sort.h"
#include "locate/file_names.h"

#include <libgen.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct file_search file_search_begin(const struct search_options *options, const char *kind,
                                     candidate_check *check, void *context)
{
    return (struct file_search){
        .options = options, .kind = kind, .check = check, .context = context};
}

static void observe(const struct file_search *search, enum dependency_kind kind,
                    const char *subject)
{
    struct search_observer *observer = search->options->observer;
    if (observer)
        observer->note(observer, kind, subject);
}

void file_search_try(struct file_search *search, const char *first, const char *second,
                     const char *third)
{
    if (search->found)
        return;
    const char *path = arena_join_path(&search->arena, first, second, third);
    for (size_t i = 0; i < search->tried.count; i++)
        if (strcmp(search->tried.items[i], path) == 0)
            return;
    VEC_PUSH(&search->tried) = path;
    observe(search, DEPENDS_ON_FILE, path);

    const struct log_sink *log = &search->options->settings->log;
    struct error error;
    struct object *candidate = object_open(path, NULL, log, &error);
    if (!candidate) {
        log_failed_step(log, &error.problem, "%s: tried ", search->kind);
        return;
    }
    const struct image *image = &candidate->image;
    candidate->damage.found =
        image->inode == search->last_damaged.inode && image->device == search->last_damaged.device;
    const char *objection = search->check(search->context, candidate);
    if (!objection) {
        log_detail(log, "%s: using '%s'", search->kind, path);
        search->found = candidate;
        return;
    }
    log_detail(log, "%s: tried '%s': %s", search->kind, path, objection);
    search->rejected_any = true;
    if (candidate->damage.found)
        search->last_damaged = *image;
    object_close(candidate);
}

struct tree_files file_search_tree_named(const struct file_search *search, const char *path)
{
    observe(search, DEPENDS_ON_TREE_NAME, path);
    return file_tree_named(search->options->tree, path);
}

struct tree_files file_search_tree_with_id(const struct file_search *search, const char *build_id)
{
    observe(search, DEPENDS_ON_TREE_ID, build_id);
    return file_tree_with_id(search->options->tree, build_id);
}

void file_search_try_tree(struct file_search *search, const char *path)
{
    if (search->found || !search->options->tree)
        return;
    struct tree_files files = file_search_tree_named(search, path);
    keyed_vec order = {0};
    for (size_t i = 0; i < files.count; i++)
        VEC_PUSH(&order) = (struct keyed){
            UINT64_MAX - file_name_shared_directories(files.items[i]->path, path), i};
    sort_keyed(order.items, order.count);
    for (size_t i = 0; i < order.count; i++)
        file_search_try(search, files.items[order.items[i].value]->path, NULL, NULL);
    VEC_FREE(&order);
}

void file_search_try_id(struct file_search *search, const char *directory, const char *build_id,
                        const char *suffix)
{
    if (build_id)
        file_search_try(search, directory, ".build-id",
                        arena_printf(&search->arena, "%.2s/%s%s", build_id, build_id + 2, suffix));
}

const char *file_search_directory(struct file_search *search, const char *path)
{
    return dirname(arena_copy_string(&search->arena, path));
}

const char *file_search_real_path(struct file_search *search, const char *path)
{
    observe(search, DEPENDS_ON_REAL_PATH, path);
    char *real = realpath(path, NULL);
    const char *copy = arena_copy_string(&search->arena, real ? real : path);
    free(real);
    return copy;
}

const char *file_search_real_directory(struct file_search *search, const char *path)
{
    return file_search_directory(search, file_search_real_path(search, path));
}

struct object *file_search_end(struct file_search *search)
{
    VEC_FREE(&search->tried);
    arena_free(&search->arena);
    return search->found;
}
