#include "resolve/live_lines.h"

#include "resolve/liveness.h"

#include <hashtab.h>
#include <limits.h>
#include <sys/param.h>

struct reading {
    const struct line_cache *cache;
    struct live_lines *lines;
};

static bool keep_sequence(void *context, uint64_t low, uint64_t high)
{
    const struct reading *reading = context;
    const struct object *object = reading->cache->object;
    bool keep = liveness_is_in_code(object, low, high);
    if (keep && low < liveness_suspect_zone(object) && !liveness_starts_at_zero(low))
        keep =
            liveness_ask_symbols(object, reading->cache->symbols, low, high, NULL) != VERDICT_DEAD;
    /* What starts near the top of the address space reaches over nothing. */
    if ((!keep && low <= INT32_MAX) || liveness_starts_at_zero(low))
        reading->lines->suspect_end = MAX(reading->lines->suspect_end, high);
    return keep;
}

/* The order is GNU's order of precedence. */
static void sort_sequences(struct line_table *table, const struct workspace *workspace)
{
    size_t count = table->sequence_count;
    if (count < 2)
        return;
    /* The workspace still holds them as they were read. */
    const struct sequence *unsorted = workspace->sequences.items;
    struct keyed *order = memory_resize(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[count - 1 - i] = (struct keyed){UINT64_MAX - (unsorted[i].high - unsorted[i].low), i};
    sort_keyed(order, count);
    for (size_t i = 0; i < count; i++)
        order[i].key = unsorted[order[i].value].low;
    sort_keyed(order, count);
    for (size_t i = 0; i < count; i++)
        table->sequences[i] = unsorted[order[i].value];
    free(order);
}

static void map_sequences(struct live_lines *lines, struct workspace *workspace)
{
    lines->room_at_zero = UINT64_MAX;
    for (uint32_t i = 0; i < lines->table.sequence_count; i++) {
        struct sequence sequence = lines->table.sequences[i];
        if (liveness_starts_at_zero(sequence.low)) {
            lines->count_at_zero++;
        } else {
            lines->room_at_zero = MIN(lines->room_at_zero, sequence.low);
            span_builder_add(&workspace->spans, sequence.low, sequence.high, i, i);
        }
    }
    lines->by_address = span_builder_finish(&workspace->spans, &workspace->arena);
}

/* Paths depend on the compilation directory, so only units that agree on it share a table. */
static uint64_t sharing_key(const struct unit *unit)
{
    const char *directory = unit->comp_dir ? unit->comp_dir : "";
    uint64_t hash = iterative_hash(directory, strnlen(directory, PATH_MAX), 0);
    return unit->has_lines ? unit->line_offset ^ hash << 32 : UINT64_MAX;
}

const struct live_lines *live_lines_get(struct line_cache *cache, const struct unit *unit,
                                        struct workspace *workspace)
{
    uint64_t key = sharing_key(unit);
    pthread_mutex_lock(&cache->lock);
    struct live_lines *lines = table_intern(&cache->tables, key, &workspace->arena, sizeof *lines);
    pthread_mutex_unlock(&cache->lock);

    if (once_begin(&lines->loaded)) {
        lines->suspect_end = liveness_suspect_zone(cache->object);
        lines_read(&lines->table, unit, keep_sequence, &(struct reading){cache, lines}, workspace);
        sort_sequences(&lines->table, workspace);
        map_sequences(lines, workspace);
        once_end(&lines->loaded);
    }
    return lines;
}

struct rivals live_lines_at_zero(const struct live_lines *lines)
{
    struct rivals rivals = {lines->table.sequences, lines->count_at_zero};
    while (rivals.count > 0 && rivals.first->high > lines->room_at_zero) {
        rivals.first++;
        rivals.count--;
    }
    return rivals;
}

struct rivals live_lines_twins(const struct live_lines *lines, const struct sequence *first,
                               size_t limit)
{
    size_t following = lines->table.sequence_count - (size_t)(first - lines->table.sequences);
    size_t count = 1;
    while (count < MIN(following, limit) && first[count].low == first->low &&
           first[count].high == first->high)
        count++;
    return (struct rivals){first, count};
}

static uint64_t mismatch(const struct sequence *sequence, struct declaration function)
{
    bool other_file = function.has_file && function.file != sequence->opening_file;
    /* A line above the declaration wraps round to a great distance. */
    return (uint64_t)other_file << 32 | (uint32_t)(sequence->opening_line - function.line);
}

const struct sequence *rivals_choose(struct rivals rivals, struct declaration function)
{
    const struct sequence *best = rivals.first;
    for (size_t i = 1; i < rivals.count; i++)
        if (mismatch(&rivals.first[i], function) < mismatch(best, function))
            best = &rivals.first[i];
    return best;
}
