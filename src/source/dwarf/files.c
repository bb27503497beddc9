#include "source/dwarf/files.h"

#include "base/blob.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/problem.h"
#include "changes/stamps.h"
#include "compress/inflater.h"
#include "dwarf/address.h"
#include "dwarf/split.h"
#include "search/file_search.h"

#include <stdlib.h>

/* A program can have more .dwo files than a process can have mappings, and an open file costs more
 * than a small one's contents. So at most OPEN_DWO_LIMIT large files stay open, and the others are
 * copied. */
enum { LARGE_DWO_SIZE = 256 << 10, OPEN_DWO_LIMIT = 2048 };

/* A .dwo file, or one unit's view of the package. */
struct split_file {
    struct dwarf_file dwarf;
    struct object *object; /* NULL for a view, and once the sections are copied */
};

struct unit_search {
    struct dwarf_files *files;
    const struct unit *skeleton;
    struct scratch *scratch;
    struct split_file *file;
    struct unit *found;
    uint32_t watch_number;
    struct absence absence;
};

static enum address_rule address_rule_of(const struct object *object)
{
    if (object->code_origin != 0)
        return ADDRESSES_ABOVE_ONE;
    if (object->layout.address_mask == UINT32_MAX)
        return ADDRESSES_NARROWED;
    return object->machine->sign_extends_addresses ? ADDRESSES_WIDENED : ADDRESSES_AS_STORED;
}

static void load_sections(struct dwarf_files *files, struct dwarf_file *file, struct object *object,
                          bool is_split)
{
    dwarf_file_init(file, &files->arenas, &object->damage, object->big_endian, is_split);
    file->checksums = files->info->settings->gives_source_checksums ? &files->checksums : NULL;
    file->reads_call_sites = files->info->reads_call_sites;
    file->address_rule = address_rule_of(files->info->object);
    file->variable_base = layout_variable_base(&files->info->object->layout);
    objects_lock();
    for (enum dwarf_section_id id = 0; id < DEBUG_SECTION_COUNT; id++) {
        const char *name = dwarf_section_name(file, id);
        struct blob *blob = name ? object_load_section(object, name) : NULL;
        if (blob)
            file->sections[id] = blob;
    }
    objects_unlock();
}

static uint64_t size_of(const struct dwarf_file *dwarf)
{
    uint64_t size = 0;
    for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++)
        size += dwarf->sections[id]->size;
    return size;
}

static void count_sections(struct debug_info *info, const struct dwarf_file *dwarf,
                           const struct image *image)
{
    for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++) {
        const struct blob *blob = dwarf->sections[id];
        info->size += blob->size;
        if ((uintptr_t)blob->data - (uintptr_t)image->data >= image->size)
            info->copied_size += blob->size;
    }
}

struct dwarf_files *dwarf_files_open(struct debug_info *info)
{
    struct dwarf_files *files = memory_zeroed(1, sizeof *files);
    files->info = info;
    path_checksums_init(&files->checksums);
    files->origin = (struct split_origin){&info->context->search, info->object->path,
                                          .skeletons_path = info->dwarf_object->path,
                                          .lock = PTHREAD_MUTEX_INITIALIZER};
    load_sections(files, &files->main, info->dwarf_object, false);
    count_sections(info, &files->main, &info->dwarf_object->image);
    if (info->supplement.object) {
        load_sections(files, &files->supplement, info->supplement.object, false);
        files->main.supplement = &files->supplement;
        count_sections(info, &files->supplement, &info->supplement.object->image);
    }
    return files;
}

void dwarf_files_inflate(struct dwarf_files *files, bool for_few_units)
{
    struct wanted_blob blobs[2 * DEBUG_SECTION_COUNT];
    size_t count = 0;
    for (const struct dwarf_file *file = &files->main; file; file = file->supplement)
        for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++)
            blobs[count++] = (struct wanted_blob){
                file->sections[id],
                for_few_units && (id == DEBUG_INFO || id == DEBUG_LINE || id == DEBUG_STR)};
    inflaters_prepare(blobs, count);
}

void dwarf_files_close(struct dwarf_files *files)
{
    for (size_t i = 0; i < files->split_files.count; i++) {
        dwarf_file_destroy(&files->split_files.items[i]->dwarf);
        object_close(files->split_files.items[i]->object);
    }
    VEC_FREE(&files->split_files);
    if (files->package)
        dwarf_file_destroy(&files->package_dwarf);
    object_close(files->package);
    if (files->main.supplement)
        dwarf_file_destroy(&files->supplement);
    dwarf_file_destroy(&files->main);
    path_checksums_free(&files->checksums);
    arena_pool_free(&files->arenas);
    free(files);
}

