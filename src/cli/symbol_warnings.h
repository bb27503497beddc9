/* Warns where the answer to symbol+offset may be from the wrong symbol or the wrong build. */
#ifndef CLI_SYMBOL_WARNINGS_H
#define CLI_SYMBOL_WARNINGS_H

#include "base/arena.h"
#include "base/hash.h"
#include "cli/query.h"
#include "symbolize/module.h"

#include <stdbool.h>

/* Each kind of warning is given once for a symbol, and for only so many symbols. */
struct symbol_warnings {
    bool is_unlimited;
    struct table ambiguous, wrong_size; /* the symbols that have had one */
    struct arena arena;
};

void symbol_warnings_give(struct symbol_warnings *warnings, const struct module *module,
                          struct query query, const struct symbol_choice *choice);
void symbol_warnings_free(struct symbol_warnings *warnings);

#endif
