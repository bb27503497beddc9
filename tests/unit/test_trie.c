#include "base/trie.h"
#include "suites.h"

#include <sys/param.h>

enum { MOST_RANGES = 600 };

static uint32_t scan(const struct span *ranges, size_t count, uint64_t address)
{
    const struct span *best = NULL;
    for (size_t i = 0; i < count; i++)
        if (address >= ranges[i].low && address < ranges[i].high &&
            (!best || ranges[i].rank <= best->rank))
            best = &ranges[i];
    return best ? best->value : SPAN_NONE;
}

/* Clusters of every density, at both ends of the address space and between. */
static struct span random_range(uint32_t value, unsigned spread)
{
    static const uint64_t clusters[] = {0, 0x400000, 0xffffffff81000000, UINT64_MAX - 0xfff};
    uint64_t low = clusters[random_bits(2)] + random_bits((unsigned)(random_bits(8) % spread));
    uint64_t high = low + random_bits((unsigned)(random_bits(8) % spread));
    return (struct span){
        .low = low, .high = high < low ? UINT64_MAX : high, .rank = random_bits(3), .value = value};
}

START_TEST(agrees_with_a_linear_scan)
{
    random_seed(_i);
    struct span ranges[MOST_RANGES];
    size_t count = 1 + random_bits(16) % MOST_RANGES;
    struct span_builder builder = {0};
    for (uint32_t i = 0; i < count; i++) {
        ranges[i] = random_range(i, 2 + (unsigned)_i);
        span_builder_add(&builder, ranges[i].low, ranges[i].high, ranges[i].rank, i);
    }
    struct arena arena = {0};
    struct trie trie = trie_build(&builder, &arena);

    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t low = ranges[i].low;
        uint64_t high = ranges[i].high;
        uint64_t probes[] = {low - 1, low, low + (high - low) / 2, high - 1, high, random_bits(64)};
        for (size_t p = 0; p < COUNT_OF(probes); p++) {
            uint32_t expected = scan(ranges, count, probes[p]);
            wrong += trie_find(&trie, probes[p]) != expected;
            wrong += span_map_find(&trie.map, probes[p]) != expected;
        }
    }
    ck_assert_uint_eq(wrong, 0);
    span_builder_free(&builder);
    arena_free(&arena);
}
END_TEST

START_TEST(settling_changes_no_answer)
{
    random_seed(_i);
    struct span ranges[MOST_RANGES];
    struct span_builder builder = {0};
    uint64_t floor = 0;
    uint64_t reach = 0;
    for (uint32_t i = 0; i < MOST_RANGES; i++) {
        if (random_bits(1)) {
            span_builder_settle(&builder);
            floor = reach;
        }
        uint64_t low = floor + random_bits(2);
        ranges[i] = (struct span){low, low + random_bits(3), random_bits(1), i, 0};
        span_builder_add(&builder, low, ranges[i].high, ranges[i].rank, i);
        reach = MAX(reach, ranges[i].high);
    }
    struct arena arena = {0};
    struct trie trie = trie_build(&builder, &arena);

    size_t wrong = 0;
    for (uint64_t address = 0; address <= reach; address++)
        wrong += trie_find(&trie, address) != scan(ranges, MOST_RANGES, address);
    ck_assert_uint_eq(wrong, 0);
    span_builder_free(&builder);
    arena_free(&arena);
}
END_TEST

START_TEST(finds_nothing_without_ranges)
{
    struct span_builder builder = {0};
    struct arena arena = {0};
    span_builder_add(&builder, 5, 5, 0, 1);
    struct trie trie = trie_build(&builder, &arena);
    ck_assert_uint_eq(trie_find(&trie, 5), SPAN_NONE);
}
END_TEST

START_TEST(stays_under_20_megabytes_at_chromiums_scale)
{
    struct span_builder builder = {0};
    struct arena arena = {0};
    for (uint64_t i = 0; i < 475000; i++)
        span_builder_add(&builder, 64 * i, 64 * i + 48, 0, (uint32_t)(i % 5000));
    struct trie trie = trie_build(&builder, &arena);
    ck_assert_uint_lt(trie.bytes, 20000000);
    ck_assert_uint_eq(trie_find(&trie, UINT64_C(64) * 474999), 4999);
    span_builder_free(&builder);
    arena_free(&arena);
}
END_TEST

void add_trie_tests(TCase *tests)
{
    tcase_add_loop_test(tests, agrees_with_a_linear_scan, 0, 63);
    tcase_add_loop_test(tests, settling_changes_no_answer, 0, 8);
    tcase_add_test(tests, finds_nothing_without_ranges);
    tcase_add_test(tests, stays_under_20_megabytes_at_chromiums_scale);
}
