/* A compressed section as a blob. None of it can be read before all of it has been verified. */
#ifndef COMPRESS_INFLATER_H
#define COMPRESS_INFLATER_H

#include "base/blob.h"
#include "base/cursor.h"
#include "base/image.h"
#include "base/log.h"
#include "compress/decoder.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INFLATED_SECTION_LIMIT (UINT64_C(16) << 30)

enum { GNU_HEADER_SIZE = 12 };

/* GNU's old header is "ZLIB" and a 64-bit big-endian size. A string table can start with that word
 * too, but not with the zeros of the size's top bytes after it. */
static inline bool inflater_has_gnu_header(struct cursor bytes)
{
    return cursor_left(&bytes) > GNU_HEADER_SIZE && CURSOR_MATCH(&bytes, "ZLIB\0\0\0");
}

struct compressed_section {
    const char *name;
    struct compressed input;
    uint64_t declared_size;
    const struct image *image; /* holds the input */
    struct damage *damage;
    /* The remaining budget for the file's inflated sections, or UINT64_MAX for no limit. With a
     * limit, a failed allocation loses only the section, and does not end the process. */
    uint64_t *bytes_left;
};

/* Inflates nothing yet. Returns NULL, having reported why, if the declared size is impossible. */
struct blob *inflater_open(const struct compressed_section *section);
void inflater_close(struct blob *blob);

struct wanted_blob {
    struct blob *blob;
    /* Little of it will be read. So it is verified without keeping the output, and the parts that
     * are read get inflated again. */
    bool is_sparse;
};

/* Inflates and verifies several blobs on all processors, as the first read of each would. It skips
 * those that are not compressed or have been read. No other thread may be using them. */
void inflaters_prepare(const struct wanted_blob *blobs, size_t count);

#endif
