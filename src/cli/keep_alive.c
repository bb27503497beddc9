#include "cli/keep_alive.h"

#include "base/clock.h"
#include "base/image.h"
#include "base/memory.h"
#include "base/threads.h"
#include "cli/output.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A byte leaves every half second. That is half of perf's timeout, to allow for a busy machine. */
enum { TICK = 250 * MILLISECOND, TICKS_PER_BYTE = 2 };

struct keep_alive {
    unsigned address_digits;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool is_closing;
    /* The thread stops ticking only after an idle tick, as waking it for each query would cost more
     * than the query. */
    bool is_parked;
    bool is_waited_for;
    uint64_t address;
    size_t ticks, sent; /* since the latest query began */
};

static void send_byte(struct keep_alive *keep_alive)
{
    char text[sizeof "0x" + 2 * sizeof(uint64_t)];
    struct output draft = output_draft(&(struct output){0}, text, sizeof text);
    output_string(&draft, "0x");
    output_hex(&draft, keep_alive->address, keep_alive->address_digits);
    if (keep_alive->sent < draft.used && write(STDOUT_FILENO, text + keep_alive->sent, 1) == 1)
        keep_alive->sent++;
}

static void wait_one_tick(struct keep_alive *keep_alive)
{
    uint64_t deadline = clock_nanoseconds() + TICK;
    struct timespec end = {.tv_sec = (time_t)(deadline / SECOND),
                           .tv_nsec = (long)(deadline % SECOND)};
    while (!keep_alive->is_closing &&
           pthread_cond_timedwait(&keep_alive->woken, &keep_alive->lock, &end) == 0)
        continue;
}

static void *run(void *argument)
{
    struct keep_alive *keep_alive = argument;
    pthread_mutex_lock(&keep_alive->lock);
    while (!keep_alive->is_closing) {
        wait_one_tick(keep_alive);
        if (++keep_alive->ticks % TICKS_PER_BYTE == 0 && keep_alive->is_waited_for)
            send_byte(keep_alive);
        keep_alive->is_parked = !keep_alive->is_waited_for && keep_alive->ticks > 1;
        while (keep_alive->is_parked && !keep_alive->is_closing)
            pthread_cond_wait(&keep_alive->woken, &keep_alive->lock);
    }
    pthread_mutex_unlock(&keep_alive->lock);
    return NULL;
}

/* True if stdout is a pipe or a socket that stderr does not share. */
static bool stdout_is_private_pipe(void)
{
    struct stat output, errors;
    return fstat(STDOUT_FILENO, &output) == 0 &&
           (S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode)) &&
           !(fstat(STDERR_FILENO, &errors) == 0 && is_same_file(&output, &errors));
}

static void destroy(struct keep_alive *keep_alive)
{
    pthread_cond_destroy(&keep_alive->woken);
    pthread_mutex_destroy(&keep_alive->lock);
    free(keep_alive);
}

struct keep_alive *keep_alive_open(unsigned address_digits)
{
    if (!stdout_is_private_pipe())
        return NULL;
    struct keep_alive *keep_alive = memory_zeroed(1, sizeof *keep_alive);
    keep_alive->address_digits = address_digits;
    pthread_mutex_init(&keep_alive->lock, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&keep_alive->woken, &attributes);
    pthread_condattr_destroy(&attributes);
    if (thread_start(&keep_alive->thread, run, keep_alive))
        return keep_alive;
    destroy(keep_alive);
    return NULL;
}

void keep_alive_close(struct keep_alive *keep_alive)
{
    if (!keep_alive)
        return;
    pthread_mutex_lock(&keep_alive->lock);
    keep_alive->is_closing = true;
    pthread_cond_signal(&keep_alive->woken);
    pthread_mutex_unlock(&keep_alive->lock);
    pthread_join(keep_alive->thread, NULL);
    destroy(keep_alive);
}

void keep_alive_begin(struct keep_alive *keep_alive, uint64_t address)
{
    pthread_mutex_lock(&keep_alive->lock);
    keep_alive->is_waited_for = true;
    keep_alive->address = address;
    keep_alive->ticks = 0;
    if (keep_alive->is_parked)
        pthread_cond_signal(&keep_alive->woken);
    keep_alive->is_parked = false;
    pthread_mutex_unlock(&keep_alive->lock);
}

size_t keep_alive_end(struct keep_alive *keep_alive)
{
    pthread_mutex_lock(&keep_alive->lock);
    size_t sent = keep_alive->sent;
    keep_alive->sent = 0;
    keep_alive->is_waited_for = false;
    pthread_mutex_unlock(&keep_alive->lock);
    return sent;
}
