#include "cli/input.h"
#include "suites.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void send_text(int descriptor, const char *text)
{
    ck_assert_int_eq(write(descriptor, text, strlen(text)), (ssize_t)strlen(text));
}

START_TEST(hands_out_whole_lines_without_waiting_for_more)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    struct input input;
    input_open(&input, ends[0], INPUT_ADDRESSES);

    send_text(ends[1], "one\r\n\ntw");
    ck_assert(input_next_batch(&input));
    ck_assert_uint_eq(input.lines.count, 2);
    ck_assert_str_eq(input.lines.items[0].text, "one");
    ck_assert_str_eq(input.lines.items[1].text, "");

    send_text(ends[1], "o");
    close(ends[1]);
    ck_assert(input_next_batch(&input));
    ck_assert_uint_eq(input.lines.count, 1);
    ck_assert_str_eq(input.lines.items[0].text, "two");
    ck_assert(!input_next_batch(&input));
    input_close(&input);
}
END_TEST

START_TEST(keeps_a_line_of_any_length_whole)
{
    char text[4200] = "1\n";
    size_t wrong = 0;
    for (size_t length = 1; 2 + length < sizeof text; length++) {
        text[1 + length] = 'x';
        int ends[2];
        ck_assert_int_eq(pipe(ends), 0);
        send_text(ends[1], text);
        close(ends[1]);

        struct input input;
        input_open(&input, ends[0], INPUT_ADDRESSES);
        size_t count = 0;
        while (input_next_batch(&input))
            for (size_t i = 0; i < input.lines.count; i++)
                wrong += strcmp(input.lines.items[i].text, count++ ? text + 2 : "1") != 0;
        wrong += count != 2;
        input_close(&input);
        close(ends[0]);
    }
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(loses_no_line_between_batches)
{
    enum { LINES = 1000000 };
    FILE *file = tmpfile();
    for (int i = 0; i < LINES; i++)
        fprintf(file, "%d\n", i);
    rewind(file);

    struct input input;
    input_open(&input, fileno(file), INPUT_ADDRESSES);
    long in_order = 0;
    while (input_next_batch(&input)) {
        ck_assert_uint_le(input.lines.count, BATCH_LIMIT);
        for (size_t i = 0; i < input.lines.count; i++)
            in_order += strtol(input.lines.items[i].text, NULL, 10) == in_order;
    }
    ck_assert_int_eq(in_order, LINES);
    input_close(&input);
    fclose(file);
}
END_TEST

void add_input_tests(TCase *tests)
{
    tcase_add_test(tests, hands_out_whole_lines_without_waiting_for_more);
    tcase_add_test(tests, keeps_a_line_of_any_length_whole);
    tcase_add_test(tests, loses_no_line_between_batches);
}
