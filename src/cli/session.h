/* One run of the program: from the input, through a module, to the printer. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "cli/options.h"

/* Answers everything that the options ask for, and returns the exit status. */
int session_run(const struct options *options);

#endif
