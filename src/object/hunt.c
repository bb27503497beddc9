#include "object/hunt.h"

#include <libgen.h>
#include <string.h>

void hunt_try(struct hunt *hunt, const char *first, const char *second, const char *third)
{
    if (hunt->found)
        return;
    const char *path = arena_join_path(&hunt->arena, first, second, third);
    for (size_t i = 0; i < hunt->tried.count; i++)
        if (strcmp(hunt->tried.items[i], path) == 0)
            return;
    VEC_PUSH(&hunt->tried) = path;

    struct open_failure failure;
    struct object *candidate = object_open(path, NULL, &failure);
    if (!candidate) {
        if (hunt->search->explain && *failure.message)
            diag_print("%s: tried %s", hunt->quarry, failure.message);
        else if (hunt->search->explain)
            diag_print("%s: tried '%s': the file is empty", hunt->quarry, path);
        return;
    }

    const char *objection = hunt->reject(hunt->context, candidate);
    if (!objection) {
        if (hunt->search->explain)
            diag_print("%s: using '%s'", hunt->quarry, path);
        hunt->found = candidate;
        return;
    }
    if (hunt->search->explain)
        diag_print("%s: tried '%s': %s", hunt->quarry, path, objection);
    hunt->rejected_any = true;
    object_close(candidate);
}

const char *hunt_directory(struct hunt *hunt, const char *path)
{
    return dirname(arena_printf(&hunt->arena, "%s", path));
}

const char *hunt_real_path(struct hunt *hunt, const char *path)
{
    char *real = realpath(path, NULL);
    const char *copy = arena_printf(&hunt->arena, "%s", real ? real : path);
    free(real);
    return copy;
}

const char *hunt_real_directory(struct hunt *hunt, const char *path)
{
    return hunt_directory(hunt, hunt_real_path(hunt, path));
}

struct object *hunt_end(struct hunt *hunt)
{
    VEC_FREE(&hunt->tried);
    arena_free(&hunt->arena);
    return hunt->found;
}
