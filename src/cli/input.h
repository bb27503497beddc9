/* Reads our input in constant memory, whether it is a file, a pipe that may be non-blocking, or
 * closed. It hands out pieces that hold whole lines, or splits those into batches of lines. */
#ifndef CLI_INPUT_H
#define CLI_INPUT_H

#include "base/vec.h"
#include "cli/line_buffer.h"

#include <stdbool.h>
#include <stddef.h>

#define WHITESPACE " \t\n\v\f\r"
#define HEX_DIGITS "0123456789abcdefABCDEF"

enum { BATCH_LIMIT = 1 << 17 };

/* A line without its ending. A NUL follows it, and others may be in it. */
struct line {
    char *text;
    size_t length;
};

enum input_kind {
    INPUT_ADDRESSES, /* from a client that may wait for each answer */
    INPUT_PATHS,     /* likewise, with a buffer for a full batch of lines that name files */
};

/* A line without any of these is at most an address, or a symbol and an offset. */
#define SIGNS_OF_WORDS " \t(:[!"

struct input {
    int descriptor;
    struct line_buffer buffer;
    size_t full_capacity; /* what the buffer grows to */
    bool has_gone_on;     /* input_may_go_on has returned true, and now always will. */
    int error;            /* an errno value, if a read failed */
    unsigned spin_pause, reads_until_spin;

    struct piece rest; /* the part of the last piece that no batch has taken yet */
    VEC(struct line) lines;
    bool is_plain; /* No line has a CR, or one of SIGNS_OF_WORDS. */
    bool warned_of_length, warned_of_returns;
};

void input_open(struct input *input, int descriptor, enum input_kind kind);
void input_close(struct input *input);

/* Returns all the whole lines that are waiting, unchanged, and blocks only if there is none. They
 * last until the next call. The last line needs no newline. At the end, the piece is empty. */
struct piece input_next_piece(struct input *input);

/* Replaces `lines` with the next batch, blocking as input_next_piece does. Returns false at the
 * end, and ends the program if a read fails. A line over the limit comes back blank. */
bool input_next_batch(struct input *input);

/* False if nothing will follow what has been handed out. It never blocks. */
bool input_may_go_on(struct input *input);

/* Makes the arguments the `lines`. */
void input_take_arguments(struct input *input, char **arguments, size_t count);

char *skip_byte_order_mark(char *text);

enum { WAIT_FOR_EVER = -1 };

/* True if a read would not block, now or within `timeout` milliseconds. */
bool wait_for_input(int descriptor, int timeout);

/* Waits for at least one byte, and returns how many it read. Returns 0 at the end, for a closed
 * descriptor, and on a failure, whose errno value goes into `error`. */
size_t read_blocking(int descriptor, void *buffer, size_t size, int *error);

#endif
