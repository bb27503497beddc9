/* Turns what a unit knows into frames, by GNU's rules for when a symbol fills a gap or replaces a
 * name. */
#ifndef RESOLVE_NAMING_H
#define RESOLVE_NAMING_H

#include "base/answer.h"
#include "base/layout.h"
#include "resolve/unit_tables.h"

/* Only the main worker may call it. */
void naming_make_frames(const struct unit_cache *cache, const struct unit_answer *answer,
                        struct place place, struct frames *frames);

#endif
