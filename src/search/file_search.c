#include "search/file_search.h"

#include "base/compiler.h"
#include "base/image.h"
#include "base/log.h"
#include "base/sort.h"
#include "changes/probes.h"
#include "search/file_names.h"

#include <errno.h>
#include <libgen.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct file_search file_search_begin(const struct search_options *options, const char *kind,
                                     candidate_check *check, void *context)
{
    return (struct file_search){.options = options,
                                .kind = kind,
                                .check = check,
                                .context = context,
                                .stamps_tree = options->stamps && options->stamps->is_lasting};
}

void file_search_note_miss(const struct file_search *search)
{
    struct stamps *stamps = search->options->stamps;
    if (stamps && stamps->urgency == URGENCY_USUAL)
        stamps->urgency = URGENCY_MISS;
}

static bool could_be_wanted_file(struct file_search *search, const struct problem *problem)
{
    struct stat status;
    switch (problem->code) {
    case PROBLEM_CANNOT_STAT: /* True if the directory exists, but denies access for example. */
        return problem->error_number != ENAMETOOLONG && problem->error_number != ELOOP &&
               stat(file_search_directory(search, problem->subject), &status) == 0 &&
               S_ISDIR(status.st_mode);
    case PROBLEM_NO_SUCH_FILE:
    case PROBLEM_IS_DIRECTORY:
    case PROBLEM_NOT_ORDINARY_FILE:
    case PROBLEM_EMPTY_FILE:
    case PROBLEM_OFF_LIMITS:
    case PROBLEM_NO_SUCH_SLICE:
    case PROBLEM_NO_SUCH_MEMBER:
        return false;
    default:
        return true;
    }
}

static struct object *open_candidate(struct file_search *search, const char *path)
{
    const struct search_options *options = search->options;
    const struct log_sink *log = &options->settings->log;
    struct error error;
    struct object *candidate = NULL;
    if (file_guard_forbids_path(options->guard, path)) {
        error_set(&error, PROBLEM_OFF_LIMITS, .subject = path);
        stamps_add(options->stamps, &probe_real_path, NULL, path);
        if (options->stamps)
            options->stamps->met_guard = true;
    } else if (!stamps_add_file(options->stamps, path)) {
        error_set(&error, PROBLEM_NO_SUCH_FILE, .subject = path);
    } else {
        search->choice.is_from_report = options->guard != NULL;
        candidate = object_open_if_room(path, &search->choice, log, &error);
    }
    if (candidate)
        return candidate;

    const struct problem *problem = &error.problem;
    /* A shortage of descriptors or memory can end with no change to the file, so stamp whether it
     * can be mapped. For ENOMEM the probe supplies the value: if only unpacking failed, mapping
     * succeeds, and a stored ENOMEM would look like a change at every check. */
    if (problem->error_number == EMFILE || problem->error_number == ENFILE)
        stamps_put(options->stamps,
                   (struct stamp){&probe_mapping, .value = (uint64_t)problem->error_number}, path);
    else if (problem->error_number == ENOMEM)
        stamps_add(options->stamps, &probe_mapping, NULL, path);
    log_failed_step(log, problem, "%s: tried ", search->kind);
    if (!search->unopenable && problem->code != PROBLEM_NO_SUCH_FILE &&
        problem->code != PROBLEM_CANNOT_STAT)
        search->unopenable = problem_copy(problem, &search->arena);
    if (!search->unreadable && could_be_wanted_file(search, problem))
        search->unreadable = problem_copy(problem, &search->arena);
    return NULL;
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
    struct object *candidate = open_candidate(search, path);
    if (!candidate)
        return;

    const struct log_sink *log = &search->options->settings->log;
    candidate->damage.found = is_same_file(&candidate->image.status, &search->last_damaged);
    struct objection objection = search->check(search->context, candidate);
    if (!objection.text) {
        log_detail(log, "%s: using '%s'", search->kind, path);
        search->found = candidate;
        return;
    }
    log_detail(log, "%s: tried '%s': %s", search->kind, path, objection.text);
    search->rejected_any = true;
    if (objection.is_other_build && !search->other_build)
        search->other_build = path;
    if (candidate->damage.found)
        search->last_damaged = candidate->image.status;
    object_close(candidate);
}

static void try_below(struct file_search *search, const char *root, const struct place *place,
                      const struct place *end)
{
    for (; place < end; place++)
        for (size_t i = 0; i < COUNT_OF(place->names); i++)
            if (place->names[i])
                file_search_try(search, root, place->folder, place->names[i]);
}

void file_search_try_places(struct file_search *search, const struct place *places, size_t count)
{
    static const char *const none[] = {NULL}, *const system[] = {SYSTEM_DEBUG_ROOTS};
    const struct settings *settings = search->options->settings;
    const struct {
        const char *const *items;
        size_t count;
    } roots[] = {
        [NO_ROOT] = {none, 1},
        [GIVEN_ROOTS] = {settings->debug_directories.items, settings->debug_directories.count},
        [SYSTEM_ROOTS] = {system, COUNT_OF(system)},
    };
    for (const struct place *first = places, *end = places; first < places + count; first = end) {
        while (end < places + count && end->below == first->below)
            end++;
        for (size_t i = 0; i < roots[first->below].count; i++)
            try_below(search, roots[first->below].items[i], first, end);
    }
}

bool file_search_retry_tree(struct file_search *search)
{
    const struct search_options *options = search->options;
    if (search->found || search->stamps_tree || !options->stamps || !options->tree)
        return false;
    file_tree_refresh(options->tree, URGENCY_MISS);
    search->stamps_tree = true;
    return true;
}

static struct tree_files ask_tree(const struct file_search *search, const struct probe *probe,
                                  struct tree_files (*ask)(struct file_tree *, const char *),
                                  const char *subject)
{
    const struct search_options *options = search->options;
    if (search->stamps_tree)
        stamps_add(options->stamps, probe, options->tree, subject);
    struct tree_files files = ask(options->tree, subject);
    for (size_t i = 0; options->stamps && options->stamps->is_lasting && i < files.count; i++)
        file_wait_to_settle(files.items[i]->path);
    return files;
}

struct tree_files file_search_tree_named(const struct file_search *search, const char *path)
{
    return ask_tree(search, &probe_tree_name, file_tree_named, path);
}

struct tree_files file_search_tree_with_id(const struct file_search *search, const char *build_id)
{
    return ask_tree(search, &probe_tree_id, file_tree_with_id, build_id);
}

static void try_namesakes(struct file_search *search, const char *path)
{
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

void file_search_try_tree(struct file_search *search, const char *path)
{
    if (search->found || !search->options->tree)
        return;
    try_namesakes(search, path);
    if (file_search_retry_tree(search))
        try_namesakes(search, path);
}

const char *file_search_id_path(struct file_search *search, const char *build_id,
                                const char *suffix)
{
    return build_id
               ? arena_printf(&search->arena, ".build-id/%.2s/%s%s", build_id, build_id + 2, suffix)
               : NULL;
}

const char *file_search_directory(struct file_search *search, const char *path)
{
    return dirname(arena_copy_string(&search->arena, path));
}

const char *file_search_real_path(struct file_search *search, const char *path)
{
    stamps_add(search->options->stamps, &probe_real_path, NULL, path);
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
