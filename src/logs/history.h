/* The text of a log shortly before the current line, however the input was split. A rule can look
 * back here once it has found a frame, so the lines above a frame need no cue of their own. */
#ifndef LOGS_HISTORY_H
#define LOGS_HISTORY_H

#include "logs/text.h"

#include <stddef.h>
#include <stdint.h>

enum { HISTORY_SIZE = 12 << 10 };

/* A zeroed struct is the start of a log. */
struct history {
    struct text piece;
    uint64_t piece_start; /* in the log */
    size_t kept;          /* bytes from before the piece */
    char seam[2 * HISTORY_SIZE], plain[HISTORY_SIZE];
};

/* The piece must last until history_end_piece. */
void history_begin_piece(struct history *history, struct text piece);
void history_end_piece(struct history *history);

/* Returns the log's bytes from `start` to `end`. The range must be at most HISTORY_SIZE long, and
 * start at most HISTORY_SIZE before the current piece. */
struct text history_text(const struct history *history, uint64_t start, uint64_t end);

/* The same without colour codes. It lasts until the next call. */
struct text history_plain_text(struct history *history, uint64_t start, uint64_t end);

#endif
