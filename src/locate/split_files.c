#include "locate/split_files.h"

#include "base/arena.h"
#include "object/contents.h"

#include <libiberty.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

static const char *check_package(void *context, struct object *candidate)
{
    (void)context;
    return contents_exist(candidate, ".debug_cu_index") ? NULL : "it has no index of units";
}

static const char *package_of(struct file_search *search, const char *path)
{
    return arena_printf(&search->arena, "%s.dwp", path);
}

struct object *split_files_find_package(const struct split_origin *origin)
{
    const struct search_options *options = origin->options;
    struct file_search search = file_search_begin(options, "dwp file", check_package, NULL);
    const char *path = package_of(&search, origin->binary_path);
    for (size_t i = 0; i < options->directory_count; i++)
        file_search_try(&search, options->directories[i], lbasename(path), NULL);
    file_search_try(&search, path, NULL, NULL);
    file_search_try(&search,
                    package_of(&search, file_search_real_path(&search, origin->binary_path)), NULL,
                    NULL);
    if (strcmp(origin->skeletons_path, origin->binary_path) != 0) {
        /* Packages are named after the binary, also when they lie beside its debug file. */
        file_search_try(&search, file_search_directory(&search, origin->skeletons_path),
                        lbasename(path), NULL);
        file_search_try(&search, package_of(&search, origin->skeletons_path), NULL, NULL);
    }
    file_search_try_tree(&search, path);
    return file_search_end(&search);
}

/* A build on Windows may have written the name with backslashes. */
static const char *with_slashes(struct file_search *search, const char *name)
{
    char *copy = arena_copy_string(&search->arena, name);
    for (char *at = copy; (at = strchr(at, '\\'));)
        *at = '/';
    return copy;
}

struct object *split_files_find_dwo(const struct split_origin *origin, const char *name,
                                    const char *comp_dir, candidate_check *check, void *context)
{
    const struct search_options *options = origin->options;
    struct file_search search = file_search_begin(options, "dwo file", check, context);
    const char *beside = file_search_directory(&search, origin->binary_path);
    bool is_relative = name[0] != '/';

    file_search_try(&search, is_relative ? comp_dir : NULL, name, NULL);
    name = with_slashes(&search, name);
    file_search_try(&search, is_relative ? comp_dir : NULL, name, NULL);
    if (is_relative && comp_dir && comp_dir[0] != '/')
        file_search_try(&search, beside, comp_dir, name);
    if (is_relative && strchr(name, '/'))
        file_search_try(&search, beside, name, NULL);
    file_search_try(&search, beside, lbasename(name), NULL);
    if (!search.found)
        file_search_try(&search, file_search_real_directory(&search, origin->skeletons_path),
                        lbasename(name), NULL);
    for (size_t i = 0; i < options->directory_count; i++)
        file_search_try(&search, options->directories[i], lbasename(name), NULL);
    file_search_try_tree(&search,
                         arena_join_path(&search.arena, is_relative ? comp_dir : NULL, name, NULL));
    return file_search_end(&search);
}
