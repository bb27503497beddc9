/* A whole file in memory: mapped, or unpacked if it is compressed. */
#ifndef OBJECT_IMAGE_H
#define OBJECT_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define UNPACKED_SIZE_LIMIT (UINT64_C(4) << 30)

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

/* True if the mapped file has been written to. One that was deleted, or replaced by another file,
 * is still mapped as it was. Costs one system call. */
bool image_was_overwritten(const struct image *image, const char *path);

enum unpack_result { UNPACK_NOT_PACKED, UNPACK_DONE, UNPACK_DAMAGED, UNPACK_TOO_LARGE };

/* True if the mapped file is in a format that image_unpack takes. */
bool image_is_packed(const struct image *image);

/* Unpacks bytes in the xz, zstd or gzip format. */
enum unpack_result image_unpack(struct image *image, const uint8_t *data, size_t size);

/* Lets go of pages that will not be read soon. They stay readable. */
void image_evict(const struct image *image, const uint8_t *from, size_t size);

void image_close(struct image *image);

#endif
