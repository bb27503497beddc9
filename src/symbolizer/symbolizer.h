/* The symbolizer: all that a front end sees. It finds the file that a query means, checks that it
 * is the right one, and gives the frames there or a problem. It owns the open files, the batch and
 * the workers. Use it from one thread. It never prints, and ends the process only if memory runs
 * out. */
#ifndef SYMBOLIZER_SYMBOLIZER_H
#define SYMBOLIZER_SYMBOLIZER_H

#include "base/answer.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/problem.h"
#include "base/report.h"
#include "symbolizer/client.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

struct symbolizer;

/* Reads only headers. Returns NULL on failure. The options must outlive the symbolizer. */
struct symbolizer *symbolizer_open(const struct symbolizer_options *options, struct error *error);
void symbolizer_close(struct symbolizer *symbolizer);

/* These describe the main file, and return NULL if there is none. With logs, what they return lasts
 * only until the first run. */
const char *symbolizer_main_path(const struct symbolizer *symbolizer);
const struct layout *symbolizer_main_layout(const struct symbolizer *symbolizer);

bool symbolizer_main_is_kernel(const struct symbolizer *symbolizer);

/* Registers a log that will be read, so that no log can have it opened as a binary or a source. */
void symbolizer_add_log(struct symbolizer *symbolizer, const struct stat *log);

/* Returns a frame's line of source, and up to `radius` lines on each side, which last until the
 * next call. The settings must ask for checksums. A source file that is withheld, or may be another
 * version, draws one warning. */
struct source_excerpt symbolizer_excerpt(struct symbolizer *symbolizer, const struct result *result,
                                         size_t frame, unsigned radius);

/* Asks for `count` queries and delivers their results in the same order. A batch is much faster
 * than single queries, and gives the same answers. Fails if a fixed main file has been overwritten;
 * the latest results may then be wrong. */
bool symbolizer_run(struct symbolizer *symbolizer, size_t count, const struct client *client,
                    struct error *error);

/* As symbolizer_run, for the frames of a log, which may come from another build. `ask` is not
 * called, and `receive` gets a frame's index. Text that proves to be no frame gets no result, nor
 * does a frame that an earlier run has answered. An ambiguous frame gets a result for each
 * reading. */
bool symbolizer_run_reports(struct symbolizer *symbolizer, const struct report_batch *batch,
                            const struct client *client, struct error *error);

/* As symbolizer_run, for each address of the main file at which a line table has a row. `ask` is
 * not called. If there is nothing to list, `reason` says why. */
bool symbolizer_list_rows(struct symbolizer *symbolizer, const struct client *client,
                          struct reason *reason, struct error *error);

/* As symbolizer_run, for the main file. Each query gets a result for each of its ranges, in order,
 * or else one with a problem. A result's frames start at the one that was sought. */
bool symbolizer_run_reverse(struct symbolizer *symbolizer, const struct source_query *queries,
                            size_t count, const struct client *client, struct error *error);

/* Explains why an address of the main file is in none of its sections. Few clients need this, so it
 * is not part of a result. */
struct problem symbolizer_explain_miss(const struct symbolizer *symbolizer, uint64_t address);

/* True if the main file has a symbol of this name. */
bool symbolizer_has_symbol(struct symbolizer *symbolizer, const char *name);

/* Saves all that the main file can answer. The settings must ask for function details and
 * checksums. `shortfall` says why the index lacks lines or frames that more debug information would
 * give. */
bool symbolizer_write_index(struct symbolizer *symbolizer, const char *path,
                            struct reason *shortfall, struct error *error);

/* Puts the main file's index into the cache. A writer in the background gives way to other work. */
bool symbolizer_fill_cache(struct symbolizer *symbolizer, bool is_in_background,
                           struct error *error);

/* Returns the names that a target can have, ending in NULL. The caller frees the array. */
const char **symbolizer_target_names(const struct log_sink *log);

#endif
