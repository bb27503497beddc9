/* Writes a binary's index into the cache, with a record of all that it was made from. As a rule a
 * process of its own does that, which is this program under another name. */
#ifndef CACHE_WRITER_H
#define CACHE_WRITER_H

#include "base/problem.h"
#include "cache/entry.h"
#include "debug_files/apple.h"
#include "search/file_search.h"

#include <stdbool.h>
#include <stdint.h>

/* Starts a writer process, if that is worth it for this much debug information and could succeed.
 * Does not wait for the writer. */
void cache_request_writer(const struct cache_entry *entry, uint64_t debug_size);

/* Writes the binary's entry, unless the cache has a good one. In the background it leaves the
 * processors and the disk to any other work, and fails rather than wait for other writers. The
 * settings must be as for index_save. Call it before any thread starts. */
bool cache_fill(struct object_name name, const struct search_options *search, bool is_in_background,
                struct error *error);

#endif
