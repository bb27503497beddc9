#include "cli/keep_alive.h"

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

/* A byte leaves every half second, which leaves a busy machine as long again to run the thread. */
enum { TICK_NANOSECONDS = 250000000, TICKS_PER_BYTE = 2, NANOSECONDS_PER_SECOND = 1000000000 };

struct keep_alive {
    unsigned address_digits;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool is_closing;
    bool is_parked; /* Waking the thread for each query would cost more than the query. */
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
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_sec += (end.tv_nsec + TICK_NANOSECONDS) / NANOSECONDS_PER_SECOND;
    end.tv_nsec = (end.tv_nsec + TICK_NANOSECONDS) % NANOSECONDS_PER_SECOND;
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

static bool has_a_reader_of_its_own(void)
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
    if (!has_a_reader_of_its_own())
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
