/* Undoes what terminals, loggers, mail and web pages do to the lines of a log. */
#ifndef LOGS_TIDY_H
#define LOGS_TIDY_H

#include "logs/text.h"

#include <stddef.h>

/* Writes the line as its producer printed it, with blanks for tabs and quoting marks. If it held
 * several lines, newlines separate them. Returns the new length, which is no greater. */
size_t log_line_tidy(char *to, struct text line, bool is_from_mail);

/* True if the line shows that the log is in quoted-printable. */
bool log_line_is_from_mail(struct text line);

#endif
