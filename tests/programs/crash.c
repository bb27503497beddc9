/* Faults two libraries deep, and prints a backtrace from the signal handler. Build it three times:
 * with -DSTORE and -DRPC for the libraries, and with neither for the program. */
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

void store_put(volatile int *slot);
void rpc_entry(volatile int *slot);

#if defined STORE
static volatile int puts_so_far;

static inline __attribute__((always_inline)) void write_slot(volatile int *slot)
{
    *slot = 1; /* @fault */
}

void store_put(volatile int *slot)
{
    puts_so_far++;
    write_slot(slot); /* @put */
}
#elif defined RPC
static volatile int calls_so_far;

static __attribute__((noinline)) void dispatch(volatile int *slot)
{
    store_put(slot); /* @dispatch */
    calls_so_far++;
}

void rpc_entry(volatile int *slot)
{
    dispatch(slot); /* @entry */
    calls_so_far++;
}
#else
static void report(int signal_number)
{
    void *frames[16];
    int count = backtrace(frames, 16); /* NOLINT(bugprone-signal-handler) @report */
    backtrace_symbols_fd(frames, count, STDOUT_FILENO); /* NOLINT(bugprone-signal-handler) */
    _exit(signal_number != SIGSEGV);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc == 1)
        signal(SIGSEGV, report);
    rpc_entry(NULL); /* @main */
    return 1;
}
#endif
