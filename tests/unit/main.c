#include "base/compiler.h"
#include "suites.h"

#include <stdlib.h>

enum { TIMEOUT_SECONDS = 120 };

void random_seed(int seed)
{
    srand48(seed);
}

uint64_t random_bits(unsigned count)
{
    uint64_t high = (uint32_t)mrand48();
    return count ? (high << 32 | (uint32_t)mrand48()) >> (64 - count) : 0;
}

int main(void)
{
    static const struct {
        const char *name;
        void (*add)(TCase *tests);
    } parts[] = {
        {"bfd_walk", add_bfd_walk_tests}, {"cursor", add_cursor_tests},
        {"stamps", add_stamps_tests},     {"inflater", add_inflater_tests},
        {"input", add_input_tests},       {"lines", add_lines_tests},
        {"logs", add_logs_tests},         {"modules", add_module_tests},
        {"query", add_query_tests},       {"sort", add_sort_tests},
        {"threads", add_thread_tests},    {"trie", add_trie_tests},
        {"walk", add_walk_tests},
    };

    Suite *suite = suite_create("fast-addr2line");
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        TCase *tests = tcase_create(parts[i].name);
        tcase_set_timeout(tests, TIMEOUT_SECONDS);
        parts[i].add(tests);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
