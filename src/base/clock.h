/* A monotonic clock, and a way to pace repeated checks by it. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

static inline uint64_t clock_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

/* Decides when to look again at something that may have changed: after any pause in the input that
 * is long beside the cost of looking, and now and then in any case. Times are in nanoseconds. */
struct pacer {
    uint64_t last_look, cost;
};

/* `pause` is how long the input has just been idle. */
static inline bool pacer_is_due(const struct pacer *pacer, uint64_t pause)
{
    return pause >= MIN(MAX(10 * pacer->cost, MILLISECOND), SECOND / 2) ||
           clock_nanoseconds() - pacer->last_look >= MAX(50 * pacer->cost, SECOND);
}

#endif
