/* Reads a log in pieces and in constant memory, and unpacks it if it is compressed. */
#ifndef CLI_LOGS_READER_H
#define CLI_LOGS_READER_H

#include "cli/line_buffer.h"
#include "compress/stream.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

struct log_reader {
    int descriptor;
    struct line_buffer buffer; /* After a pause, it holds the unfinished line. */
    bool has_read_all;         /* from the descriptor; some may still be packed */
    struct packed_stream packed;

    uint64_t waited; /* nanoseconds spent waiting for input with a timeout */
    int error;       /* an errno value, if a read failed */
    bool is_damaged; /* It is compressed, and cut short or wrong. */
};

void log_reader_open(struct log_reader *reader, int descriptor);
void log_reader_close(struct log_reader *reader);

/* Returns when the log was last written, or 0 if it is not a regular file. */
struct timespec log_reader_time(const struct log_reader *reader);

/* Returns the lines that have arrived, which last until the next call. If there are none, it waits,
 * and returns a pause after `timeout` milliseconds in all. With WAIT_FOR_EVER it returns a pause
 * only when an unfinished line has grown. After a signal, the log ends with what has arrived. */
struct piece log_reader_next(struct log_reader *reader, int timeout);

#endif
