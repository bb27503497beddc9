/* Tries one path after another until a file is accepted. */
#ifndef SEARCH_FILE_SEARCH_H
#define SEARCH_FILE_SEARCH_H

#include "base/arena.h"
#include "base/problem.h"
#include "base/settings.h"
#include "base/vec.h"
#include "changes/stamps.h"
#include "format/object.h"
#include "search/file_tree.h"
#include "search/guard.h"

#include <stdbool.h>
#include <sys/stat.h>

#define STANDARD_DEBUG_ROOT "/usr/lib/debug"
#define SYSTEM_DEBUG_ROOTS STANDARD_DEBUG_ROOT, (STANDARD_DEBUG_ROOT "/usr"), DEBUGDIR

/* What all searches share. Each attempt is logged with log_detail. */
struct search_options {
    const struct settings *settings;
    struct file_tree *tree;         /* of the directories to search throughout, or NULL */
    struct stamps *stamps;          /* for all that a search looks at, or NULL */
    const struct file_guard *guard; /* or NULL */
    struct pacer *pacer;            /* or NULL */
};

/* Why a candidate is refused. Zero accepts it. */
struct objection {
    const char *text;
    bool is_other_build;
};

static inline struct objection of_other_build(const char *text)
{
    return (struct objection){text, true};
}

typedef struct objection candidate_check(void *context, struct object *candidate);

struct file_search {
    const struct search_options *options;
    const char *kind; /* for messages: "debug file" */
    candidate_check *check;
    void *context;
    struct object_choice choice; /* The caller may set it. */

    struct object *found;
    bool rejected_any;
    bool stamps_tree;                 /* Look-ups in the tree add stamps. */
    const char *other_build;          /* the first file refused as another build, or NULL */
    const struct problem *unopenable; /* why the first file that is there would not open, or NULL */
    const struct problem *unreadable; /* the same, skipping paths that cannot be the file */
    struct stat last_damaged; /* so as not to warn twice of a damaged file that has two paths */
    VEC(const char *) tried;
    struct arena arena; /* for paths, until the search ends */
};

struct file_search file_search_begin(const struct search_options *options, const char *kind,
                                     candidate_check *check, void *context);

/* Records that the search failed, which raises its stamps to URGENCY_MISS. */
void file_search_note_miss(const struct file_search *search);

/* Tries the path that arena_join_path makes, unless it was tried or a file has been found. */
void file_search_try(struct file_search *search, const char *first, const char *second,
                     const char *third);

/* Where to look: each of the names that is not NULL, in a folder that may be NULL. */
struct place {
    enum {
        NO_ROOT,
        GIVEN_ROOTS,  /* below each of the settings' debug directories */
        SYSTEM_ROOTS, /* below each of SYSTEM_DEBUG_ROOTS */
    } below;
    const char *folder, *names[2];
};

/* Tries the places in order. Consecutive places with the same `below` are all tried below one root
 * before the next. */
void file_search_try_places(struct file_search *search, const struct place *places, size_t count);

#define TRY_PLACES(search, ...)                                                                    \
    file_search_try_places((search), (const struct place[]){__VA_ARGS__},                          \
                           sizeof(const struct place[]){__VA_ARGS__} / sizeof(struct place))

/* Checking a large tree is slow, and needless if it still has the wanted file. So a search first
 * tries the tree as it was listed. If that has found nothing, this brings the tree up to date, and
 * returns true for one more attempt. */
bool file_search_retry_tree(struct file_search *search);

/* As file_tree_named and file_tree_with_id, on the options' tree. */
struct tree_files file_search_tree_named(const struct file_search *search, const char *path);
struct tree_files file_search_tree_with_id(const struct file_search *search, const char *build_id);

/* Tries the files of the options' tree that share a stem with `path`, those first that share the
 * most trailing directories with it. */
void file_search_try_tree(struct file_search *search, const char *path);

/* Returns .build-id/xx/yyyy with the suffix, or NULL if `build_id` is NULL. */
const char *file_search_id_path(struct file_search *search, const char *build_id,
                                const char *suffix);

/* Returns `path` with symbolic links resolved. */
const char *file_search_real_path(struct file_search *search, const char *path);

/* Returns the directory of `path`: as it is typed, or with symbolic links resolved. */
const char *file_search_directory(struct file_search *search, const char *path);
const char *file_search_real_directory(struct file_search *search, const char *path);

/* Returns what was found, for the caller to close, or NULL. */
struct object *file_search_end(struct file_search *search);

#endif
