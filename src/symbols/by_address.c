#include "symbols/by_address.h"

#include "base/span_map.h"
#include "base/vec.h"

#include <stddef.h>
#include <sys/param.h>

/* Several symbols can claim an address, and the lowest rank wins. First come those that cover it
 * with no other start in between, by their symbol_kind; then the nearest one that ends before it;
 * then one that encloses it. Within a kind of claim, the size decides. */
enum { CLAIM_NEAREST = SYMBOL_LABEL + 1, CLAIM_ENCLOSING, CLAIM_SHIFT = 60 };
#define SIZE_MASK ((UINT64_C(1) << CLAIM_SHIFT) - 1)

enum { PREFETCH_DISTANCE = 16 };

static bool is_indexed(const struct symbol *symbol)
{
    return symbol->kind < SYMBOL_MARKER && symbol->section && symbol->value < symbol->section->size;
}

static bool can_name_code(const struct symbol *symbol)
{
    return symbol_names_code(symbol) && !symbol->is_superseded;
}

static uint64_t rank(uint64_t claim, uint64_t size)
{
    return claim << CLAIM_SHIFT | (size & SIZE_MASK);
}

/* Adds the ranges that a symbol at `start` may name, and returns where they end. `next` is the
 * start of the following symbol that names code. By GNU's rule, the padding up to there goes to the
 * largest of the symbols at `start`. */
static uint64_t add_claims(struct span_builder *spans, const struct symbol *symbol, uint32_t index,
                           uint64_t next, bool is_complete)
{
    uint64_t start = symbol_flat_address(symbol);
    uint64_t room = MIN(symbol->section->size - symbol->value, UINT64_MAX - start);
    uint64_t size = MAX(symbol->size, 1);
    uint64_t end = start + MIN(size, room);
    next = MIN(next, start + room);

    span_builder_add(spans, start, MIN(end, next), rank(symbol->kind, size), index);
    /* In a partial table, a gap is likely to be a function that has no symbol. */
    if (is_complete || symbol->size == 0)
        span_builder_add(spans, end, next, rank(CLAIM_NEAREST, ~size), index);
    if (is_complete)
        return next;
    span_builder_add(spans, next, end, rank(CLAIM_ENCLOSING, size), index);
    return MAX(next, end);
}

static void map_addresses(struct symbol_addresses *index, bool is_complete)
{
    const struct symbol *table = index->table;
    const struct keyed *group = index->by_start.items;
    const struct keyed *end = group + index->by_start.count;
    struct span_builder spans = {0};
    uint64_t furthest_end = 0;
    while (group < end) {
        if (end - group > PREFETCH_DISTANCE) { /* The table is not sorted by address. */
            const struct symbol *coming = &table[group[PREFETCH_DISTANCE].value];
            __builtin_prefetch(&coming->section);
            __builtin_prefetch(&coming->kind);
        }
        const struct keyed *next = group + 1;
        while (next < end && (next->key == group->key || !can_name_code(&table[next->value])))
            next++;
        if (furthest_end <= group->key)
            span_builder_settle(&spans);
        /* Of equal spans the builder keeps the last, and GNU the first symbol, so go backwards. */
        for (const struct keyed *member = next; member-- > group;) {
            if (!can_name_code(&table[member->value]))
                continue;
            uint64_t claimed = add_claims(&spans, &table[member->value], (uint32_t)member->value,
                                          next < end ? next->key : UINT64_MAX, is_complete);
            furthest_end = MAX(furthest_end, claimed);
        }
        group = next;
    }
    index->names_code = trie_build(&spans, &index->arena);
    span_builder_free(&spans);
}

void symbol_addresses_build(struct symbol_addresses *index, const symbol_vec *table,
                            bool is_complete)
{
    *index = (struct symbol_addresses){.table = table->items};
    keyed_vec *starts = &index->by_start;
    VEC_RESERVE(starts, table->count);
    for (size_t i = 0; i < table->count; i++)
        if (is_indexed(&table->items[i]))
            VEC_PUSH(starts) = (struct keyed){symbol_flat_address(&table->items[i]), i};
    sort_keyed(starts->items, starts->count);
    map_addresses(index, is_complete);
}

void symbol_addresses_free(struct symbol_addresses *index)
{
    VEC_FREE(&index->by_start);
    arena_free(&index->arena);
}

static void offer_neighbour(void *context, const struct symbol *symbol)
{
    struct symbol_neighbours *neighbours = context;
    struct section_offset position = neighbours->position;
    if (symbol->section != position.section || symbol->value > position.offset ||
        !is_indexed(symbol))
        return;
    if (can_name_code(symbol) && symbol->value > neighbours->nearest_start) {
        neighbours->nearest_start = symbol->value;
        neighbours->nearest.count = 0;
        neighbours->filter.low = position.section->address + symbol->value;
    }
    if (position.offset - symbol->value < MAX(symbol->size, 1))
        VEC_PUSH(&neighbours->covering) = *symbol;
    else if (can_name_code(symbol) && symbol->value == neighbours->nearest_start)
        VEC_PUSH(&neighbours->nearest) = *symbol;
}

struct symbol_scan symbol_neighbours_start(struct symbol_neighbours *neighbours,
                                           struct section_offset position)
{
    uint64_t address = position_address(position);
    *neighbours = (struct symbol_neighbours){.position = position, .filter.high = address};
    return (struct symbol_scan){offer_neighbour, neighbours, &neighbours->filter};
}

symbol_vec symbol_neighbours_finish(struct symbol_neighbours *neighbours)
{
    for (size_t i = 0; i < neighbours->nearest.count; i++)
        VEC_PUSH(&neighbours->covering) = neighbours->nearest.items[i];
    VEC_FREE(&neighbours->nearest);
    return neighbours->covering;
}
