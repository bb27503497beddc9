/* A copy of a result that owes nothing to its module, which may be overwritten or closed before the
 * result is handed over. */
#ifndef SYMBOLIZER_HELD_RESULT_H
#define SYMBOLIZER_HELD_RESULT_H

#include "base/arena.h"
#include "base/problem.h"
#include "base/settings.h"
#include "symbolizer/symbolizer.h"

struct held_result;

/* It leaves the result pointing into the copy. */
struct held_result *result_hold(struct result *result, const struct settings *settings,
                                struct arena *arena);

/* Takes the answer away, and gives the problem instead. */
void held_result_refuse(struct held_result *held, const struct problem *problem);

/* The result points into the copy. */
void result_restore(struct result *result, const struct held_result *held);

#endif
