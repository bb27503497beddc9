/* Rule 1: finds a frame's file and address from the strongest evidence in the log. place.c uses the
 * frame's own text and the log's map. loads.c handles the remaining frames. */
#ifndef TRACES_PLACE_H
#define TRACES_PLACE_H

#include "base/problem.h"
#include "base/report.h"
#include "traces/files.h"
#include "traces/job.h"

#include <stdbool.h>
#include <stddef.h>

/* Places a run-time address by a map. Returns false if the frame is neither placed nor refused. */
bool place_in_map(struct job *job, size_t index, const struct log_map *map);

/* Places the frame at its offset in this build, which need not be the file that the frame names. */
void place_at_offset(struct job *job, size_t index, const struct build *build);

/* Returns the file with the build ID that the log gives for the program, or without an ID the
 * user's files. If no file has the ID, the frame is refused. */
const struct build *find_program(struct job *job, size_t index);

/* A frame keeps only its first problem. refuse_frame also stops further attempts to place it. */
void note_problem(struct job *job, size_t index, const struct problem *problem);
void refuse_frame(struct job *job, size_t index, const struct problem *problem);

#endif
