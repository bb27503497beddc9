/* Finds the files that hold a binary's split DWARF. */
#ifndef LOCATE_SPLIT_FILES_H
#define LOCATE_SPLIT_FILES_H

#include "locate/file_search.h"
#include "object/object.h"

/* What a search for split DWARF starts from. */
struct split_origin {
    const struct search_options *options;
    const char *binary_path;
    const char
        *skeletons_path; /* the file with the skeleton units: the binary, or its debug file */
};

/* Returns the .dwp package, for the caller to close, or NULL. */
struct object *split_files_find_package(const struct split_origin *origin);

/* Returns the first .dwo file of this name that passes the check, for the caller to close, or NULL.
 * `comp_dir` is the skeleton's, and may be NULL. */
struct object *split_files_find_dwo(const struct split_origin *origin, const char *name,
                                    const char *comp_dir, candidate_check *check, void *context);

#endif
