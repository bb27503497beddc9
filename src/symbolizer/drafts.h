/* Names, demangles and formats a large batch on worker threads, in chunks that the main thread
 * delivers in order. A request that the look-ahead alone cannot answer leaves a hole in its chunk,
 * which the main thread fills by an ordinary look-up. */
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

/* Returns false, having done nothing, if threads would not make the batch faster. */
bool drafts_run(struct answerer *answerer, struct request_batch batch, const struct client *client);

#endif
