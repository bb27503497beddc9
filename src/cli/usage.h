/* The texts of --help and --version. */
#ifndef CLI_USAGE_H
#define CLI_USAGE_H

#include <stdio.h>

/* Failures to write are ignored: clients probe with --help while stdout is closed. */
void usage_print(FILE *stream);
void usage_print_version(const char *tool);

#endif
