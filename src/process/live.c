#include "process/live.h"

#include "base/c_string.h"
#include "base/clock.h"
#include "base/compiler.h"
#include "base/image.h"
#include "base/vec.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <safe-ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Speculative rereading of the maps may take ALLOWANCE, plus 1/REST_FACTOR of the elapsed time. */
#define ALLOWANCE (100 * MILLISECOND)
enum { REST_FACTOR = 50 };

#define MAP_FILE "map_files/%" PRIx64 "-%" PRIx64

/* Makes a path below the thread's directory. One that is too long comes out empty. */
PRINTF_LIKE(3)
static const char *proc_path(const struct live_process *process, char path[PATH_MAX],
                             const char *format, ...)
{
    int used = snprintf(path, PATH_MAX, "/proc/%d/", (int)process->thread);
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(path + used, (size_t)(PATH_MAX - used), format, arguments) >= PATH_MAX - used)
        *path = '\0';
    va_end(arguments);
    return path;
}

static uint64_t count_pages(const struct live_process *process)
{
    char text[32] = "";
    int statm = openat(process->thread_directory, "statm", O_RDONLY | O_CLOEXEC);
    if (statm < 0)
        return 0;
    ssize_t size = read(statm, text, sizeof text - 1);
    close(statm);
    return size > 0 ? strtoull(text, NULL, 10) : 0;
}

/* Returns 0 or an errno value. A thread's ID can be reused, so after opening its directory this
 * checks that the process still lists it as a task. */
static int open_thread(struct live_process *process, pid_t thread)
{
    char path[PATH_MAX];
    process->thread = thread;
    if (process->thread_directory >= 0)
        close(process->thread_directory);
    process->thread_directory = open(proc_path(process, path, "."), O_PATH | O_CLOEXEC);
    if (process->thread_directory < 0)
        return errno;
    snprintf(path, sizeof path, "task/%d", (int)thread);
    if (faccessat(process->directory, path, F_OK, 0) == 0)
        return 0;
    close(process->thread_directory);
    process->thread_directory = -1;
    return ESRCH;
}

static int read_maps_of(struct live_process *process, pid_t thread, struct mappings *mappings,
                        struct mapping_names *names)
{
    int failure = open_thread(process, thread);
    if (failure)
        return failure;
    process->page_count = count_pages(process);
    mappings->all.count = 0;
    return maps_read(process->thread_directory, "maps", mappings, names);
}

static bool is_gone(int failure)
{
    return failure == ENOENT || failure == ESRCH;
}

/* A thread that has ended shows no mappings, although the others go on. */
static int read_maps_of_any_thread(struct live_process *process, struct mappings *mappings,
                                   struct mapping_names *names)
{
    int failure = read_maps_of(process, process->pid, mappings, names);
    if (failure || mappings->all.count > 0)
        return failure;
    int descriptor = openat(process->directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *tasks = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!tasks) {
        failure = errno;
        if (descriptor >= 0)
            close(descriptor);
        return failure;
    }
    for (const struct dirent *task;
         !failure && mappings->all.count == 0 && (task = readdir(tasks));) {
        if (ISDIGIT(task->d_name[0]))
            failure = read_maps_of(process, (pid_t)strtol(task->d_name, NULL, 10), mappings, names);
        if (is_gone(failure))
            failure = 0;
    }
    closedir(tasks);
    return failure;
}

static int read_process(struct live_process *process, struct memory_file *memory,
                        struct mappings *mappings, struct mapping_names *names)
{
    uint64_t start = clock_nanoseconds();
    int failure = read_maps_of_any_thread(process, mappings, names);
    process->last_reading = clock_nanoseconds();
    process->last_cost = process->last_reading - start;
    process->total_cost += process->last_cost;
    if (failure || mappings->all.count == 0)
        return failure;
    clock_gettime(CLOCK_REALTIME, &process->last_seen_at);
    memory_file_close(memory);
    memory->descriptor = openat(process->thread_directory, "mem", O_RDONLY | O_CLOEXEC);
    return 0;
}

bool live_process_open(struct live_process *process, pid_t pid, struct memory_file *memory,
                       struct mappings *mappings, struct mapping_names *names, struct error *error)
{
    char path[PATH_MAX];
    *process = (struct live_process){pid, .thread = pid, .thread_directory = -1,
                                     .first_reading = clock_nanoseconds()};
    process->directory = open(proc_path(process, path, "."), O_PATH | O_CLOEXEC);
    int failure = process->directory < 0 ? errno : read_process(process, memory, mappings, names);
    if (is_gone(failure))
        return error_set(error, PROBLEM_NO_SUCH_PROCESS, .number = (uint64_t)pid);
    if (failure == EACCES || failure == EPERM)
        return error_set(error, PROBLEM_PROCESS_FORBIDDEN, .number = (uint64_t)pid);
    if (failure == EFBIG)
        return error_set(error, PROBLEM_TOO_MANY_MAPPINGS,
                         .subject = proc_path(process, path, "maps"), .limit = MAPPING_LIMIT);
    if (failure)
        return error_set(error, PROBLEM_CANNOT_READ_PROCESS, .number = (uint64_t)pid,
                         .error_number = failure);
    return mappings->all.count > 0 ||
           error_set(error, PROBLEM_PROCESS_EMPTY, .number = (uint64_t)pid);
}