/* Looks for the skeleton's split unit in search->file, whose DWARF is destroyed if the unit is not
 * there. */
static bool adopt_unit(struct unit_search *search)
{
    search->found = split_find_unit(&search->file->dwarf, search->skeleton, search->scratch);
    if (!search->found)
        dwarf_file_destroy(&search->file->dwarf);
    return search->found != NULL;
}

static bool find_in_package(struct dwarf_files *files, struct unit_search *search)
{
    if (once_begin(&files->sought_package)) {
        struct absence absence = search->absence;
        files->package = split_files_find_package(&files->origin, &absence);
        files->package_absence = absence.reason;
        if (files->package) {
            load_sections(files, &files->package_dwarf, files->package, true);
            stamps_add_open(files->info->stamps, files->package->path, &files->package->image,
                            &files->package->layout);
            files->info->size += files->package->image.size;
        }
        once_end(&files->sought_package);
    }
    if (files->package_absence.error_number)
        search->absence.reason = files->package_absence;
    return files->package &&
           split_view_package(&files->package_dwarf, search->skeleton->dwo_id, &search->file->dwarf,
                              search->scratch) &&
           adopt_unit(search);
}

static struct objection check_dwo(void *context, struct object *candidate)
{
    struct unit_search *search = context;
    if (!object_has_section(candidate, ".debug_info.dwo"))
        return (struct objection){.text = "it has no split DWARF"};
    load_sections(search->files, &search->file->dwarf, candidate, true);
    if (adopt_unit(search))
        return (struct objection){0};
    return (struct objection){"its ID does not match; it is from another build",
                              .is_other_build = !candidate->damage.found};
}

/* Units refer to their sections only by offset, so the sections can be replaced by copies. */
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

static bool find_dwo(struct dwarf_files *files, struct unit_search *search)
{
    struct split_file *file = search->file;
    file->object =
        split_files_find_dwo(&files->origin, search->skeleton->dwo_name, search->skeleton->comp_dir,
                             check_dwo, search, &search->absence);
    if (!file->object)
        return false;
    if (size_of(&file->dwarf) >= LARGE_DWO_SIZE && files->open_dwo_count++ < OPEN_DWO_LIMIT) {
        search->watch_number = stamps_add_split(files->info->stamps, file->object);
    } else {
        copy_and_close(file, dwarf_arena(&file->dwarf, search->scratch));
    }
    return true;
}

/* A package has all of its build's units, so one that lacks a unit is from another build. */
static void warn_of_package(struct dwarf_files *files, const struct unit *skeleton)
{
    if (files->package && !files->package->damage.found && files->origin.warning_count == 0) {
        log_warning(&files->info->settings->log, PROBLEM_DEBUG_FILE_OF_OTHER_BUILD,
                    .subject = files->package->path, .other = files->origin.binary_path,
                    .detail = skeleton->dwo_name);
        files->origin.warning_count++;
    }
}

struct split_unit dwarf_files_find_split(struct dwarf_files *files, const struct unit *skeleton,
                                         struct scratch *scratch)
{
    struct arena *arena = dwarf_arena(skeleton->file, scratch);
    struct split_file *file = ARENA_NEW(arena, struct split_file);
    struct unit_search search = {
        files, skeleton, scratch, file,
        .absence = {{REASON_DWO_FILE_ABSENT, .file_name = skeleton->dwo_name}, arena}};
    bool is_found = find_in_package(files, &search) || find_dwo(files, &search);
    pthread_mutex_lock(&files->origin.lock);
    if (is_found)
        VEC_PUSH(&files->split_files) = file;
    else
        warn_of_package(files, skeleton);
    pthread_mutex_unlock(&files->origin.lock);
    const struct reason *absence = &search.absence.reason;
    return (struct split_unit){search.found,
                               search.found ? NULL : arena_copy(arena, absence, 1, sizeof *absence),
                               search.watch_number};
}

/* Damage to a compressed section is reported only when it is read, so read every section. */
static void read_to_end(const struct dwarf_file *file)
{
    for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++)
        blob_whole(file->sections[id]);
}

bool dwarf_files_verify(struct dwarf_files *files)
{
    read_to_end(&files->main);
    if (files->main.supplement)
        read_to_end(files->main.supplement);
    for (size_t i = 0; i < files->split_files.count; i++)
        if (files->split_files.items[i]->dwarf.damage->found)
            return false;
    return !files->package || !files->package->damage.found;
}
