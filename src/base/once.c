#include "base/once.h"

#include <pthread.h>

/* Races are rare, so all waiters share one condition and a `struct once` stays one word. */
static pthread_mutex_t waiters = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;

static bool advance(struct once *once, enum once_state from, enum once_state to)
{
    return atomic_compare_exchange_strong(&once->state, &from, to);
}

bool once_claim_or_wait(struct once *once)
{
    if (advance(once, ONCE_PENDING, ONCE_RUNNING))
        return true;
    pthread_mutex_lock(&waiters);
    advance(once, ONCE_RUNNING, ONCE_AWAITED);
    while (atomic_load(&once->state) != ONCE_DONE)
        pthread_cond_wait(&finished, &waiters);
    pthread_mutex_unlock(&waiters);
    return false;
}

void once_end(struct once *once)
{
    if (atomic_exchange(&once->state, ONCE_DONE) != ONCE_AWAITED)
        return;
    pthread_mutex_lock(&waiters);
    pthread_cond_broadcast(&finished);
    pthread_mutex_unlock(&waiters);
}
