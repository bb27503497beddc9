#include "traces/files.h"

#include "base/c_string.h"
#include "base/layout.h"
#include "base/query.h"
#include "format/object.h"
#include "modules/perf_copies.h"
#include "search/file_names.h"

#include <libiberty.h>
#include <string.h>
#include <sys/param.h>

void trace_files_free(struct trace_files *files)
{
    table_free(&files->by_stamp);
    VEC_FREE(&files->open);
}

struct module *trace_files_find_damage(const struct trace_files *files)
{
    for (size_t i = 0; i < files->open.count; i++)
        if (module_has_damaged_entry(files->open.items[i]->module))
            return files->open.items[i]->module;
    return NULL;
}

bool trace_files_make_room(struct trace_files *files)
{
    if (trace_files_find_damage(files))
        return false;
    module_set_begin_pass(files->modules);
    files->open.count = 0;
    return true;
}

static void describe_file(struct trace_file *file, const struct module *module, struct arena *arena)
{
    const struct layout *layout = module_layout(module);
    *file = (struct trace_file){
        .stamp = module->stamp,
        .path = arena_copy_string(arena, module->path),
        .stem = file_name_stem(module->path, arena),
        .build_id = build_id_text(layout->build_id, layout->build_id_size, arena),
        .machine = module->object->machine,
        .modified = module->summary.modified,
        .code_start = UINT64_MAX,
        .load_base = layout->load_base,
        .link_time = layout->link_time,
        .is_from_report = module->summary.is_from_report,
        .is_system_library =
            module->summary.is_from_report && file_name_is_system_library(module->path),
        .has_fixed_address = layout->has_fixed_address,
        .is_program = layout_find_section(layout, ".interp") != NULL,
        .alone = {{.file = file}, {.file = file, .matches_build_id = true}},
    };
    for (const struct section *section = layout->sections;
         section < layout->sections + layout->section_count; section++) {
        if (section->is_allocated && section->is_code && section->size > 0) {
            file->code_start = MIN(file->code_start, section->address);
            file->code_end = MAX(file->code_end, section->address + section->size);
        }
    }
    file->code_start = MIN(file->code_start, file->code_end);
}

static bool is_open(const struct trace_files *files, const struct trace_file *file)
{
    return file->module && file->pass == module_set_pass(files->modules);
}

struct trace_file *trace_file_of(struct trace_files *files, struct module *module)
{
    struct trace_file *file = files->latest;
    if (!file || file->stamp != module->stamp)
        file = files->latest =
            table_intern(&files->by_stamp, module->stamp, files->arena, sizeof *file);
    if (!file->path)
        describe_file(file, module, files->arena);
    if (is_open(files, file) && (file->module == module || file->is_main))
        return file;
    file->is_main |= module == module_set_main(files->modules).module;
    file->module = module;
    file->pass = module_set_pass(files->modules);
    return VEC_PUSH(&files->open) = file;
}

struct build *trace_files_new_build(struct trace_files *files, struct found_module found,
                                    bool matches_build_id)
{
    struct trace_file *file = trace_file_of(files, found.module);
    if (found.rank.count <= 1)
        return &file->alone[matches_build_id];
    struct build build = {file, .better = found.rank.better, .matches_build_id = matches_build_id};
    return arena_copy(files->arena, &build, 1, sizeof build);
}

static struct found_module find_with_room(struct trace_files *files, const struct module_name *name)
{
    struct found_module found = module_set_find(files->modules, name);
    return found.has_no_room && trace_files_make_room(files) ? module_set_find(files->modules, name)
                                                             : found;
}

struct named_builds trace_files_find(struct trace_files *files, struct module_name name)
{
    struct named_builds builds = {0};
    const struct build **end = &builds.first;
    name.is_from_report = true;
    for (unsigned count = name.build = 1; name.build <= count; name.build++) {
        struct found_module found = find_with_room(files, &name);
        count = MAX(count, found.rank.count);
        if (!found.module) {
            builds.problem = problem_copy(found.problem, files->arena);
            continue;
        }
        struct build *build = trace_files_new_build(files, found, name.build_id != NULL);
        build->file->is_system_library |= build->file->is_from_report && name.path &&
                                          !strchr(name.path, '/') &&
                                          starts_with(build->file->path, LOCAL_LIBRARIES);
        *end = build;
        if (found.rank.count <= 1)
            break;
        end = &build->next;
    }
    return builds;
}

static bool has_build(const struct build *builds, const char *build_id)
{
    while (builds && !strings_are_equal(builds->file->build_id, build_id))
        builds = builds->next;
    return builds != NULL;
}

