/* Has the workers name, demangle and format a large batch, in chunks that the main worker hands
 * over in order. A request that the look-ahead alone cannot answer leaves a hole in its chunk,
 * and is answered in the usual way when its turn comes. */
#ifndef SYMBOLIZER_DRAFTS_H
#define SYMBOLIZER_DRAFTS_H

#include "modules/module.h"
#include "symbolizer/client.h"
#include "symbolizer/request.h"
#include "symbolizer/result.h"

#include <stdbool.h>
#include <stddef.h>

/* Requests for one module. */
struct request_batch {
    struct module *module;
    const struct request *requests;
    size_t count;
    size_t first; /* the client's index for the first */
};

/* Returns false, having done nothing, if it would gain no time. */
bool drafts_run(struct answerer *answerer, struct request_batch batch, const struct client *client);

#endif
