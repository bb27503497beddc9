/* Decides which of the symbols of one name a query means. */
#ifndef SYMBOLIZE_SYMBOL_CHOOSER_INTERNAL_H
#define SYMBOLIZE_SYMBOL_CHOOSER_INTERNAL_H

#include "base/vec.h"
#include "object/symbol_table.h"
#include "object/symbols.h"
#include "symbolize/module.h"

#include <stdbool.h>

/* Holds what the latest choice points to. A zeroed one is ready. */
struct symbol_chooser {
    symbol_vec candidates;
    VEC(struct module_symbol) others;
};

/* See module_choose_symbol. */
bool symbol_chooser_choose(struct symbol_chooser *chooser, struct symbols *symbols,
                           const struct symbol_query *query, struct symbol_choice *choice);
void symbol_chooser_free(struct symbol_chooser *chooser);

struct module_symbol symbol_describe(const struct symbol *symbol);

#endif
