/* Remembers that a file is damaged. One fault breaks many records, so only the first is reported.
 */
#ifndef BASE_DAMAGE_H
#define BASE_DAMAGE_H

#include <stdatomic.h>
#include <stdint.h>

struct damage {
    const char *path;
    atomic_bool found;
};

void damage_report(struct damage *damage, const char *section, uint64_t offset,
                   const char *problem);

#endif
