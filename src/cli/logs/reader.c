#include "cli/logs/reader.h"

#include "base/clock.h"
#include "base/memory.h"
#include "cli/input.h"
#include "cli/logs/interrupt.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { CAPACITY = 2 * LINE_LIMIT };

void log_reader_open(struct log_reader *reader, int descriptor)
{
    *reader = (struct log_reader){descriptor, .buffer = memory_resize(NULL, CAPACITY, 1)};
}

void log_reader_close(struct log_reader *reader)
{
    packed_stream_free(&reader->packed);
    free(reader->buffer);
}

struct timespec log_reader_time(const struct log_reader *reader)
{
    struct stat log;
    bool is_file = fstat(reader->descriptor, &log) == 0 && S_ISREG(log.st_mode);
    return is_file ? log.st_mtim : (struct timespec){0};
}

/* Returns false if nothing came within so many milliseconds. */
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
    bool is_interrupted = interrupt_has_come();
    while (reader->end < CAPACITY && !reader->at_end) {
        uint8_t *next = (uint8_t *)reader->buffer + reader->end;
        size_t size =
                   packed_stream_read(packed, next, CAPACITY - reader->end, reader->has_read_all),
               room;
        reader->end += size;
        reader->is_damaged = packed->state == PACKED_DAMAGED;
        reader->at_end = size == 0 && (reader->has_read_all || reader->is_damaged);
        if (size > 0 || reader->at_end)
            continue;
        if (!wait_for_input(reader->descriptor, 0))
            break;
        if (packed_stream_is_over(packed)) {
            reader->end += read_input(reader, next, CAPACITY - reader->end);
        } else {
            uint8_t *input = packed_stream_room(packed, &room);
            packed->end += read_input(reader, input, room);
        }
    }
    reader->at_end |= is_interrupted;
}

/* True if a CR with no LF ends a line just before `at`. Only the byte after a CR shows that. */
static bool follows_lone_return(const char *at)
{
    return at[-1] == '\r' && *at != '\r' && *at != '\n';
}

/* Returns how many bytes there are up to the end of the first whole line, or of the last, or 0 if
 * there is none. The first `searched` bytes are known to end no line. Until the log's first LF, a
 * CR alone ends a line too. */
static size_t find_line_end(struct log_reader *reader, size_t searched, bool of_first)
{
    const char *start = reader->buffer, *fresh = start + searched;
    size_t length = reader->end - searched;
    const char *found = of_first ? memchr(fresh, '\n', length) : memrchr(fresh, '\n', length);
    size_t end = found ? (size_t)(found - start) + 1 : 0;
    if (!reader->has_seen_newline && (of_first || !found)) {
        size_t limit = found ? end : reader->end;
        for (size_t i = MAX(searched, 1); i < limit; i++) {
            if (!follows_lone_return(start + i))
                continue;
            end = i;
            if (of_first)
                break;
        }
    }
    reader->has_seen_newline |= end > 0 && start[end - 1] == '\n';
    return end;
}

static struct log_piece hand_out(struct log_reader *reader, size_t length, bool is_of_long_line)
{
    reader->handed_out = length;
    return (struct log_piece){is_of_long_line ? PIECE_OF_LONG_LINE : PIECE_LINES, reader->buffer,
                              length, reader->at_end && length == reader->end};
}

struct log_piece log_reader_next(struct log_reader *reader, int timeout)
{
    enum { WAIT_FOR_LF = 100 }; /* in milliseconds */
    bool has_handed_out = reader->handed_out > 0;
    reader->end -= reader->handed_out;
    memmove(reader->buffer, reader->buffer + reader->handed_out, reader->end);
    reader->handed_out = 0;
    /* What follows the lines that were handed out has not been shown. */
    size_t unfinished = has_handed_out ? 0 : reader->end;
    uint64_t waited = reader->waited;
    for (size_t searched = 0;;) {
        if (reader->end <= LINE_LIMIT)
            fill(reader);
        bool was_in_long_line = reader->in_long_line;
        size_t length = find_line_end(reader, MIN(searched, reader->end), was_in_long_line);
        reader->in_long_line = length == 0 && (was_in_long_line || reader->end > LINE_LIMIT);
        if (reader->at_end && (length == 0 || !was_in_long_line))
            return hand_out(reader, reader->end, was_in_long_line);
        if (length > 0 || (reader->in_long_line && reader->end > 0))
            return hand_out(reader, length > 0 ? length : reader->end,
                            length == 0 || was_in_long_line);
        searched = reader->end;
        if (!reader->has_seen_newline && searched > 0 && reader->buffer[searched - 1] == '\r' &&
            !wait_for_more(reader, WAIT_FOR_LF))
            return hand_out(reader, searched, false);
        int spent = (int)((reader->waited - waited) / MILLISECOND);
        if (timeout == WAIT_FOR_EVER ? reader->end > unfinished : spent >= timeout)
            return (struct log_piece){PIECE_PAUSE, .text = reader->buffer};
        wait_for_more(reader, timeout == WAIT_FOR_EVER ? timeout : timeout - spent);
    }
}
