/* Whether a symbol has the size that a kernel printed for it, as in `name+0x1c/0x30`.
 *
 * The kernel's size is the distance to the next symbol that kallsyms lists. Which labels it lists
 * varies between releases, but it has every real function. So a size fits if it ends at the start
 * of some symbol and spans no other function's start. */
#ifndef SYMBOLS_BY_SIZE_H
#define SYMBOLS_BY_SIZE_H

#include "base/layout.h"
#include "base/sort.h"
#include "format/symbol.h"

#include <stdbool.h>
#include <stdint.h>

/* From worst to best. */
enum size_fit {
    SIZE_WRONG,
    SIZE_POSSIBLE, /* What follows the symbol is unknown, as at the end of a module's section. */
    SIZE_OWN,      /* the symbol's st_size */
    SIZE_TO_NEXT,
};

/* A bound is where a symbol starts. True if there is one of this kind from `low` to `high`,
 * inclusive. */
typedef bool bound_search(void *context, enum bound_kind kind, uint64_t low, uint64_t high);

struct size_judge {
    const struct layout *layout;
    bool is_complete; /* The table has more than the exported symbols. */
    bound_search *has_bound;
    void *context;
};

/* Keeps those of the candidates that fit the size best, and returns how well. The size is not 0. */
enum size_fit size_judge_keep_best(const struct size_judge *judge, symbol_vec *candidates,
                                   uint64_t size);

/* Where symbols start. To fill it in: start, perhaps confine, scan, and finish. */
struct symbol_bounds {
    const struct layout *layout;
    bool is_complete;
    keyed_vec functions, others;

    /* The origins are the candidates' starts. Unless `distance` is 0, only bounds at most that far
     * after an origin are kept. */
    keyed_vec origins;
    uint64_t distance;
    struct symbol_filter filter;
};

void symbol_bounds_start(struct symbol_bounds *bounds, const struct layout *layout,
                         bool is_complete);

/* Promises that only these candidates and this size will be asked about. */
void symbol_bounds_confine(struct symbol_bounds *bounds, const symbol_vec *candidates,
                           uint64_t size);
struct symbol_scan symbol_bounds_scan(struct symbol_bounds *bounds);
void symbol_bounds_finish(struct symbol_bounds *bounds);
void symbol_bounds_free(struct symbol_bounds *bounds);

/* As size_judge_keep_best, with these bounds. */
enum size_fit symbol_bounds_keep_best(struct symbol_bounds *bounds, symbol_vec *candidates,
                                      uint64_t size);

#endif
