#include "object/libbfd.h"
#include "resolve/bfd_resolver.h"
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

START_TEST(stops_it_also_when_one_frame_is_kept)
{
    ck_assert_uint_eq(walk(FRAMES_INNERMOST)->count, 1);
    ck_assert_uint_eq(steps, 1);
    ck_assert_uint_eq(walk(FRAMES_OUTERMOST)->count, 1);
}
END_TEST

void add_bfd_walk_tests(TCase *tests)
{
    tcase_add_test(tests, stops_an_inliner_that_never_ends);
    tcase_add_test(tests, stops_it_also_when_one_frame_is_kept);
}
