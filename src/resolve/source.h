/* A source of answers. A resolver holds a list of them, and the first that knows a place answers.
 * One thread at a time may use a source, which can start others. */
#ifndef RESOLVE_SOURCE_H
#define RESOLVE_SOURCE_H

#include "base/answer.h"
#include "base/layout.h"
#include "dwarf/scratch.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The first member of each source's own state. */
struct source {
    const struct source_methods *methods;
};

struct source_methods {
    /* Optional. Says that these places will be asked next, in this order, so that the source can do
     * the work for all of them at once. */
    void (*look_ahead)(struct source *source, const struct place *places, size_t count,
                       struct scratch_pool *scratch);

    /* Sets the frames at answer->place, and a reason if it knows what they lack. Returns false, and
     * leaves the answer as it was, if it knows nothing there. */
    bool (*find)(struct source *source, struct answer *answer, struct scratch_pool *scratch);

    /* Optional. As find, for a walk, which passes the same answer each time and changes none of its
     * frames. It shortens the reach (see reach.h) to that of its result, true or false. The reach
     * that it gets ends with the section, or where any symbol starts or ends. */
    bool (*find_range)(struct source *source, struct answer *answer, uint64_t *reach,
                       struct scratch_pool *scratch);

    void (*close)(struct source *source);
};

#endif
