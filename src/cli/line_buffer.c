#include "cli/line_buffer.h"

#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct line_buffer line_buffer_make(size_t capacity)
{
    return (struct line_buffer){memory_resize(NULL, capacity + 1, 1), .capacity = capacity};
}

void line_buffer_grow(struct line_buffer *buffer, size_t capacity)
{
    assert(buffer->handed_out == 0 && capacity >= buffer->end);
    buffer->bytes = memory_resize(buffer->bytes, capacity + 1, 1);
    buffer->capacity = capacity;
}

void line_buffer_free(struct line_buffer *buffer)
{
    free(buffer->bytes);
}

void line_buffer_drop_piece(struct line_buffer *buffer)
{
    buffer->end -= buffer->handed_out;
    if (buffer->end > 0)
        memmove(buffer->bytes, buffer->bytes + buffer->handed_out, buffer->end);
    buffer->handed_out = buffer->searched = 0;
}

/* Returns the end of the first or the last line that ends in a lone CR before `limit`, or 0. Only
 * the byte after a CR shows that it is alone. */
static size_t find_lone_return(const struct line_buffer *buffer, size_t limit, bool of_first)
{
    size_t end = 0;
    for (size_t i = MAX(buffer->searched, 1); i < limit && !(of_first && end > 0); i++)
        if (buffer->bytes[i - 1] == '\r' && buffer->bytes[i] != '\r' && buffer->bytes[i] != '\n')
            end = i;
    return end;
}

/* Returns how many bytes there are up to the end of the first whole line, or of the last, or 0. */
static size_t find_line_end(struct line_buffer *buffer, bool of_first)
{
    const char *fresh = buffer->bytes + buffer->searched;
    size_t length = buffer->end - buffer->searched;
    if (length == 0)
        return 0;
    const char *newline = of_first ? memchr(fresh, '\n', length) : memrchr(fresh, '\n', length);
    size_t end = newline ? (size_t)(newline - buffer->bytes) + 1 : 0;
    if (!buffer->return_ends_line)
        return end;
    size_t after_return =
        of_first || !newline ? find_lone_return(buffer, newline ? end : buffer->end, of_first) : 0;
    buffer->return_ends_line = after_return > 0 || !newline;
    return after_return > 0 ? after_return : end;
}

static struct piece hand_out(struct line_buffer *buffer, size_t length, bool is_of_long_line)
{
    buffer->handed_out = length;
    return (struct piece){is_of_long_line ? PIECE_OF_LONG_LINE : PIECE_LINES, buffer->bytes, length,
                          buffer->at_end && length == buffer->end};
}

struct piece line_buffer_next(struct line_buffer *buffer)
{
    assert(buffer->handed_out == 0);
    assert(buffer->end < buffer->capacity || buffer->capacity >= 2 * LINE_LIMIT);
    bool was_in_long_line = buffer->in_long_line;
    size_t length = find_line_end(buffer, was_in_long_line);
    /* One more byte could be the CR of the line's ending. */
    buffer->in_long_line =
        length == 0 && !buffer->at_end && (was_in_long_line || buffer->end > LINE_LIMIT + 1);
    if (buffer->at_end && (length == 0 || !was_in_long_line))
        return hand_out(buffer, buffer->end, was_in_long_line);
    if (length > 0)
        return hand_out(buffer, length, was_in_long_line);
    if (buffer->in_long_line && buffer->end > 0)
        return hand_out(buffer, buffer->end, true);
    buffer->searched = buffer->end;
    return (struct piece){PIECE_PAUSE, .text = buffer->bytes};
}

struct piece line_buffer_take_all(struct line_buffer *buffer)
{
    return hand_out(buffer, buffer->end, false);
}
