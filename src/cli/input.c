#include "cli/input.h"

#include "base/clock.h"
#include "cli/diag.h"

#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* A client that sends this much at once is not waiting for each answer. */
    BULK_READ = 1024,
    /* Mapping the full buffer would add 2% to the time of one address in a small file. */
    FIRST_CAPACITY = 2 * BULK_READ,
    SPIN_NANOSECONDS = 50000,
    LONGEST_SPIN_PAUSE = 1024, /* in reads */
};

void input_open(struct input *input, int descriptor, enum input_kind kind)
{
    static const size_t capacities[] = {
        [INPUT_ADDRESSES] = 4 * LINE_LIMIT, [INPUT_PATHS] = 128 * BATCH_LIMIT};
    *input = (struct input){descriptor, line_buffer_make(FIRST_CAPACITY),
                            .full_capacity = capacities[kind]};
}

void input_close(struct input *input)
{
    line_buffer_free(&input->buffer);
    VEC_FREE(&input->lines);
}

bool wait_for_input(int descriptor, int timeout)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, timeout) > 0;
}

/* A client in a loop asks again in less time than it takes to sleep and be woken. Spinning is
 * wasted on a slower client, or one that needs our processor, so each spin that finds nothing
 * doubles the number of reads before the next. */
static void spin_for_input(struct input *input)
{
    if (input->reads_until_spin > 0) {
        input->reads_until_spin--;
        return;
    }
    uint64_t deadline = clock_nanoseconds() + SPIN_NANOSECONDS;
    while (!wait_for_input(input->descriptor, 0)) {
        if (clock_nanoseconds() > deadline) {
            input->reads_until_spin = input->spin_pause;
            input->spin_pause = MIN(2 * input->spin_pause + 1, LONGEST_SPIN_PAUSE);
            return;
        }
    }
    input->spin_pause /= 2;
}

inline size_t read_blocking(int descriptor, void *buffer, size_t size, int *error)
{
    for (;;) {
        ssize_t count = read(descriptor, buffer, size);
        if (count >= 0)
            return (size_t)count;
        if (errno == EAGAIN) {
            wait_for_input(descriptor, WAIT_FOR_EVER);
        } else if (errno != EINTR) {
            *error = errno == EBADF ? 0 : errno;
            return 0;
        }
    }
}

/* A pipe gives little at a time, and larger batches resolve faster, so this takes all that has
 * arrived. */
static void read_waiting(struct input *input)
{
    spin_for_input(input);
    struct line_buffer *buffer = &input->buffer;
    size_t size;
    do {
        size = read_blocking(input->descriptor, buffer->bytes + buffer->end,
                             buffer->capacity - buffer->end, &input->error);
        buffer->end += size;
        if (buffer->end == buffer->capacity && buffer->capacity < input->full_capacity)
            line_buffer_grow(buffer, input->full_capacity);
    } while (size >= BULK_READ && buffer->end < buffer->capacity &&
             wait_for_input(input->descriptor, 0));
    buffer->at_end = size == 0;
}

struct piece input_next_piece(struct input *input)
{
    line_buffer_drop_piece(&input->buffer);
    for (bool needs_more = input->buffer.end == 0;; needs_more = true) {
        if (needs_more && !input->buffer.at_end)
            read_waiting(input);
        struct piece piece = line_buffer_next(&input->buffer);
        if (piece.kind != PIECE_PAUSE)
            return piece;
    }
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

static void add_line(struct input *input, struct line line, bool is_too_long)
{
    if (line.length > 0 && line.text[line.length - 1] == '\r')
        line.length--;
    if (is_too_long || line.length > LINE_LIMIT) {
        if (!input->warned_of_length)
            diag_print("warning: an input line is longer than the limit of 1 MiB");
        input->warned_of_length = true;
        line.length = 0;
    }
    line.text[line.length] = '\0';
    if (!input->is_plain)
        warn_of_bare_returns(input, line);
    VEC_PUSH(&input->lines) = line;
}

bool input_next_batch(struct input *input)
{
    input->lines.count = 0;
    if (input->rest.length == 0) {
        bool is_too_long = false;
        do {
            input->rest = input_next_piece(input);
            is_too_long |= input->rest.kind == PIECE_OF_LONG_LINE;
        } while (input->buffer.in_long_line && input->rest.length > 0);
        if (input->error)
            diag_fatal("cannot read the input: %s", strerror(input->error));
        input->buffer.bytes[input->buffer.end] = '\0';
        input->is_plain = strcspn(input->rest.text, SIGNS_OF_WORDS "\r") >= input->rest.length;
        if (is_too_long) {
            add_line(input, (struct line){input->rest.text, 0}, true);
            input->rest.length = 0;
        }
    }

    char *text = input->rest.text, *end = text + input->rest.length;
    while (text < end && input->lines.count < BATCH_LIMIT) {
        char *newline = memchr(text, '\n', (size_t)(end - text));
        add_line(input, (struct line){text, (size_t)((newline ? newline : end) - text)}, false);
        text = newline ? newline + 1 : end;
    }
    input->rest = (struct piece){PIECE_LINES, text, .length = (size_t)(end - text)};
    return input->lines.count > 0;
}

bool input_may_go_on(struct input *input)
{
    input->has_gone_on |= input->rest.length > 0 || input->buffer.end > input->buffer.handed_out;
    if (input->has_gone_on)
        return true;
    /* At the end, the descriptor is ready and has no bytes. */
    int waiting;
    input->has_gone_on = !input->buffer.at_end &&
                         !(wait_for_input(input->descriptor, 0) &&
                           ioctl(input->descriptor, FIONREAD, &waiting) == 0 && waiting == 0);
    return input->has_gone_on;
}

void input_take_arguments(struct input *input, char **arguments, size_t count)
{
    *input = (struct input){.buffer.at_end = true};
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&input->lines) = (struct line){arguments[i], strlen(arguments[i])};
}

char *skip_byte_order_mark(char *text)
{
    static const char mark[] = "\xef\xbb\xbf";
    return strncmp(text, mark, sizeof mark - 1) == 0 ? text + sizeof mark - 1 : text;
}
