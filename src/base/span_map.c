#include "base/span_map.h"

#include <stdbool.h>
#include <sys/param.h>

static bool beats(const struct span *a, const struct span *b)
{
    return a->rank != b->rank ? a->rank < b->rank : a->order > b->order;
}

/* The spans that have started form a binary heap, with the winner on top. */
static void heap_push(struct span_builder *builder, const struct span *span)
{
    VEC_PUSH(&builder->open) = span;
    const struct span **heap = builder->open.items;
    size_t slot = builder->open.count - 1;
    for (; slot > 0 && beats(span, heap[(slot - 1) / 2]); slot = (slot - 1) / 2)
        heap[slot] = heap[(slot - 1) / 2];
    heap[slot] = span;
}

static void heap_pop(struct span_builder *builder)
{
    const struct span **heap = builder->open.items;
    size_t count = --builder->open.count;
    const struct span *last = heap[count];
    size_t slot = 0;
    for (size_t child = 1; child < count; slot = child, child = 2 * slot + 1) {
        child += child + 1 < count && beats(heap[child + 1], heap[child]);
        if (!beats(heap[child], last))
            break;
        heap[slot] = heap[child];
    }
    heap[slot] = last;
}

/* Appends to `edges` each address at which the winner changes, with the new winner's value. */
static void find_edges(struct span_builder *builder, keyed_vec *edges)
{
    const struct keyed *next = builder->by_low.items;
    const struct keyed *end = next + builder->by_low.count;
    const struct span *winner = NULL;
    uint32_t value = SPAN_NONE;

    while (next < end || winner) {
        uint64_t at = MIN(next < end ? next->key : UINT64_MAX, winner ? winner->high : UINT64_MAX);
        /* A span that has ended stays in the heap until it reaches the top. */
        while (builder->open.count && builder->open.items[0]->high <= at)
            heap_pop(builder);
        for (; next < end && next->key == at; next++)
            heap_push(builder, &builder->spans.items[next->value]);

        winner = builder->open.count ? builder->open.items[0] : NULL;
        uint32_t now = winner ? winner->value : SPAN_NONE;
        if (now != value)
            VEC_PUSH(edges) = (struct keyed){at, now};
        value = now;
    }
}

void span_builder_settle(struct span_builder *builder)
{
    size_t span_count = builder->spans.count;
    if (span_count == 0)
        return;
    VEC_RESERVE(&builder->by_low, span_count);
    for (size_t i = 0; i < span_count; i++)
        builder->by_low.items[i] = (struct keyed){builder->spans.items[i].low, i};
    builder->by_low.count = span_count;
    sort_keyed(builder->by_low.items, span_count);

    keyed_vec *edges = &builder->edges;
    if (edges->count > 0 && VEC_LAST(edges).key == builder->by_low.items[0].key)
        edges->count--; /* There is no gap after the spans settled before. */
    VEC_RESERVE(edges, edges->count + 2 * span_count);
    find_edges(builder, edges);
    builder->spans.count = 0;
}

struct span_map span_builder_finish(struct span_builder *builder, struct arena *arena)
{
    span_builder_settle(builder);
    keyed_vec *edges = &builder->edges;
    size_t count = edges->count;
    if (count == 0)
        return (struct span_map){0};

    uint64_t *starts = arena_alloc(arena, count, sizeof *starts);
    uint32_t *values = arena_alloc(arena, count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        starts[i] = edges->items[i].key;
        values[i] = (uint32_t)edges->items[i].value;
    }
    edges->count = 0;
    return (struct span_map){starts, values, count};
}

void span_builder_free(struct span_builder *builder)
{
    VEC_FREE(&builder->spans);
    VEC_FREE(&builder->by_low);
    VEC_FREE(&builder->edges);
    VEC_FREE(&builder->open);
}
