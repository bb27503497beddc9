#include "symbolize/symbol_chooser_internal.h"

#include "object/symbol_sizes.h"

#include <stddef.h>
#include <stdint.h>

static bool can_hold(const struct symbol *symbol, uint64_t offset)
{
    if (symbol->size != 0)
        return offset < symbol->size;
    return symbol->section && symbol->value < symbol->section->size &&
           offset < symbol->section->size - symbol->value;
}

/* Keeps the candidates that can hold the offset, or all if none can. */
static void keep_by_offset(symbol_vec *candidates, uint64_t offset)
{
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++)
        if (can_hold(&candidates->items[i], offset))
            candidates->items[kept++] = candidates->items[i];
    if (kept > 0)
        candidates->count = kept;
}

struct module_symbol symbol_describe(const struct symbol *symbol)
{
    return (struct module_symbol){
        .section = symbol->section,
        .address = (symbol->section ? symbol->section->address : 0) + symbol->value,
        .size = symbol->size,
        .file = symbol->file && *symbol->file ? symbol->file : NULL,
        .is_defined = symbol->kind != SYMBOL_UNDEFINED,
    };
}

bool symbol_chooser_choose(struct symbol_chooser *chooser, struct symbols *symbols,
                           const struct symbol_query *query, struct symbol_choice *choice)
{
    symbol_vec *candidates = &chooser->candidates;
    symbols_named(symbols, query->name, candidates);
    if (candidates->count == 0)
        return false;

    bool has_size = query->size != 0;
    bool size_is_wrong = has_size && candidates->items[0].section &&
                         symbols_keep_by_size(symbols, candidates, query->size) == SIZE_WRONG;
    if (candidates->count == 0)
        return false;
    bool is_return = query->is_return_address || (has_size && query->offset == query->size);
    keep_by_offset(candidates, is_return && query->offset > 0 ? query->offset - 1 : query->offset);

    chooser->others.count = 0;
    for (size_t i = 1; i < candidates->count; i++)
        VEC_PUSH(&chooser->others) = symbol_describe(&candidates->items[i]);
    *choice = (struct symbol_choice){
        .symbol = symbol_describe(&candidates->items[0]),
        .others = chooser->others.items,
        .other_count = chooser->others.count,
        .size_is_wrong = size_is_wrong,
        .is_return_address = is_return,
    };
    return true;
}

void symbol_chooser_free(struct symbol_chooser *chooser)
{
    VEC_FREE(&chooser->candidates);
    VEC_FREE(&chooser->others);
}
