#include "base/compiler.h"
#include "cli/gnu/syntax.h"
#include "cli/input.h"
#include "suites.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *text;
    enum gnu_query_kind kind;
    uint64_t number;
    const char *symbol;
} cases[] = {
    {"1060", QUERY_ADDRESS, 0x1060, NULL},
    {" \t0X10aB\r", QUERY_ADDRESS, 0x10ab, NULL},
    {"\357\273\2771060", QUERY_ADDRESS, 0x1060, NULL},
    {"1060zz", QUERY_ADDRESS, 0x1060, NULL},
    {"1060 1070", QUERY_ADDRESS, 0x1060, NULL},
    {"1060+4", QUERY_ADDRESS, 0x1060, NULL},
    {"0x", QUERY_ADDRESS, 0, NULL},
    {"123456789abcdef012", QUERY_ADDRESS, UINT64_MAX, NULL},
    {"add", QUERY_ADDRESS, 0xadd, NULL},
    {"deregister_tm_clones", QUERY_ADDRESS, 0xde, NULL},
    {"\033[01;31m10\033[m\033[K60", QUERY_ADDRESS, 0x1060, NULL},
    {"\302\240\342\200\2131060", QUERY_ADDRESS, 0x1060, NULL},
    {"\342\200\203\343\200\2001060", QUERY_ADDRESS, 0x1060, NULL},
    {"\033]8;;file:a\033\\1060\033]8;;\a", QUERY_ADDRESS, 0x1060, NULL},
    {"\2401060", QUERY_ADDRESS, 0x1060, NULL},
    {"\033[33mmain\033[m\302\240+\302\2404", QUERY_SYMBOL, 4, "main"},
    {"voil\303\240+4", QUERY_SYMBOL, 4, "voil\303\240"},
    {"ffffffff81000004 f+0x4/0xb", QUERY_ADDRESS, 0xffffffff81000004, NULL},
    {"c0de: f+4", QUERY_ADDRESS, 0xc0de, NULL},
    {"f1 + 4", QUERY_SYMBOL, 4, "f1"},
    {"f1::g+4", QUERY_SYMBOL, 4, "f1::g"},
    {"add f+4", QUERY_SYMBOL, 0, "add"},
    {"add+0", QUERY_SYMBOL, 0, "add"},
    {"main+10", QUERY_SYMBOL, 10, "main"},
    {"main + 010", QUERY_SYMBOL, 8, "main"},
    {"main+0x10/0x20", QUERY_SYMBOL, 16, "main"},
    {"main+-4", QUERY_SYMBOL, -UINT64_C(4), "main"},
    {"main-4", QUERY_SYMBOL, 0, "main-4"},
    {"+1060", QUERY_FILE_ADDRESS, 1060, NULL},
    {" +0x1060)", QUERY_FILE_ADDRESS, 0x1060, NULL},
    {"find@V1+4", QUERY_SYMBOL, 4, "find@V1"},
    {"ns::g(int, int)", QUERY_SYMBOL, 0, "ns::g(int, int)"},
    {"ns::g(int, +4", QUERY_SYMBOL, 4, "ns::g(int,"},
    {"a<b, c>::operator++4", QUERY_SYMBOL, 4, "a<b, c>::operator+"},
    {"a::operator+++4", QUERY_SYMBOL, 4, "a::operator++"},
    {"operator+4 text", QUERY_SYMBOL, 4, "operator"},
    {"", QUERY_MARKER, 0, NULL},
    {" , ", QUERY_MARKER, 0, NULL},
    {"-1", QUERY_MARKER, 0, NULL},
};

START_TEST(follows_gnus_rules)
{
    char *text = strdup(cases[_i].text);
    struct gnu_query query = gnu_query_parse(&(struct line){text, strlen(text)});
    ck_assert_int_eq(query.kind, cases[_i].kind);
    ck_assert_uint_eq(query.number, cases[_i].number);
    query.word[query.word_length] = '\0';
    if (cases[_i].symbol)
        ck_assert_str_eq(query.word, cases[_i].symbol);
    free(text);
}
END_TEST

static const struct {
    const char *text;
    uint64_t size;
} sizes[] = {
    {"main+0x10/0x20 [xfs]", 0x20},
    {"main+0/32", 32},
    {"main+0x10", 0},
    {"main+0x10/", 0},
    {"main+0x10/-1", 0},
    {"main+0x10 /0x20", 0},
    {"main/0x20", 0},
};

START_TEST(reads_the_kernels_size)
{
    char *text = strdup(sizes[_i].text);
    ck_assert_uint_eq(gnu_query_parse(&(struct line){text, strlen(text)}).size, sizes[_i].size);
    free(text);
}
END_TEST

START_TEST(does_not_read_utf16_as_address_zero)
{
    char text[] = {'0', 0, 'x', 0, '1', 0, 0};
    ck_assert_int_eq(gnu_query_parse(&(struct line){text, sizeof text - 1}).kind, QUERY_BINARY);
}
END_TEST

void add_query_tests(TCase *tests)
{
    tcase_add_loop_test(tests, follows_gnus_rules, 0, COUNT_OF(cases));
    tcase_add_loop_test(tests, reads_the_kernels_size, 0, COUNT_OF(sizes));
    tcase_add_test(tests, does_not_read_utf16_as_address_zero);
}
