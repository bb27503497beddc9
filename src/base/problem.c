#include "base/problem.h"

#include "base/c_string.h"
#include "base/compiler.h"

#include <string.h>

const struct problem *problem_copy(const struct problem *problem, struct arena *arena)
{
    struct problem *copy = arena_copy(arena, problem, 1, sizeof *problem);
    copy->subject = arena_copy_or_null(arena, problem->subject);
    copy->other = arena_copy_or_null(arena, problem->other);
    copy->detail = arena_copy_or_null(arena, problem->detail);
    return copy;
}

size_t problem_size(const struct problem *problem)
{
    const char *strings[] = {problem->subject, problem->other, problem->detail};
    size_t size = sizeof *problem;
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        size += strings[i] ? strlen(strings[i]) + 1 : 0;
    return size;
}

bool error_keep(struct error *error, const struct problem *problem)
{
    error->problem = *problem;
    const char **strings[] = {&error->problem.subject, &error->problem.other,
                              &error->problem.detail};
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        if (!*strings[i])
            continue;
        copy_and_terminate(error->strings[i], *strings[i], strnlen(*strings[i], PATH_MAX - 1));
        *strings[i] = error->strings[i];
    }
    return false;
}
