#include "traces/place.h"

#include "base/arena.h"
#include "base/build_ids.h"
#include "base/c_string.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/mappings.h"
#include "base/query.h"
#include "base/sort.h"
#include "machine/machine.h"
#include "modules/address_space.h"
#include "modules/code.h"
#include "modules/module.h"
#include "modules/module_set.h"
#include "modules/query_address.h"
#include "process/load_bias.h"
#include "process/process.h"
#include "traces/rules.h"
#include "traces/sites.h"

#include <libiberty.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>

void note_problem(struct job *job, size_t index, const struct problem *problem)
{
    if (!job->judged[index].problem)
        job->judged[index].problem = problem_copy(problem, &job->arena);
}

void refuse_frame(struct job *job, size_t index, const struct problem *problem)
{
    job->judged[index].is_refused = true;
    note_problem(job, index, problem);
}

/* A build ID, or a file's name */

/* True if the file was just not found, so that another file may still be tried for the frame. */
static bool is_merely_missing(enum problem_code code)
{
    return code == PROBLEM_NO_FILE_FOR_PATH || code == PROBLEM_NO_FILE_FOR_KERNEL ||
           code == PROBLEM_NOT_A_BINARY || code == PROBLEM_IS_DIRECTORY;
}

static const struct build *find_builds(struct job *job, size_t index, struct module_name name)
{
    struct judged_frame *judged = &job->judged[index];
    struct named_builds builds = trace_files_find(&job->files, name);
    if (!builds.first) {
        judged->is_refused = name.build_id || !is_merely_missing(builds.problem->code);
        judged->problem = judged->problem ? judged->problem : builds.problem;
    }
    return builds.first;
}

/* If the log states the main file's own ID under any name, that wins. */
static const char *id_of_program(const struct job *job, const struct log_frame *frame,
                                 const struct trace_file *main_file)
{
    if (frame->build_id || !main_file)
        return frame->build_id ? frame->build_id : stated_id(job, NULL, frame);
    if (main_file->build_id &&
        build_ids_have(job->batch->build_ids, main_file->build_id, frame->line.number))
        return main_file->build_id;
    const char *id = stated_id(job, main_file->stem, frame);
    return id || !main_file->build_id ? id : stated_id(job, NULL, frame);
}

const struct build *find_program(struct job *job, size_t index)
{
    struct trace_file *file = trace_files_main(&job->files);
    const char *id = id_of_program(job, &job->frames[index], file);
    if (!id || job->judged[index].problem)
        return trace_files_given(&job->files);
    return find_builds(job, index,
                       (struct module_name){OWNER_FILE, file ? file->path : NULL, .build_id = id});
}

static struct process *process_of_map(struct job *job, const struct log_map *map)
{
    struct process **process = &job->map_processes[job->report - job->batch->reports];
    if (!*process)
        *process = process_open_listed(&map->mappings, job->batch->written);
    return *process;
}

/* The report's own map may show that the file at the frame's path has been replaced. Returns that
 * file's path, or NULL. */
static const char *path_of_replaced_file(struct job *job, const struct log_frame *frame)
{
    const struct log_map *map = report_own_map(job->report);
    const struct mapping *mapping =
        map && frame->file ? mappings_find(&map->mappings, frame->address) : NULL;
    if (!mapping || !mapping->is_file ||
        strcmp(lbasename(mapping->name), lbasename(frame->file)) != 0)
        return NULL;
    const struct mapped_file *file = process_mapped_file(process_of_map(job, map), mapping);
    return file->path_is_stale ? mapping->name : NULL;
}

/* Compares only pointers, as neighbouring frames usually share one copy of each string. */
static bool names_file_of_frame_above(const struct log_frame *frame)
{
    if (frame->link == FRAME_STARTS_TRACE)
        return false;
    const struct log_frame *above = frame - 1;
    return frame->owner == above->owner && frame->file == above->file &&
           frame->build_id == above->build_id && frame->kernel_release == above->kernel_release;
}