void live_process_close(struct live_process *process)
{
    if (process->pid && process->directory >= 0)
        close(process->directory);
    if (process->pid && process->thread_directory >= 0)
        close(process->thread_directory);
}

/* The device is not compared: on btrfs and overlayfs, stat and the maps disagree on it. */
static bool has_inode(int directory, const char *path, const struct mapping *mapping,
                      struct stat *status)
{
    return fstatat(directory, path, status, 0) == 0 && status->st_ino == mapping->inode;
}

/* Anyone who may read the maps may read the links in map_files, but only a privileged user may
 * follow them. So the inode is also sought by the file's name, below the process's root. */
bool live_process_still_maps(const struct live_process *process, const struct mapping *mapping)
{
    char link[PATH_MAX], target[sizeof "root" + PATH_MAX] = "root";
    char *name = target + strlen(target);
    snprintf(link, sizeof link, MAP_FILE, mapping->start, mapping->end);
    if (readlinkat(process->thread_directory, link, name, PATH_MAX) < 0)
        return false;
    const char *rest = name;
    struct stat status;
    return take_prefix(&rest, mapping->name) &&
           strcmp(rest, mapping->is_deleted ? " (deleted)" : "") == 0 &&
           (has_inode(process->thread_directory, link, mapping, &status) ||
            has_inode(process->thread_directory, target, mapping, &status));
}

/* A change in the process's size suggests a new library, and triples the time budget. */
bool live_process_is_worth_reading(const struct live_process *process)
{
    uint64_t time = clock_nanoseconds();
    uint64_t share = ALLOWANCE + (time - process->first_reading) / REST_FACTOR;
    return time - process->last_reading > REST_FACTOR * process->last_cost ||
           process->total_cost < share ||
           (process->total_cost < 3 * share && count_pages(process) != process->page_count);
}

bool live_process_refresh(struct live_process *process, struct memory_file *memory,
                          struct mappings *mappings, struct mapping_names *names)
{
    struct mappings fresh = {0};
    int failure = read_process(process, memory, &fresh, names);
    process->has_ended = is_gone(failure) || (!failure && fresh.all.count == 0);
    if (process->has_ended) {
        VEC_FREE(&fresh.all);
        return false;
    }
    /* If the maps can no longer be read, as after a change of user, nothing counts as mapped. */
    if (failure)
        fresh.all.count = 0;
    VEC_FREE(&mappings->all);
    *mappings = fresh;
    return true;
}

bool live_process_find_file(const struct live_process *process, const struct mapping *mapping,
                            char path[PATH_MAX])
{
    struct stat ours, theirs;
    bool is_ours = has_inode(AT_FDCWD, mapping->name, mapping, &ours);
    /* Once the process has ended, both the inode number and the PID may have been reused. */
    if (process->has_ended) {
        snprintf(path, PATH_MAX, "%s", mapping->name);
        return is_ours && !mapping->is_deleted &&
               !time_is_later(ours.st_mtim, process->last_seen_at);
    }
    bool is_theirs =
        has_inode(AT_FDCWD, proc_path(process, path, "root%s", mapping->name), mapping, &theirs);
    /* The plain path is best, since it leads to the debug file and outlasts the process. */
    if (is_ours && (is_theirs ? is_same_file(&ours, &theirs) : !mapping->is_deleted)) {
        snprintf(path, PATH_MAX, "%s", mapping->name);
        return true;
    }
    return is_theirs || has_inode(AT_FDCWD, proc_path(process, path, "exe"), mapping, &theirs) ||
           stat(proc_path(process, path, MAP_FILE, mapping->start, mapping->end), &theirs) == 0;
}

bool live_process_find_debug_file(const struct live_process *process, const char *build_id,
                                  char path[PATH_MAX])
{
    struct stat ours, theirs;
    proc_path(process, path, "root/usr/lib/debug/.build-id/%.2s/%s.debug", build_id, build_id + 2);
    return stat(path, &theirs) == 0 &&
           !(stat(strstr(path, "/usr/"), &ours) == 0 && is_same_file(&ours, &theirs));
}
