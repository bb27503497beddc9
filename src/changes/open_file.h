/* Tells whether a mapped file still has the bytes that were read from it. */
#ifndef CHANGES_OPEN_FILE_H
#define CHANGES_OPEN_FILE_H

#include "base/image.h"
#include "base/layout.h"

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum file_change {
    FILE_UNCHANGED,   /* At most its timestamps or mode have changed. */
    FILE_REPLACED,    /* A path may lead to other bytes, but those that we mapped are intact. */
    FILE_OVERWRITTEN, /* The mapped bytes changed, so recent reads cannot be trusted. */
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

/* Checksums a file that has no build ID and is at most 256 MiB. Without an ID, only a checksum can
 * tell a touch from an overwrite. */
void open_file_take_checksum(struct open_file *file, const char *path);

enum file_change open_file_check(struct open_file *file, const char *path);

/* True if the first bytes of the mapping have changed. Needs no system call. */
static inline bool open_file_has_new_head(const struct open_file *file)
{
    return !file->is_copied && image_head_has_changed(file->image);
}

#endif