/* Returns the first of the user's files in which the frame's symbol fits, or NULL. */
static const struct build *find_given_with_symbol(struct job *job, size_t index)
{
    uint64_t address;
    const struct build *build = trace_files_given(&job->files);
    while (build && count_fitting_symbols(job, index, build->file, &address) == 0)
        build = build->next;
    return build ? build->file->alone : NULL;
}

static const struct build *find_named_file(struct job *job, size_t index)
{
    const struct log_frame *frame = &job->frames[index];
    if (names_file_of_frame_above(frame) && job->judged[index - 1].builds)
        return job->judged[index - 1].builds;
    struct module_name name = {frame->owner, frame->file, frame->build_id,
                               .kernel_release = frame->kernel_release};
    if (!name.build_id && frame->file)
        name.build_id = stated_id(job, frame->file, frame);

    struct module_name program = {OWNER_FILE, .path = frame->file};
    if (frame->owner == OWNER_KERNEL_MODULE && frame->producer->names_programs_as_modules &&
        !trace_files_find(&job->files, name).first &&
        trace_files_find(&job->files, program).first) {
        job->frames[index].owner = OWNER_FILE;
        return find_builds(job, index, program);
    }

    /* If a kernel's log names no release, assume the user's file, whatever operating system it is
     * for, or else the running kernel. Symbol sizes will expose a wrong guess. */
    struct utsname system;
    if (frame_is_in_kernel(frame) && !name.kernel_release &&
        !trace_files_find(&job->files, name).first && uname(&system) == 0) {
        struct module_name running = name;
        running.kernel_release = system.release;
        const struct build *builds =
            !trace_files_main(&job->files)  ? trace_files_find(&job->files, running).first
            : frame->symbol && !frame->file ? find_given_with_symbol(job, index)
                                            : NULL;
        if (builds)
            return builds;
    }
    if (frame->producer->is_profiler && frame->owner == OWNER_FILE && !name.build_id) {
        const struct build *builds = trace_files_find_recorded(&job->files, frame->file);
        if (builds)
            return builds;
    }
    return find_builds(job, index, name);
}

/* A file and an offset */

/* A debug-only copy may have lost its offsets. */
static struct query_address locate_in_file(struct job *job, size_t index, struct trace_file *file)
{
    const struct log_frame *frame = &job->frames[index];
    struct module *module = trace_file_module(&job->files, file);
    struct query_address target = {0};
    if (module)
        target = locate_file_offset(module_layout(module), frame->offset);
    if (target.kind == ADDRESS_NOWHERE &&
        (module = trace_file_code(&job->files, file, frame->file)))
        target = locate_file_offset(module_layout(module), frame->offset);
    return target;
}

/* Converts the frame's offset to an address, taking it as the given kind of offset. */
static struct query_address locate_offset(struct job *job, size_t index, struct trace_file *file,
                                          enum frame_offset meaning)
{
    if (meaning == OFFSET_IN_FILE)
        return locate_in_file(job, index, file);
    struct module *module = trace_file_module(&job->files, file);
    uint64_t base = meaning == OFFSET_FROM_START ? file->load_base : 0;
    return module ? locate_with_any_base(module_layout(module), job->frames[index].offset + base)
                  : (struct query_address){0};
}

/* Scores a candidate address. */
static unsigned weigh_address(struct job *job, size_t index, struct trace_file *file,
                              struct query_address target)
{
    enum { SYMBOL_WEIGHT = 4 };
    const struct log_frame *frame = &job->frames[index];
    struct module *module = trace_file_module(&job->files, file);
    uint64_t by_symbol;
    if (!module || target.kind == ADDRESS_NOWHERE ||
        !machine_follows_code(module_layout(module), target.value + 1))
        return 0;
    if (frame->address == target.value ||
        (frame->has_symbol_offset && !frame->name_is_file_or_symbol &&
         count_fitting_symbols(job, index, file, &by_symbol) == 1 && by_symbol == target.value))
        return SYMBOL_WEIGHT;
    bool is_caller = frame->role == FRAME_RETURN && frame->producer->calls != CALLS_NONE;
    module = is_caller ? trace_file_code(&job->files, file, frame->file) : NULL;
    return 1 + (module && (frame->producer->steps_back ? code_is_in_call : code_follows_call)(
                              module, target.value) == CALL_PRESENT);
}

