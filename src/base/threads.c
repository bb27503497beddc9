#include "base/threads.h"

#include <sched.h>
#include <sys/param.h>

/* Nothing recurses over the input, and small stacks fit under an address-space limit. */
enum { STACK_SIZE = 1 << 20 };

struct job {
    parallel_task *task;
    void *context;
    size_t count;
    atomic_size_t next_index;
    atomic_size_t next_worker;
};

static void run_tasks(struct job *job, size_t worker)
{
    for (size_t index; (index = atomic_fetch_add(&job->next_index, 1)) < job->count;)
        job->task(job->context, index, worker);
}

static void *run_helper(void *argument)
{
    struct job *job = argument;
    run_tasks(job, atomic_fetch_add(&job->next_worker, 1));
    return NULL;
}

size_t parallel_worker_count(void)
{
    cpu_set_t allowed;
    size_t count =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
    return MIN(count, PARALLEL_MAX_WORKERS);
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    bool started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

void parallel_for(size_t count, bool use_threads, parallel_task *task, void *context)
{
    struct job job = {.task = task, .context = context, .count = count, .next_worker = 1};
    size_t workers = use_threads && count > 1 ? parallel_worker_count() : 1;
    workers = MIN(workers, count);

    pthread_t helpers[PARALLEL_MAX_WORKERS];
    size_t started = 0;
    while (started + 1 < workers && thread_start(&helpers[started], run_helper, &job))
        started++;
    run_tasks(&job, MAIN_WORKER);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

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
