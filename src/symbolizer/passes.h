/* Answers queries that can be for any file. Two things set them apart from those for one fixed
 * file.
 *
 * A file may be overwritten at any moment, and that must cost only its own answers. So results are
 * copied out of their modules, and handed over once the files have been checked again.
 *
 * The modules may not all fit in memory. Then each pass answers all the queries for those that do,
 * so that a module is opened about once a run, whatever the order of the queries. */
#ifndef SYMBOLIZER_PASSES_H
#define SYMBOLIZER_PASSES_H

#include "base/arena.h"
#include "base/problem.h"
#include "base/vec.h"
#include "symbolizer/client.h"
#include "symbolizer/request.h"
#include "symbolizer/result.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Set the first two members, and zero the rest. */
struct passes {
    struct locator *locator;
    struct answerer *answerer;
    VEC(struct request) requests;
    VEC(struct held_result *) held; /* parallel to the requests; NULL until one is answered */
    struct arena next_up;           /* for results that are delivered in this pass */
    struct arena early;             /* for results behind a request that must wait */
    uint64_t check_count;
};

/* `make` may be called again for the same index in a later pass. */
struct request_maker {
    void (*make)(void *context, size_t index, struct request *request);
    void *context;
};

/* As symbolizer_run, in a pass that has begun. */
bool passes_run(struct passes *passes, size_t count, struct request_maker maker,
                const struct client *client, struct error *error);
void passes_free(struct passes *passes);

#endif
