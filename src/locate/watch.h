/* Notices when the files that a module has open are changed under it. */
#ifndef LOCATE_WATCH_H
#define LOCATE_WATCH_H

#include "base/image.h"
#include "base/layout.h"
#include "base/vec.h"
#include "format/object.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum file_change {
    FILE_UNCHANGED,   /* Only its times or its mode may be new. */
    FILE_REPLACED,    /* The path may lead to other bytes, but those that we mapped are intact. */
    FILE_OVERWRITTEN, /* Nothing that was read from it lately can be trusted. */
};

/* Zero is an empty list. */
struct watched_files {
    /* If checks come fast, the main files get a full one only once a millisecond. The others just
     * compare their first bytes. */
    bool may_check_seldom;
    VEC(struct watched_file) main, split;
    VEC(uint32_t) in_use; /* the split files that have been noted since the last check */
    size_t summed_main, summed_split; /* how many watched_files_take_checksums has seen */
    uint64_t check_count;
    uint64_t next_main_check, next_split_check; /* by clock_nanoseconds */
};

void watched_files_free(struct watched_files *files);

/* The arguments must outlive the list. The layout gives the build ID. */
void watched_files_add(struct watched_files *files, const char *path, const struct image *image,
                       const struct layout *layout);

/* A program can have thousands of split files, so one is checked if its use has been noted, and
 * otherwise only as often as a small share of the time allows. Returns its number, from 1. */
uint32_t watched_files_add_split(struct watched_files *files, const struct object *object);
void watched_files_note_use(struct watched_files *files, uint32_t number);

/* For a file without a build ID, only a checksum can show that new times came without new contents.
 * This takes one of each such file of up to 256 MiB that was added since the last call, which pays
 * off in a long run. */
void watched_files_take_checksums(struct watched_files *files);

/* Returns the worst change, and sets the path of the file that has it. Each file that it looks at
 * costs a system call. */
enum file_change watched_files_check(struct watched_files *files, const char **path);

/* The same, but it skips no file to save time. */
enum file_change watched_files_check_all(struct watched_files *files, const char **path);

#endif
