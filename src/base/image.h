/* A whole file in memory, and whether it is still the file that it was. */
#ifndef BASE_IMAGE_H
#define BASE_IMAGE_H

#include "base/vec.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

/* Enough for the file's header and, as a rule, its build ID. */
enum { IMAGE_HEAD_SIZE = 1024 };

struct image {
    dev_t device; /* These two identify the file. */
    ino_t inode;
    const uint8_t *data;
    size_t size;
    size_t reserved; /* of anonymous memory; 0 if the bytes are a file's */

    struct timespec modified; /* These two are as they were when the file was mapped. */
    uint8_t head[IMAGE_HEAD_SIZE];
};

/* Returns 0 or an errno value. If the file is truncated later, reading the image raises SIGBUS. */
int image_map(struct image *image, const char *path);

/* The files that something reads in place. Zero is an empty list. */
struct watched_files {
    VEC(struct watched_file) all;
    size_t main_count;        /* They come first, and the split files after them. */
    uint64_t next_full_check; /* by clock_nanoseconds */
};

/* The path and the image must outlive the list. A program can have thousands of split files, so
 * those are checked only as often as a small share of the time allows. */
void watched_files_add(struct watched_files *files, const char *path, const struct image *image);
void watched_files_add_split(struct watched_files *files, const char *path,
                             const struct image *image);

/* Returns the path of one that has been written to, or NULL. One that was deleted, or replaced by
 * another file, is still mapped as it was. Each file costs a system call. */
const char *watched_files_find_overwritten(struct watched_files *files);

/* Lets go of pages that will not be read soon. They stay readable. */
void image_evict(const struct image *image, const uint8_t *from, size_t size);

void image_close(struct image *image);

static inline bool images_are_same_file(const struct image *a, const struct image *b)
{
    return a->device == b->device && a->inode == b->inode;
}

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* False if either leads nowhere. */
static inline bool paths_are_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && is_same_file(&a, &b);
}

#endif
