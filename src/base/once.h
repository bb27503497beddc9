/* Lazy initialisation that several threads may race for. Zero means not done yet.
 *
 *     if (once_begin(&thing->loaded)) {
 *         load(thing);
 *         once_end(&thing->loaded);
 *     }
 */
#ifndef BASE_ONCE_H
#define BASE_ONCE_H

#include <stdatomic.h>
#include <stdbool.h>

enum once_state { ONCE_PENDING, ONCE_RUNNING, ONCE_AWAITED, ONCE_DONE };

struct once {
    _Atomic enum once_state state;
};

bool once_claim_or_wait(struct once *once);

/* True for the one caller that must do the work. The others return when it is done. */
static inline bool once_begin(struct once *once)
{
    return atomic_load_explicit(&once->state, memory_order_acquire) != ONCE_DONE &&
           once_claim_or_wait(once);
}

void once_end(struct once *once);

#endif
