#include "base/clock.h"
#include "base/image.h"
#include "changes/pacer.h"
#include "changes/stamps.h"
#include "format/object.h"
#include "suites.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { FILE_COUNT = 6 };

/* Half of them are split files, whose use must be noted for a check to be sure of reaching them. */
START_TEST(notices_a_write_to_any_watched_file)
{
    char folder[] = P_tmpdir "/watched-XXXXXX";
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    static char paths[FILE_COUNT][sizeof "a"];
    static struct object objects[FILE_COUNT];
    uint32_t numbers[FILE_COUNT] = {0};
    struct stamps files;
    stamps_init(&files, &(struct pacer){0});
    for (size_t i = 0; i < FILE_COUNT; i++) {
        paths[i][0] = (char)('a' + i);
        FILE *file = fopen(paths[i], "w");
        ck_assert(file && fputs("old", file) >= 0 && fclose(file) == 0);
        objects[i].path = paths[i];
        ck_assert_int_eq(image_map(&objects[i].image, paths[i]), 0);
        if (i % 2)
            stamps_add_open(&files, paths[i], &objects[i].image, &objects[i].layout);
        else
            numbers[i] = stamps_add_split(&files, &objects[i]);
    }
    ck_assert_int_eq(utimensat(AT_FDCWD, paths[_i], (struct timespec[]){{1, 0}, {2, 0}}, 0), 0);
    ck_assert_int_eq(stamps_check(&files, URGENCY_NOW), FILE_UNCHANGED);

    ck_assert_int_eq(truncate(paths[_i], 1), 0);
    if (numbers[_i])
        stamps_note_use(&files, numbers[_i]);
    ck_assert_int_eq(stamps_check(&files, URGENCY_USUAL), FILE_OVERWRITTEN);
    ck_assert_str_eq(stamps_changed_subject(&files), paths[_i]);

    for (size_t i = 0; i < FILE_COUNT; i++) {
        image_close(&objects[i].image);
        unlink(paths[i]);
    }
    stamps_clear(&files);
    ck_assert_int_eq(rmdir(folder), 0);
}
END_TEST

/* The times are made up: a check that cost 100 ms ended 10 ms before this run. */
START_TEST(a_costly_check_is_due_by_its_urgency)
{
    struct pace pace = {.checked_at = SECOND, .cost = 100 * MILLISECOND};
    struct pacer pacer = {.run_start = SECOND + 10 * MILLISECOND};
    ck_assert(!pacer_is_due(&pacer, &pace, URGENCY_USUAL));
    ck_assert(pacer_is_due(&pacer, &pace, URGENCY_MISS));

    pace.wasted = SECOND;
    ck_assert(!pacer_is_due(&pacer, &pace, URGENCY_MISS));
    pacer.after_pause = pacer.run_start;
    ck_assert(pacer_is_due(&pacer, &pace, URGENCY_MISS));
    ck_assert(!pacer_is_due(&pacer, &pace, URGENCY_USUAL));

    pacer.after_long_pause = pacer.run_start;
    ck_assert(pacer_is_due(&pacer, &pace, URGENCY_USUAL));
    ck_assert(!pacer_is_due(&pacer, &pace, URGENCY_LOW));

    pace.checked_at = pacer.run_start + 1;
    ck_assert(!pacer_is_due(&pacer, &pace, URGENCY_MISS));
    ck_assert(pacer_is_due(&pacer, &pace, URGENCY_NOW));
}
END_TEST

void add_stamps_tests(TCase *tests)
{
    tcase_add_loop_test(tests, notices_a_write_to_any_watched_file, 0, FILE_COUNT);
    tcase_add_test(tests, a_costly_check_is_due_by_its_urgency);
}