/* Producers are inconsistent about what an offset counts from, so each kind has an alternative
 * meaning. This picks the one that scores higher on the report's first frames in the file. */
static enum frame_offset choose_meaning(struct job *job, size_t index, struct trace_file *file)
{
    enum { MOST_FRAMES = 256 };
    const struct log_frame *frame = &job->frames[index];
    enum frame_offset usual = frame->offset_kind, other = frame->producer->other_offset;
    if (other == OFFSET_NONE)
        other = usual == OFFSET_LINKED ? OFFSET_FROM_START : OFFSET_LINKED;
    if (usual != OFFSET_IN_FILE && other != OFFSET_IN_FILE && file->load_base == 0)
        return usual;
    if (file->offsets[usual].report == job->report)
        return file->offsets[usual].meaning;

    unsigned for_usual = 0, for_other = 0;
    for (size_t i = index; i < MIN(index + MOST_FRAMES, report_frames(job->report).end); i++) {
        if (job->frames[i].offset_kind != usual ||
            !strings_are_equal(job->frames[i].file, frame->file))
            continue;
        struct query_address first = locate_offset(job, i, file, usual),
                             second = locate_offset(job, i, file, other);
        if (first.kind == second.kind && first.value == second.value)
            continue;
        for_usual += weigh_address(job, i, file, first);
        for_other += weigh_address(job, i, file, second);
    }
    file->offsets[usual].report = job->report;
    return file->offsets[usual].meaning = for_other > for_usual ? other : usual;
}

void place_at_offset(struct job *job, size_t index, const struct build *build)
{
    struct query_address target =
        locate_offset(job, index, build->file, choose_meaning(job, index, build->file));
    site_add(job, index, build,
             target.kind == ADDRESS_NOWHERE ? job->frames[index].offset : target.value);
}

/* A mapping beside the frame */

/* Returns the frame's run-time address. If the log gives only a file offset, the mapping is taken
 * to start at the first page of that offset's segment, with the page size that explains the
 * mapping's size. */
static uint64_t address_in_mapping(struct job *job, size_t index, struct trace_file *file)
{
    enum { LARGEST_PAGE_SIZE = 1 << 30 };
    const struct log_frame *frame = &job->frames[index];
    if (frame->address != 0 || frame->offset_kind == OFFSET_NONE)
        return frame->address ? frame->address : frame->mapping_start;
    struct query_address target = locate_in_file(job, index, file);
    struct module *module = trace_file_module(&job->files, file);
    const struct segment *segment = module && target.kind == ADDRESS_LINKED
                                        ? layout_find_segment(module_layout(module), target.value)
                                        : NULL;
    if (!segment)
        return 0;
    uint64_t page_size = SMALLEST_PAGE_SIZE, end = segment->address + segment->size;
    while (page_size < MIN(MIN(segment->alignment, frame->mapping_size), LARGEST_PAGE_SIZE) &&
           roundup(end, page_size) - (segment->address & -page_size) != frame->mapping_size)
        page_size *= 2;
    return frame->mapping_start + (target.value - (segment->address & -page_size));
}

static void add_mapped_site(struct job *job, size_t index, const struct build *build,
                            uint64_t address)
{
    struct site *site = site_add(job, index, build, address);
    if (site && site->fit == FIT_UNKNOWN)
        site->fit = FIT_LOOSE;
}

/* The mapping must hold all of a segment of code, and be no larger than a loader makes it. Without
 * offsets, two segments of one size cannot be told apart, and then the frame is refused. */
