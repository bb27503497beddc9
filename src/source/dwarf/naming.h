/* Turns a unit_answer into frames, by GNU's rules for when a symbol supplies a missing name or
 * replaces DWARF's. */
#ifndef SOURCE_DWARF_NAMING_H
#define SOURCE_DWARF_NAMING_H

#include "base/answer.h"
#include "base/arena.h"
#include "base/layout.h"
#include "source/dwarf/unit_tables.h"

/* Any thread may call it. The arena is for paths, and must last as long as the tables. */
void naming_make_frames(const struct unit_cache *cache, const struct unit_answer *answer,
                        struct section_offset position, struct frames *frames, struct arena *arena);

/* Copies the answer's row into frames that were made for the same scope and symbol. */
static inline void naming_set_row(const struct unit_answer *answer, struct frames *frames)
{
    struct frame *innermost = &frames->items[0];
    if (!answer->file)
        return;
    innermost->file = answer->file;
    innermost->line = answer->row.line;
    innermost->column = answer->row.column;
    innermost->discriminator = answer->row.discriminator;
}

#endif
