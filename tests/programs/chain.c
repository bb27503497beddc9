/* A chain of calls that faults in the instruction after a call, which so looks like a return
 * address. With -DLIBRARY it has no main, and can be an agent of the JVM. */
#include <stddef.h>

#define OPAQUE __attribute__((noinline))

volatile int steps;
int *volatile slot;
void (*volatile at_bottom)(void);

OPAQUE int *find_slot(void)
{
    steps++;
    return slot;
}

OPAQUE void crash(void)
{
    if (at_bottom)
        at_bottom();          /* @bottom */
    int *found = find_slot(); /* @find */
    *found = 1;               /* @fault */
    steps++;
}

static OPAQUE void middle(void)
{
    crash(); /* @middle */
    steps++;
}

OPAQUE void outer(void)
{
    middle(); /* @outer */
    steps++;
}

#ifdef LIBRARY
int Agent_OnLoad(void) /* NOLINT(readability-identifier-naming) */
{
    outer(); /* @top */
    return steps;
}
#else
int main(void)
{
    outer(); /* @main */
    return steps;
}
#endif
