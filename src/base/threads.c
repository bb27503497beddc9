#include "base/threads.h"

#include "base/clock.h"
#include "base/control_groups.h"
#include "base/memory.h"
#include "base/memory_limits.h"

#include <assert.h>
#include <malloc.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

/* Nothing recurses over the input, and small stacks fit under an address-space limit. */
enum { STACK_SIZE = 1 << 20 };

/* glibc reserves 64 MiB for each thread's arena, and twice that as it makes one. Under a limit on
 * address space, we use fewer arenas and fewer threads, to leave that space for the job. */
static size_t share_address_space(void)
{
    enum { SPACE_FOR_ARENA = 2000 << 20, SPACE_FOR_WORKER = 128 << 20 };
    uint64_t space = memory_limit_of_address_space();
#ifdef M_ARENA_MAX
    if (space / SPACE_FOR_ARENA < PARALLEL_MAX_WORKERS)
        mallopt(M_ARENA_MAX, (int)(space / SPACE_FOR_ARENA) + 1);
#endif
    return (size_t)MIN(MAX(space / SPACE_FOR_WORKER, 2), PARALLEL_MAX_WORKERS);
}

static size_t most_workers(void)
{
    static struct once counted;
    static size_t most;
    if (once_begin(&counted)) {
        uint64_t by_quota = control_groups_processors(), by_space = share_address_space();
        most = (size_t)MIN(by_quota, by_space);
        once_end(&counted);
    }
    return most;
}

size_t parallel_worker_count(void)
{
    cpu_set_t allowed;
    size_t count =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
    size_t most = count > 1 ? most_workers() : 1;
    return MIN(count, most);
}

/* The kernel often leaves a new thread on its creator's processor for milliseconds while another is
 * idle. Barring it from that processor for a moment moves it at once. Either of the two may be the
 * one that is kept waiting, so both call this. */
static void leave_creator(const struct thread *thread, pthread_t id)
{
    if (thread->creator_processor < 0)
        return;
    cpu_set_t others = thread->allowed;
    CPU_CLR(thread->creator_processor, &others);
    if (pthread_setaffinity_np(id, sizeof others, &others) == 0)
        pthread_setaffinity_np(id, sizeof thread->allowed, &thread->allowed);
}

static void *run_thread(void *argument)
{
    const struct thread *thread = argument;
    if (sched_getcpu() == thread->creator_processor)
        leave_creator(thread, pthread_self());
    thread->run(thread->context);
    return NULL;
}

static bool thread_start(struct thread *thread, void (*run)(void *context), void *context)
{
    *thread = (struct thread){.run = run, .context = context, .creator_processor = -1};
    if (sched_getaffinity(0, sizeof thread->allowed, &thread->allowed) == 0)
        thread->creator_processor = sched_getcpu();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    bool started = pthread_create(&thread->id, &attributes, run_thread, thread) == 0;
    pthread_attr_destroy(&attributes);
    if (started)
        leave_creator(thread, thread->id);
    return started;
}

static void destroy_helper(struct helper *helper)
{
    pthread_cond_destroy(&helper->woken);
    pthread_mutex_destroy(&helper->lock);
    helper->is_running = false;
}

bool helper_start(struct helper *helper, enum helper_need need, void (*run)(void *context),
                  void *context)
{
    assert(!helper->is_running);
    if (need == HELPER_SPARE_PROCESSOR && parallel_worker_count() == 1)
        return false;
    *helper = (struct helper){.is_running = true, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&helper->woken, &attributes);
    pthread_condattr_destroy(&attributes);
    if (!thread_start(&helper->thread, run, context))
        destroy_helper(helper);
    return helper->is_running;
}

void helper_finish(struct helper *helper)
{
    if (!helper->is_running)
        return;
    pthread_mutex_lock(&helper->lock);
    helper->is_finishing = true;
    pthread_cond_signal(&helper->woken);
    pthread_mutex_unlock(&helper->lock);
    pthread_join(helper->thread.id, NULL);
    destroy_helper(helper);
}

bool helper_sleep(struct helper *helper, uint64_t deadline)
{
    if (helper->is_finishing)
        return false;
    struct timespec end = {.tv_sec = (time_t)(deadline / SECOND),
                           .tv_nsec = (long)(deadline % SECOND)};
    int failure = deadline == NO_DEADLINE
                      ? pthread_cond_wait(&helper->woken, &helper->lock)
                      : pthread_cond_timedwait(&helper->woken, &helper->lock, &end);
    return !failure && !helper->is_finishing;
}

