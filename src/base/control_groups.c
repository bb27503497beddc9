#include "base/control_groups.h"

#include <fcntl.h>
#include <limits.h>
#include <safe-ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Reads the first number of a file, or the second. Returns UINT64_MAX for no limit, which the
 * kernel writes as "max" or -1. */
static uint64_t read_number(const char *folder, const char *name, bool is_second)
{
    char path[3 * PATH_MAX], text[64] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return UINT64_MAX;
    bool is_number = read(descriptor, text, sizeof text - 1) > 0 && ISDIGIT(*text);
    close(descriptor);
    return is_number ? strtoull(is_second ? strchrnul(text, ' ') : text, NULL, 10) : UINT64_MAX;
}

typedef uint64_t limit_reader(const char *folder, bool is_version_1);

static uint64_t read_memory(const char *folder, bool is_version_1)
{
    if (is_version_1)
        return read_number(folder, "memory.limit_in_bytes", false);
    uint64_t hard = read_number(folder, "memory.max", false);
    uint64_t soft = read_number(folder, "memory.high", false);
    return MIN(hard, soft);
}

static uint64_t read_processors(const char *folder, bool is_version_1)
{
    uint64_t quota = read_number(folder, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", false);
    if (quota == UINT64_MAX)
        return UINT64_MAX;
    uint64_t period =
        read_number(folder, is_version_1 ? "cpu.cfs_period_us" : "cpu.max", !is_version_1);
    return period == 0 || period == UINT64_MAX ? UINT64_MAX : MAX(howmany(quota, period), 1);
}

static bool lists(char *controllers, const char *wanted)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

/* A line is "ID:CONTROLLERS:PATH", and version 2 lists no controllers. The limits of a group's
 * ancestors apply too. In a container, only the topmost group may be visible. */
static uint64_t limit_of_line(char *line, const char *controller, limit_reader *read_limit)
{
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    bool is_version_1 = line && *controllers;
    if (!line || (is_version_1 && !lists(controllers, controller)))
        return UINT64_MAX;
    uint64_t least = UINT64_MAX;
    const char *end = strchrnul(line, '\n');
    for (end -= end > line && end[-1] == '/'; end; end = memrchr(line, '/', (size_t)(end - line))) {
        char folder[2 * PATH_MAX];
        snprintf(folder, sizeof folder, "/sys/fs/cgroup%s%s%.*s", is_version_1 ? "/" : "",
                 is_version_1 ? controller : "", (int)(end - line), line);
        uint64_t limit = read_limit(folder, is_version_1);
        least = MIN(least, limit);
    }
    return least;
}

static uint64_t least_limit(const char *controller, limit_reader *read_limit)
{
    uint64_t least = UINT64_MAX;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return least;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        uint64_t limit = limit_of_line(line, controller, read_limit);
        least = MIN(least, limit);
    }
    fclose(groups);
    return least;
}

uint64_t control_groups_memory(void)
{
    return least_limit("memory", read_memory);
}

uint64_t control_groups_processors(void)
{
    return least_limit("cpu", read_processors);
}
