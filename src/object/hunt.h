/* Tries one path after another until a file is accepted. */
#ifndef OBJECT_HUNT_H
#define OBJECT_HUNT_H

#include "object/object.h"

/* Where the user wants debug files looked for. */
struct debug_search {
    const char **directories;
    size_t directory_count;
    bool use_debuginfod;
    bool explain; /* report each attempt on stderr */
};

/* Set the first four members and zero the rest. */
struct hunt {
    const struct debug_search *search;
    const char *quarry; /* for messages: "debug file" */
    /* Returns why the file is not the one, or NULL if it is. */
    const char *(*reject)(void *context, struct object *candidate);
    void *context;

    struct object *found;
    bool rejected_any;
    VEC(const char *) tried;
    struct arena arena;
};

/* Tries the path that arena_join_path makes, unless it was tried or the hunt is over. */
void hunt_try(struct hunt *hunt, const char *first, const char *second, const char *third);

/* Returns `path` with symbolic links resolved. */
const char *hunt_real_path(struct hunt *hunt, const char *path);

/* Returns the directory of `path`: as it is typed, or with symbolic links resolved. */
const char *hunt_directory(struct hunt *hunt, const char *path);
const char *hunt_real_directory(struct hunt *hunt, const char *path);

/* Returns what was found, for the caller to close, or NULL. */
struct object *hunt_end(struct hunt *hunt);

#endif
