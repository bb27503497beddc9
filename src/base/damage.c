#include "base/damage.h"

#include "base/diag.h"

#include <inttypes.h>
#include <stdbool.h>

void damage_report(struct damage *damage, const char *section, uint64_t offset, const char *problem)
{
    if (!atomic_exchange(&damage->found, true))
        diag_print("warning: %s: %s at offset 0x%" PRIx64 ": %s", damage->path, section, offset,
                   problem);
}
