/* One binary's place in the cache of indexes, and whether what is there can be trusted. */
#ifndef SYMBOLIZE_CACHE_ENTRY_INTERNAL_H
#define SYMBOLIZE_CACHE_ENTRY_INTERNAL_H

#include "base/arena.h"
#include "base/bytes.h"
#include "base/cursor.h"
#include "base/error.h"
#include "index/cache_folder.h"
#include "locate/dependencies.h"
#include "object/object.h"
#include "symbolize/module.h"

#include <stdbool.h>

struct cache_entry {
    const struct module_options *options;
    const char *binary; /* the path by which the writer opens it */
    const char *folder, *path, *refusal_path;
    struct cursor request; /* all that decides which files are sought */
    struct cache_key key;
};

/* Fails if the cache cannot serve this binary with these options. The strings go into the arena. */
bool cache_entry_locate(struct cache_entry *entry, const char *binary,
                        const struct module_options *options, struct arena *arena,
                        struct error *error);

/* Returns the index, if it answers as the binary would now, or NULL. Damage that is met later is
 * noted in the object, in silence. */
struct object *cache_entry_open(const struct cache_entry *entry, struct error *error);

/* Reads all of an index that was opened. */
bool cache_entry_is_intact(const struct object *index);

/* Deletes the index, unless another has taken its place. */
void cache_entry_discard(const struct cache_entry *entry, const struct object *index);

/* True, with the reason, if a writer gave up a short while ago and nothing has changed since. */
bool cache_entry_was_refused(const struct cache_entry *entry, struct error *reason);

/* Makes the section INDEX_PROVENANCE. `refusal` says why there is no index, or is "". */
void cache_entry_put_provenance(const struct cache_entry *entry,
                                const struct dependencies *dependencies, const char *refusal,
                                byte_vec *section);

#endif
