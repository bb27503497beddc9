/* Fast-forwards a line machine's address alone. With no line, file or column to track, it needs
 * fewer states than the skimmer and runs about twice as fast. */
#ifndef DWARF_LINE_RULER_H
#define DWARF_LINE_RULER_H

#include "dwarf/line_machine.h"

#include <stdint.h>

enum { RULER_STATE_COUNT = 8 }; /* as many as a word has bytes */

/* Zero is one that is prepared for no opcodes. */
struct line_ruler {
    struct line_opcodes opcodes;
    uint64_t next_states[UINT8_MAX + 1]; /* for each byte, a byte for each state */
    uint8_t operations[UINT8_MAX + 1][RULER_STATE_COUNT];
};

/* This is quick if the last opcodes were alike. */
void line_ruler_prepare(struct line_ruler *ruler, const struct line_opcodes *opcodes);

/* Moves the machine up to the next opcode that is rare, sets the address or ends the sequence.
 * After that, its rows have only their addresses right. */
void line_ruler_run(const struct line_ruler *ruler, struct line_machine *machine);

#endif
