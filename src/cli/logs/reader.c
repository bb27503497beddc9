#include "cli/logs/reader.h"

#include "base/clock.h"
#include "cli/input.h"
#include "cli/logs/interrupt.h"

#include <sys/stat.h>

void log_reader_open(struct log_reader *reader, int descriptor)
{
    *reader = (struct log_reader){descriptor, .buffer = line_buffer_make(2 * LINE_LIMIT)};
    reader->buffer.return_ends_line = true;
}

void log_reader_close(struct log_reader *reader)
{
    packed_stream_free(&reader->packed);
    line_buffer_free(&reader->buffer);
}

struct timespec log_reader_time(const struct log_reader *reader)
{
    struct stat log;
    bool is_file = fstat(reader->descriptor, &log) == 0 && S_ISREG(log.st_mode);
    return is_file ? log.st_mtim : (struct timespec){0};
}

/* Returns false if nothing came within `timeout` milliseconds. */
static bool wait_for_more(struct log_reader *reader, int timeout)
{
    uint64_t start = clock_nanoseconds();
    bool has_input = interrupt_wait_for_input(reader->descriptor, timeout);
    if (timeout != WAIT_FOR_EVER)
        reader->waited += clock_nanoseconds() - start;
    return has_input;
}

static size_t read_input(struct log_reader *reader, void *buffer, size_t room)
{
    size_t size = read_blocking(reader->descriptor, buffer, room, &reader->error);
    reader->has_read_all = size == 0;
    return size;
}

/* Takes all that has arrived, as far as there is room, and does not wait. A pipe gives little at a
 * time. */
static void fill(struct log_reader *reader)
{
    struct packed_stream *packed = &reader->packed;
    struct line_buffer *buffer = &reader->buffer;
    bool is_interrupted = interrupt_has_come();
    while (buffer->end < buffer->capacity && !buffer->at_end) {
        uint8_t *next = (uint8_t *)buffer->bytes + buffer->end;
        size_t size = packed_stream_read(packed, next, buffer->capacity - buffer->end,
                                         reader->has_read_all),
               room;
        buffer->end += size;
        reader->is_damaged = packed->state == PACKED_DAMAGED;
        buffer->at_end = size == 0 && (reader->has_read_all || reader->is_damaged);
        if (size > 0 || buffer->at_end)
            continue;
        if (!wait_for_input(reader->descriptor, 0))
            break;
        if (packed_stream_is_over(packed)) {
            buffer->end += read_input(reader, next, buffer->capacity - buffer->end);
        } else {
            uint8_t *input = packed_stream_room(packed, &room);
            packed->end += read_input(reader, input, room);
        }
    }
    buffer->at_end |= is_interrupted;
}

struct piece log_reader_next(struct log_reader *reader, int timeout)
{
    enum { WAIT_FOR_LF = 100 }; /* in milliseconds */
    struct line_buffer *buffer = &reader->buffer;
    /* What follows the lines that were handed out has not been shown. */
    size_t shown = buffer->handed_out > 0 ? 0 : buffer->end;
    line_buffer_drop_piece(buffer);
    for (uint64_t waited = reader->waited;;) {
        if (buffer->end <= LINE_LIMIT + 1)
            fill(reader);
        struct piece piece = line_buffer_next(buffer);
        if (piece.kind != PIECE_PAUSE)
            return piece;
        if (buffer->return_ends_line && buffer->end > 0 && buffer->bytes[buffer->end - 1] == '\r' &&
            !wait_for_more(reader, WAIT_FOR_LF))
            return line_buffer_take_all(buffer);
        int spent = (int)((reader->waited - waited) / MILLISECOND);
        if (timeout == WAIT_FOR_EVER ? buffer->end > shown : spent >= timeout)
            return piece;
        wait_for_more(reader, timeout == WAIT_FOR_EVER ? timeout : timeout - spent);
    }
}
