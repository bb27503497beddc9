/* Makes the results of requests, from their modules' answers. */
#ifndef SYMBOLIZER_RESULT_H
#define SYMBOLIZER_RESULT_H

#include "base/answer.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/vec.h"
#include "demangle/cache.h"
#include "symbolizer/client.h"
#include "symbolizer/request.h"

#include <stdbool.h>
#include <stddef.h>

struct answerer {
    const struct symbolizer_options *options;
    VEC(struct section_offset) positions; /* of one module's requests */
    struct problem problem;               /* of the result, if its request had none */
    struct result result;
    struct answer earlier; /* for an answer that skips line 0 */
};

/* Passes each module the positions that it will be asked for, and sets each request's ticket. */
void answerer_look_ahead(struct answerer *answerer, struct request *requests, size_t count,
                         bool may_ask_again);

/* Puts the request's result into `answerer->result`. */
void answerer_answer(struct answerer *answerer, const struct request *request);

/* Fills in the members of a result that need no look-up. */
void result_start(struct result *result, const struct request *request);

/* Demangles the result's names. Returns false if one of them needs the main thread. */
bool result_demangle(struct result *result, struct demangle_cache *cache, size_t worker);

#endif
