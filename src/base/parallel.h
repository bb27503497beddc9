/* Threads as an optimisation: everything here also works when none can be started. */
#ifndef BASE_PARALLEL_H
#define BASE_PARALLEL_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

enum { MAIN_WORKER = 0, PARALLEL_MAX_WORKERS = 32 };

/* `worker` is below PARALLEL_MAX_WORKERS, and no two running tasks have the same. */
typedef void parallel_task(void *context, size_t index, size_t worker);

/* Runs the task for each index below `count`, starting them in order. The caller is MAIN_WORKER,
 * and is joined by one thread for each further processor if `use_threads` is set. */
void parallel_for(size_t count, bool use_threads, parallel_task *task, void *context);

/* Starts a thread with a small stack; returns false if the system refuses. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
