/* Finds the binaries that a log or a process names. A file of another build is never used. */
#ifndef MODULES_BINARIES_H
#define MODULES_BINARIES_H

#include "base/problem.h"
#include "format/object.h"
#include "search/file_search.h"

#include <stdbool.h>
#include <stdint.h>

enum binary_kind { BINARY_FILE, BINARY_ARCHIVE_MEMBER, BINARY_KERNEL, BINARY_KERNEL_MODULE };

/* Any string may be NULL, and all are untrusted. */
struct wanted_binary {
    enum binary_kind kind;
    const char *path;         /* For a kernel module, NAME.ko; for a kernel, vmlinux. */
    const char *local_path;   /* tried in place of `path`, as /proc/PID/root/... is */
    const char *build_id;     /* in lower-case hexadecimal */
    const char *architecture; /* of a Mach-O slice */
    const char *release;      /* of the kernel */
    const char *kernel_path;  /* of the kernel in use, beside which its modules may lie */
    const char *other_build;  /* a file that the caller has found to be another build */
    bool needs_code;          /* Accept only a file that passes object_knows_calls. */
    bool may_be_loose;        /* The name may be inexact; see file_name_may_mean. */
    bool is_one_of_many;      /* as in object_choice */
    /* Selects among several builds of the same name: 1 is the likeliest. 0 also takes the
     * likeliest, but fails on a tie. */
    unsigned build;
};

/* If more builds than this are equally likely, the search fails. */
enum { BUILD_LIMIT = 64 };

/* A file's rank among the builds of the same name. */
struct build_rank {
    unsigned count;  /* of the builds, or 0 if there was no choice */
    unsigned better; /* how many have a path that fits the name better */
};

/* Keeps a file_tree for each directory of kernel modules that has been searched. */
struct binary_finder;

/* The settings must outlive the finder. */
struct binary_finder *binary_finder_create(struct search_options options);
void binary_finder_free(struct binary_finder *finder);

/* Returns the file, for the caller to close, or NULL. The options may differ from the finder's in
 * their guard and their stamps. */
struct object *binary_finder_find(struct binary_finder *finder, const struct wanted_binary *wanted,
                                  const struct search_options *options, struct build_rank *rank,
                                  struct error *error);

typedef VEC(const char *) release_vec;

/* Appends the releases of the kernels whose debug packages are installed. */
void list_kernel_releases(const struct settings *settings, release_vec *releases,
                          struct arena *arena);

#endif
