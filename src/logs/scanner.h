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

/* The scanner passes over any line that is longer than the limit, which is at least 64 KiB. */
struct log_scanner *log_scanner_create(size_t line_limit);
void log_scanner_free(struct log_scanner *scanner);

/* Reads whole lines, which may hold any bytes. Only the last line of the log may lack an ending. A
 * line ends with LF. Until the log's first LF, a CR alone also ends a line. */
void log_scanner_scan(struct log_scanner *scanner, const char *text, size_t length);

/* Passes over a part of a line that is too long. */
void log_scanner_skip(struct log_scanner *scanner, const char *text, size_t length);

/* Returns the reports that have ended, and with `with_open` also the unfinished one as far as it
 * has come. They last until log_scanner_release, which must be called before more text is
 * scanned. */
struct report_batch log_scanner_take(struct log_scanner *scanner, bool with_open);
void log_scanner_release(struct log_scanner *scanner);

/* Returns the first line with a frame that is not ready for log_scanner_take, or NULL. */
const struct log_position *log_scanner_held_line(const struct log_scanner *scanner);

#endif
