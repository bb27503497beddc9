#include "base/image.h"
#include "format/object.h"
#include "locate/watch.h"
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
    struct watched_files files = {0};
    for (size_t i = 0; i < FILE_COUNT; i++) {
        paths[i][0] = (char)('a' + i);
        FILE *file = fopen(paths[i], "w");
        ck_assert(file && fputs("old", file) >= 0 && fclose(file) == 0);
        objects[i].path = paths[i];
        ck_assert_int_eq(image_map(&objects[i].image, paths[i]), 0);
        if (i % 2)
            watched_files_add(&files, paths[i], &objects[i].image, &objects[i].layout);
        else
            numbers[i] = watched_files_add_split(&files, &objects[i]);
    }
    const char *found;
    ck_assert_int_eq(utimensat(AT_FDCWD, paths[_i], (struct timespec[]){{1, 0}, {2, 0}}, 0), 0);
    ck_assert_int_eq(watched_files_check_all(&files, &found), FILE_UNCHANGED);

    ck_assert_int_eq(truncate(paths[_i], 1), 0);
    if (numbers[_i])
        watched_files_note_use(&files, numbers[_i]);
    ck_assert_int_eq(watched_files_check(&files, &found), FILE_OVERWRITTEN);
    ck_assert_str_eq(found, paths[_i]);

    for (size_t i = 0; i < FILE_COUNT; i++) {
        image_close(&objects[i].image);
        unlink(paths[i]);
    }
    watched_files_free(&files);
    ck_assert_int_eq(rmdir(folder), 0);
}
END_TEST

void add_watch_tests(TCase *tests)
{
    tcase_add_loop_test(tests, notices_a_write_to_any_watched_file, 0, FILE_COUNT);
}