static void append_build(struct trace_files *files, const struct build ***end,
                         const struct build *build)
{
    struct build *copy = arena_copy(files->arena, build, 1, sizeof *build);
    copy->next = NULL;
    **end = copy;
    *end = &copy->next;
}

static bool was_recorded(const struct perf_copies *copies, const struct trace_file *file)
{
    for (size_t i = 0; i < copies->count; i++)
        if (strings_are_equal(copies->items[i].build_id, file->build_id))
            return true;
    return false;
}

const struct build *trace_files_find_recorded(struct trace_files *files, const char *path)
{
    if (strings_are_equal(files->recorded_path, path))
        return files->recorded;
    struct perf_copies copies = perf_copies_list(path, files->arena);
    const struct build *found =
        copies.count > 0
            ? trace_files_find(files, (struct module_name){OWNER_FILE, .path = path}).first
            : NULL;
    const struct build **end = &files->recorded;
    files->recorded_path = path;
    files->recorded = NULL;
    for (const struct build *build = found; build; build = build->next)
        if (was_recorded(&copies, build->file))
            append_build(files, &end, build);
    for (size_t i = 0; i < copies.count; i++) {
        if (has_build(found, copies.items[i].build_id))
            continue;
        struct module_name name = {OWNER_FILE, .path = copies.items[i].path};
        name.local_path = name.path;
        const struct build *copy = trace_files_find(files, name).first;
        if (copy && has_build(copy, copies.items[i].build_id))
            append_build(files, &end, copy);
    }
    for (const struct build *build = found; build; build = build->next)
        if (!was_recorded(&copies, build->file))
            append_build(files, &end, build);
    return files->recorded;
}

struct trace_file *trace_files_main(struct trace_files *files)
{
    struct module *module = module_set_main(files->modules).module;
    return module ? trace_file_of(files, module) : NULL;
}

const struct build *trace_files_given(struct trace_files *files)
{
    struct trace_file *main_file = trace_files_main(files);
    const struct settings *settings = module_set_settings(files->modules);
    if (!main_file || settings->other_binaries.count == 0 || files->given)
        return files->given || !main_file ? files->given : main_file->alone;
    const struct build **end = &files->given;
    append_build(files, &end, main_file->alone);
    for (size_t i = 0; i < settings->other_binaries.count; i++) {
        struct module_name name = {OWNER_LOCAL_FILE, .path = settings->other_binaries.items[i]};
        struct module *module = find_with_room(files, &name).module;
        const struct trace_file *file = module ? trace_file_of(files, module) : NULL;
        for (const struct build *build = files->given; build && file; build = build->next)
            file = build->file == file ? NULL : file;
        if (file)
            append_build(files, &end, file->alone);
    }
    return files->given;
}

struct found_module trace_file_find_module(struct trace_files *files, struct trace_file *file)
{
    if (is_open(files, file))
        return (struct found_module){.module = file->module};
    struct module_name name = {OWNER_FILE, file->path, file->build_id, .local_path = file->path,
                               .is_from_report = file->is_from_report};
    struct found_module found =
        file->is_main ? module_set_main(files->modules) : module_set_find(files->modules, &name);
    if (found.has_no_room || (found.module && trace_file_of(files, found.module) == file))
        return found;
    return (struct found_module){
        .problem = problem_copy(PROBLEM(PROBLEM_OVERWRITTEN, .subject = file->path), files->arena)};
}

struct module *trace_file_module(struct trace_files *files, struct trace_file *file)
{
    if (is_open(files, file))
        return file->module;
    struct found_module found = trace_file_find_module(files, file);
    if (found.has_no_room && trace_files_make_room(files))
        found = trace_file_find_module(files, file);
    return found.module;
}

/* A debug-only copy has no code, but the binary of the same build may be at hand. */
static struct trace_file *find_copy_with_code(struct trace_files *files,
                                              const struct trace_file *file, const char *named_path)
{
    int folder_length = (int)(lbasename(file->path) - file->path);
    const char *beside =
        arena_printf(files->arena, "%.*s%s", folder_length, file->path, file->stem);
    struct module_name name = {OWNER_FILE, named_path ? named_path : beside, file->build_id,
                               .local_path = beside, .needs_code = true};
    const struct build *copy = trace_files_find(files, name).first;
    return copy ? copy->file : NULL;
}

struct module *trace_file_code(struct trace_files *files, struct trace_file *file,
                               const char *named_path)
{
    if (!file->has_sought_code) {
        struct module *own = trace_file_module(files, file);
        if (own && object_knows_calls(own->object))
            file->with_code = file;
        else if (file->build_id && file->machine->follows_call)
            file->with_code = find_copy_with_code(files, file, named_path);
        file->has_sought_code = true;
    }
    return trace_file_module(files, file->with_code ? file->with_code : file);
}
