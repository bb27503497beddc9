#include "resolve/split_units.h"

#include "base/arena.h"
#include "base/blob.h"
#include "base/memory.h"
#include "base/vec.h"
#include "dwarf/file.h"
#include "dwarf/split.h"
#include "locate/split_files.h"
#include "object/contents.h"
#include "object/libbfd.h"
#include "object/object.h"

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* A program can have more .dwo files than a process can have mappings, and an open file costs more
 * than a small one's contents. So only large ones stay open, and only so many of those. */
enum { LARGE_DWO_SIZE = 256 << 10, OPEN_DWO_LIMIT = 2048 };

/* A .dwo file, or one unit's view of the package. */
struct split_file {
    struct dwarf_file dwarf;
    struct object *object; /* NULL for a view, and once the sections are copied */
};

/* libbfd's lock guards it. */
struct split_units {
    struct debug_info *info;
    struct split_origin origin;
    bool sought_package;
    struct object *package;
    struct dwarf_file package_dwarf;
    VEC(struct split_file *) files;
    size_t open_dwo_count;
};

struct unit_search {
    struct debug_info *info;
    const struct unit *skeleton;
    struct scratch *scratch;
    struct split_file *file;
    struct unit *found;
};

struct split_units *split_units_open(struct debug_info *info)
{
    struct split_units *units = memory_zeroed(1, sizeof *units);
    units->info = info;
    units->origin =
        (struct split_origin){info->search, info->object->path, info->dwarf_object->path};
    return units;
}

void split_units_close(struct split_units *units)
{
    for (size_t i = 0; i < units->files.count; i++) {
        dwarf_file_destroy(&units->files.items[i]->dwarf);
        object_close(units->files.items[i]->object);
    }
    VEC_FREE(&units->files);
    if (units->package)
        dwarf_file_destroy(&units->package_dwarf);
    object_close(units->package);
    free(units);
}

/* Looks for the unit in the file's DWARF, and destroys that if it is not there. */
static bool adopt_unit(struct unit_search *search)
{
    search->found = split_find_unit(&search->file->dwarf, search->skeleton, search->scratch);
    if (!search->found)
        dwarf_file_destroy(&search->file->dwarf);
    return search->found != NULL;
}

static bool find_in_package(struct split_units *units, struct unit_search *search)
{
    if (!units->sought_package) {
        units->sought_package = true;
        units->package = split_files_find_package(&units->origin);
        units->info->package = units->package;
        if (units->package)
            debug_info_load(units->info, &units->package_dwarf, units->package, true);
    }
    return units->package &&
           split_view_package(&units->package_dwarf, search->skeleton->dwo_id, &search->file->dwarf,
                              search->scratch) &&
           adopt_unit(search);
}

static const char *check_dwo(void *context, struct object *candidate)
{
    struct unit_search *search = context;
    if (!contents_exist(candidate, ".debug_info.dwo"))
        return "it has no split DWARF";
    debug_info_load(search->info, &search->file->dwarf, candidate, true);
    return adopt_unit(search) ? NULL : "its ID does not match; it is from another build";
}

static bool is_large(const struct dwarf_file *dwarf)
{
    uint64_t size = 0;
    for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++)
        size += dwarf->sections[id]->size;
    return size >= LARGE_DWO_SIZE;
}

/* Units refer to their sections only by offset, so the sections can move under them. */
static void copy_and_close(struct split_file *file, struct arena *arena)
{
    struct dwarf_file *dwarf = &file->dwarf;
    for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++) {
        struct blob *original = dwarf->sections[id];
        size_t size = blob_whole(original);
        dwarf->sections[id] = ARENA_NEW(arena, struct blob);
        blob_init(dwarf->sections[id], arena_copy(arena, original->data, size, 1), size);
    }
    dwarf->damage = arena_copy(arena, dwarf->damage, 1, sizeof *dwarf->damage);
    dwarf->damage->path = arena_copy_string(arena, dwarf->damage->path);
    object_close(file->object);
    file->object = NULL;
}

static bool find_dwo(struct split_units *units, struct unit_search *search)
{
    struct split_file *file = search->file;
    file->object = split_files_find_dwo(&units->origin, search->skeleton->dwo_name,
                                        search->skeleton->comp_dir, check_dwo, search);
    if (!file->object)
        return false;
    if (is_large(&file->dwarf) && units->open_dwo_count < OPEN_DWO_LIMIT)
        units->open_dwo_count++;
    else
        copy_and_close(file, dwarf_arena(&file->dwarf, search->scratch));
    return true;
}

struct unit *split_units_find(struct split_units *units, const struct unit *skeleton,
                              struct scratch *scratch)
{
    struct split_file *file = ARENA_NEW(dwarf_arena(skeleton->file, scratch), struct split_file);
    struct unit_search search = {units->info, skeleton, scratch, file, NULL};
    libbfd_lock();
    if (find_in_package(units, &search) || find_dwo(units, &search))
        VEC_PUSH(&units->files) = file;
    libbfd_unlock();
    return search.found;
}

bool split_units_are_damaged(const struct split_units *units)
{
    for (size_t i = 0; i < units->files.count; i++)
        if (units->files.items[i]->dwarf.damage->found)
            return true;
    return units->package && units->package->damage.found;
}
