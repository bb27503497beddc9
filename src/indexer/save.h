/* Saves all that a resolver can answer as an index, which then opens like any binary. */
#ifndef INDEXER_SAVE_H
#define INDEXER_SAVE_H

#include "base/answer.h"
#include "base/problem.h"
#include "source/resolver.h"

#include <stdbool.h>

struct index_writer;

/* Replaces only an index or an empty file, and follows a link to one. It keeps a more complete
 * index of the same build. The resolver's settings must ask for function details and checksums, and
 * progress goes to their log. `shortfall` says why the index lacks lines or frames that more debug
 * information would give. */
bool index_save(struct resolver *resolver, const char *path, struct reason *shortfall,
                struct error *error);

/* The same, but it leaves the index in the writer and saves no file. */
bool index_build(struct resolver *resolver, struct index_writer *writer, struct reason *shortfall,
                 struct error *error);

#endif
