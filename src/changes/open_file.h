/* Tells whether a mapped file still has the bytes that were read from it. */
#ifndef CHANGES_OPEN_FILE_H
#define CHANGES_OPEN_FILE_H

#include "base/image.h"
#include "base/layout.h"

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum file_change {
    FILE_UNCHANGED,   /* Only its times or its mode may be new. */
    FILE_REPLACED,    /* A path may lead to other bytes, but those that we mapped are intact. */
    FILE_OVERWRITTEN, /* Nothing that was read from it lately can be trusted. */
};

struct open_file {
    const struct image *image;
    const struct layout *layout;       /* for its build ID */
    struct timespec modified, changed; /* when it was last found to be unchanged */
    uint64_t crc;
    bool has_crc;
    bool is_copied; /* It is compressed, so nothing reads it in place. */
};

/* The arguments must outlive the result. */
struct open_file open_file_make(const struct image *image, const struct layout *layout);

/* Without a build ID, only a checksum can show that new times came without new contents. This takes
 * one of such a file, if it has at most 256 MiB. */
void open_file_take_checksum(struct open_file *file, const char *path);

enum file_change open_file_check(struct open_file *file, const char *path);

/* A test that needs no system call. */
static inline bool open_file_has_new_head(const struct open_file *file)
{
    return !file->is_copied && image_head_has_changed(file->image);
}

#endif
