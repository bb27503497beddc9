/* Puts what the symbolizer reports into words, with what to do about it. The text that is returned
 * is in the arena, or is a constant. */
#ifndef CLI_WORDING_H
#define CLI_WORDING_H

#include "base/answer.h"
#include "base/arena.h"
#include "base/layout.h"
#include "base/problem.h"

const char *problem_text(const struct problem *problem, struct arena *arena);

/* Returns the name of the debug package for a kernel release. `release` may be NULL. */
const char *kernel_debug_package(const char *release, struct arena *arena);

/* Returns NULL for no reason. `section` holds the address that the reason is for, and is NULL if
 * the reason concerns the whole file. */
const char *reason_text(const struct reason *reason, const struct section *section,
                        struct arena *arena);

/* Returns the kind of a reason, in a word that programs can rely on. */
const char *reason_code(const struct reason *reason);

/* As reason_code, for a problem or a doubt about a log's frame. */
const char *frame_problem_code(const struct problem *problem);

#endif
