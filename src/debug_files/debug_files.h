/* Finds the files that hold a binary's debug information: separate, dwz, dwo and dwp files. A file
 * of another build is never used. Unless the right file is found too, a mismatched or unreadable
 * file causes a warning. */
#ifndef DEBUG_FILES_DEBUG_FILES_H
#define DEBUG_FILES_DEBUG_FILES_H

#include "base/answer.h"
#include "base/arena.h"
#include "format/object.h"
#include "search/file_search.h"

#include <stdbool.h>

enum debug_file_status {
    DEBUG_FILE_NOT_NAMED, /* No link asks for one. */
    DEBUG_FILE_MISSING,
    DEBUG_FILE_UNREADABLE, /* A candidate exists, but could not be opened. */
    DEBUG_FILE_MISMATCHED,
    DEBUG_FILE_FOUND,
};

struct debug_file {
    enum debug_file_status status;
    const char *name;      /* as the link gives it, or NULL; the path if there is an error_number */
    const char *id;        /* the build ID that it must have, in hexadecimal, or NULL */
    struct object *object; /* for the caller to close */
    enum debug_link_kind kind;
    int error_number;
};

/* Looks by build ID, then by the format's link. If no file with DWARF is found, it may return a
 * saved index of the same build, whose allocated sections are the same as the object's, or else a
 * file with only symbols. */
struct debug_file debug_files_find_separate(struct object *object,
                                            const struct search_options *options);

/* Looks for the file that dwz moved shared entries to, by .gnu_debugaltlink or .debug_sup. */
struct debug_file debug_files_find_supplement(struct object *object,
                                              const struct search_options *options);

/* A rebuild can leave thousands of stale .dwo or object files. This caps the warnings. */
enum { STALE_FILE_WARNING_LIMIT = 20 };

/* What a search for split DWARF starts from. */
struct split_origin {
    const struct search_options *options;
    const char *binary_path;
    const char *skeletons_path; /* the binary, or its debug file if that has the skeletons */
    /* Guards `warning_count` and the tree, as several threads may search for .dwo files. */
    pthread_mutex_t lock;
    unsigned warning_count;
    struct archive_set archives; /* opened to find object files; the owner frees them */
};

/* Why a split file was not found. The caller sets the reason's kind and the file's name, and the
 * search adds details of any unreadable or mismatched file. */
struct absence {
    struct reason reason;
    struct arena *arena; /* for the path of a file that could not be opened */
};

/* Returns the object file of a debug map that passes the check, for the caller to close, or NULL.
 */
struct object *split_files_find_object(struct split_origin *origin,
                                       const struct debug_map_file *file, const char *architecture,
                                       candidate_check *check, void *context,
                                       struct absence *absence);

/* Returns the .dwp package, for the caller to close, or NULL. */
struct object *split_files_find_package(struct split_origin *origin, struct absence *absence);

/* Returns the first .dwo file of this name that passes the check, for the caller to close, or NULL.
 * `comp_dir` is the skeleton's, and may be NULL. */
struct object *split_files_find_dwo(struct split_origin *origin, const char *name,
                                    const char *comp_dir, candidate_check *check, void *context,
                                    struct absence *absence);

#endif
