#include "base/mappings.h"

#include "base/memory.h"
#include "base/sort.h"

#include <stdlib.h>
#include <sys/param.h>

enum { LARGEST_PAGE_SIZE = 256 << 10 };

static void sort_by_start(struct mapping *items, size_t count)
{
    struct keyed *order = memory_resize(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct keyed){items[i].start, i};
    sort_keyed(order, count);
    sort_rearrange(items, sizeof *items, order, count);
    free(order);
}

/* A log may hold the same list twice, or the lists of two processes. */
static bool agree(const struct mapping *a, const struct mapping *b)
{
    if (!a->is_file && !b->is_file)
        return true;
    return mappings_share_file(a, b) && a->start - a->offset == b->start - b->offset;
}

static size_t join_overlaps(struct mapping *items, size_t count)
{
    struct mapping *last = items;
    for (const struct mapping *next = items + 1; next < items + count; next++) {
        if (next->start >= last->end) {
            *++last = *next;
            continue;
        }
        if (!agree(last, next))
            *last = (struct mapping){.start = last->start, .end = last->end, .is_disputed = true};
        last->end = MAX(last->end, next->end);
    }
    return (size_t)(last - items) + 1;
}

/* Under the READ_IMPLIES_EXEC personality, which old 32-bit programs get, even variables can be
 * executed. */
static bool everything_is_executable(const struct mapping *items, size_t count)
{
    bool has_variables = false;
    for (size_t i = 0; i < count; i++) {
        if (!items[i].is_file || !items[i].is_writable)
            continue;
        if (items[i].content != CONTENT_CODE)
            return false;
        has_variables = true;
    }
    return has_variables;
}

void mappings_finish(struct mappings *mappings)
{
    struct mapping *items = mappings->all.items;
    if (mappings->all.count == 0)
        return;
    sort_by_start(items, mappings->all.count);
    size_t count = mappings->all.count = join_overlaps(items, mappings->all.count);

    bool rights_say_nothing = everything_is_executable(items, count);
    uint64_t boundaries = LARGEST_PAGE_SIZE;
    for (size_t i = 0; i < count; i++) {
        boundaries |= items[i].start | items[i].end;
        if (rights_say_nothing)
            items[i].content = CONTENT_UNKNOWN;
    }
    mappings->page_size = boundaries & -boundaries;
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
    const struct mapping *items = mappings->all.items;
    size_t passed = count_records_up_to(items, mappings->all.count, sizeof *items, address);
    return passed > 0 && address < items[passed - 1].end ? &items[passed - 1] : NULL;
}

const struct mapping *mappings_previous_of_load(const struct mappings *mappings,
                                                const struct mapping *last,
                                                const struct mapping *current)
{
    while (current > mappings->all.items && last - current < MAPPINGS_PER_LOAD)
        if (mappings_share_file(--current, last))
            return current;
    return NULL;
}
