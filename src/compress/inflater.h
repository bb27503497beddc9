/* A compressed section as a blob, which is inflated only as far as it is read. */
#ifndef COMPRESS_INFLATER_H
#define COMPRESS_INFLATER_H

#include "base/blob.h"
#include "base/image.h"
#include "base/log.h"
#include "compress/decoder.h"

#include <stdint.h>

#define INFLATED_SECTION_LIMIT (UINT64_C(16) << 30)

struct compressed_section {
    const char *name;
    struct compressed input;
    uint64_t declared_size;
    const struct image *image; /* holds the input */
    struct damage *damage;
};

/* Returns NULL, having reported why, if the declared size cannot be true. A large section starts
 * inflating at once, on a thread of its own. */
struct blob *inflater_open(const struct compressed_section *section);

/* Reports any damage that the thread has found beyond what was read. */
void inflater_close(struct blob *blob);

#endif
