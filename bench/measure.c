/* Runs a command with its output drained through a pipe. It prints the seconds that it took, its
 * peak resident kilobytes, its seconds of CPU time and then our own. A child's peak starts at its
 * parent's, so the parent must be small.
 *
 *     measure batch|round-trips SECONDS INPUT TRANSCRIPT COMMAND...
 *
 * In a batch, INPUT is the command's stdin. In round trips, each line of it is sent as perf sends
 * it, and the answer is awaited. The output is saved unless TRANSCRIPT is "-". */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_TIMED_OUT = 124, FIRST_COMMAND_ARGUMENT = 5 };

static volatile pid_t child;

static void give_up(int signal_number)
{
    (void)signal_number;
    kill(-child, SIGKILL);
    _exit(EXIT_TIMED_OUT);
}

static void start(char **command, int input, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t started;
    if (posix_spawnp(&started, command[0], &actions, &attributes, command, environ) != 0)
        errx(EXIT_FAILURE, "cannot run %s", command[0]);
    child = started;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(input);
    close(output);
}

static void drain(int output, FILE *transcript)
{
    static char buffer[1 << 16];
    for (ssize_t size; (size = read(output, buffer, sizeof buffer)) > 0;)
        if (transcript)
            fwrite(buffer, 1, (size_t)size, transcript);
}

static const char *next_line(FILE *replies)
{
    static char *line;
    static size_t capacity;
    if (getline(&line, &capacity, replies) < 0)
        errx(EXIT_FAILURE, "the command stopped answering");
    return line;
}

/* Reads an address and its frames, then the reply to the marker: two lines, after address 0 from
 * GNU and without it from LLVM. */
static void read_answer(FILE *replies, FILE *transcript)
{
    for (int count = 0;; count++) {
        const char *line = next_line(replies);
        bool is_zero = strncmp(line, "0x", 2) == 0 && line[2 + strspn(line + 2, "0")] == '\n';
        if (count >= 3 && count % 2 == 1 && (is_zero || strcmp(line, "??\n") == 0)) {
            next_line(replies);
            if (is_zero)
                next_line(replies);
            return;
        }
        if (transcript)
            fputs(line, transcript);
    }
}

static void make_round_trips(FILE *addresses, int requests, int output, FILE *transcript)
{
    FILE *replies = fdopen(output, "r");
    char line[64];
    while (fgets(line, sizeof line, addresses)) {
        int length = snprintf(line, sizeof line, "%016llx\n,\n", strtoull(line, NULL, 16));
        if (write(requests, line, (size_t)length) != length)
            err(EXIT_FAILURE, "write");
        read_answer(replies, transcript);
    }
    close(requests);
    fclose(replies);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double cpu_seconds(const struct rusage *usage)
{
    return (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) +
           (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
    if (argc <= FIRST_COMMAND_ARGUMENT)
        errx(EXIT_FAILURE, "usage: measure batch|round-trips SECONDS INPUT TRANSCRIPT COMMAND...");
    bool saves = strcmp(argv[4], "-") != 0;
    FILE *input = fopen(argv[3], "re");
    FILE *transcript = saves ? fopen(argv[4], "we") : NULL;
    int requests[2];
    int output[2];
    if (!input || (saves && !transcript) || pipe2(requests, O_CLOEXEC) || pipe2(output, O_CLOEXEC))
        err(EXIT_FAILURE, "cannot open the input or the output");
    signal(SIGALRM, give_up);
    alarm((unsigned)strtoul(argv[2], NULL, 10));

    double started = now();
    if (strcmp(argv[1], "batch") == 0) {
        start(argv + FIRST_COMMAND_ARGUMENT, fileno(input), output[1]);
        drain(output[0], transcript);
    } else {
        start(argv + FIRST_COMMAND_ARGUMENT, requests[0], output[1]);
        make_round_trips(input, requests[1], output[0], transcript);
    }
    int status;
    struct rusage usage;
    wait4(child, &status, 0, &usage);
    double seconds = now() - started;
    struct rusage own;
    getrusage(RUSAGE_SELF, &own);
    printf("%.6f %ld %.6f %.6f\n", seconds, usage.ru_maxrss, cpu_seconds(&usage),
           cpu_seconds(&own));
    return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
