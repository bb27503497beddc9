/* Finds the reports of crashes in a log, whatever produced it. It opens no file, and its time is
 * linear in the text. */
#ifndef LOGS_SCANNER_H
#define LOGS_SCANNER_H

#include "base/report.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For one log, whose pieces it must be given in order. */
struct log_scanner;

/* It passes over a line that is longer than the limit. */
struct log_scanner *log_scanner_create(size_t line_limit);
void log_scanner_free(struct log_scanner *scanner);

/* Reads whole lines, which may hold any bytes. Only the last line of the log may lack an ending. A
 * line ends with LF, or until the first of those also with CR alone. */
void log_scanner_scan(struct log_scanner *scanner, const char *text, size_t length);

/* Passes over a part of a line that is too long. */
void log_scanner_skip(struct log_scanner *scanner, const char *text, size_t length);

/* Returns the reports that have ended, and if asked also the open one as far as it has come. They
 * last until they are released, which must come before more text does. */
struct report_batch log_scanner_take(struct log_scanner *scanner, bool with_open);
void log_scanner_release(struct log_scanner *scanner);

/* Returns the first line that has a frame which cannot be taken yet, or NULL. */
const struct log_position *log_scanner_held_line(const struct log_scanner *scanner);

/* Returns a number that changes whenever a report grows. */
uint64_t log_scanner_progress(const struct log_scanner *scanner);

#endif
