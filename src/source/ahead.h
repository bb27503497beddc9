/* Precomputes a batch's answers on all processors. It suits a source whose look-ups change no
 * shared state, and are faster in order of address. */
#ifndef SOURCE_AHEAD_H
#define SOURCE_AHEAD_H

#include "base/answer.h"
#include "base/arena.h"
#include "base/layout.h"
#include "base/vec.h"
#include "source/source.h"

#include <stdbool.h>
#include <stddef.h>

/* A zeroed struct holds no answers. */
struct answers_ahead {
    VEC(struct kept_answer) kept; /* by ticket */
    struct arena_pool arenas;
};

/* As a source's `find`, but several workers call it at once. */
typedef bool answer_finder(void *context, struct answer *answer, size_t worker);

/* Implements a source's `look_ahead`. It keeps only complete frames of code that have no `reason`.
 * The source's `find` must look up any other position again. */
void answers_ahead_find(struct answers_ahead *ahead, const struct batch *batch, bool keeps_details,
                        answer_finder *find, void *context);

/* Implements a source's `recall`. */
bool answers_ahead_recall(const struct answers_ahead *ahead, struct answer *answer, size_t ticket);

void answers_ahead_free(struct answers_ahead *ahead);

#endif
