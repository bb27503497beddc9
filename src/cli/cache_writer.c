#include "cli/cache_writer.h"

#include "base/arena.h"
#include "base/c_string.h"
#include "base/vec.h"
#include "cli/diag.h"
#include "cli/options.h"
#include "symbolize/module.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WRITER_NAME "addr2line-cache"
#define LOWEST_PRIORITY "19"

/* <linux/ioprio.h> is missing from older systems. */
enum { IO_PRIORITY_OF_PROCESS = 1, IO_PRIORITY_IDLE = 3 << 13 };

typedef VEC(char *) word_vec;

static word_vec make_arguments(const struct options *options, const char *binary,
                               struct arena *arena)
{
    const struct module_options *module = &options->module;
    word_vec words = {0};
    VEC_PUSH(&words) = WRITER_NAME;
    VEC_PUSH(&words) = "--write-index";
    VEC_PUSH(&words) = arena_printf(arena, "--exe=%s", binary);
    VEC_PUSH(&words) =
        module->cache.folder ? arena_printf(arena, "--cache=%s", module->cache.folder) : "--cache";
    VEC_PUSH(&words) = arena_printf(arena, "--cache-size=%" PRIu64, module->cache.size_limit);
    for (size_t i = 0; i < module->debug_directory_count; i++)
        VEC_PUSH(&words) =
            arena_printf(arena, "--debug-file-directory=%s", module->debug_directories[i]);
    for (size_t i = 0; i < options->search_directories.count; i++)
        VEC_PUSH(&words) = arena_printf(arena, "--search=%s", options->search_directories.items[i]);
    if (module->use_debuginfod)
        VEC_PUSH(&words) = "--debuginfod";
    VEC_PUSH(&words) = NULL;
    return words;
}

/* The arguments have all the options that the writer should see. */
static word_vec make_environment(void)
{
    word_vec words = {0};
    for (char **word = environ; word && *word; word++)
        if (!starts_with(*word, OPTIONS_VARIABLE "="))
            VEC_PUSH(&words) = *word;
    VEC_PUSH(&words) = NULL;
    return words;
}

/* Only glibc 2.34 and later have one call for this. Returns 0 or an errno value. */
static int close_other_descriptors(posix_spawn_file_actions_t *files)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return errno;
    int failure = 0;
    for (const struct dirent *entry; !failure && (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor > STDERR_FILENO && descriptor != dirfd(folder))
            failure = posix_spawn_file_actions_addclose(files, descriptor);
    }
    closedir(folder);
    return failure;
}

/* A client may wait for our pipes to close, or kill our process group. The writer keeps the current
 * directory, as debug files can have relative paths. Returns 0 or an errno value. */
static int spawn_detached(char **arguments, char **environment)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    int failure = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO && !failure; stream++)
        failure = posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0);
    if (!failure)
        failure = close_other_descriptors(&files);
    pid_t writer;
    if (!failure)
        failure =
            posix_spawn(&writer, "/proc/self/exe", &files, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

bool cache_writer_start(const void *context, const char *binary, struct error *error)
{
    signal(SIGCHLD, SIG_IGN); /* Nobody waits for a writer, and it must not stay as a zombie. */
    struct arena arena = {0};
    word_vec arguments = make_arguments(context, binary, &arena);
    word_vec environment = make_environment();
    int failure = spawn_detached(arguments.items, environment.items);
    VEC_FREE(&arguments);
    VEC_FREE(&environment);
    arena_free(&arena);
    return !failure || error_set(error, ERROR_BAD_FILE, "cannot start it: %s", strerror(failure));
}

bool cache_writer_is_us(void)
{
    return strcmp(diag_program(), WRITER_NAME) == 0;
}

/* With autogroup scheduling, a nice value counts only within a session. The writer has a session
 * to itself, so that session's priority must be lowered too. */
static void lower_session_priority(void)
{
    int descriptor =
        getsid(0) == getpid() ? open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC) : -1;
    if (descriptor < 0)
        return;
    ssize_t written = write(descriptor, LOWEST_PRIORITY, strlen(LOWEST_PRIORITY));
    (void)written;
    close(descriptor);
}

/* Any of these may be refused, and the index is as good without. */
void cache_writer_step_back(void)
{
    setpriority(PRIO_PROCESS, 0, PRIO_MAX);
    lower_session_priority();
    syscall(SYS_ioprio_set, IO_PRIORITY_OF_PROCESS, 0, IO_PRIORITY_IDLE);
    prctl(PR_SET_NAME, WRITER_NAME); /* It would be "exe". */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}
