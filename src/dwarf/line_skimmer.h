/* Fast-forwards a line machine over rows that need not be seen. The machine spends its time on
 * mispredicted opcodes; this looks each byte up in a table instead. */
#ifndef DWARF_LINE_SKIMMER_H
#define DWARF_LINE_SKIMMER_H

#include "dwarf/line_machine.h"
#include "dwarf/scratch.h"

enum { SKIM_SIZE = 64 };

struct line_skimmer;

/* Returns a skimmer for these opcodes, or NULL. It lasts until the next call with this scratch. */
const struct line_skimmer *line_skimmer_get(const struct line_opcodes *opcodes,
                                            struct scratch *scratch);

/* Moves a machine that is at a row to a later one within SKIM_SIZE bytes, or leaves it. It passes
 * only opcodes that step forwards. Until the next row, only the address and the line are valid. */
void line_skimmer_run(const struct line_skimmer *skimmer, struct line_machine *machine);

#endif
