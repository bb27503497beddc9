/* Finds the frames in the lines of a log, whatever produced it. It opens no file, and its time is
 * linear in the text. */
#ifndef LOGS_SCANNER_H
#define LOGS_SCANNER_H

#include "base/arena.h"
#include "base/query.h"

#include <stddef.h>

/* It remembers what one line says about the next, so give it the lines in order. */
struct log_scanner;

struct log_scanner *log_scanner_create(void);
void log_scanner_free(struct log_scanner *scanner);

struct scanned_line {
    const struct query *frames; /* from left to right; they last until the next line */
    size_t frame_count;
    const char *kernel_release; /* if this line names one */
};

/* The line has no newline, and may hold any other bytes. All strings are copied to `arena`. */
struct scanned_line log_scanner_scan(struct log_scanner *scanner, const char *line, size_t length,
                                     struct arena *arena);

#endif
