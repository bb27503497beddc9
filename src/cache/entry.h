/* One binary's place in the cache of indexes, and whether what is there can be trusted. */
#ifndef CACHE_ENTRY_H
#define CACHE_ENTRY_H

#include "base/arena.h"
#include "base/bytes.h"
#include "base/cursor.h"
#include "base/image.h"
#include "base/problem.h"
#include "cache/folder.h"
#include "changes/stamps.h"
#include "debug_files/apple.h"
#include "format/object.h"
#include "search/file_search.h"

#include <stdbool.h>

struct cache_entry {
    const struct search_options *search;
    const char *name;         /* of the binary, as it was given */
    const char *architecture; /* of its slice, or NULL */
    const char *binary;       /* the path by which the writer opens it */
    const char *folder, *path, *refusal_path;
    struct cursor request; /* all that decides which files are sought */
    struct cache_key key;
};

/* Fails if the cache cannot serve this binary with these settings. The strings go into the arena,
 * which the name and the options must outlive. */
bool cache_entry_locate(struct cache_entry *entry, struct object_name name,
                        const struct search_options *search, struct arena *arena,
                        struct error *error);

/* Returns the index, if it answers as the binary would now, or NULL. Damage that is met later is
 * noted in the object, and draws no warning. */
struct object *cache_entry_open(const struct cache_entry *entry);

/* As cache_entry_open, for an index that is to stand in for the binary. It also maps the binary
 * into `binary`, so that the caller can notice if that is overwritten. `opened` is the binary's
 * image if the caller has it open already, or NULL. The entry's stamps join those of the search
 * options. */
struct object *cache_entry_use(const struct cache_entry *entry, const struct image *opened,
                               struct image *binary);

/* Opens the binary that an entry stands for. Returns NULL unless it is still the mapped one. */
struct object *cache_entry_open_binary(const struct cache_entry *entry, const struct object *index,
                                       const struct image *binary);

/* Deletes an index in use that has proved damaged. Returns the binary, which has the same sections,
 * or NULL with a warning if that is gone too. */
struct object *cache_entry_abandon(const struct cache_entry *entry, const struct object *index,
                                   const struct image *binary);

/* Verifies the checksums of a whole index. */
bool cache_entry_is_intact(const struct object *index);

/* True, with the reason, if a writer gave up or died a short while ago and nothing has changed
 * since. */
bool cache_entry_was_refused(const struct cache_entry *entry, struct error *reason);

/* Makes the section INDEX_PROVENANCE. In a refusal, `remark` says why there is no index. In an
 * index, it is a warning to repeat to each user, or NULL. */
void cache_entry_put_provenance(const struct cache_entry *entry, const struct stamps *stamps,
                                const struct problem *remark, byte_vec *section);

#endif
