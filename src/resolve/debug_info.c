#include "resolve/debug_info.h"

#include "dwarf/split.h"
#include "object/contents.h"
#include "object/libbfd.h"

/* A .dwo file, or one unit's view of the package. */
struct split_file {
    struct object *object; /* NULL for a view */
    struct dwarf_file dwarf;
    struct unit *unit;
};

struct dwo_hunt {
    const struct unit *skeleton;
    struct split_file *file;
    struct workspace *workspace;
};

static void load_dwarf(struct dwarf_file *file, struct object *object, bool is_split)
{
    dwarf_file_init(file, &object->damage, object->big_endian, is_split);
    for (enum dwarf_section_id id = 0; id < DEBUG_SECTION_COUNT; id++) {
        const char *name = dwarf_section_name(file, id);
        struct blob *blob = name ? contents_load(object, name) : NULL;
        if (blob)
            file->sections[id] = blob;
    }
}

/* Other formats have their own ways with DWARF, which BFD knows. */
static bool is_readable_format(const struct object *object)
{
    return object->is_elf || (object->is_coff && !object->is_relocatable);
}

void debug_info_open(struct debug_info *info, struct object *object,
                     const struct debug_search *search)
{
    *info = (struct debug_info){.object = object, .search = search};
    if (!is_readable_format(object))
        return;
    if (contents_exist(object, ".debug_info")) {
        info->holder = object;
        if (search->explain)
            diag_print("debug information: using the DWARF in '%s'", object->path);
    } else {
        info->separate = debug_files_find_separate(object, search);
        info->holder = info->separate.object;
        if (!info->holder)
            return;
        object_share_layout(object, info->holder);
    }

    load_dwarf(&info->dwarf, info->holder, false);
    info->supplement = debug_files_find_supplement(info->holder, search);
    if (info->supplement.object) {
        load_dwarf(&info->supplement_dwarf, info->supplement.object, false);
        info->dwarf.supplement = &info->supplement_dwarf;
    }
}

void debug_info_close(struct debug_info *info)
{
    for (size_t i = 0; i < info->split_files.count; i++) {
        dwarf_file_destroy(&info->split_files.items[i]->dwarf);
        object_close(info->split_files.items[i]->object);
    }
    VEC_FREE(&info->split_files);
    if (info->package)
        dwarf_file_destroy(&info->package_dwarf);
    if (info->supplement.object)
        dwarf_file_destroy(&info->supplement_dwarf);
    if (info->holder)
        dwarf_file_destroy(&info->dwarf);
    object_close(info->package);
    object_close(info->supplement.object);
    object_close(info->separate.object);
}

static const char *reject_package(void *context, struct object *candidate)
{
    (void)context;
    return contents_exist(candidate, ".debug_cu_index") ? NULL : "it has no index of units";
}

static void open_package(struct debug_info *info)
{
    struct hunt hunt = {.search = info->search, .quarry = "dwp file", .reject = reject_package};
    const char *path = arena_printf(&hunt.arena, "%s.dwp", info->object->path);
    for (size_t i = 0; i < info->search->directory_count; i++)
        hunt_try(&hunt, info->search->directories[i], basename(path), NULL);
    hunt_try(&hunt, path, NULL, NULL);
    const char *real_path =
        arena_printf(&hunt.arena, "%s.dwp", hunt_real_path(&hunt, info->object->path));
    hunt_try(&hunt, real_path, NULL, NULL);
    if (info->holder != info->object) {
        /* Packages are named after the binary, also when they lie beside its debug file. */
        hunt_try(&hunt, hunt_directory(&hunt, info->holder->path), basename(path), NULL);
        hunt_try(&hunt, arena_printf(&hunt.arena, "%s.dwp", info->holder->path), NULL, NULL);
    }
    info->package = hunt_end(&hunt);
    if (info->package)
        load_dwarf(&info->package_dwarf, info->package, true);
}

/* Looks for the unit in the file's DWARF, and destroys that if it is not there. */
static bool adopt_unit(const struct dwo_hunt *wanted)
{
    struct split_file *file = wanted->file;
    file->unit = split_find_unit(&file->dwarf, wanted->skeleton, wanted->workspace);
    if (!file->unit)
        dwarf_file_destroy(&file->dwarf);
    return file->unit != NULL;
}

static bool find_in_package(struct debug_info *info, const struct dwo_hunt *wanted)
{
    if (!info->sought_package)
        open_package(info);
    info->sought_package = true;
    return info->package &&
           split_view_package(&info->package_dwarf, wanted->skeleton->dwo_id, &wanted->file->dwarf,
                              &wanted->workspace->arena) &&
           adopt_unit(wanted);
}

static const char *reject_dwo(void *context, struct object *candidate)
{
    const struct dwo_hunt *wanted = context;
    if (!contents_exist(candidate, ".debug_info.dwo"))
        return "it has no split DWARF";
    load_dwarf(&wanted->file->dwarf, candidate, true);
    return adopt_unit(wanted) ? NULL : "its ID does not match; it is from another build";
}

static bool find_dwo(const struct debug_info *info, struct dwo_hunt *wanted)
{
    struct hunt hunt = {
        .search = info->search, .quarry = "dwo file", .reject = reject_dwo, .context = wanted};
    const char *name = wanted->skeleton->dwo_name;
    const char *comp_dir = wanted->skeleton->comp_dir;
    const char *beside = hunt_directory(&hunt, info->object->path);
    bool is_relative = name[0] != '/';

    hunt_try(&hunt, is_relative ? comp_dir : NULL, name, NULL);
    if (is_relative && comp_dir && comp_dir[0] != '/')
        hunt_try(&hunt, beside, comp_dir, name);
    if (is_relative && strchr(name, '/'))
        hunt_try(&hunt, beside, name, NULL);
    hunt_try(&hunt, beside, basename(name), NULL);
    if (!hunt.found)
        hunt_try(&hunt, hunt_real_directory(&hunt, info->holder->path), basename(name), NULL);
    for (size_t i = 0; i < info->search->directory_count; i++)
        hunt_try(&hunt, info->search->directories[i], basename(name), NULL);
    wanted->file->object = hunt_end(&hunt);
    return wanted->file->object != NULL;
}

struct unit *debug_info_split_unit(struct debug_info *info, const struct unit *skeleton,
                                   struct workspace *workspace)
{
    struct dwo_hunt wanted = {skeleton, ARENA_NEW(&workspace->arena, struct split_file), workspace};
    libbfd_lock();
    if (find_in_package(info, &wanted) || find_dwo(info, &wanted))
        VEC_PUSH(&info->split_files) = wanted.file;
    libbfd_unlock();
    return wanted.file->unit;
}

bool debug_info_is_damaged(const struct debug_info *info)
{
    return info->object->damage.found || (info->holder && info->holder->damage.found) ||
           (info->supplement.object && info->supplement.object->damage.found);
}
