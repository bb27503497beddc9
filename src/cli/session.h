/* One run of the program: from the input, through the resolver, to the printer. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "cli/options.h"

/* Answers everything that the options ask for. */
void session_run(const struct options *options, struct object *object);

#endif
