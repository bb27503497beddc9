/* An answer: the frames at an address, innermost first. Both resolvers fill the same list. */
#ifndef RESOLVE_FRAMES_H
#define RESOLVE_FRAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CALLER_LIMIT = 1024 };

/* What is unknown is NULL or 0. A function's name stays valid as long as the resolver; a file's
 * only until the next look-up. */
struct frame {
    const char *function;
    const char *file;
    uint32_t line, column, discriminator;
    bool inlined;
};

enum frame_selection { FRAMES_INNERMOST, FRAMES_ALL, FRAMES_OUTERMOST };

struct frames {
    enum frame_selection selection;
    size_t count; /* 0 if nothing was found */
    struct frame items[1 + CALLER_LIMIT];
};

/* Adds the caller of the last frame, as the selection has it. Returns false to end the walk. */
static inline bool frames_add_caller(struct frames *frames, struct frame caller)
{
    frames->items[frames->count - 1].inlined = true;
    if (frames->selection == FRAMES_INNERMOST || frames->count > CALLER_LIMIT)
        return false;
    if (frames->selection == FRAMES_ALL)
        frames->count++;
    frames->items[frames->count - 1] = caller;
    return true;
}

#endif
