#include "changes/pacer.h"

#include "base/clock.h"

#include <sys/param.h>
#include <time.h>

enum { USUAL_REST = 20, LOW_REST = 1000 }; /* between two checks, in multiples of their cost */

static uint64_t processor_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * SECOND + (uint64_t)used.tv_nsec;
}

/* CPU time between runs, as for reading a long log, does not count as a short pause. */
void pacer_begin_run(struct pacer *pacer)
{
    pacer->run_start = clock_nanoseconds();
    uint64_t pause = pacer->run_start - pacer->run_end;
    if (pause >= SECOND / 2 ||
        (pause >= MILLISECOND && pause >= MILLISECOND + processor_time() - pacer->work_at_end))
        pacer->after_pause = pacer->run_start;
    if (pause >= SECOND / 2)
        pacer->after_long_pause = pacer->run_start;
}

void pacer_end_run(struct pacer *pacer)
{
    pacer->work_at_end = processor_time();
    pacer->run_end = clock_nanoseconds();
}

bool pacer_is_due(const struct pacer *pacer, const struct pace *pace, enum urgency urgency)
{
    uint64_t now = pacer ? pacer->run_start : clock_nanoseconds();
    if (urgency == URGENCY_NOW || now <= pace->checked_at)
        return urgency == URGENCY_NOW;
    uint64_t age = now - pace->checked_at;
    if (urgency == URGENCY_LOW && pace->cost > MILLISECOND)
        return age >= LOW_REST * pace->cost;
    if (urgency == URGENCY_MISS &&
        (pace->wasted < SECOND || (pacer && pacer->after_pause > pace->checked_at)))
        return true;
    return age >= MAX(USUAL_REST * pace->cost, MILLISECOND) ||
           (pacer && pacer->after_long_pause > pace->checked_at);
}

uint64_t pacer_begin_check(const struct pacer *pacer)
{
    return clock_nanoseconds() - (pacer ? pacer->spent : 0);
}

void pacer_end_check(struct pacer *pacer, struct pace *pace, uint64_t start, bool found_change)
{
    bool starts_afresh = found_change || (pacer && pacer->after_long_pause > pace->checked_at);
    pace->checked_at = clock_nanoseconds();
    pace->cost = pace->checked_at - (pacer ? pacer->spent : 0) - start;
    pace->wasted = starts_afresh ? 0 : pace->wasted + pace->cost;
    if (pacer)
        pacer->spent += pace->cost;
}
