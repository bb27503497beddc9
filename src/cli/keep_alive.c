#include "cli/keep_alive.h"

#include "base/clock.h"
#include "base/image.h"
#include "base/memory.h"
#include "base/threads.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A byte is sent every half second: half of perf's timeout, to allow for a busy machine. */
enum { TICK = 250 * MILLISECOND, TICKS_PER_BYTE = 2 };

struct keep_alive {
    unsigned address_digits;
    struct helper helper;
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
    int length = snprintf(text, sizeof text, "0x%0*" PRIx64, (int)keep_alive->address_digits,
                          keep_alive->address);
    if (keep_alive->sent < (size_t)length && write(STDOUT_FILENO, text + keep_alive->sent, 1) == 1)
        keep_alive->sent++;
}

static void run(void *context)
{
    struct keep_alive *keep_alive = context;
    struct helper *helper = &keep_alive->helper;
    pthread_mutex_lock(&helper->lock);
    while (!helper->is_finishing) {
        for (uint64_t end = clock_nanoseconds() + TICK; helper_sleep(helper, end);)
            continue;
        if (++keep_alive->ticks % TICKS_PER_BYTE == 0 && keep_alive->is_waited_for)
            send_byte(keep_alive);
        keep_alive->is_parked = !keep_alive->is_waited_for && keep_alive->ticks > 1;
        while (keep_alive->is_parked && helper_sleep(helper, NO_DEADLINE))
            continue;
    }
    pthread_mutex_unlock(&helper->lock);
}

/* True if stdout is a pipe or a socket that stderr does not share. */
static bool stdout_is_private_pipe(void)
{
    struct stat output, errors;
    return fstat(STDOUT_FILENO, &output) == 0 &&
           (S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode)) &&
           !(fstat(STDERR_FILENO, &errors) == 0 && is_same_file(&output, &errors));
}

struct keep_alive *keep_alive_open(unsigned address_digits)
{
    if (!stdout_is_private_pipe())
        return NULL;
    struct keep_alive *keep_alive = memory_zeroed(1, sizeof *keep_alive);
    keep_alive->address_digits = address_digits;
    if (helper_start(&keep_alive->helper, HELPER_ANY_PROCESSOR, run, keep_alive))
        return keep_alive;
    free(keep_alive);
    return NULL;
}

void keep_alive_close(struct keep_alive *keep_alive)
{
    if (keep_alive)
        helper_finish(&keep_alive->helper);
    free(keep_alive);
}

void keep_alive_begin(struct keep_alive *keep_alive, uint64_t address)
{
    pthread_mutex_lock(&keep_alive->helper.lock);
    keep_alive->is_waited_for = true;
    keep_alive->address = address;
    keep_alive->ticks = 0;
    if (keep_alive->is_parked)
        pthread_cond_signal(&keep_alive->helper.woken);
    keep_alive->is_parked = false;
    pthread_mutex_unlock(&keep_alive->helper.lock);
}

size_t keep_alive_end(struct keep_alive *keep_alive)
{
    pthread_mutex_lock(&keep_alive->helper.lock);
    size_t sent = keep_alive->sent;
    keep_alive->sent = 0;
    keep_alive->is_waited_for = false;
    pthread_mutex_unlock(&keep_alive->helper.lock);
    return sent;
}
