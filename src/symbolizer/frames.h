/* Looks up the positions that the judge has chosen for a log's frames (see traces/reading.h). */
#ifndef SYMBOLIZER_FRAMES_H
#define SYMBOLIZER_FRAMES_H

#include "base/problem.h"
#include "symbolizer/client.h"
#include "symbolizer/passes.h"
#include "traces/judge.h"
#include "traces/reading.h"

#include <stdbool.h>

/* As symbolizer_run_reports, in a pass that has begun. */
bool frames_run(struct passes *passes, struct judge *judge, const struct report_batch *batch,
                const reading_vec *readings, const struct client *client, struct error *error);

#endif
