#include "base/image.h"
#include "base/vec.h"
#include "suites.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FILE_COUNT = 6 };

/* Split files are not checked at every call, so their turn may take a few. */
START_TEST(notices_a_write_to_any_watched_file)
{
    char folder[] = P_tmpdir "/watched-XXXXXX";
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    static char paths[FILE_COUNT][sizeof "a"];
    static struct image images[FILE_COUNT];
    struct watched_files files = {0};
    for (size_t i = 0; i < FILE_COUNT; i++) {
        paths[i][0] = (char)('a' + i);
        FILE *file = fopen(paths[i], "w");
        ck_assert(file && fputs("old", file) >= 0 && fclose(file) == 0);
        ck_assert_int_eq(image_map(&images[i], paths[i]), 0);
        (i % 2 ? watched_files_add : watched_files_add_split)(&files, paths[i], &images[i]);
    }
    ck_assert_ptr_null(watched_files_find_overwritten(&files));

    ck_assert_int_eq(truncate(paths[_i], 1), 0);
    const char *found;
    while (!(found = watched_files_find_overwritten(&files)))
        continue;
    ck_assert_str_eq(found, paths[_i]);
    ck_assert_ptr_eq(watched_files_find_overwritten(&files), found);

    for (size_t i = 0; i < FILE_COUNT; i++) {
        image_close(&images[i]);
        unlink(paths[i]);
    }
    VEC_FREE(&files.all);
    ck_assert_int_eq(rmdir(folder), 0);
}
END_TEST

void add_image_tests(TCase *tests)
{
    tcase_add_loop_test(tests, notices_a_write_to_any_watched_file, 0, FILE_COUNT);
}
