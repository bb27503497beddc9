#include "base/sort.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { INSERTION_LIMIT = 48, DIGIT_BITS = 8, DIGIT_VALUES = 1 << DIGIT_BITS };

static void sort_by_insertion(struct keyed *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct keyed item = items[i];
        size_t slot = i;
        for (; slot > 0 && items[slot - 1].key > item.key; slot--)
            items[slot] = items[slot - 1];
        items[slot] = item;
    }
}

static void distribute_by_digit(const struct keyed *from, struct keyed *to, size_t count,
                                unsigned shift)
{
    size_t next[DIGIT_VALUES] = {0};
    for (size_t i = 0; i < count; i++)
        next[(from[i].key >> shift) % DIGIT_VALUES]++;
    for (size_t digit = 0, start = 0; digit < DIGIT_VALUES; digit++) {
        size_t size = next[digit];
        next[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++)
        to[next[(from[i].key >> shift) % DIGIT_VALUES]++] = from[i];
}

void sort_keyed(struct keyed *items, size_t count)
{
    if (count <= INSERTION_LIMIT) {
        sort_by_insertion(items, count);
        return;
    }

    /* Addresses share most of their bits, and only digits that vary need a pass. */
    uint64_t varying = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying |= items[i].key ^ items[0].key;
        sorted &= items[i - 1].key <= items[i].key;
    }
    if (sorted)
        return;

    struct keyed *spare = memory_resize(NULL, count, sizeof *spare);
    struct keyed *current = items;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGIT_VALUES == 0)
            continue;
        struct keyed *other = current == items ? spare : items;
        distribute_by_digit(current, other, count, shift);
        current = other;
    }
    if (current != items)
        memcpy(items, current, count * sizeof *items);
    free(spare);
}

size_t sort_keyed_unique(struct keyed *items, size_t count)
{
    sort_keyed(items, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || items[i].key != items[kept - 1].key)
            items[kept++] = items[i];
    return kept;
}

void sort_rearrange(void *items, size_t item_size, const struct keyed *order, size_t count)
{
    char *original = memcpy(memory_resize(NULL, count, item_size), items, count * item_size);
    for (size_t i = 0; i < count; i++)
        memcpy((char *)items + i * item_size, original + order[i].value * item_size, item_size);
    free(original);
}

static uint64_t key_at(const void *records, size_t index, size_t size)
{
    return *(const uint64_t *)((const char *)records + index * size);
}

size_t sort_records(void *records, size_t count, size_t size, bool is_unique)
{
    size_t in_order = 1;
    while (in_order < count &&
           key_at(records, in_order - 1, size) < key_at(records, in_order, size))
        in_order++;
    if (in_order >= count)
        return count;
    struct keyed *order = memory_resize(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct keyed){key_at(records, i, size), i};
    sort_keyed(order, count);
    sort_rearrange(records, size, order, count);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (!is_unique || order[i].key != order[i - 1].key)
            memmove((char *)records + kept++ * size, (char *)records + i * size, size);
    free(order);
    return kept;
}
