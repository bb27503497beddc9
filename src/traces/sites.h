/* Adds candidate sites to a frame, and checks the symbols and calls at each. */
#ifndef TRACES_SITES_H
#define TRACES_SITES_H

#include "base/problem.h"
#include "traces/files.h"
#include "traces/job.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Adds a site at a link-time address, and checks the frame's names against it. Returns NULL if the
 * file has changed. */
struct site *site_add(struct job *job, size_t index, const struct build *build, uint64_t address);

/* Adds a site at which the frame contradicts the file. */
struct site *site_add_misfit(struct job *job, size_t index, const struct build *build,
                             const struct problem *problem);

/* Adds a site for each symbol that matches the frame's symbol and offset. If the file lacks the
 * name, this adds a misfit, or nothing if the name may have been stripped or spelled
 * differently. */
void sites_add_at_symbol(struct job *job, size_t index, const struct build *build);

/* The same for Linux's "name+offset/size". */
void sites_add_at_kernel_symbol(struct job *job, size_t index, const struct build *build);

/* The same for a function of a kernel module, given a run-time address and no offset. */
void site_add_in_module(struct job *job, size_t index, const struct build *build);

/* Counts the file's symbols that match the frame's symbol, and its run-time address if it has one.
 * `address` gets the frame's link-time address according to the first match. */
size_t count_fitting_symbols(struct job *job, size_t index, struct trace_file *file,
                             uint64_t *address);

#endif
