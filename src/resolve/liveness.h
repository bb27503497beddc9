/* Tells live code from what the linker discarded.
 *
 * A linker leaves the DWARF of discarded code in place and resolves its addresses to 0, to 0 plus
 * an addend (gold), to 1, or to -1 or -2. Most such ranges start outside the code, which settles
 * it. The others are suspects, and the symbol table is the witness. */
#ifndef RESOLVE_LIVENESS_H
#define RESOLVE_LIVENESS_H

#include "dwarf/names.h"
#include "object/symbols.h"

enum verdict { VERDICT_DEAD, VERDICT_LIVE, VERDICT_UNKNOWN };

/* True if the range starts where the file has code. */
bool liveness_is_in_code(const struct object *object, uint64_t low, uint64_t high);

/* True for a start that is right only in firmware linked at address 0. */
static inline bool liveness_starts_at_zero(uint64_t low)
{
    return low <= 1;
}

/* Returns the address below which any range is a suspect, wherever it starts. */
uint64_t liveness_suspect_zone(const struct object *object);

/* Judges a suspect range that is in code. `name` is its function's, or NULL for a line sequence. */
enum verdict liveness_ask_symbols(const struct object *object, struct symbols *symbols,
                                  uint64_t low, uint64_t high, const struct function_name *name);

#endif
