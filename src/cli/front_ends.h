/* The front ends. Each parses its input into queries, and prints the results. */
#ifndef CLI_FRONT_ENDS_H
#define CLI_FRONT_ENDS_H

#include "cli/options.h"

#include <stdbool.h>

/* GNU's protocol: one answer for each address on the command line or on standard input. */
void gnu_run(const struct options *options, struct symbolizer *symbolizer);

/* Warns of an operand that is a file, for when GNU's front end could not open its binary. */
void gnu_advise(const struct options *options);

/* --annotate: copies logs through, and adds the source lines under their frames. Returns false,
 * having said why, if a log could not be read. */
bool annotate_run(const struct options *options, struct symbolizer *symbolizer);

/* --fold: turns the output of perf script into folded stacks. Returns false, having said why, if an
 * input could not be read or was no profile. */
bool fold_run(const struct options *options, struct symbolizer *symbolizer);

/* --reverse: the ranges of code for each line or function. */
void reverse_run(const struct options *options, struct symbolizer *symbolizer);

/* Emulates llvm-symbolizer, and parses the command line itself. */
void llvm_run(int argc, char **argv);

#endif
