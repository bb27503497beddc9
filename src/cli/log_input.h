/* Reads a log in pieces that end at the end of a line, in constant memory, and changes no byte. */
#ifndef CLI_LOG_INPUT_H
#define CLI_LOG_INPUT_H

#include <stdbool.h>
#include <stddef.h>

struct log_input {
    int descriptor;
    char *buffer;
    size_t handed_out, end;
    bool at_end;
    bool in_long_line;
    int error; /* an errno value, if a read failed */
};

struct log_piece {
    const char *text; /* It lasts until the next piece is read. */
    size_t length;
    bool is_in_long_line; /* It is part of a line over the limit, and holds no whole one. */
};

void log_input_open(struct log_input *input, int descriptor);
void log_input_close(struct log_input *input);

/* Returns all the whole lines that are waiting, and blocks only if there is none. The last line of
 * the log needs no newline. After that, the piece is empty. */
struct log_piece log_input_next(struct log_input *input);

#endif
