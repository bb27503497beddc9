/* Incrementally decompresses input that arrives in pieces. The input may be any series of gzip, xz
 * and zstd streams. Whatever follows those is passed on as it is. */
#ifndef COMPRESS_STREAM_H
#define COMPRESS_STREAM_H

#include "compress/decoder.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed struct is at the start. */
struct packed_stream {
    enum {
        PACKED_AT_START,
        PACKED_IN_MEMBER,
        PACKED_BETWEEN,
        PACKED_NO_MORE,
        PACKED_DAMAGED
    } state;
    struct decoder *decoder;
    uint8_t *input;
    size_t start, end;
};

void packed_stream_free(struct packed_stream *stream);

/* Returns a buffer for more input, and its size in `*size`. The caller then adds the count of bytes
 * that it stored to `end`. */
uint8_t *packed_stream_room(struct packed_stream *stream, size_t *size);

/* Returns how many bytes it wrote, which is 0 only if it needs more input or is damaged. `at_end`
 * means that no more input is coming. */
size_t packed_stream_read(struct packed_stream *stream, uint8_t *output, size_t room, bool at_end);

/* True if the compressed data is over and nothing is buffered, so the caller can use further input
 * directly. */
static inline bool packed_stream_is_over(const struct packed_stream *stream)
{
    return stream->state == PACKED_NO_MORE && stream->start == stream->end;
}

#endif