static void place_in_mapping(struct job *job, size_t index, const struct build *build)
{
    const struct log_frame *frame = &job->frames[index];
    /* A tool such as patchelf moves code in the file, but cannot move a fixed address. */
    bool has_offset = frame->offset_kind == OFFSET_IN_FILE &&
                      !(build->file->has_fixed_address && frame->address != 0);
    uint64_t address = address_in_mapping(job, index, build->file), bias;
    struct mapping mapping = {
        .start = frame->mapping_start,
        .end = frame->mapping_start + frame->mapping_size,
        .offset = has_offset ? frame->offset - (address - frame->mapping_start) : 0,
        .content = CONTENT_CODE,
        .is_file = true,
        .has_offset = has_offset,
    };
    struct mappings alone = {.all = {&mapping, 1, 1}};
    mappings_finish(&alone);
    struct module *module = trace_file_module(&job->files, build->file);
    if (!module || !mappings_find(&alone, address) ||
        !load_bias_find(module_layout(module), &alone, &mapping, &bias)) {
        site_add_misfit(job, index, build,
                        PROBLEM(PROBLEM_FRAME_MAPPING_MISFITS, .subject = build->file->path));
        return;
    }
    struct site *site = site_add(job, index, build, address - bias);
    site->fit = FIT_LOOSE;
    site->bias = bias;
    site->has_bias = true;
}

/* A map */

/* Returns false if the frame is neither placed nor refused, so that other files may be tried. */
static bool place_in_process(struct job *job, size_t index, struct process *process)
{
    const struct log_frame *frame = &job->frames[index];
    struct judged_frame *judged = &job->judged[index];
    bool is_return = frame_may_be_return(frame);
    const struct problem *problem = NULL;
    for (unsigned number = 1, count = 1; number <= count; number++) {
        struct module_set *modules = job->files.modules;
        struct process_address at =
            address_space_find(process, modules, frame->address, is_return, number);
        if (at.found.has_no_room && trace_files_make_room(&job->files))
            at = address_space_find(process, modules, frame->address, is_return, number);
        count = MAX(count, at.found.rank.count);
        if (at.found.module)
            add_mapped_site(job, index,
                            trace_files_new_build(&job->files, at.found, at.has_build_id),
                            at.address);
        else if (!problem)
            problem = problem_copy(at.found.problem ? at.found.problem : PROBLEM(at.problem),
                                   &job->arena);
    }
    if (judged->sites)
        judged->problem = NULL;
    if (judged->sites || !problem || problem->code == PROBLEM_NOT_MAPPED)
        return judged->sites != NULL;
    if (problem->code == PROBLEM_IN_VDSO && frame->role == FRAME_RETURN &&
        frame->link < FRAME_STARTS_STACK)
        judged->signal = SIGNAL_IDENTIFIED;
    note_problem(job, index, problem);
    return judged->is_refused = problem->code != PROBLEM_NO_FILE_FOR_PATH;
}

static bool place_in_listed_module(struct job *job, size_t index,
                                   const struct listed_module *listed)
{
    const struct log_frame *frame = &job->frames[index];
    struct module_name name = {OWNER_FILE, listed->name, .build_id = listed->build_id};
    if (!name.build_id && name.path)
        name.build_id = stated_id(job, name.path, frame);
    bool is_program = !name.path && !name.build_id;
    const struct build *builds = is_program ? find_program(job, index)
                                 : listed->is_partial && !name.build_id
                                     ? trace_files_find(&job->files, name).first
                                     : find_builds(job, index, name);
    for (const struct build *build = builds; build; build = build->next) {
        struct trace_file *file = build->file;
        struct module *module =
            listed->starts_at_text ? trace_file_module(&job->files, file) : NULL;
        const struct section *text =
            module ? layout_find_section(module_layout(module), ".text") : NULL;
        uint64_t bias = listed->start - (text ? text->address : file->load_base);
        /* An entry without a size or a name covers only its file's code, and cannot relocate a
         * non-PIE program. */
        if (listed->is_partial && !frame->listed_number &&
            (frame->address - bias - file->code_start > file->code_end - file->code_start ||
             (is_program && file->has_fixed_address)))
            continue;
        job->judged[index].problem = NULL;
        if (bias % SMALLEST_PAGE_SIZE != 0)
            site_add_misfit(job, index, build,
                            PROBLEM(PROBLEM_FRAME_MAPPING_MISFITS, .subject = file->path));
        else
            site_add(job, index, build,
                     frame->listed_number ? file->load_base + frame->offset
                                          : frame->address - bias);
    }
    return frame_is_placed(&job->judged[index]);
}

