/* Turns a dump of code into instructions, with libopcodes, which is loaded on first need. */
#ifndef FORMAT_DISASSEMBLY_H
#define FORMAT_DISASSEMBLY_H

#include "base/arena.h"
#include "base/code_dump.h"

/* Returns the trapping instruction and a few on each side, or none without libopcodes. */
struct listing disassemble_round_fault(const struct code_dump *dump, struct arena *arena);

#endif
