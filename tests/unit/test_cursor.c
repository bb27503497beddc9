#include "base/cursor.h"
#include "suites.h"

#define CURSOR(bytes, big_endian)                                                                  \
    cursor_make((const uint8_t *)(bytes), sizeof(bytes) - 1, 0, big_endian)

START_TEST(reads_both_byte_orders_up_to_the_end)
{
    struct cursor little = CURSOR("\1\2\3\4\5\6\7\10\11\12", false);
    struct cursor big = CURSOR("\1\2\3\4\5\6\7\10\11\12", true);
    ck_assert_uint_eq(cursor_uint(&little, 3), 0x030201);
    ck_assert_uint_eq(cursor_uint(&big, 3), 0x010203);
    ck_assert_uint_eq(cursor_uint(&little, 7), 0x0a090807060504);
    ck_assert_uint_eq(cursor_uint(&big, 7), 0x0405060708090a);
    ck_assert(!little.failed && !big.failed);
}
END_TEST

START_TEST(reads_leb128)
{
    struct cursor cursor =
        CURSOR("\xb9\x64\x7e\x80\x7f\xff\0\x81\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\0", false);
    ck_assert_uint_eq(cursor_uleb(&cursor), 12857);
    ck_assert_int_eq(cursor_sleb(&cursor), -2);
    ck_assert_int_eq(cursor_sleb(&cursor), -128);
    ck_assert_int_eq(cursor_sleb(&cursor), 127);
    ck_assert_uint_eq(cursor_uleb(&cursor), 1);
    ck_assert(!cursor.failed && cursor_left(&cursor) == 0);
}
END_TEST

START_TEST(remembers_an_overrun)
{
    struct cursor cursor = CURSOR("abc", false);
    struct cursor unterminated = cursor;
    struct cursor whole = cursor;
    ck_assert_uint_eq(cursor_u32(&cursor), 0);
    ck_assert_uint_eq(cursor_u8(&cursor), 0);
    ck_assert_ptr_null(cursor_string(&unterminated));
    struct cursor part = cursor_take(&whole, UINT64_MAX);
    ck_assert(cursor.failed && unterminated.failed && whole.failed && part.failed);
    ck_assert_uint_eq(cursor_left(&part), 0);
}
END_TEST

void add_cursor_tests(TCase *tests)
{
    tcase_add_test(tests, reads_both_byte_orders_up_to_the_end);
    tcase_add_test(tests, reads_leb128);
    tcase_add_test(tests, remembers_an_overrun);
}
