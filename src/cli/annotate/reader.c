#include "cli/annotate/reader.h"

#include "base/clock.h"
#include "base/memory.h"
#include "cli/input.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { CAPACITY = 2 * LINE_LIMIT };

void log_reader_open(struct log_reader *reader, int descriptor)
{
    *reader = (struct log_reader){descriptor, .buffer = memory_resize(NULL, CAPACITY, 1)};
}

void log_reader_close(struct log_reader *reader)
{
    if (reader->decoder)
        decoder_close(reader->decoder);
    free(reader->packed);
    free(reader->buffer);
}

static void read_packed(void *context, struct compressed *input)
{
    struct log_reader *reader = context;
    input->size = read_blocking(reader->descriptor, reader->packed, CAPACITY, &reader->error);
}

static void start_unpacking(struct log_reader *reader)
{
    struct compressed input = {.data = (const uint8_t *)reader->buffer, .size = reader->end};
    if (!compressed_recognise(&input))
        return;
    input.data = reader->packed = (uint8_t *)reader->buffer;
    reader->decoder = decoder_open_stream(input, read_packed, reader);
    reader->buffer = memory_resize(NULL, CAPACITY, 1);
    reader->end = 0;
    reader->at_end = false;
}

/* A pipe gives little at a time, so this takes all that has arrived. */
static void fill(struct log_reader *reader)
{
    if (reader->decoder) {
        reader->end += decoder_read(reader->decoder, (uint8_t *)reader->buffer + reader->end,
                                    CAPACITY - reader->end);
        reader->at_end = reader->end < CAPACITY;
        reader->is_damaged = reader->at_end && !decoder_finish(reader->decoder);
        return;
    }
    do {
        size_t size = read_blocking(reader->descriptor, reader->buffer + reader->end,
                                    CAPACITY - reader->end, &reader->error);
        reader->end += size;
        reader->at_end = size == 0;
    } while (!reader->at_end && reader->end < CAPACITY && wait_for_input(reader->descriptor, 0));
    if (!reader->has_handed_out)
        start_unpacking(reader);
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
    reader->has_handed_out = true;
    return (struct log_piece){is_of_long_line ? PIECE_OF_LONG_LINE : PIECE_LINES, reader->buffer,
                              length, reader->at_end && length == reader->end};
}

static bool falls_silent(struct log_reader *reader, int timeout)
{
    if (timeout == WAIT_FOR_EVER || reader->decoder)
        return false;
    uint64_t start = clock_nanoseconds();
    bool has_input = wait_for_input(reader->descriptor, timeout);
    reader->waited += clock_nanoseconds() - start;
    return !has_input;
}

struct log_piece log_reader_next(struct log_reader *reader, int timeout)
{
    enum { WAIT_FOR_LF = 100 }; /* in milliseconds */
    reader->end -= reader->handed_out;
    memmove(reader->buffer, reader->buffer + reader->handed_out, reader->end);
    reader->handed_out = 0;
    for (size_t searched = 0;; fill(reader)) {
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
            falls_silent(reader, WAIT_FOR_LF))
            return hand_out(reader, searched, false);
        if (falls_silent(reader, timeout))
            return (struct log_piece){PIECE_PAUSE, .text = reader->buffer};
    }
}
