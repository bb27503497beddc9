/* Answers the frames of a log's reports: finds their files, takes them through the rounds that
 * place them, and turns the verdicts into requests. */
#include "symbolizer/frames.h"

#include "base/compiler.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/query.h"
#include "symbolizer/symbolizer.h"

#include <libiberty.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static void describe_file(struct frame_job *job, struct frame_file *file,
                          const struct module *module)
{
    const struct layout *layout = module_layout(module);
    file->path = arena_copy_string(&job->arena, module->path);
    file->build_id = build_id_text(layout->build_id, layout->build_id_size, &job->arena);
    file->is_from_report = module->summary.is_from_report;
    file->warns_by_trap = module->object->machine->warns_by_trap;
    file->code_start = UINT64_MAX;
    for (const struct section *section = layout->sections;
         section < layout->sections + layout->section_count; section++) {
        if (section->is_allocated && section->is_code && section->size > 0) {
            file->code_start = MIN(file->code_start, section->address);
            file->code_end = MAX(file->code_end, section->address + section->size);
        }
    }
    file->code_start = MIN(file->code_start, file->code_end);
}

struct frame_file *frame_file_of(struct frame_job *job, struct module *module)
{
    struct frame_file *file = job->latest_file;
    if (!file || file->stamp != module->stamp)
        file = job->latest_file =
            table_intern(&job->files, module->stamp, &job->arena, sizeof *file);
    if (!file->path)
        describe_file(job, file, module);
    file->is_main |= module == job->symbolizer->main;
    if (!file->is_main || module == job->symbolizer->main) {
        file->module = module;
        file->pass = job->symbolizer->passes.number;
    }
    return file;
}

struct module *frame_file_module(struct frame_job *job, struct frame_file *file)
{
    struct symbolizer *symbolizer = job->symbolizer;
    if (file->pass == symbolizer->passes.number)
        return file->module;
    struct module_name name = {OWNER_FILE, file->path, file->build_id, .local_path = file->path,
                               .is_from_report = file->is_from_report};
    struct module *module =
        file->is_main ? symbolizer->main : module_set_find(symbolizer->modules, &name).module;
    if (!module || module->stamp != file->stamp)
        return NULL;
    file->pass = symbolizer->passes.number;
    return file->module = module;
}

void frame_note_problem(struct frame_job *job, size_t index, const struct problem *problem)
{
    if (!job->placed[index].problem)
        job->placed[index].problem = problem_copy(problem, &job->arena);
}

void frame_refuse(struct frame_job *job, size_t index, const struct problem *problem)
{
    job->placed[index].state = PLACE_REFUSED;
    frame_note_problem(job, index, problem);
}

struct frame_file *frame_find_file(struct frame_job *job, size_t index, struct module_name name)
{
    name.is_from_report = true;
    struct found_module found = module_set_find(job->symbolizer->modules, &name);
    if (found.module) {
        job->placed[index].build_id_fits = name.build_id != NULL;
        return frame_file_of(job, found.module);
    }
    /* Where a file is merely missing, another may prove to be the one that is meant. */
    enum problem_code code = found.problem->code;
    if (name.build_id || (code != PROBLEM_NO_FILE_FOR_PATH && code != PROBLEM_NO_FILE_FOR_KERNEL &&
                          code != PROBLEM_NOT_A_BINARY && code != PROBLEM_IS_DIRECTORY))
        job->placed[index].state = PLACE_REFUSED;
    frame_note_problem(job, index, found.problem);
    return NULL;
}

/* Returns the build ID that the report lists for the program, or for a file with the main file's
 * name. If the report lists the main file's own ID anywhere, that wins. */
static const char *listed_id_of_main(const struct report *report,
                                     const struct frame_file *main_file)
{
    const char *wanted = NULL;
    const struct log_map *map = report_own_map(report);
    for (size_t i = 0; map && i < map->modules.count; i++) {
        const struct listed_module *listed = &map->modules.items[i];
        if (!listed->build_id)
            continue;
        if (main_file && main_file->build_id && strcmp(listed->build_id, main_file->build_id) == 0)
            return listed->build_id;
        if (listed->name
                ? main_file && strcmp(lbasename(listed->name), lbasename(main_file->path)) == 0
                : !main_file || main_file->build_id)
            wanted = listed->build_id;
    }
    return wanted;
}

struct frame_file *frame_find_main(struct frame_job *job, size_t index)
{
    struct symbolizer *symbolizer = job->symbolizer;
    const struct log_frame *frame = &job->frames[index];
    struct frame_file *file = symbolizer->main ? frame_file_of(job, symbolizer->main) : NULL;
    const char *build_id =
        frame->build_id ? frame->build_id : listed_id_of_main(job->current->report, file);
    if (build_id && !job->placed[index].problem)
        return frame_find_file(
            job, index,
            (struct module_name){OWNER_FILE, file ? file->path : NULL, .build_id = build_id});
    if (!file)
        frame_note_problem(job, index,
                           symbolizer->main_problem ? symbolizer->main_problem
                                                    : PROBLEM(PROBLEM_FRAME_NEEDS_FILE));
    return file;
}

typedef void frame_step(struct frame_job *job, size_t index);

