/* Reports how far a long job has come, as a percentage that only rises. For one thread. */
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

#include "base/log.h"

#include <stdint.h>

struct progress {
    const struct log_sink *log;
    const char *action, *path; /* "indexing", and what */
    unsigned stage_start, stage_end;
    unsigned next_percent; /* the lowest that has not been reported */
};

/* Begins the next stage, which takes the job up to this percentage. */
void progress_begin_stage(struct progress *progress, unsigned end);

/* Says how much of the stage is done. */
void progress_report(struct progress *progress, uint64_t done, uint64_t total);

void progress_end(const struct progress *progress);

#endif
