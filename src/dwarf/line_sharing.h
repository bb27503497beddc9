/* Keeps one record for all the units that share a line table, as thousands do after dwz. Any thread
 * may use it. */
#ifndef DWARF_LINE_SHARING_H
#define DWARF_LINE_SHARING_H

#include "base/threads.h"
#include "dwarf/file.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

struct line_sharing {
    pthread_mutex_t lock;
    struct htab *records;
};

/* The first member of a record. Paths depend on the compilation directory, so units share a record
 * only if they agree on that too. */
struct shared_line_table {
    const struct dwarf_file *file;
    uint64_t offset;
    const char *comp_dir;
    struct once loaded; /* for the caller to fill in the rest */
};

void line_sharing_init(struct line_sharing *sharing);
void line_sharing_free(struct line_sharing *sharing);

/* Returns the unit's record. A new one is zeroed but for its key, and lasts as long as the unit. */
void *line_sharing_get(struct line_sharing *sharing, const struct unit *unit, size_t record_size,
                       struct scratch *scratch);

#endif
