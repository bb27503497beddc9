#ifndef TESTS_UNIT_SUITES_H
#define TESTS_UNIT_SUITES_H

#include <check.h>
#include <stdint.h>

void add_bfd_walk_tests(TCase *tests);
void add_cursor_tests(TCase *tests);
void add_stamps_tests(TCase *tests);
void add_inflater_tests(TCase *tests);
void add_input_tests(TCase *tests);
void add_lines_tests(TCase *tests);
void add_logs_tests(TCase *tests);
void add_module_tests(TCase *tests);
void add_query_tests(TCase *tests);
void add_sort_tests(TCase *tests);
void add_thread_tests(TCase *tests);
void add_trie_tests(TCase *tests);
void add_walk_tests(TCase *tests);

/* The same numbers at every run of a test, and others for each seed. */
void random_seed(int seed);
uint64_t random_bits(unsigned count);

#endif