struct team {
    void (*work)(void *job, size_t worker);
    void *job;
    atomic_size_t next_worker;
};

static void run_member(void *argument)
{
    struct team *team = argument;
    team->work(team->job, atomic_fetch_add(&team->next_worker, 1));
}

static void run_team(size_t size, void (*work)(void *job, size_t worker), void *job)
{
    struct team team = {work, job, MAIN_WORKER + 1};
    struct thread members[PARALLEL_MAX_WORKERS];
    size_t started = 0;
    while (started + 1 < size && thread_start(&members[started], run_member, &team))
        started++;
    work(job, MAIN_WORKER);
    while (started > 0)
        pthread_join(members[--started].id, NULL);
}

void parallel_team(bool use_threads, void (*work)(void *job, size_t worker), void *job)
{
    run_team(use_threads ? parallel_worker_count() : 1, work, job);
}

struct loop {
    parallel_task *task;
    void *context;
    size_t count;
    atomic_size_t next_index;
};

static void run_loop(void *job, size_t worker)
{
    struct loop *loop = job;
    for (size_t index; (index = atomic_fetch_add(&loop->next_index, 1)) < loop->count;)
        loop->task(loop->context, index, worker);
}

void parallel_for(size_t count, bool use_threads, parallel_task *task, void *context)
{
    size_t workers = use_threads && count > 1 ? parallel_worker_count() : 1;
    run_team(MIN(workers, count), run_loop, &(struct loop){task, context, .count = count});
}

struct pipeline {
    parallel_task *make, *use;
    void *context;
    size_t count, window;

    pthread_mutex_t lock;
    pthread_cond_t has_room, has_next;
    size_t started, used;
    bool *is_made; /* by index modulo the window */
};

static void use_next(struct pipeline *pipeline)
{
    pthread_mutex_unlock(&pipeline->lock);
    pipeline->use(pipeline->context, pipeline->used, MAIN_WORKER);
    pthread_mutex_lock(&pipeline->lock);
    pipeline->is_made[pipeline->used++ % pipeline->window] = false;
    pthread_cond_signal(&pipeline->has_room);
}

static void make_next(struct pipeline *pipeline, size_t worker)
{
    size_t index = pipeline->started++;
    if (pipeline->started == pipeline->count)
        pthread_cond_broadcast(&pipeline->has_room);
    pthread_mutex_unlock(&pipeline->lock);
    pipeline->make(pipeline->context, index, worker);
    pthread_mutex_lock(&pipeline->lock);
    pipeline->is_made[index % pipeline->window] = true;
    if (index == pipeline->used)
        pthread_cond_signal(&pipeline->has_next);
}

static void run_pipeline(void *job, size_t worker)
{
    struct pipeline *pipeline = job;
    bool is_main = worker == MAIN_WORKER;
    pthread_mutex_lock(&pipeline->lock);
    while ((is_main ? pipeline->used : pipeline->started) < pipeline->count) {
        if (is_main && pipeline->is_made[pipeline->used % pipeline->window])
            use_next(pipeline);
        else if (pipeline->started < MIN(pipeline->count, pipeline->used + pipeline->window))
            make_next(pipeline, worker);
        else
            pthread_cond_wait(is_main ? &pipeline->has_next : &pipeline->has_room, &pipeline->lock);
    }
    pthread_mutex_unlock(&pipeline->lock);
}

void parallel_in_order(size_t count, size_t window, parallel_task *make, parallel_task *use,
                       void *context)
{
    struct pipeline pipeline = {make,
                                use,
                                context,
                                count,
                                window,
                                PTHREAD_MUTEX_INITIALIZER,
                                PTHREAD_COND_INITIALIZER,
                                PTHREAD_COND_INITIALIZER,
                                .is_made = memory_zeroed(window, sizeof(bool))};
    size_t workers = count > 1 ? parallel_worker_count() : 1;
    run_team(MIN(workers, count), run_pipeline, &pipeline);
    free(pipeline.is_made);
    pthread_cond_destroy(&pipeline.has_next);
    pthread_cond_destroy(&pipeline.has_room);
    pthread_mutex_destroy(&pipeline.lock);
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
