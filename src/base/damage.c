#include "base/damage.h"

#include <inttypes.h>
#include <stdbool.h>

void damage_init(struct damage *damage, const char *path, const struct log_sink *log)
{
    *damage = (struct damage){.path = path, .log = log};
}

void damage_report(struct damage *damage, const char *section, uint64_t offset, const char *problem)
{
    if (!atomic_exchange(&damage->found, true))
        log_warning(damage->log, "%s: %s at offset 0x%" PRIx64 ": %s", damage->path, section,
                    offset, problem);
}
