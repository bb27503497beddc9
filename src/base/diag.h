/* Messages on stderr. Each is one line, whatever bytes its arguments hold. */
#ifndef BASE_DIAG_H
#define BASE_DIAG_H

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Sets the name that starts every message. */
void diag_set_program(const char *name);
const char *diag_program(void);

void diag_print(const char *format, ...) PRINTF_LIKE(1);

/* Prints the message and exits with status 1. Any thread may call it. */
_Noreturn void diag_fatal(const char *format, ...) PRINTF_LIKE(1);

/* As diag_fatal, for a signal handler. */
_Noreturn void diag_fatal_in_handler(const char *message);

#endif
