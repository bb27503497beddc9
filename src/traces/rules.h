/* The rules of docs/traces.md, in the order in which they are applied. Those without a frame's
 * index take the job's current report. */
#ifndef TRACES_RULES_H
#define TRACES_RULES_H

#include "traces/job.h"
#include "traces/reading.h"

#include <stddef.h>

/* 1. Place. place_by_text takes frames in any order. place_by_loads places or refuses the rest. */
void place_by_text(struct job *job, size_t index);
void place_by_loads(struct job *job);

/* Finds signal frames and possible crash sites in each stack, for rules 2 to 4. */
void read_stacks(struct job *job);

/* 2. Check. It gives each site its check, and may set `doubts_stated_ids`. */
void check_files(struct job *job);

/* 3. Step back, and 4. without the code, the log decides. The likelier reading is named first. */
enum step { STEP_NONE, STEP_BACK, STEP_NONE_OR_BACK, STEP_BACK_OR_NONE };
enum step choose_step(const struct job *job, size_t index, const struct site *site);

/* 5. Show. Appends the frame's readings, if any. Returns the site of the first, or NULL if there is
 * none or it is a problem. */
const struct site *show_frame(struct job *job, size_t index, reading_vec *readings);

#endif
