/* What the GNU front end says on stderr: why an answer is incomplete, and where symbol+offset may
 * have led to the wrong symbol or the wrong build. */
#ifndef CLI_GNU_EXPLAIN_H
#define CLI_GNU_EXPLAIN_H

#include "base/arena.h"
#include "base/hash.h"
#include "base/layout.h"
#include "cli/input.h"
#include "symbolizer/symbolizer.h"

#include <stdbool.h>

/* Returns the likeliest cause, in `arena`, or NULL if the answer is complete. The line is NULL for
 * a row that --all lists. */
const char *explain_result(struct symbolizer *symbolizer, struct line *line,
                           const struct result *result, struct arena *arena);

/* Warns of the first operand that is a file, and so probably not an address. The symbolizer is NULL
 * if it could not be opened. */
void warn_of_file_operand(struct symbolizer *symbolizer, char **operands, size_t count);

/* Each kind of warning is given once for a symbol, and only for a limited number of symbols. */
struct symbol_warnings {
    bool is_unlimited;
    struct table ambiguous, wrong_size; /* the symbols that have been warned of */
    struct arena arena;
};

/* Warns that the symbol is ambiguous or has the wrong size. `result->doubt` must be set. */
void symbol_warnings_give(struct symbol_warnings *warnings, const struct layout *layout,
                          struct line *line, const struct result *result);

void symbol_warnings_free(struct symbol_warnings *warnings);

#endif
