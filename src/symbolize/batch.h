/* Answers a list of requests, to any modules, in the order in which they were added. Many requests
 * at once are answered far sooner than one at a time, and with the same answers. */
#ifndef SYMBOLIZE_BATCH_H
#define SYMBOLIZE_BATCH_H

#include "base/answer.h"
#include "symbolize/location.h"
#include "symbolize/module.h"

#include <stddef.h>

/* It keeps its buffers, so use one for many runs. */
struct batch;

struct batch *batch_create(enum frame_selection selection);
void batch_free(struct batch *batch);

/* Makes room for this many requests. It affects only speed. */
void batch_reserve(struct batch *batch, size_t count);

/* The module must stay open until the batch has run. It may be NULL if the location is nowhere. */
void batch_add(struct batch *batch, struct module *module, struct location location);

/* The answer lasts until the receiver returns, and its strings until their module is closed. */
typedef void answer_receiver(void *context, size_t index, const struct answer *answer);

/* Hands over the answer to each request, and empties the batch. */
void batch_run(struct batch *batch, answer_receiver *receive, void *context);

#endif
