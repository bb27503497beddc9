/* Threads as an optimisation: everything here also works when none can be started. */
#ifndef BASE_THREADS_H
#define BASE_THREADS_H

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAIN_WORKER = 0,
    PARALLEL_MAX_WORKERS = 32,
    /* For one background thread, which may overlap any job. */
    BACKGROUND_WORKER = PARALLEL_MAX_WORKERS,
};

/* How many workers a job gets: one for each processor that affinity and the control group's quota
 * let us use, up to the limit. */
size_t parallel_worker_count(void);

/* `worker` is below PARALLEL_MAX_WORKERS, and no two running tasks have the same. */
typedef void parallel_task(void *context, size_t index, size_t worker);

/* Runs the task for each index below `count`, starting them in order. The caller is MAIN_WORKER,
 * and is joined by one thread for each further processor if `use_threads` is set. */
void parallel_for(size_t count, bool use_threads, parallel_task *task, void *context);

/* Calls `work` once on each of those threads, for a job that shares itself out. */
void parallel_team(bool use_threads, void (*work)(void *job, size_t worker), void *job);

/* Runs `make` for each index on any worker, and then `use` on the caller, in order. At most
 * `window` indexes are between the two steps at once, so `index % window` can choose a buffer. */
void parallel_in_order(size_t count, size_t window, parallel_task *make, parallel_task *use,
                       void *context);

/* Private to threads.c. */
struct thread {
    pthread_t id;
    void (*run)(void *context);
    void *context;
    int creator_processor; /* or -1 */
    cpu_set_t allowed;
};

/* A background thread with one owner. A zeroed helper is not running. */
struct helper {
    struct thread thread;
    bool is_running;

    /* While it runs, the lock guards `is_finishing` and whatever else the two threads share. */
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool is_finishing;
};

enum helper_need {
    HELPER_SPARE_PROCESSOR, /* It only saves time, so on one processor it is not started. */
    HELPER_ANY_PROCESSOR,
};

/* Returns whether the thread has started. */
bool helper_start(struct helper *helper, enum helper_need need, void (*run)(void *context),
                  void *context);

/* Wakes the helper, if it is running, and waits until `run` returns. */
void helper_finish(struct helper *helper);

#define NO_DEADLINE UINT64_MAX

/* For the helper, which must hold the lock: waits until `woken` is signalled, but may wake
 * spuriously. Returns false once clock_nanoseconds() reaches the deadline, or helper_finish is
 * called. */
bool helper_sleep(struct helper *helper, uint64_t deadline);

enum once_state { ONCE_PENDING, ONCE_RUNNING, ONCE_AWAITED, ONCE_DONE };

/* Lazy initialisation that several threads may race for. Zero means not done yet.
 *
 *     if (once_begin(&thing->loaded)) {
 *         load(thing);
 *         once_end(&thing->loaded);
 *     }
 */
struct once {
    _Atomic enum once_state state;
};

/* The slow path of once_begin. */
bool once_claim_or_wait(struct once *once);

static inline bool once_is_done(struct once *once)
{
    return atomic_load_explicit(&once->state, memory_order_acquire) == ONCE_DONE;
}

/* True for the one caller that must do the work. The others return when it is done. */
static inline bool once_begin(struct once *once)
{
    return !once_is_done(once) && once_claim_or_wait(once);
}

void once_end(struct once *once);

#endif
