#include "base/trie.h"

#include "base/vec.h"

#include <sys/param.h>

enum {
    LEAF_BOUNDARIES = 6,
    /* Nodes with fewer boundaries than this can afford twice the slots, which saves levels. */
    SMALL_NODE = 1 << 16,
};

/* A slot holds a child node, or else the boundary to start scanning from. */
#define CHILD_FLAG (UINT32_C(1) << 31)

struct trie_node {
    uint64_t base; /* the address of its first boundary */
    uint32_t first_boundary, end_boundary;
    uint32_t first_slot, last_slot;
    uint32_t shift;
};

struct builder {
    const uint64_t *starts;
    VEC(struct trie_node) nodes;
    VEC(uint32_t) slots;
};

static uint32_t bit_width(uint64_t value)
{
    return value ? 64 - (uint32_t)__builtin_clzll(value) : 0;
}

static uint32_t add_node(struct builder *builder, uint32_t first, uint32_t end)
{
    uint64_t span = builder->starts[end - 1] - builder->starts[first];
    uint32_t bits = bit_width(end - first) + (end - first < SMALL_NODE);
    uint32_t shift = MAX(bit_width(span), bits) - bits;
    VEC_PUSH(&builder->nodes) = (struct trie_node){.base = builder->starts[first],
                                                   .first_boundary = first,
                                                   .end_boundary = end,
                                                   .last_slot = (uint32_t)(span >> shift),
                                                   .shift = shift};
    return (uint32_t)builder->nodes.count - 1;
}

static void fill_slots(struct builder *builder, size_t index)
{
    builder->nodes.items[index].first_slot = (uint32_t)builder->slots.count;
    struct trie_node node = builder->nodes.items[index];
    uint32_t end = node.first_boundary;
    for (uint64_t slot = 0; slot <= node.last_slot; slot++) {
        uint32_t first = end;
        while (end < node.end_boundary && (builder->starts[end] - node.base) >> node.shift == slot)
            end++;
        uint32_t in_force = slot == 0 ? first : first - 1;
        uint32_t content =
            end - first > LEAF_BOUNDARIES ? add_node(builder, first, end) | CHILD_FLAG : in_force;
        VEC_PUSH(&builder->slots) = content;
    }
}

struct trie trie_build(struct span_builder *ranges, struct arena *arena)
{
    struct trie trie = {.map = span_builder_finish(ranges, arena)};
    if (trie.map.count == 0)
        return trie;

    struct builder builder = {.starts = trie.map.starts};
    add_node(&builder, 0, (uint32_t)trie.map.count);
    for (size_t i = 0; i < builder.nodes.count; i++)
        fill_slots(&builder, i);

    trie.nodes = VEC_COPY(&builder.nodes, arena);
    trie.slots = VEC_COPY(&builder.slots, arena);
    trie.bytes = trie.map.count * (sizeof *trie.map.starts + sizeof *trie.map.values) +
                 builder.nodes.count * sizeof *trie.nodes +
                 builder.slots.count * sizeof *trie.slots;
    VEC_FREE(&builder.nodes);
    VEC_FREE(&builder.slots);
    return trie;
}

uint32_t trie_find(const struct trie *trie, uint64_t address)
{
    const struct span_map *map = &trie->map;
    if (map->count == 0 || address < map->starts[0])
        return SPAN_NONE;

    uint32_t slot = CHILD_FLAG;
    do {
        const struct trie_node *node = &trie->nodes[slot & ~CHILD_FLAG];
        if (address < node->base)
            return map->values[node->first_boundary - 1];
        uint64_t index = (address - node->base) >> node->shift;
        slot = trie->slots[node->first_slot + MIN(index, node->last_slot)];
    } while (slot & CHILD_FLAG);

    /* Counting the boundaries at or below the address avoids a branch for each of them. */
    size_t last = map->count - 1;
    size_t found = slot;
#pragma GCC unroll 8
    for (size_t ahead = 1; ahead <= LEAF_BOUNDARIES; ahead++)
        found += map->starts[MIN(slot + ahead, last)] <= address;
    return map->values[MIN(found, last)];
}
