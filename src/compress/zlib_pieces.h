/* Inflates and verifies zlib streams on all processors, even a single one.
 *
 * An idle worker takes over the second half of what another has left. It finds the start of a block
 * there, but lacks the 32 KiB of output before it. So it inflates twice, with two made-up windows
 * that differ in every byte. Once the two outputs have agreed for 32 KiB, nothing depends on the
 * window any more, and the output is exact. That takes a megabyte or two, which the other worker
 * covers. */
#ifndef COMPRESS_ZLIB_PIECES_H
#define COMPRESS_ZLIB_PIECES_H

#include "base/image.h"
#include "base/vec.h"
#include "compress/deflate.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A point from which a stream can be inflated again, up to the next one. */
struct checkpoint {
    uint64_t offset; /* in the output */
    struct deflate_reader *reader;
};

typedef VEC(struct checkpoint) checkpoint_vec;

struct zlib_stream {
    const uint8_t *input;
    size_t input_size;
    const struct image *image; /* holds the input, whose pages are evicted once read */
    size_t size;               /* what the size of the output must be */
    uint8_t *output;           /* or NULL to keep only checkpoints */

    /* The rest is the result. An unverified stream may still be sound: it may be several streams in
     * a row, or a worker may have guessed a block wrongly. */
    bool is_verified;
    checkpoint_vec checkpoints; /* of a verified stream, in order; the caller closes the readers */
};

struct zlib_tuning {
    size_t worker_count;
    size_t least_piece_size;    /* of the input */
    size_t checkpoint_interval; /* of the output */
};

void zlib_streams_inflate(struct zlib_stream *streams, size_t count, struct zlib_tuning tuning);

#endif
