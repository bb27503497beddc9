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

enum { WINDOW = 3 };

struct ordered_job {
    size_t buffers[WINDOW];
    size_t used;
};

static void make_square(void *context, size_t index, size_t worker)
{
    (void)worker;
    ((struct ordered_job *)context)->buffers[index % WINDOW] = index * index;
}

static void use_square(void *context, size_t index, size_t worker)
{
    struct ordered_job *job = context;
    ck_assert(worker == MAIN_WORKER && index == job->used++);
    ck_assert_uint_eq(job->buffers[index % WINDOW], index * index);
}

START_TEST(uses_each_result_in_order_before_its_buffer_is_taken_again)
{
    struct ordered_job job = {0};
    parallel_in_order(TASKS, WINDOW, make_square, use_square, &job);
    ck_assert_uint_eq(job.used, TASKS);
}
END_TEST

void add_thread_tests(TCase *tests)
{
    tcase_add_loop_test(tests, runs_each_task_and_each_initialisation_once, 0, 2);
    tcase_add_test(tests, uses_each_result_in_order_before_its_buffer_is_taken_again);
}
