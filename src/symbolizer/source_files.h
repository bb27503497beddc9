/* Finds and reads the source file that a frame names: at its path, or else below the current
 * directory or a search tree, by the longest matching end of its path. */
#ifndef SYMBOLIZER_SOURCE_FILES_H
#define SYMBOLIZER_SOURCE_FILES_H

#include "base/answer.h"
#include "search/file_search.h"

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum { SOURCE_SIZE_LIMIT = 64 << 20 };

struct wanted_source {
    const char *path;
    struct source_checksum checksum;
    const char *binary;
    struct timespec built; /* A source that is newer than this draws a warning. */
    /* Whoever wrote the report may have made the binary too, with any path in its DWARF. So a file
     * is then shown only if it has a source's suffix, and really lies below the current directory
     * or a search tree. */
    bool is_from_report;
};

/* Caches the files that it has read last. */
struct source_finder;

/* All that the options point to must outlive the finder. */
struct source_finder *source_finder_create(struct search_options options);

/* Accepts NULL. */
void source_finder_free(struct source_finder *finder);

/* As symbolizer_excerpt. The frame has a line. */
struct source_excerpt source_finder_excerpt(struct source_finder *finder,
                                            const struct wanted_source *wanted,
                                            const struct frame *frame, unsigned radius);

#endif
