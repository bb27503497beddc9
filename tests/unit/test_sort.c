#include "base/sort.h"
#include "suites.h"

START_TEST(sorts_stably)
{
    random_seed(_i);
    struct keyed items[1000];
    size_t count = random_bits(16) % (_i % 2 ? 60 : COUNT_OF(items));
    uint64_t varying = random_bits(64) >> _i << _i / 2 | 1;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        items[i] = (struct keyed){random_bits(64) & varying, i};
        sum += items[i].key * (i + 1);
    }
    sort_keyed(items, count);

    size_t misplaced = 0;
    for (size_t i = 0; i < count; i++) {
        sum -= items[i].key * (items[i].value + 1);
        misplaced +=
            i > 0 && (items[i - 1].key == items[i].key ? items[i - 1].value >= items[i].value
                                                       : items[i - 1].key > items[i].key);
    }
    ck_assert_uint_eq(misplaced, 0);
    ck_assert_uint_eq(sum, 0);
}
END_TEST

START_TEST(keeps_the_first_of_each_key)
{
    struct keyed items[] = {{7, 0}, {3, 1}, {7, 2}, {3, 3}};
    ck_assert_uint_eq(sort_keyed_unique(items, COUNT_OF(items)), 2);
    ck_assert_uint_eq(items[0].value, 1);
    ck_assert_uint_eq(items[1].value, 0);
    ck_assert_uint_eq(search_keyed(items, 2, 4), 1);
    ck_assert_uint_eq(search_keyed(items, 2, 8), 2);
}
END_TEST

void add_sort_tests(TCase *tests)
{
    tcase_add_loop_test(tests, sorts_stably, 0, 64);
    tcase_add_test(tests, keeps_the_first_of_each_key);
}
