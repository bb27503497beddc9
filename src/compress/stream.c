#include "compress/stream.h"

#include "base/cursor.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { CAPACITY = 256 << 10 };

void packed_stream_free(struct packed_stream *stream)
{
    if (stream->decoder)
        decoder_close(stream->decoder);
    free(stream->input);
}

uint8_t *packed_stream_room(struct packed_stream *stream, size_t *size)
{
    if (!stream->input)
        stream->input = memory_resize(NULL, CAPACITY, 1);
    size_t dropped = stream->start - MIN(stream->start, DECODER_READ_AHEAD);
    memmove(stream->input, stream->input + dropped, stream->end - dropped);
    stream->start -= dropped;
    stream->end -= dropped;
    *size = CAPACITY - stream->end;
    return stream->input + stream->end;
}

/* ISA-L gets a header's checksum wrong if the header comes in pieces. */
static bool has_whole_header(struct compressed input)
{
    enum { HAS_CRC = 2, HAS_EXTRA = 4, HAS_NAME = 8, HAS_COMMENT = 16, FLAGS_AT = 3, FIXED = 10 };
    struct cursor header = cursor_make(input.data, input.size, 0, false);
    uint64_t flags = cursor_peek(header, FLAGS_AT, 1);
    cursor_skip(&header, FIXED);
    if (flags & HAS_EXTRA)
        cursor_skip(&header, cursor_u16(&header));
    if (flags & HAS_NAME)
        cursor_string(&header);
    if (flags & HAS_COMMENT)
        cursor_string(&header);
    cursor_skip(&header, flags & HAS_CRC ? 2 : 0);
    return input.codec != CODEC_GZIP || !header.failed || input.size >= CAPACITY / 2;
}

/* Starts the next compressed stream, or ends decompression if there is none. Leaves the state
 * unchanged if it takes more input to tell. */
static void begin_member(struct packed_stream *stream, bool at_end)
{
    while (stream->state == PACKED_BETWEEN && stream->start < stream->end &&
           stream->input[stream->start] == 0)
        stream->start++;
    if (stream->start == stream->end)
        return;
    struct compressed input = {.data = stream->input + stream->start,
                               .size = stream->end - stream->start};
    if (!compressed_recognise(&input)) {
        if (at_end || !compressed_may_begin(input))
            stream->state = PACKED_NO_MORE;
    } else if (at_end || has_whole_header(input)) {
        stream->decoder = decoder_open(input);
        stream->state = PACKED_IN_MEMBER;
    }
}

static size_t read_member(struct packed_stream *stream, uint8_t *output, size_t room, bool at_end)
{
    size_t written = room;
    enum stream_status status =
        decoder_step(stream->decoder, stream->input, &stream->start, stream->end, output, &written);
    if (status == STREAM_GOES_ON && (written > 0 || stream->start < stream->end || !at_end))
        return written;
    decoder_close(stream->decoder);
    stream->decoder = NULL;
    stream->state = status == STREAM_ENDED ? PACKED_BETWEEN : PACKED_DAMAGED;
    return written;
}

size_t packed_stream_read(struct packed_stream *stream, uint8_t *output, size_t room, bool at_end)
{
    size_t written = 0;
    while (written < room) {
        const struct packed_stream before = *stream;
        size_t size = 0;
        if (stream->state == PACKED_IN_MEMBER) {
            size = read_member(stream, output + written, room - written, at_end);
        } else if (stream->state == PACKED_NO_MORE) {
            size = MIN(room - written, stream->end - stream->start);
            memcpy(output + written, stream->input + stream->start, size);
            stream->start += size;
        } else if (stream->state != PACKED_DAMAGED) {
            begin_member(stream, at_end);
        }
        if (size == 0 && stream->state == before.state && stream->start == before.start)
            break;
        written += size;
    }
    return written;
}
