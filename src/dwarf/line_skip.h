/* Fast-forwards a line machine over rows that need not be seen. The machine spends its time on
 * mispredicted opcodes; this looks each byte up in a table instead. */
#ifndef DWARF_LINE_SKIP_H
#define DWARF_LINE_SKIP_H

#include "dwarf/line_machine.h"
#include "dwarf/scratch.h"

enum { SKIP_SIZE = 64 };

struct line_skip_table;

/* Returns a table for these opcodes, or NULL if a vendor has redefined them. The table lasts until
 * the next call with this scratch. */
const struct line_skip_table *line_skip_table_get(const struct line_opcodes *opcodes,
                                                  struct scratch *scratch);

/* Moves a machine that is at a row to a later row within SKIP_SIZE bytes, if it can. No opcode that
 * it skips lowers the address. Until the next row, only the address and the line are valid. */
void line_skip_rows(const struct line_skip_table *skip_table, struct line_machine *machine);

#endif
