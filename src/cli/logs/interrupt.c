#include "cli/logs/interrupt.h"

#include "base/compiler.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { GRACE_SECONDS = 5 }; /* Limits the delay, as our output may be blocked. */

static atomic_int caught;
static int wake_up = -1; /* an eventfd that wakes poll, as any thread may get the signal */

static void note_signal(int number)
{
    int error_number = errno;
    atomic_store(&caught, number);
    eventfd_write(wake_up, 1);
    alarm(GRACE_SECONDS);
    errno = error_number;
}

void interrupts_catch(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    wake_up = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    for (size_t i = 0; i < COUNT_OF(numbers) && wake_up >= 0; i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(numbers[i],
                      &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESETHAND},
                      NULL);
    }
}

bool interrupt_has_come(void)
{
    return atomic_load(&caught) != 0;
}

bool interrupt_wait_for_input(int descriptor, int timeout)
{
    struct pollfd events[] = {{descriptor, .events = POLLIN}, {wake_up, .events = POLLIN}};
    return poll(events, COUNT_OF(events), timeout) > 0 && events[0].revents != 0;
}

void interrupts_finish(void)
{
    if (interrupt_has_come())
        raise(atomic_load(&caught));
}