/* Returns false, with the frame as it was, if a module had no room and the frame can wait. */
static bool try_step(struct frame_job *job, size_t index, frame_step *step, bool cannot_wait)
{
    struct module_set *modules = job->symbolizer->modules;
    struct placed_frame *placed = &job->placed[index];
    const struct placed_frame before = *placed;
    size_t deferrals = module_set_deferral_count(modules);
    step(job, index);
    while (placed->file && placed->file->pass == job->symbolizer->passes.number &&
           module_must_retry(placed->file->module)) {
        *placed = before;
        step(job, index);
    }
    if (cannot_wait || module_set_deferral_count(modules) == deferrals)
        return true;
    *placed = before;
    return false;
}

/* Applies a step to each pending frame, in as many passes as their modules need. Returns true if
 * any is still pending. */
static bool run_round(struct frame_job *job, const struct report_batch *batch, frame_step *step)
{
    bool has_pending = false;
    bool *is_done = memory_zeroed(batch->frame_count, sizeof *is_done);
    for (bool is_first_of_pass = false, has_waiting = true; has_waiting; is_first_of_pass = true) {
        if (is_first_of_pass)
            passes_begin(job->symbolizer);
        has_waiting = false;
        for (job->current = job->reports; job->current < job->reports + batch->report_count;
             job->current++) {
            const struct report *report = job->current->report;
            for (size_t i = report->first_frame; i < report->first_frame + report->frame_count;
                 i++) {
                if (job->frames[i].starts_trace)
                    job->trace_start = i;
                if (is_done[i] || job->placed[i].state != PLACE_PENDING)
                    continue;
                is_done[i] = try_step(job, i, step, is_first_of_pass);
                has_waiting |= !is_done[i];
                has_pending |= job->placed[i].state == PLACE_PENDING;
                is_first_of_pass = false;
            }
        }
    }
    free(is_done);
    return has_pending;
}

static void begin_reports(struct frame_job *job, const struct report_batch *batch)
{
    job->reports = arena_alloc(&job->arena, batch->report_count, sizeof *job->reports);
    for (size_t i = 0; i < batch->report_count; i++) {
        struct report_work *work = &job->reports[i];
        work->report = &batch->reports[i];
        const struct log_frame *frame = job->frames + work->report->first_frame;
        for (const struct log_frame *end = frame + work->report->frame_count; frame < end;
             frame++) {
            work->needs_loads |= frame->address != 0 && (frame->offset_kind == OFFSET_NONE ||
                                                         frame->role != FRAME_ADJUSTED);
            work->has_kernel_symbols |= frame_is_in_kernel(frame) && frame->symbol_size != 0;
            work->has_kernel_release |= frame->kernel_release != NULL;
        }
    }
}

static void make_request(void *context, size_t index, struct request *request)
{
    struct frame_job *job = context;
    const struct placed_frame *placed = &job->placed[job->shown.items[index]];
    struct frame_position position = placed->steps_back ? placed->call : placed->exact;
    *request = (struct request){.section = NO_SECTION, .is_frame = true};
    if (placed->problem) {
        request_refuse(job->symbolizer, request, placed->problem);
    } else if ((request->module = frame_file_module(job, placed->file))) {
        request->section = position.section;
        request->offset = position.offset;
        request->is_by_address = placed->is_by_address;
        request->is_variable = placed->is_variable;
    } else {
        REFUSE(job->symbolizer, request, PROBLEM_OVERWRITTEN, .subject = placed->file->path);
    }
}

struct delivery {
    const struct frame_job *job;
    const struct client *client;
};

static void deliver(void *context, size_t index, const struct result *result)
{
    const struct delivery *delivery = context;
    delivery->client->receive(delivery->client->context, delivery->job->shown.items[index], result);
}

bool frames_run(struct symbolizer *symbolizer, const struct report_batch *batch,
                const struct client *client, struct error *error)
{
    static frame_step *const rounds[] = {frame_place_by_name, frame_place_by_address,
                                         frame_guess_load, frame_place_or_refuse};
    VEC_RESERVE(&symbolizer->placed, batch->frame_count);
    struct frame_job job = {
        symbolizer, batch->frames,
        .placed = memset(symbolizer->placed.items, 0, batch->frame_count * sizeof *job.placed)};
    begin_reports(&job, batch);
    for (size_t i = 0; i < COUNT_OF(rounds) && run_round(&job, batch, rounds[i]); i++)
        continue;
    frames_judge(&job, batch->report_count);

    for (size_t i = 0; i < batch->frame_count; i++) {
        struct log_frame *frame = &job.frames[i];
        if (frame->is_answered)
            continue;
        frame->is_answered = true;
        frame->was_refused = job.placed[i].problem != NULL;
        if (job.placed[i].is_shown)
            VEC_PUSH(&job.shown) = (uint32_t)i;
    }
    struct client own = {.receive = deliver,
                         .context = &(struct delivery){&job, client},
                         .may_ask_again = client->may_ask_again};
    bool succeeded = passes_run(symbolizer, job.shown.count,
                                (struct request_maker){make_request, &job}, &own, error);

    process_close(job.map_process);
    table_free(&job.files);
    arena_free(&job.arena);
    VEC_FREE(&job.shown);
    return succeeded;
}

const struct problem *check_frame_answer(const struct request *request, const struct answer *answer,
                                         struct arena *arena)
{
    const struct section *section = answer->position.section;
    if (section &&
        (request->is_variable || (!answer->variable.is_variable &&
                                  (section->is_code || frames_have_line(&answer->frames)))))
        return NULL;
    return problem_copy(
        PROBLEM(section ? PROBLEM_FRAME_NOT_IN_CODE : PROBLEM_FRAME_OUTSIDE_SECTIONS,
                .subject = request->module->path),
        arena);
}