static const struct listed_module *module_at(const struct log_map *map, uint64_t address)
{
    const keyed_vec *order = &map->modules_by_start;
    size_t count = count_records_up_to(order->items, order->count, sizeof *order->items, address);
    const struct listed_module *listed =
        count > 0 ? &map->modules.items[order->items[count - 1].value] : NULL;
    return listed && address != 0 && address < listed->end ? listed : NULL;
}

bool place_in_map(struct job *job, size_t index, const struct log_map *map)
{
    if (map->mappings.all.count > 0 && place_in_process(job, index, process_of_map(job, map)))
        return true;
    const struct listed_module *listed = module_at(map, job->frames[index].address);
    return listed && place_in_listed_module(job, index, listed);
}

/* Uses the report's list of modules if the frame refers to it by number, or if it has a build ID
 * for the frame's address, which is better evidence than a name. Returns false otherwise. */
static bool place_by_listing(struct job *job, size_t index)
{
    const struct log_frame *frame = &job->frames[index];
    const struct log_map *map = report_own_map(job->report);
    if (frame->listed_number != 0) {
        if (!map || frame->listed_number > map->modules.count ||
            !place_in_listed_module(job, index, &map->modules.items[frame->listed_number - 1]))
            refuse_frame(job, index, PROBLEM(PROBLEM_FRAME_NOT_LISTED));
        return true;
    }
    const struct listed_module *listed =
        map && frame->file && !frame->build_id ? module_at(map, frame->address) : NULL;
    return listed && listed->build_id && place_in_listed_module(job, index, listed);
}

/* The order of rule 1 */

static bool place_at_symbol_of_program(struct job *job, size_t index)
{
    const struct build *given = find_given_with_symbol(job, index);
    if (given && given->file->is_main)
        for (const struct build *build = find_program(job, index); build; build = build->next)
            sites_add_at_symbol(job, index, build);
    else if (given)
        sites_add_at_symbol(job, index, given);
    return given != NULL;
}

static void place_in_named_file(struct job *job, size_t index, const struct build *build)
{
    const struct log_frame *frame = &job->frames[index];
    const char *replaced = build->matches_build_id ? NULL : path_of_replaced_file(job, frame);
    if (replaced && paths_are_same_file(replaced, build->file->path))
        site_add_misfit(job, index, build, PROBLEM(PROBLEM_MAPPED_FILE_GONE));
    else if (frame->symbol_size != 0 ||
             (frame->owner == OWNER_KERNEL_MODULE && frame->has_symbol_offset))
        sites_add_at_kernel_symbol(job, index, build);
    else if (frame->owner == OWNER_KERNEL_MODULE && frame->symbol)
        site_add_in_module(job, index, build);
    else if (frame->mapping_size != 0)
        place_in_mapping(job, index, build);
    else if (frame->offset_kind != OFFSET_NONE)
        place_at_offset(job, index, build);
    else if (frame->has_symbol_offset)
        sites_add_at_symbol(job, index, build);
}

void place_by_text(struct job *job, size_t index)
{
    const struct log_frame *frame = &job->frames[index];
    struct judged_frame *judged = &job->judged[index];
    if (frame->problem)
        refuse_frame(job, index, frame->problem);
    bool has_only_symbol = frame->owner == OWNER_UNNAMED && frame->address == 0;
    if (frame->problem || place_by_listing(job, index) ||
        ((frame->name_is_file_or_symbol || has_only_symbol) &&
         place_at_symbol_of_program(job, index)))
        return;

    if (frame->owner != OWNER_UNNAMED)
        judged->builds = find_named_file(job, index);
    else if (frame->offset_kind != OFFSET_NONE)
        judged->builds = find_program(job, index);
    for (const struct build *build = judged->builds; build; build = build->next)
        place_in_named_file(job, index, build);
    if (frame_is_placed(judged))
        return;
    if (judged->builds && frame->has_symbol_offset)
        note_problem(job, index,
                     PROBLEM(PROBLEM_FRAME_UNKNOWN_SYMBOL, .subject = judged->builds->file->path,
                             .other = frame->symbol));

    const struct log_map *map = report_own_map(job->report);
    struct process *process = job->options.process;
    if (frame_needs_load_address(frame) && !(process && place_in_process(job, index, process)) &&
        map)
        place_in_map(job, index, map);
}
