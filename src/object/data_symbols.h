/* The symbols of variables, by address. The map is built on first need, for one thread. */
#ifndef OBJECT_DATA_SYMBOLS_H
#define OBJECT_DATA_SYMBOLS_H

#include "base/arena.h"
#include "base/layout.h"
#include "base/span_map.h"
#include "object/symbol_table.h"
#include "object/symbols.h"

#include <stdbool.h>

struct data_symbols {
    struct symbols *symbols;
    bool is_built;
    struct span_map by_address;
    struct arena arena;
};

void data_symbols_init(struct data_symbols *data, struct symbols *symbols);
void data_symbols_free(struct data_symbols *data);

/* Returns the smallest data symbol that covers the place, or NULL. One without a size covers a
 * byte, and yields to any other. Within code, a function that covers the place hides them all. */
const struct symbol *data_symbols_find(struct data_symbols *data, struct place place);

#endif
