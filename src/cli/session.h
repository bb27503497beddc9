/* GNU's protocol: one answer for each address on the command line or on standard input. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "cli/files.h"
#include "cli/options.h"

/* Answers everything that the options ask for. */
void session_run(const struct options *options, const struct files *files);

#endif
