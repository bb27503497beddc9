/* Visits everything that a resolver can answer, range by range. */
#ifndef RESOLVE_WALK_H
#define RESOLVE_WALK_H

#include "base/answer.h"
#include "base/error.h"
#include "base/layout.h"
#include "base/log.h"
#include "resolve/resolver.h"

#include <stdbool.h>

/* The answer holds from its place up to the next one visited in that section, or the section's end.
 * Its strings last as long as the resolver. `is_row` is true if resolver_visit_rows would visit
 * the place. */
typedef void range_visitor(void *context, const struct answer *answer, bool is_row);

struct walk {
    range_visitor *visit;
    /* Gets the sections that have rows, in the order in which resolver_visit_rows comes to them. */
    void (*visit_row_section)(void *context, const struct section *section);
    void *context;
    const struct log_sink *log; /* for progress */
};

/* Visits the allocated sections that are not empty in the layout's order, each from its first byte
 * on. Answers have all their frames, and neighbouring ranges may have the same answer. The visitors
 * run on one thread at a time. Fails if only libbfd can answer for some of the file, if it is
 * damaged, or if inlining is deeper than CALLER_LIMIT, as the outermost frame would be lost. */
bool resolver_walk(struct resolver *resolver, const struct walk *walk, struct error *error);

#endif
