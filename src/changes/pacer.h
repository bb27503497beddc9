/* Decides when a list of stamps is worth checking again. A run answers all the input that was
 * waiting, so no list needs two checks in one run. Times are by clock_nanoseconds. */
#ifndef CHANGES_PACER_H
#define CHANGES_PACER_H

#include <stdbool.h>
#include <stdint.h>

/* A check that is due at one urgency is due at all higher ones. */
enum urgency {
    URGENCY_LOW,   /* No answer is wrong meanwhile, so a costly check is rare. */
    URGENCY_USUAL, /* After half a second's pause, and else in a twentieth of the time. */
    URGENCY_MISS,  /* In every run until that has wasted a second, and after any pause. */
    URGENCY_NOW,
};

/* Zero is a pacer before the first run. */
struct pacer {
    uint64_t run_start, run_end;
    uint64_t work_at_end;                   /* the processor time that had been used by then */
    uint64_t after_pause, after_long_pause; /* the start of the latest run that followed one */
    uint64_t spent;                         /* on all checks */
};

/* One list's history. Zero is a list that was never checked. */
struct pace {
    uint64_t checked_at, cost;
    uint64_t wasted; /* on checks that found no change, since the last long pause */
};

void pacer_begin_run(struct pacer *pacer);
void pacer_end_run(struct pacer *pacer);

/* The rest take NULL for the pacer where there are no runs. Then only the clock counts. */

bool pacer_is_due(const struct pacer *pacer, const struct pace *pace, enum urgency urgency);

/* Pass the result of the first to the second. The cost of a check leaves out the checks of other
 * lists within it. */
uint64_t pacer_begin_check(const struct pacer *pacer);
void pacer_end_check(struct pacer *pacer, struct pace *pace, uint64_t start, bool found_change);

#endif
