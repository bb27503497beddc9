/* Which symbol names an address, by GNU's rules. */
#ifndef SYMBOLS_BY_ADDRESS_H
#define SYMBOLS_BY_ADDRESS_H

#include "base/arena.h"
#include "base/layout.h"
#include "base/sort.h"
#include "base/trie.h"
#include "format/symbol.h"

#include <stdbool.h>
#include <stdint.h>

/* Keys are flat addresses, and values are indexes into `table`. */
struct symbol_addresses {
    const struct symbol *table;
    keyed_vec by_start; /* without markers */
    struct trie names_code;
    struct arena arena;
};

/* The table must outlive the index. `is_complete` is false if it has only the exported symbols. */
void symbol_addresses_build(struct symbol_addresses *index, const symbol_vec *table,
                            bool is_complete);
void symbol_addresses_free(struct symbol_addresses *index);

/* Collects the few symbols that can affect the answer at one position. There, an index of just
 * those gives the same answer as a full index. */
struct symbol_neighbours {
    struct section_offset position;
    symbol_vec covering;
    /* the code symbols that start last before the position, if they end before it */
    symbol_vec nearest;
    uint64_t nearest_start;
    struct symbol_filter filter;
};

/* Returns the scan that fills in `neighbours`. */
struct symbol_scan symbol_neighbours_start(struct symbol_neighbours *neighbours,
                                           struct section_offset position);

/* The caller frees the result. */
symbol_vec symbol_neighbours_finish(struct symbol_neighbours *neighbours);

#endif
