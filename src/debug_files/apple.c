#include "debug_files/apple.h"

#include "base/c_string.h"
#include "base/settings.h"
#include "format/object.h"
#include "search/guard.h"

#include <dirent.h>
#include <libiberty.h>
#include <string.h>
#include <unistd.h>

#define DSYM_SUFFIX ".dSYM"
#define DSYM_FOLDER "Contents/Resources/DWARF"

/* Returns the path of the bundle's file, whose name need not be the bundle's, or NULL unless there
 * is just one. */
static const char *only_file_of(const char *bundle, struct arena *arena)
{
    const char *folder = arena_join_path(arena, bundle, DSYM_FOLDER, NULL), *path = NULL;
    DIR *listing = opendir(folder);
    size_t count = 0;
    for (const struct dirent *entry; listing && count < 2 && (entry = readdir(listing));) {
        if (entry->d_name[0] != '.') {
            path = arena_join_path(arena, folder, entry->d_name, NULL);
            count++;
        }
    }
    if (listing)
        closedir(listing);
    return count == 1 ? path : NULL;
}

struct object_name object_name_resolve(const char *name, struct arena *arena)
{
    struct object_name resolved = {name, NULL};
    const char *colon = name ? strrchr(name, ':') : NULL;
    if (colon && object_is_architecture(colon + 1) && access(name, F_OK) != 0)
        resolved = (struct object_name){arena_copy_text(arena, name, (size_t)(colon - name)),
                                        to_lower_case(arena_copy_string(arena, colon + 1))};
    const char *inside =
        name && strstr(name, DSYM_SUFFIX) ? only_file_of(resolved.path, arena) : NULL;
    if (inside)
        resolved.path = inside;
    return resolved;
}

static void try_bundle(struct file_search *search, const char *bundle, const char *binary)
{
    file_search_try(search, bundle, DSYM_FOLDER, lbasename(binary));
    if (search->found || file_guard_forbids_path(search->options->guard, bundle))
        return;
    const char *renamed = only_file_of(bundle, &search->arena);
    if (renamed)
        file_search_try(search, renamed, NULL, NULL);
}

/* The dSYM of Pump.app/Contents/MacOS/Pump is Pump.app.dSYM. */
static void try_beside(struct file_search *search, const char *binary)
{
    enum { DEEPEST_NESTING = 3 };
    const char *path = binary;
    for (int depth = 0; depth <= DEEPEST_NESTING; depth++) {
        const char *name = lbasename(path);
        if (depth == 0 || (*name != '.' && strchr(name, '.')))
            try_bundle(search, arena_printf(&search->arena, "%s" DSYM_SUFFIX, path), binary);
        path = file_search_directory(search, path);
    }
}

void dsym_try_bundles(struct file_search *search, const char *binary)
{
    const struct settings *settings = search->options->settings;
    for (size_t i = 0; i < settings->debug_directories.count; i++) {
        const char *directory = settings->debug_directories.items[i];
        try_bundle(search, directory, binary);
        try_bundle(search,
                   arena_printf(&search->arena, "%s/%s" DSYM_SUFFIX, directory, lbasename(binary)),
                   binary);
    }
    try_beside(search, binary);
    if (!search->found)
        try_beside(search, file_search_real_path(search, binary));
}
