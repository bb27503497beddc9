/* Finds the binaries that a log or a process names. One of another build is never used. */
#ifndef LOCATE_BINARIES_H
#define LOCATE_BINARIES_H

#include "base/problem.h"
#include "format/object.h"
#include "locate/file_search.h"

enum binary_kind { BINARY_FILE, BINARY_KERNEL, BINARY_KERNEL_MODULE };

/* Any string may be NULL, and all are untrusted. */
struct wanted_binary {
    enum binary_kind kind;
    const char *path; /* For a kernel module, NAME.ko; for a kernel, vmlinux. */
    const char *local_path;
    const char *build_id; /* in lower-case hexadecimal */
    const char *release;
    const char *kernel_path; /* of the kernel in use, beside which its modules may lie */
    const char *other_build; /* a file that is already known to be one */
};

/* It keeps the indexes of the directories of kernel modules. */
struct binary_finder;

struct binary_finder *binary_finder_create(struct search_options options);
void binary_finder_free(struct binary_finder *finder);

/* Returns the file, for the caller to close, or NULL. */
struct object *binary_finder_find(struct binary_finder *finder, const struct wanted_binary *wanted,
                                  struct error *error);

/* Call it when a file has changed. */
void binary_finder_forget_contents(struct binary_finder *finder);

#endif
