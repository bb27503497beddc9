#include "cli/diag.h"

#include "base/arena.h"
#include "base/image.h"
#include "base/layout.h"
#include "cli/characters.h"
#include "cli/wording.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MESSAGE_LIMIT = 8192 };

static const char *program = "addr2line";
static atomic_flag exiting = ATOMIC_FLAG_INIT;

void diag_set_program(const char *name)
{
    program = name;
}

const char *diag_program(void)
{
    return program;
}

/* One system call, so that threads do not interleave, and no allocation. */
static void write_line(const char *message)
{
    struct iovec parts[] = {
        {(void *)program, strlen(program)},
        {": ", 2},
        {(void *)message, strlen(message)},
        {"\n", 1},
    };
    ssize_t written = writev(STDERR_FILENO, parts, COUNT_OF(parts));
    (void)written; /* A broken stderr cannot be reported anywhere. */
}

static void write_formatted(const char *format, va_list arguments)
{
    char message[MESSAGE_LIMIT];
    vsnprintf(message, sizeof message, format, arguments);
    for (char *at = message, *end = at + strlen(at); at < end;) {
        struct character character = character_at(at, (size_t)(end - at));
        if (character.is_control)
            memset(at, '?', character.size);
        at += character.size;
    }
    write_line(message);
}

/* Lets one thread report and exit; any other waits here for the end. */
static void claim_exit(void)
{
    if (atomic_flag_test_and_set(&exiting))
        for (;;)
            pause();
}

void diag_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_formatted(format, arguments);
    va_end(arguments);
}

void diag_fatal(const char *format, ...)
{
    claim_exit();
    va_list arguments;
    va_start(arguments, format);
    write_formatted(format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE); /* Exit handlers would race with the other threads. */
}

static void show_progress(const char *message)
{
    if (!isatty(STDERR_FILENO))
        return;
    if (*message)
        fprintf(stderr, "\r%s: %s", program, message);
    fputs(*message ? "\033[K" : "\r\033[K", stderr);
}

void diag_problem(const char *prefix, const struct problem *problem)
{
    struct arena arena = {0};
    diag_print("%s%s", prefix, problem_text(problem, &arena));
    arena_free(&arena);
}

void diag_fatal_problem(const struct problem *problem)
{
    struct arena arena = {0};
    diag_fatal("%s", problem_text(problem, &arena));
}

static void print_message(void *context, enum message_kind kind, const char *message,
                          const struct problem *problem)
{
    (void)context;
    if (kind == MESSAGE_PROGRESS)
        show_progress(message);
    else if (problem)
        diag_problem(kind == MESSAGE_WARNING ? "warning: " : message, problem);
    else
        diag_print("%s", message);
}

struct log_sink diag_log_sink(bool wants_details)
{
    return (struct log_sink){.write = print_message, .wants_details = wants_details};
}

/* As diag_fatal, but safe in a signal handler. */
static _Noreturn void exit_from_handler(const char *message)
{
    claim_exit();
    write_line(message);
    _exit(EXIT_FAILURE);
}

static void handle_truncation(int signal_number, siginfo_t *fault, void *context)
{
    (void)signal_number;
    (void)context;
    if (fault->si_code == BUS_ADRERR && image_absorb_fault(fault->si_addr))
        return;
    exit_from_handler("a file was truncated or became unreadable while in use");
}

static struct sigaction earlier_action;

/* When an allocation fails in bfd_check_format, libbfd frees a table that it has not allocated. Any
 * other fault recurs on return, and goes to the earlier handler. */
static void handle_bad_access(int signal_number, siginfo_t *fault, void *context)
{
    (void)context;
    if (errno == ENOMEM && fault->si_code == SEGV_MAPERR &&
        (uintptr_t)fault->si_addr < SMALLEST_PAGE_SIZE)
        exit_from_handler("out of memory");
    sigaction(signal_number, &earlier_action, NULL);
    if (fault->si_code <= 0) /* A signal sent by kill would not recur. */
        raise(signal_number);
}

void diag_catch_faults(void)
{
    sigaction(SIGBUS,
              &(struct sigaction){.sa_sigaction = handle_truncation, .sa_flags = SA_SIGINFO}, NULL);
    sigaction(
        SIGSEGV,
        &(struct sigaction){.sa_sigaction = handle_bad_access, .sa_flags = SA_SIGINFO | SA_ONSTACK},
        &earlier_action);
}
