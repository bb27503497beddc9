/* A query that GNU could not answer may be a frame, pasted from a log. It is then read as
 * --annotate reads it. */
#ifndef CLI_GNU_PASTED_H
#define CLI_GNU_PASTED_H

#include "cli/input.h"
#include "symbolizer/symbolizer.h"

#include <stdbool.h>
#include <stddef.h>

/* Set the first two members, and zero the rest. */
struct pasted_frames {
    const struct symbolizer_options *plain_options;
    struct symbolizer *plain;
    struct symbolizer_options options;
    struct symbolizer *for_logs; /* NULL until it is needed */
    struct log_scanner *scanner;
    struct report_batch batch;
};

/* True if the line is not a plain query for the main file, and so may be a frame. */
bool pasted_frames_want(struct pasted_frames *frames, struct line *line);

/* Returns whether the line has a frame. If so, pasted_frames_answer must be called next. */
bool pasted_frames_read(struct pasted_frames *frames, struct line line);

/* Gives the client the result of the first frame, with index 0. Returns false if the line turns out
 * not to be a frame. */
bool pasted_frames_answer(struct pasted_frames *frames, struct line line,
                          const struct client *client);

void pasted_frames_free(struct pasted_frames *frames);

#endif
