/* Remembers that a file is damaged. One fault breaks many records, so it is reported once. */
#ifndef BASE_DAMAGE_H
#define BASE_DAMAGE_H

#include "base/log.h"

#include <stdatomic.h>
#include <stdint.h>

struct damage {
    const char *path;
    const struct log_sink *log;
    atomic_bool found;
};

/* The path and the sink must outlive it. */
void damage_init(struct damage *damage, const char *path, const struct log_sink *log);

void damage_report(struct damage *damage, const char *section, uint64_t offset,
                   const char *problem);

/* Records can refer to the same bytes any number of times. Reading no more than this of `size`
 * bytes keeps the work linear. */
static inline uint64_t reread_limit(uint64_t size)
{
    return 32 * size + (8 << 20);
}

#define REREAD_PROBLEM "the same bytes are referred to too often"

#endif
