#include "logs/history.h"
#include "base/saved_text.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

void history_begin_piece(struct history *history, struct text piece)
{
    history->piece = piece;
    if (!text_is_empty(piece))
        memcpy(history->seam + history->kept, piece.start, MIN(text_length(piece), HISTORY_SIZE));
}

void history_end_piece(struct history *history)
{
    size_t length = text_length(history->piece), total = history->kept + length;
    const char *end = length > HISTORY_SIZE ? history->piece.end : history->seam + total;
    history->kept = MIN(total, HISTORY_SIZE);
    memmove(history->seam, end - history->kept, history->kept);
    history->piece_start += length;
}

struct text history_text(const struct history *history, uint64_t start, uint64_t end)
{
    assert(end - start <= HISTORY_SIZE && start + history->kept >= history->piece_start);
    const char *text = start >= history->piece_start
                           ? history->piece.start + (start - history->piece_start)
                           : history->seam + history->kept - (history->piece_start - start);
    return (struct text){text, text + (end - start)};
}

struct text history_plain_text(struct history *history, uint64_t start, uint64_t end)
{
    struct text text = history_text(history, start, end);
    if (!text_contains(text, "\033"))
        return text;
    size_t length = saved_text_drop_escapes(history->plain, text.start, text_length(text));
    return (struct text){history->plain, history->plain + length};
}
