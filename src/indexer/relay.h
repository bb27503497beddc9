/* Passes a walk's answers to a visitor on a second thread, so that the two run side by side. The
 * visitor sees the same calls in the same order. */
#ifndef INDEXER_RELAY_H
#define INDEXER_RELAY_H

#include "base/answer.h"

#include <stdbool.h>

struct relay;

typedef void relay_visitor(void *context, const struct answer *answer, bool is_row);

struct relay *relay_open(relay_visitor *visit, void *context);

/* The answer must have function details. */
void relay_add(struct relay *relay, const struct answer *answer, bool is_row);

/* Returns when the visitor has seen every answer. */
void relay_close(struct relay *relay);

#endif
