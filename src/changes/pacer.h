/* Decides when a list of stamps is worth checking again. A run answers all the input that was
 * waiting, so no list needs two checks in one run. Times are by clock_nanoseconds. */
#ifndef CHANGES_PACER_H
#define CHANGES_PACER_H

#include <stdbool.h>
#include <stdint.h>

/* A check that is due at one urgency is due at all higher ones. */
enum urgency {
    URGENCY_LOW,   /* A late check causes no wrong answer, so costly checks are rare. */
    URGENCY_USUAL, /* After a 0.5 s pause; otherwise limited to 5% of the time. */
    URGENCY_MISS,  /* In every run until fruitless checks total 1 s, and after any pause. */
    URGENCY_NOW,
};

/* Zero-initialize before the first run. */
struct pacer {
    uint64_t run_start, run_end;
    uint64_t work_at_end;                   /* CPU time used as of run_end */
    uint64_t after_pause, after_long_pause; /* start of the latest run after each kind of pause */
    uint64_t spent;                         /* total time in checks */
};

/* The timing of one list's checks. Zeroed if the list was never checked. */
struct pace {
    uint64_t checked_at, cost;
    uint64_t wasted; /* time in checks that found no change, since the last long pause */
};

void pacer_begin_run(struct pacer *pacer);
void pacer_end_run(struct pacer *pacer);

/* The functions below accept a NULL pacer, for callers that have no runs. Pauses are then
 * ignored. */

bool pacer_is_due(const struct pacer *pacer, const struct pace *pace, enum urgency urgency);

/* Pass pacer_begin_check's result to pacer_end_check as `start`. A check's cost excludes nested
 * checks of other lists. */
uint64_t pacer_begin_check(const struct pacer *pacer);
void pacer_end_check(struct pacer *pacer, struct pace *pace, uint64_t start, bool found_change);

#endif
