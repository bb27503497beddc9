/* From a line or a function to its code. It filters a walk of the forward answers, and so cannot
 * disagree with them. */
#ifndef SYMBOLIZER_REVERSE_H
#define SYMBOLIZER_REVERSE_H

#include "symbolizer/client.h"
#include "symbolizer/request.h"
#include "symbolizer/result.h"

#include <stddef.h>

/* As symbolizer_run_reverse. */
void find_code_ranges(struct locator *locator, struct answerer *answerer,
                      const struct source_query *queries, size_t count,
                      const struct client *client);

#endif
