/* Apple's ways to name a file: a dSYM bundle for the file inside it, and FILE:ARCH for a slice. */
#ifndef DEBUG_FILES_APPLE_H
#define DEBUG_FILES_APPLE_H

#include "base/arena.h"
#include "search/file_search.h"

struct object_name {
    const char *path;
    const char *architecture; /* or NULL */
};

/* Splits FILE:ARCH, unless a file has that whole name, and replaces a dSYM bundle by the file
 * inside it. `name` may be NULL. */
struct object_name object_name_resolve(const char *name, struct arena *arena);

/* Tries the dSYM bundles that lie beside a binary, beside the bundles that contain it, and in the
 * debug directories. */
void dsym_try_bundles(struct file_search *search, const char *binary);

#endif
