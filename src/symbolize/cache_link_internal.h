/* A module's dealings with the cache of indexes, each of which is a detail in its log. */
#ifndef SYMBOLIZE_CACHE_LINK_INTERNAL_H
#define SYMBOLIZE_CACHE_LINK_INTERNAL_H

#include "base/arena.h"
#include "base/image.h"
#include "object/object.h"
#include "symbolize/cache_entry_internal.h"
#include "symbolize/module.h"

#include <stdbool.h>
#include <stdint.h>

struct cache_link {
    const char *path;
    struct cache_entry entry;
    bool is_hit, is_abandoned;
    struct image binary; /* after a hit, only to notice if it is overwritten */
};

/* Returns NULL if the cache is off, or cannot serve the binary. The link goes into the arena, which
 * the path and the options must outlive. */
struct cache_link *cache_link_open(const char *path, const struct module_options *options,
                                   struct arena *arena);

/* Accepts NULL. */
void cache_link_close(struct cache_link *link);

/* Returns the index to use in place of the binary, for the caller to close, or NULL. If the binary
 * is open already, `opened` is its image. */
struct object *cache_link_find(struct cache_link *link, const struct image *opened);

/* Deletes an index that has proved damaged. Returns the binary, which has the same sections, or
 * NULL with a warning if that is gone too. */
struct object *cache_link_abandon(struct cache_link *link, const struct object *index);

/* Has a writer started, if that is worth it for this much DWARF and could succeed. */
void cache_link_request(const struct cache_link *link, uint64_t dwarf_size);

#endif
