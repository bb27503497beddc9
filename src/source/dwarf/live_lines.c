#include "source/dwarf/live_lines.h"

#include "base/arena.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/vec.h"
#include "dwarf/file.h"
#include "dwarf/line_sharing.h"
#include "format/symbol.h"
#include "source/dwarf/discarded_code.h"

#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>

struct shared_lines {
    struct shared_line_table key;
    struct live_lines lines;
};

struct line_cache {
    const struct object *object;
    struct symbols *symbols;
    struct line_sharing tables; /* of struct shared_lines */
};

struct sequence_judge {
    const struct line_cache *cache;
    struct live_lines *lines;
};

static bool keep_sequence(void *context, uint64_t low, uint64_t high)
{
    const struct sequence_judge *judge = context;
    const struct object *object = judge->cache->object;
    bool keep = range_may_be_live(object, judge->cache->symbols, low, high);
    /* A sequence left at -1 or -2 lies above all the code, so it makes no function doubtful. */
    if ((!keep && low <= INT32_MAX) || range_starts_at_zero(low))
        judge->lines->discarded_end = MAX(judge->lines->discarded_end, high);
    return keep;
}

/* The first few calls of symbols_find each return a copy, so pointers cannot be compared. */
static bool is_same_symbol(const struct symbol *a, const struct symbol *b)
{
    return a && b && a->value == b->value && a->size == b->size && a->name == b->name;
}

/* A row_limit. A row ends at the end of its section, or at the end of its function if another
 * symbol starts before `next`. */
static uint64_t limit_row(void *context, uint64_t address, uint64_t next)
{
    const struct line_cache *cache = ((const struct sequence_judge *)context)->cache;
    const struct section *section = object_code_section(cache->object, address);
    if (!section || !range_may_be_live(cache->object, cache->symbols, address, address + 1))
        return address;
    if (next - address <= 1)
        return next;
    uint64_t start = section->dwarf_address;
    uint64_t offset = address - start;
    uint64_t limit = MIN(next - start, section->size);

    const struct symbol *symbol = symbols_find(cache->symbols, section, offset);
    if (!symbol || offset - symbol->value >= symbol->size)
        return next == UINT64_MAX ? address + 1 : start + limit;
    if (next != UINT64_MAX &&
        is_same_symbol(symbols_find(cache->symbols, section, limit - 1), symbol))
        return start + limit;
    return start + symbol->value + MIN(limit - symbol->value, symbol->size);
}

/* Sorts in GNU's order of precedence: by start, then the longest first, then the latest first. */
static void sort_sequences(struct sequence *sequences, size_t count)
{
    if (count < 2)
        return;
    struct keyed *order = memory_resize(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[count - 1 - i] =
            (struct keyed){UINT64_MAX - (sequences[i].high - sequences[i].low), i};
    sort_keyed(order, count);
    for (size_t i = 0; i < count; i++)
        order[i].key = sequences[order[i].value].low;
    sort_keyed(order, count);
    sort_rearrange(sequences, sizeof *sequences, order, count);
    free(order);
}

static bool is_doubtful(const struct line_cache *cache, struct sequence sequence)
{
    return sequence.low < discarded_code_zone(cache->object) &&
           discarded_code_judge(cache->object, cache->symbols, sequence.low, sequence.high, NULL) ==
               VERDICT_DEAD;
}

static void map_sequences(const struct line_cache *cache, struct live_lines *lines,
                          struct span_builder *spans, struct arena *arena)
{
    VEC(uint32_t) doubtful = {0};
    lines->room_at_zero = UINT64_MAX;
    for (uint32_t i = 0; i < lines->table.sequence_count; i++) {
        struct sequence sequence = lines->table.sequences[i];
        if (range_starts_at_zero(sequence.low)) {
            lines->count_at_zero++;
        } else if (is_doubtful(cache, sequence)) {
            VEC_PUSH(&doubtful) = i;
            lines->discarded_end = MAX(lines->discarded_end, sequence.high);
        } else {
            lines->room_at_zero = MIN(lines->room_at_zero, sequence.low);
            span_builder_add(spans, sequence.low, sequence.high, i, i);
        }
    }
    lines->by_address = span_builder_finish(spans, arena);
    lines->doubtful = VEC_COPY(&doubtful, arena);
    lines->doubtful_count = doubtful.count;
    VEC_FREE(&doubtful);
}

struct line_cache *line_cache_open(const struct object *object, struct symbols *symbols)
{
    struct line_cache *cache = memory_zeroed(1, sizeof *cache);
    cache->object = object;
    cache->symbols = symbols;
    line_sharing_init(&cache->tables);
    return cache;
}

void line_cache_close(struct line_cache *cache)
{
    line_sharing_free(&cache->tables);
    free(cache);
}

const struct live_lines *live_lines_get(struct line_cache *cache, const struct unit *unit,
                                        struct scratch *scratch)
{
    struct shared_lines *shared = line_sharing_get(&cache->tables, unit, sizeof *shared, scratch);
    struct live_lines *lines = &shared->lines;
    if (once_begin(&shared->key.loaded)) {
        lines_read(&lines->table, unit, keep_sequence, limit_row,
                   &(struct sequence_judge){cache, lines}, scratch);
        sort_sequences(lines->table.sequences, lines->table.sequence_count);
        map_sequences(cache, lines, &scratch->spans, dwarf_arena(unit->file, scratch));
        once_end(&shared->key.loaded);
    }
    return lines;
}

struct candidates live_lines_at_zero(const struct live_lines *lines)
{
    struct candidates candidates = {lines->table.sequences, lines->count_at_zero};
    while (candidates.count > 0 && candidates.first->high > lines->room_at_zero) {
        candidates.first++;
        candidates.count--;
    }
    return candidates;
}

struct candidates live_lines_folded(const struct live_lines *lines, const struct sequence *first,
                                    size_t limit)
{
    size_t following = lines->table.sequence_count - (size_t)(first - lines->table.sequences);
    size_t count = 1;
    while (count < MIN(following, limit) && first[count].low == first->low &&
           first[count].high == first->high)
        count++;
    return (struct candidates){first, count};
}

uint64_t sequence_mismatch(const struct sequence *sequence, const struct declaration *function)
{
    bool other_file = function->file_is_local && function->file != sequence->opening_file;
    /* A line above the declaration wraps round to a great distance. */
    return (uint64_t)other_file << 32 | (uint32_t)(sequence->opening_line - function->line);
}

const struct sequence *candidates_choose(struct candidates candidates,
                                         const struct declaration *function)
{
    const struct sequence *best = candidates.first;
    for (size_t i = 1; i < candidates.count; i++)
        if (sequence_mismatch(&candidates.first[i], function) < sequence_mismatch(best, function))
            best = &candidates.first[i];
    return best;
}
