/* The files of units whose line tables are not otherwise needed. A declaration numbers its file in
 * its own unit, which need not be the one that has the code. Any thread may use it. */
#ifndef DWARF_PATH_CACHE_H
#define DWARF_PATH_CACHE_H

#include "dwarf/paths.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"

struct path_cache;

struct path_cache *path_cache_open(void);
void path_cache_close(struct path_cache *cache);

/* A split unit gets its skeleton's files. The table lasts as long as the unit. */
const struct path_table *path_cache_get(struct path_cache *cache, const struct unit *unit,
                                        struct scratch *scratch);

#endif
