/* Tells live code from what the linker discarded.
 *
 * A linker leaves the DWARF of discarded code in place and resolves its addresses to 0, to 0 plus
 * an addend (gold), to 1, or to -1 or -2. Most such ranges start outside the code, and so are
 * clearly dead. A range that starts in the code, at an address that a linker could have left, is
 * checked against the symbol table. */
#ifndef SOURCE_DWARF_DISCARDED_CODE_H
#define SOURCE_DWARF_DISCARDED_CODE_H

#include "dwarf/names.h"
#include "format/object.h"
#include "format/symbol.h"
#include "symbols/symbols.h"

#include <stdbool.h>
#include <stdint.h>

enum verdict { VERDICT_DEAD, VERDICT_UNKNOWN, VERDICT_LIVE };

/* True if, by the section headers alone, the range could be code. Even a data section can hold
 * code. */
bool range_is_in_code(const struct object *object, uint64_t low, uint64_t high);

/* As range_is_in_code, but a range in a read-only data section, at an address that discarded code
 * could have, must also be confirmed by the symbols. */
bool range_may_be_live(const struct object *object, struct symbols *symbols, uint64_t low,
                       uint64_t high);

/* True if the symbol contains a source name as mangling writes it: "4swap" for "swap<int>". */
bool symbol_has_mangled_name(const struct symbol *symbol, const char *name);

/* True for the function's own symbol, and for a clone's such as name.isra.0. */
bool symbol_is_of_function(const struct symbol *symbol, const struct function_name *name);

/* True for a start that is right only in firmware linked at address 0. */
static inline bool range_starts_at_zero(uint64_t low)
{
    return low <= 1;
}

/* Returns the address below which any range could be discarded code, wherever it starts. */
uint64_t discarded_code_zone(const struct object *object);

/* Checks a range that starts in code against the symbols. `name` is its function's, or NULL for a
 * line sequence. Rows need not start or end where functions do, so for a sequence that does not
 * start at zero, VERDICT_DEAD means only "possibly discarded". */
enum verdict discarded_code_judge(const struct object *object, struct symbols *symbols,
                                  uint64_t low, uint64_t high, const struct function_name *name);

#endif
