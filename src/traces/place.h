/* Rule 1. A frame's file and address come from the strongest thing that the log says. This part
 * takes what the frame and the log's map say. loads.c takes the frames that are left. */
#ifndef TRACES_PLACE_H
#define TRACES_PLACE_H

#include "base/problem.h"
#include "base/report.h"
#include "traces/files.h"
#include "traces/job.h"

#include <stdbool.h>
#include <stddef.h>

/* Places a run-time address by a map. Returns false if it may yet be another file's. */
bool place_in_map(struct job *job, size_t index, const struct log_map *map);

/* Places the frame at its offset in a file, which it need not name. */
void place_at_offset(struct job *job, size_t index, const struct build *build);

/* Returns the main file, or else the file that has the build ID which the log gives for the
 * program. If that ID leads nowhere, the frame is refused. */
const struct build *find_program(struct job *job, size_t index);

/* The first problem of a frame stays. */
void note_problem(struct job *job, size_t index, const struct problem *problem);
void refuse_frame(struct job *job, size_t index, const struct problem *problem);

#endif
