/* Flattens address ranges that may overlap into a sorted map with one value for each address. */
#ifndef BASE_SPAN_MAP_H
#define BASE_SPAN_MAP_H

#include "base/arena.h"
#include "base/sort.h"
#include "base/vec.h"

#include <stddef.h>
#include <stdint.h>

#define SPAN_NONE UINT32_MAX

/* values[i] applies from starts[i] up to starts[i + 1]. Zero is an empty map. */
struct span_map {
    const uint64_t *starts;
    const uint32_t *values;
    size_t count;
};

struct span {
    uint64_t low, high;
    uint64_t rank;
    uint32_t value;
    uint32_t order;
};

/* Collects spans. It keeps its buffers, so one builder serves many maps. */
struct span_builder {
    VEC(struct span) spans;
    keyed_vec by_low, edges;
    VEC(const struct span *) open;
};

/* Adds [low, high). Where spans overlap, the lowest rank wins, and then the one added last. */
static inline void span_builder_add(struct span_builder *builder, uint64_t low, uint64_t high,
                                    uint64_t rank, uint32_t value)
{
    uint32_t order = (uint32_t)builder->spans.count;
    if (low < high)
        VEC_PUSH(&builder->spans) = (struct span){low, high, rank, value, order};
}

/* Flattens the spans added so far. No later span may start before the end of any of them. A long,
 * ordered list is quicker to flatten piece by piece, in the processor's cache. */
void span_builder_settle(struct span_builder *builder);

/* Builds the map in `arena` and empties the builder. */
struct span_map span_builder_finish(struct span_builder *builder, struct arena *arena);
void span_builder_free(struct span_builder *builder);

static inline uint32_t span_map_find(const struct span_map *map, uint64_t address)
{
    size_t passed = count_up_to(map->starts, map->count, address);
    return passed ? map->values[passed - 1] : SPAN_NONE;
}

#endif
