#include "cli/log_input.h"

#include "base/memory.h"
#include "cli/descriptor.h"
#include "cli/input.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { BUFFER_SIZE = 2 * LINE_LIMIT };

void log_input_open(struct log_input *input, int descriptor)
{
    *input =
        (struct log_input){.descriptor = descriptor, .buffer = memory_resize(NULL, BUFFER_SIZE, 1)};
}

void log_input_close(struct log_input *input)
{
    free(input->buffer);
}

/* Blocks for the first byte, and then takes what else has arrived. */
static void read_waiting(struct log_input *input)
{
    do {
        ssize_t size = descriptor_read(input->descriptor, input->buffer + input->end,
                                       BUFFER_SIZE - input->end);
        input->error = size < 0 ? errno : 0;
        input->at_end = size <= 0;
        input->end += input->at_end ? 0 : (size_t)size;
    } while (!input->at_end && input->end < BUFFER_SIZE &&
             descriptor_is_readable(input->descriptor));
}

static struct log_piece hand_out(struct log_input *input, size_t length, bool is_in_long_line)
{
    input->handed_out = length;
    return (struct log_piece){input->buffer, length, is_in_long_line};
}

struct log_piece log_input_next(struct log_input *input)
{
    input->end -= input->handed_out;
    memmove(input->buffer, input->buffer + input->handed_out, input->end);
    for (size_t searched = 0;; searched = input->end, read_waiting(input)) {
        const char *fresh = input->buffer + searched;
        size_t size = input->end - searched;
        bool was_in_long_line = input->in_long_line;
        const char *newline =
            was_in_long_line ? memchr(fresh, '\n', size) : memrchr(fresh, '\n', size);
        if (newline) {
            input->in_long_line = false;
            return hand_out(input, (size_t)(newline - input->buffer) + 1, was_in_long_line);
        }
        input->in_long_line |= input->end > LINE_LIMIT;
        if (input->at_end || (input->in_long_line && input->end > 0))
            return hand_out(input, input->end, input->in_long_line);
    }
}
