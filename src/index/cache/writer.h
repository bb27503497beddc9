/* Writes a binary's index into the cache, with a record of all that it was made from. As a rule a
 * process of its own does that, which is this program under another name. */
#ifndef INDEX_CACHE_WRITER_H
#define INDEX_CACHE_WRITER_H

#include "base/problem.h"
#include "index/cache/entry.h"
#include "locate/apple.h"
#include "locate/file_search.h"

#include <stdbool.h>
#include <stdint.h>

/* Starts such a process, if that is worth it for this much debug information and could succeed. It
 * does not wait for it. */
void cache_request_writer(const struct cache_entry *entry, uint64_t debug_size);

/* Succeeds at once if the cache has a good entry. In the background it leaves the processors and
 * the disk to any other work, and fails rather than wait for other writers. The settings must
 * be those for an index. Call it before any thread starts. */
bool cache_fill(struct object_name name, const struct search_options *search, bool is_in_background,
                struct error *error);

#endif
