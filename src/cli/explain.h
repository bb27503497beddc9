/* Says why an answer lacks a source line or frames, and what to do about it. */
#ifndef CLI_EXPLAIN_H
#define CLI_EXPLAIN_H

#include "cli/request.h"

/* Returns the likeliest cause, in `arena`, or NULL if the answer is complete. */
const char *explain_answer(const struct resolver *resolver, const struct translator *translator,
                           const struct request *request, const struct answer *answer,
                           struct arena *arena);

/* Returns why the file has no line tables for us, or NULL if it has. */
const char *explain_missing_lines(const struct resolver *resolver, struct arena *arena);

/* True for a failure that a person would not expect, as opposed to a client's end marker. */
bool explain_is_surprising(const struct resolver *resolver, const struct request *request,
                           const struct answer *answer);

#endif
