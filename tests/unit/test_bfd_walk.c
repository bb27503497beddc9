#include "base/answer.h"
#include "format/bfd/libbfd.h"
#include "source/libbfd.h"
#include "suites.h"

static unsigned steps;

static bool inline_forever(bfd *file, const char **path, const char **function, unsigned *line)
{
    (void)file;
    *path = "again.c";
    *function = "again";
    *line = ++steps;
    return true;
}

static const struct frames *walk(enum frame_selection selection)
{
    static struct frames frames;
    frames = (struct frames){.selection = selection, .count = 1};
    bfd_target target = {._bfd_find_inliner_info = inline_forever};
    bfd file = {.xvec = &target};
    steps = 0;
    bfd_resolver_add_callers(&file, &frames);
    return &frames;
}

START_TEST(stops_an_inliner_that_never_ends)
{
    const struct frames *frames = walk(FRAMES_ALL);
    ck_assert_uint_eq(steps, 1024);
    ck_assert_uint_eq(frames->count, 1025);
    ck_assert_uint_eq(frames->items[1024].line, 1024);
}
END_TEST

START_TEST(takes_one_step_to_mark_the_innermost_frame_as_inlined)
{
    const struct frames *frames = walk(FRAMES_INNERMOST);
    ck_assert_uint_eq(steps, 1);
    ck_assert(frames->items[0].inlined);
    ck_assert_uint_eq(frames->items[0].line, 0);
}
END_TEST

START_TEST(stops_also_when_only_the_outermost_frame_is_kept)
{
    const struct frames *frames = walk(FRAMES_OUTERMOST);
    ck_assert_uint_eq(steps, 1 << 20);
    ck_assert_uint_eq(frames->items[frames->count - 1].line, 1 << 20);
    ck_assert_ptr_null(frames->items[1].function);
}
END_TEST

void add_bfd_walk_tests(TCase *tests)
{
    tcase_add_test(tests, stops_an_inliner_that_never_ends);
    tcase_add_test(tests, takes_one_step_to_mark_the_innermost_frame_as_inlined);
    tcase_add_test(tests, stops_also_when_only_the_outermost_frame_is_kept);
}
