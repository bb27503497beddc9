/* Unpacks input that arrives in pieces, as far as it has come. It may be any series of gzip, xz and
 * zstd streams. Whatever follows those is passed on as it is. */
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

/* Returns where the next input goes, and how much may. Add what was put there to `end`. */
uint8_t *packed_stream_room(struct packed_stream *stream, size_t *size);

/* Returns how many bytes it wrote, which is 0 only if it needs more input or is damaged. With
 * `is_all`, the input at hand is not waiting for its rest. */
size_t packed_stream_read(struct packed_stream *stream, uint8_t *output, size_t room, bool is_all);

/* True if all further input is its own output, and so need not pass through here. */
static inline bool packed_stream_is_over(const struct packed_stream *stream)
{
    return stream->state == PACKED_NO_MORE && stream->start == stream->end;
}

#endif
