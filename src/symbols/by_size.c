#include "symbols/by_size.h"

#include "base/vec.h"

#include <stddef.h>
#include <sys/param.h>

/* True if a key of the sorted list is within the `length` bytes from `first`. */
static bool has_key_in(const keyed_vec *list, uint64_t first, uint64_t length)
{
    size_t index = search_keyed(list->items, list->count, first);
    return index < list->count && list->items[index].key - first < length;
}

void symbol_bounds_start(struct symbol_bounds *bounds, const struct layout *layout,
                         bool is_complete)
{
    *bounds = (struct symbol_bounds){.layout = layout, .is_complete = is_complete};
}

void symbol_bounds_confine(struct symbol_bounds *bounds, const symbol_vec *candidates,
                           uint64_t size)
{
    bounds->distance = size;
    for (size_t i = 0; i < candidates->count; i++)
        if (candidates->items[i].section)
            VEC_PUSH(&bounds->origins) =
                (struct keyed){symbol_start(bounds->layout, &candidates->items[i]), 0};
    sort_keyed(bounds->origins.items, bounds->origins.count);
}

static bool is_near_origin(const struct symbol_bounds *bounds, uint64_t start)
{
    uint64_t distance = MIN(bounds->distance, start);
    return bounds->distance == 0 || has_key_in(&bounds->origins, start - distance, distance);
}

static void offer_symbol(void *context, const struct symbol *symbol)
{
    struct symbol_bounds *bounds = context;
    struct keyed start = {symbol_start(bounds->layout, symbol), 0};
    enum bound_kind kind =
        is_near_origin(bounds, start.key) ? symbol_bound_kind(symbol) : BOUND_NONE;
    if (kind == BOUND_FUNCTION)
        VEC_PUSH(&bounds->functions) = start;
    else if (kind == BOUND_OTHER)
        VEC_PUSH(&bounds->others) = start;
}

struct symbol_scan symbol_bounds_scan(struct symbol_bounds *bounds)
{
    const keyed_vec *origins = &bounds->origins;
    if (origins->count == 0 || bounds->layout->is_relocatable)
        return (struct symbol_scan){offer_symbol, bounds, NULL};
    uint64_t last = VEC_LAST(origins).key;
    bounds->filter.low = origins->items[0].key;
    bounds->filter.high = last + MIN(bounds->distance, UINT64_MAX - last);
    return (struct symbol_scan){offer_symbol, bounds, &bounds->filter};
}

void symbol_bounds_finish(struct symbol_bounds *bounds)
{
    sort_keyed(bounds->others.items, bounds->others.count);
    sort_keyed(bounds->functions.items, bounds->functions.count);
}

void symbol_bounds_free(struct symbol_bounds *bounds)
{
    VEC_FREE(&bounds->others);
    VEC_FREE(&bounds->functions);
    VEC_FREE(&bounds->origins);
}

static bool is_bound(const struct size_judge *judge, uint64_t at)
{
    return judge->has_bound(judge->context, BOUND_FUNCTION, at, at) ||
           judge->has_bound(judge->context, BOUND_OTHER, at, at);
}

/* Judges the size as a distance to the next symbol. */
static enum size_fit fit_as_distance(const struct size_judge *judge, const struct symbol *symbol,
                                     uint64_t size)
{
    uint64_t start = symbol_start(judge->layout, symbol);
    uint64_t room = symbol->section->size - MIN(symbol->value, symbol->section->size);
    /* The loader places a module's sections, and ends its code at a page boundary. */
    bool leaves_section = judge->layout->is_relocatable && size > room;
    uint64_t known = leaves_section ? room : size;
    if (known > UINT64_MAX - start)
        return SIZE_WRONG;
    if (known > 1 && judge->has_bound(judge->context, BOUND_FUNCTION, start + 1, start + known - 1))
        return SIZE_WRONG;
    if (leaves_section)
        return SIZE_POSSIBLE;
    if (size == room || is_bound(judge, start + size))
        return SIZE_TO_NEXT;
    return !judge->is_complete && size > symbol->size ? SIZE_POSSIBLE : SIZE_WRONG;
}

static enum size_fit fit_of(const struct size_judge *judge, const struct symbol *symbol,
                            uint64_t size)
{
    enum size_fit fit = symbol->section ? fit_as_distance(judge, symbol, size) : SIZE_WRONG;
    return fit < SIZE_OWN && size == symbol->size ? SIZE_OWN : fit;
}

enum size_fit size_judge_keep_best(const struct size_judge *judge, symbol_vec *candidates,
                                   uint64_t size)
{
    enum size_fit best = SIZE_WRONG;
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        enum size_fit fit = fit_of(judge, &candidates->items[i], size);
        if (fit > best) {
            best = fit;
            kept = 0;
        }
        if (fit == best)
            candidates->items[kept++] = candidates->items[i];
    }
    candidates->count = kept;
    return best;
}

static bool has_listed_bound(void *context, enum bound_kind kind, uint64_t low, uint64_t high)
{
    const struct symbol_bounds *bounds = context;
    return has_key_in(kind == BOUND_FUNCTION ? &bounds->functions : &bounds->others, low,
                      high - low + 1);
}

enum size_fit symbol_bounds_keep_best(struct symbol_bounds *bounds, symbol_vec *candidates,
                                      uint64_t size)
{
    struct size_judge judge = {bounds->layout, bounds->is_complete, has_listed_bound, bounds};
    return size_judge_keep_best(&judge, candidates, size);
}
