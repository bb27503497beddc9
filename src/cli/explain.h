/* Says why an answer lacks a source line or frames, and what to do about it. */
#ifndef CLI_EXPLAIN_H
#define CLI_EXPLAIN_H

#include "base/answer.h"
#include "base/arena.h"
#include "base/layout.h"
#include "cli/request.h"

#include <stdbool.h>

/* Returns the likeliest cause, in `arena`, or NULL if the answer is complete. */
const char *explain_answer(const struct translator *translator, const struct request *request,
                           const struct answer *answer, struct arena *arena);

/* Puts a reason into words, or returns NULL for none. `section` holds the address that the reason
 * is for, and is NULL if the reason concerns the whole file. */
const char *explain_reason(const struct reason *reason, const struct section *section,
                           struct arena *arena);

/* True for a failure that a person would not expect, as opposed to a client's end marker. */
bool explain_is_surprising(const struct translator *translator, const struct request *request,
                           const struct answer *answer);

#endif
