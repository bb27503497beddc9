#include "base/memory_limits.h"

#include "base/c_string.h"

#include <fcntl.h>
#include <limits.h>
#include <safe-ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

static uint64_t resource_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur
                                                                               : UINT64_MAX;
}

uint64_t memory_limit_of_address_space(void)
{
    /* The kernel can take up to half of a 32-bit address space. */
    return MIN(resource_limit(RLIMIT_AS), sizeof(void *) == 4 ? UINT32_MAX / 2 : UINT64_MAX);
}

/* The file says "max" if there is no limit. */
static uint64_t read_limit(const char *path)
{
    char text[32] = "";
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return UINT64_MAX;
    bool is_number = read(descriptor, text, sizeof text - 1) > 0 && ISDIGIT(*text);
    close(descriptor);
    return is_number ? strtoull(text, NULL, 10) : UINT64_MAX;
}

/* Returns the least limit in the file `name` of a control group and its ancestors, which all bind
 * it. In a container, only the topmost may be visible. */
static uint64_t least_inherited_limit(const char *mount, const char *group, const char *name)
{
    uint64_t least = UINT64_MAX;
    for (const char *end = strchrnul(group, '\n'); end;
         end = memrchr(group, '/', (size_t)(end - group))) {
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s%.*s/%s", mount, (int)(end - group), group, name);
        uint64_t limit = read_limit(path);
        least = MIN(least, limit);
    }
    return least;
}

/* A line is "ID:CONTROLLERS:PATH", and version 2 of control groups lists no controllers. */
static uint64_t limit_of_group(const char *line)
{
    const char *group = strchrnul(line, ':');
    if (take_prefix(&group, ":memory:"))
        return least_inherited_limit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes");
    if (!take_prefix(&group, "::"))
        return UINT64_MAX;
    uint64_t hard = least_inherited_limit("/sys/fs/cgroup", group, "memory.max");
    uint64_t soft = least_inherited_limit("/sys/fs/cgroup", group, "memory.high");
    return MIN(hard, soft);
}

uint64_t memory_limit_of_allocations(void)
{
    uint64_t least = resource_limit(RLIMIT_DATA);
    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    for (char line[PATH_MAX]; groups && fgets(line, sizeof line, groups);) {
        uint64_t limit = limit_of_group(line);
        least = MIN(least, limit);
    }
    if (groups)
        fclose(groups);
    return MIN(least, machine);
}
