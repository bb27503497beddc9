/* Turns what a unit knows into frames, with the symbol table filling the gaps. */
#ifndef RESOLVE_NAMING_H
#define RESOLVE_NAMING_H

#include "resolve/frames.h"
#include "resolve/unit_index.h"

/* A byte of an allocated section. */
struct place {
    const struct section *section;
    uint64_t offset;
};

void naming_from_unit(struct unit_index *index, const struct unit_answer *answer,
                      struct symbols *symbols, struct place place, struct frames *frames);

/* Leaves the frames empty if no symbol names the place. */
void naming_from_symbols(struct symbols *symbols, struct place place, struct frames *frames);

#endif
