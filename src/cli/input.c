#include "cli/input.h"

#include "base/clock.h"
#include "base/memory.h"
#include "cli/descriptor.h"
#include "cli/diag.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    BUFFER_SIZE = 4 * LINE_LIMIT,
    WIDE_BUFFER_SIZE = 128 * BATCH_LIMIT,
    /* A client that sends this much at once is not waiting for each answer. */
    BULK_READ = 1024,
    SPIN_NANOSECONDS = 50000,
    LONGEST_SPIN_PAUSE = 1024, /* in reads */
};

static struct input make_input(int descriptor, size_t capacity)
{
    return (struct input){.descriptor = descriptor,
                          .buffer = memory_resize(NULL, capacity + 1, 1),
                          .capacity = capacity};
}

void input_open(struct input *input, int descriptor)
{
    *input = make_input(descriptor, BUFFER_SIZE);
}

void input_open_wide(struct input *input, int descriptor)
{
    *input = make_input(descriptor, WIDE_BUFFER_SIZE);
}

void input_close(struct input *input)
{
    free(input->buffer);
    VEC_FREE(&input->lines);
}

/* A client in a loop asks again in less time than it takes to sleep and be woken. Spinning is
 * wasted on a slower one, or one that needs our processor, so each miss doubles a pause. */
static void spin_for_input(struct input *input)
{
    if (input->reads_until_spin > 0) {
        input->reads_until_spin--;
        return;
    }
    uint64_t deadline = clock_nanoseconds() + SPIN_NANOSECONDS;
    while (!descriptor_is_readable(input->descriptor)) {
        if (clock_nanoseconds() > deadline) {
            input->reads_until_spin = input->spin_pause;
            input->spin_pause = MIN(2 * input->spin_pause + 1, LONGEST_SPIN_PAUSE);
            return;
        }
    }
    input->spin_pause /= 2;
}

static size_t read_once(struct input *input)
{
    ssize_t size = descriptor_read(input->descriptor, input->buffer + input->end,
                                   input->capacity - input->end);
    if (size < 0)
        diag_fatal("cannot read the input: %s", strerror(errno));
    input->at_end = size == 0;
    input->end += (size_t)size;
    return (size_t)size;
}

/* Call when the buffer holds no whole line. */
static void refill(struct input *input)
{
    size_t kept = input->end - input->start;
    if (kept > LINE_LIMIT + 1) { /* One more byte could be the CR of the line's ending. */
        input->in_long_line = true;
        kept = 0;
    }
    if (input->start > 0)
        memmove(input->buffer, input->buffer + input->start, kept);
    input->start = 0;
    input->end = input->searched = kept;

    spin_for_input(input);
    /* A pipe gives little at a time, and larger batches resolve faster. */
    while (read_once(input) >= BULK_READ && input->end < input->capacity &&
           descriptor_is_readable(input->descriptor))
        continue;
}

static void warn_of_bare_returns(struct input *input, struct line line)
{
    const char *first = memchr(line.text, '\r', line.length);
    if (!first || input->warned_of_returns || first[strspn(first, WHITESPACE)] == '\0')
        return;
    input->warned_of_returns = true;
    diag_print("warning: the input has a carriage return inside a line; if its lines end in CR "
               "alone, convert it with: tr '\\r' '\\n'");
}

/* Hands out the line that ends at `end`. */
static void add_line(struct input *input, size_t end)
{
    struct line line = {input->buffer + input->start, end - input->start};
    if (line.length > 0 && line.text[line.length - 1] == '\r')
        line.length--;
    if (input->in_long_line || line.length > LINE_LIMIT) {
        if (!input->warned_of_length)
            diag_print("warning: an input line is longer than the limit of 1 MiB");
        input->warned_of_length = true;
        input->in_long_line = false;
        line.length = 0;
    }
    line.text[line.length] = '\0';
    warn_of_bare_returns(input, line);
    VEC_PUSH(&input->lines) = line;
    input->start = input->searched = end < input->end ? end + 1 : end;
}

bool input_next_batch(struct input *input)
{
    input->lines.count = 0;
    for (;;) {
        const char *newline;
        while (
            input->lines.count < BATCH_LIMIT &&
            (newline = memchr(input->buffer + input->searched, '\n', input->end - input->searched)))
            add_line(input, (size_t)(newline - input->buffer));
        if (input->lines.count > 0)
            return true;
        if (input->at_end)
            break;
        refill(input);
    }
    if (input->start < input->end || input->in_long_line)
        add_line(input, input->end);
    return input->lines.count > 0;
}
