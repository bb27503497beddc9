#include "modules/perf_copies.h"

#include "base/image.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

static void insert_copy(struct perf_copies *copies, struct perf_copy copy)
{
    size_t at = copies->count;
    for (; at > 0 && time_is_later(copy.made, copies->items[at - 1].made); at--)
        copies->items[at] = copies->items[at - 1];
    copies->items[at] = copy;
    copies->count = MIN(copies->count + 1, PERF_COPY_LIMIT);
}

struct perf_copies perf_copies_list(const char *path, struct arena *arena)
{
    struct perf_copies copies = {.count = 0};
    const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    if (*path != '/' || strstr(path, "/..") || !(chosen || home))
        return copies;
    const char *folder = chosen ? arena_printf(arena, "%s%s", chosen, path)
                                : arena_printf(arena, "%s/.debug%s", home, path);
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        struct stat status;
        if (!name[strspn(name, "0123456789abcdef")] &&
            fstatat(dirfd(listing), name, &status, 0) == 0)
            insert_copy(&copies,
                        (struct perf_copy){arena_join_path(arena, folder, name, "elf"),
                                           arena_copy_string(arena, name), status.st_mtim});
    }
    if (listing)
        closedir(listing);
    return copies;
}
