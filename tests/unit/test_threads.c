#include "base/threads.h"
#include "suites.h"

#include <unistd.h>

enum { TASKS = 400, TASKS_PER_CELL = 4 };

struct job {
    struct once filled[TASKS / TASKS_PER_CELL];
    int fillings[TASKS / TASKS_PER_CELL];
    int seen[TASKS];
};

static void fill_and_read(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct job *job = context;
    size_t cell = index / TASKS_PER_CELL;
    if (once_begin(&job->filled[cell])) {
        usleep(50); /* so that others come to wait */
        job->fillings[cell]++;
        once_end(&job->filled[cell]);
    }
    job->seen[index] += job->fillings[cell];
}

START_TEST(runs_each_task_and_each_initialisation_once)
{
    struct job job = {0};
    parallel_for(TASKS, _i, fill_and_read, &job);
    for (size_t i = 0; i < TASKS; i++)
        ck_assert_int_eq(job.seen[i], 1);
}
END_TEST

void add_thread_tests(TCase *tests)
{
    tcase_add_loop_test(tests, runs_each_task_and_each_initialisation_once, 0, 2);
}
