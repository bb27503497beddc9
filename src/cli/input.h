/* Splits a descriptor's input into batches of lines, in constant memory. */
#ifndef CLI_INPUT_H
#define CLI_INPUT_H

#include "base/vec.h"
#include "cli/query.h"

#include <stdbool.h>
#include <stddef.h>

enum { LINE_LIMIT = 1 << 20, BATCH_LIMIT = 1 << 17 };

struct input {
    int descriptor;
    char *buffer;
    size_t capacity;
    size_t start, end; /* of what has been read and not handed out */
    size_t searched;   /* There is no newline between `start` and here. */
    bool at_end;
    bool in_long_line; /* whose beginning was dropped */
    bool warned_of_length, warned_of_returns;
    unsigned spin_pause, reads_until_spin;
    VEC(struct line) lines;
};

void input_open(struct input *input, int descriptor);

/* The same for lines that each hold a path, with room for a full batch of those. */
void input_open_wide(struct input *input, int descriptor);
void input_close(struct input *input);

/* Replaces `lines` with all the lines that are waiting, and blocks only if there is none. Returns
 * false at the end. A line over the limit comes back blank. */
bool input_next_batch(struct input *input);

#endif
