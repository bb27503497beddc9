#include "base/memory_limits.h"

#include "base/control_groups.h"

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

uint64_t memory_limit_of_allocations(void)
{
    uint64_t least = resource_limit(RLIMIT_DATA);
    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t group = control_groups_memory();
    least = MIN(least, group);
    return MIN(least, machine);
}
