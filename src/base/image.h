/* A whole file in memory, and tests of whether two files are the same or a file has changed. */
#ifndef BASE_IMAGE_H
#define BASE_IMAGE_H

#include "base/cursor.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

/* Enough for the file's header and, as a rule, its build ID. */
enum { IMAGE_HEAD_SIZE = 1024 };

struct image {
    const uint8_t *data;
    size_t size;
    size_t reserved; /* the size of its anonymous memory; 0 if it is a mapped file */
    bool is_on_heap;

    /* Snapshots from when the file was loaded, for detecting changes. */
    struct stat status;
    uint8_t head[IMAGE_HEAD_SIZE];
};

/* Returns 0 or an errno value. If a mapped file is truncated later, reading the image raises
 * SIGBUS. */
int image_load(struct image *image, const char *path, bool copies_if_small);

static inline int image_map(struct image *image, const char *path)
{
    return image_load(image, path, false);
}

/* Reads small, scattered ranges with pread. A page fault would map all the neighbouring pages too,
 * which takes five times as long. */
struct image_reader {
    const struct image *image;
    int descriptor; /* negative if the path no longer leads to the image's file */
};

struct image_reader image_reader_open(const struct image *image, const char *path);

/* Returns false if the bytes have to be read in place. */
bool image_reader_copy(const struct image_reader *reader, const uint8_t *from, void *to,
                       size_t size);
void image_reader_close(struct image_reader *reader);

/* Starts tracking mapped files, so that image_absorb_fault works for those mapped from now on. */
void images_expect_truncation(void);

/* For a handler of SIGBUS. If the address is in a tracked file, replaces the whole mapping with
 * zeros, which any reader takes as damage, and returns true. */
bool image_absorb_fault(const void *address);

/* True if the mapping's first bytes differ from `head`, as after image_absorb_fault. */
bool image_head_has_changed(const struct image *image);

/* Releases the memory of pages that will not be read soon. They stay readable. */
void image_evict(const struct image *image, const uint8_t *from, size_t size);

void image_close(struct image *image);

static inline struct cursor image_cursor(const struct image *image)
{
    return cursor_make(image->data, image->size, 0, false);
}

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static inline bool images_are_same_file(const struct image *a, const struct image *b)
{
    return is_same_file(&a->status, &b->status);
}

/* False if either file does not exist. */
static inline bool paths_are_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && is_same_file(&a, &b);
}

/* Returns a nonzero number that changes when the file is written to or replaced. */
uint64_t file_stamp(const struct stat *status);

static inline bool time_is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* File times are coarse, so a second write soon after the first may not change them. Returns how
 * many nanoseconds remain until a write is sure to change them. */
uint64_t file_time_to_settle(const struct stat *status);

#endif
