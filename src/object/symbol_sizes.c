#include "object/symbol_sizes.h"

#include "base/vec.h"

#include <stddef.h>
#include <string.h>
#include <sys/param.h>

static bool has_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool has_suffix(const char *name, const char *suffix)
{
    size_t length = strlen(name);
    return length >= strlen(suffix) && strcmp(name + length - strlen(suffix), suffix) == 0;
}

/* True for the functions that kallsyms leaves out: linkers' stubs, and the EFI loader. */
static bool is_unlisted(const char *name)
{
    return has_prefix(name, "__efistub_") || has_prefix(name, ".L") || has_prefix(name, "$") ||
           has_suffix(name, "_veneer") || has_suffix(name, "_from_arm") ||
           has_suffix(name, "_from_thumb") || (has_prefix(name, "__") && strstr(name, "Thunk_")) ||
           strstr(name, ".long_branch.") || strstr(name, ".plt_branch.");
}

/* In a linked file, the next symbol may be in another section. */
static uint64_t position(const struct symbol_bounds *bounds, const struct symbol *symbol)
{
    const struct section *section = symbol->section;
    return (bounds->layout->is_relocatable ? section->linear : section->address) + symbol->value;
}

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
    bounds->reach = size;
    for (size_t i = 0; i < candidates->count; i++)
        if (candidates->items[i].section)
            VEC_PUSH(&bounds->origins) = (struct keyed){position(bounds, &candidates->items[i]), 0};
    sort_keyed(bounds->origins.items, bounds->origins.count);
}

static bool is_in_reach(const struct symbol_bounds *bounds, uint64_t start)
{
    uint64_t reach = MIN(bounds->reach, start);
    return bounds->reach == 0 || has_key_in(&bounds->origins, start - reach, reach);
}

void symbol_bounds_offer(void *context, const struct symbol *symbol)
{
    struct symbol_bounds *bounds = context;
    if (symbol->kind >= SYMBOL_MARKER || !symbol->section)
        return;
    struct keyed start = {position(bounds, symbol), 0};
    if (!is_in_reach(bounds, start.key))
        return;
    VEC_PUSH(&bounds->symbols) = start;
    if (symbol->kind == SYMBOL_FUNCTION && !is_unlisted(symbol->name))
        VEC_PUSH(&bounds->functions) = start;
}

void symbol_bounds_finish(struct symbol_bounds *bounds)
{
    sort_keyed(bounds->symbols.items, bounds->symbols.count);
    sort_keyed(bounds->functions.items, bounds->functions.count);
}

void symbol_bounds_free(struct symbol_bounds *bounds)
{
    VEC_FREE(&bounds->symbols);
    VEC_FREE(&bounds->functions);
    VEC_FREE(&bounds->origins);
}

/* Judges the size as a distance to the next symbol. */
static enum size_fit fit_as_distance(const struct symbol_bounds *bounds,
                                     const struct symbol *symbol, uint64_t size)
{
    uint64_t start = position(bounds, symbol);
    uint64_t room = symbol->section->size - MIN(symbol->value, symbol->section->size);
    /* The loader places a module's sections, and ends its code at a page boundary. */
    bool leaves_section = bounds->layout->is_relocatable && size > room;
    uint64_t known = leaves_section ? room : size;
    if (known > UINT64_MAX - start ||
        (known > 0 && has_key_in(&bounds->functions, start + 1, known - 1)))
        return SIZE_WRONG;
    if (leaves_section)
        return SIZE_POSSIBLE;
    if (size == room || has_key_in(&bounds->symbols, start + size, 1))
        return SIZE_TO_NEXT;
    return !bounds->is_complete && size > symbol->size ? SIZE_POSSIBLE : SIZE_WRONG;
}

static enum size_fit fit_of(const struct symbol_bounds *bounds, const struct symbol *symbol,
                            uint64_t size)
{
    enum size_fit fit = symbol->section ? fit_as_distance(bounds, symbol, size) : SIZE_WRONG;
    return fit < SIZE_OWN && size == symbol->size ? SIZE_OWN : fit;
}

enum size_fit symbol_bounds_keep_best(const struct symbol_bounds *bounds, symbol_vec *candidates,
                                      uint64_t size)
{
    enum size_fit best = SIZE_WRONG;
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        enum size_fit fit = fit_of(bounds, &candidates->items[i], size);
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
