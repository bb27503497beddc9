/* Messages on stderr. Each is one line, whatever bytes its arguments hold. */
#ifndef CLI_DIAG_H
#define CLI_DIAG_H

#include "base/compiler.h"
#include "base/log.h"
#include "base/problem.h"

#include <stdbool.h>

/* Sets the name that starts every message. */
void diag_set_program(const char *name);
const char *diag_program(void);

void diag_print(const char *format, ...) PRINTF_LIKE(1);

/* Prints the message and exits with status 1. Any thread may call it. */
_Noreturn void diag_fatal(const char *format, ...) PRINTF_LIKE(1);

/* Prints the prefix, and then the problem. */
void diag_problem(const char *prefix, const struct problem *problem);

/* Prints the problem, and exits as diag_fatal does. */
_Noreturn void diag_fatal_problem(const struct problem *problem);

/* Returns a sink that prints here. Progress is shown only on a terminal. */
struct log_sink diag_log_sink(bool wants_details);

/* Reading a mapped file that has shrunk raises SIGBUS. This turns that into an error message,
 * unless the symbolizer can continue without the file. It also reports libbfd's SIGSEGV on lack of
 * memory as an error. */
void diag_catch_faults(void);

#endif
