#include "process/live.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/image.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MILLISECOND = 1000 * 1000,
    /* One library can take another's place, so even a list that has every address gets old. */
    LIFETIME = 10 * MILLISECOND,
    /* Beyond a first ALLOWANCE, reading the maps may take about 1/TIME_PARTS of the time. */
    ALLOWANCE = 100 * MILLISECOND,
    TIME_PARTS = 50,
};

/* Makes a path below /proc/PID. One that is too long comes out empty. */
PRINTF_LIKE(3)
static const char *proc_path(const struct live_process *process, char path[PATH_MAX],
                             const char *format, ...)
{
    int used = snprintf(path, PATH_MAX, "/proc/%d/", (int)process->pid);
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(path + used, (size_t)(PATH_MAX - used), format, arguments) >= PATH_MAX - used)
        *path = '\0';
    va_end(arguments);
    return path;
}

/* Unlike the maps, this costs the same however large the process is. */
static uint64_t count_pages(const struct live_process *process)
{
    char text[32] = "";
    ssize_t size = pread(process->statm, text, sizeof text - 1, 0);
    return size > 0 ? strtoull(text, NULL, 10) : 0;
}

static int read_maps(struct live_process *process, struct mappings *mappings,
                     struct mapping_names *names)
{
    char path[PATH_MAX];
    uint64_t start = clock_nanoseconds();
    process->page_count = count_pages(process);
    int failure = maps_read(proc_path(process, path, "maps"), mappings, names);
    process->last_reading = clock_nanoseconds();
    process->last_cost = process->last_reading - start;
    process->total_cost += process->last_cost;
    return failure;
}

bool live_process_open(struct live_process *process, pid_t pid, struct memory_file *memory,
                       struct mappings *mappings, struct mapping_names *names, struct error *error)
{
    char path[PATH_MAX];
    *process = (struct live_process){.pid = pid, .first_reading = clock_nanoseconds()};
    process->statm = open(proc_path(process, path, "statm"), O_RDONLY | O_CLOEXEC);
    int failure = read_maps(process, mappings, names);
    if (failure == ENOENT || failure == ESRCH)
        return error_set(error, PROBLEM_NO_SUCH_PROCESS, .number = (uint64_t)pid);
    if (failure == EACCES || failure == EPERM)
        return error_set(error, PROBLEM_PROCESS_FORBIDDEN, .number = (uint64_t)pid);
    if (failure)
        return error_set(error, PROBLEM_CANNOT_READ_PROCESS, .number = (uint64_t)pid,
                         .error_number = failure);
    if (mappings->all.count == 0)
        return error_set(error, PROBLEM_PROCESS_EMPTY, .number = (uint64_t)pid);
    memory->descriptor = open(proc_path(process, path, "mem"), O_RDONLY | O_CLOEXEC);
    return true;
}

void live_process_close(struct live_process *process)
{
    if (process->pid && process->statm >= 0)
        close(process->statm);
}

static bool is_due(const struct live_process *process, bool has_missed)
{
    uint64_t time = clock_nanoseconds();
    if (time - process->last_reading > MAX(LIFETIME, TIME_PARTS * process->last_cost))
        return true;
    return has_missed &&
           process->total_cost < ALLOWANCE + 2 * (time - process->first_reading) / TIME_PARTS &&
           count_pages(process) != process->page_count;
}

bool live_process_refresh(struct live_process *process, bool has_missed, struct mappings *mappings,
                          struct mapping_names *names)
{
    if (!is_due(process, has_missed))
        return false;
    struct mappings fresh = {0};
    if (read_maps(process, &fresh, names) != 0 || fresh.all.count == 0) {
        VEC_FREE(&fresh.all);
        return false;
    }
    VEC_FREE(&mappings->all);
    *mappings = fresh;
    return true;
}

/* The device is not compared: on btrfs and overlayfs, stat and the maps disagree on it. */
static bool has_inode(const char *path, const struct mapping *mapping, struct stat *status)
{
    return stat(path, status) == 0 && status->st_ino == mapping->inode;
}

bool live_process_find_file(const struct live_process *process, const struct mapping *mapping,
                            char path[PATH_MAX])
{
    struct stat ours, theirs;
    bool is_theirs = has_inode(proc_path(process, path, "root%s", mapping->name), mapping, &theirs);
    /* The plain path is best, since it leads to the debug file and outlasts the process. */
    if (has_inode(mapping->name, mapping, &ours) &&
        (is_theirs ? is_same_file(&ours, &theirs) : !mapping->is_deleted)) {
        snprintf(path, PATH_MAX, "%s", mapping->name);
        return true;
    }
    if (is_theirs || has_inode(proc_path(process, path, "exe"), mapping, &theirs))
        return true;
    /* Only a privileged user may follow these links. */
    proc_path(process, path, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    return stat(path, &theirs) == 0;
}

bool live_process_find_debug_file(const struct live_process *process, const char *build_id,
                                  char path[PATH_MAX])
{
    struct stat ours, theirs;
    proc_path(process, path, "root/usr/lib/debug/.build-id/%.2s/%s.debug", build_id, build_id + 2);
    return stat(path, &theirs) == 0 &&
           !(stat(strstr(path, "/usr/"), &ours) == 0 && is_same_file(&ours, &theirs));
}
