/* Reads a log in pieces and in constant memory, and unpacks it if it is compressed. */
#ifndef CLI_ANNOTATE_READER_H
#define CLI_ANNOTATE_READER_H

#include "compress/decoder.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct log_piece {
    enum {
        PIECE_LINES,        /* whole ones, which end as log_scanner_scan has it */
        PIECE_OF_LONG_LINE, /* of one that is over LINE_LIMIT */
        PIECE_PAUSE,        /* no text */
    } kind;
    const char *text;
    size_t length;
    bool is_last;
};

struct log_reader {
    int descriptor;
    char *buffer;
    size_t handed_out, end;
    bool at_end, in_long_line, has_seen_newline, has_handed_out;
    struct decoder *decoder; /* or NULL */
    uint8_t *packed;

    uint64_t waited; /* for input, in nanoseconds, while the caller had a patience */
    int error;       /* an errno value, if a read failed */
    bool is_damaged; /* It is compressed, and cut short or wrong. */
};

void log_reader_open(struct log_reader *reader, int descriptor);
void log_reader_close(struct log_reader *reader);

enum { WAIT_FOR_EVER = -1 };

/* Returns the lines that have arrived, which last until the next call. If there are none, it waits
 * for at most `patience` milliseconds of silence.  */
struct log_piece log_reader_next(struct log_reader *reader, int patience);

#endif
