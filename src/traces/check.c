/* Rule 2. Every fact about a file counts, and one contradiction rejects the file for that trace. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/report.h"
#include "machine/machine.h"
#include "modules/code.h"
#include "modules/module.h"
#include "traces/files.h"
#include "traces/job.h"
#include "traces/rules.h"

#include <string.h>

enum {
    LOADS_COMPARED = 16,
    SAMPLES_CHECKED = 256,
    GREATEST_SHIFT = 1 << 20, /* of a symbol between two builds, beyond the size of their code */
};

typedef VEC(struct check *) check_vec;

static struct load *find_load(struct job *job, const struct site *site)
{
    struct trace_file *file = site->build->file;
    uint64_t distance = file->code_end - file->code_start + GREATEST_SHIFT;
    struct load *load = file->loads;
    for (int i = 0; i < LOADS_COMPARED && load && load->report == job->report;
         i++, load = load->earlier)
        if (!load->has_bias || !site->has_bias ||
            addresses_are_within(site->bias, load->bias, distance))
            return load;
    load = ARENA_NEW(&job->arena, struct load);
    *load = (struct load){job->report, .earlier = file->loads};
    return file->loads = load;
}

static void reject(struct job *job, struct check *check, struct problem problem)
{
    problem.subject = check->file->path;
    if (!check->rejection)
        check->rejection = problem_copy(&problem, &job->arena);
}

/* Checks the log's kernel release, PE time stamp and machine against the file. */
static void check_identity(struct job *job, const struct log_frame *frame, const struct site *site)
{
    struct trace_file *file = site->build->file;
    struct module *module = frame->kernel_release ? trace_file_module(&job->files, file) : NULL;
    const char *release = module ? module_kernel_release(module) : NULL;
    if (release && strcmp(release, frame->kernel_release) != 0)
        reject(job, site->check,
               (struct problem){PROBLEM_FRAME_OTHER_RELEASE, .other = release,
                                .detail = frame->kernel_release});
    if (frame->link_time && file->link_time && frame->link_time != file->link_time)
        reject(job, site->check, (struct problem){.code = PROBLEM_FRAME_OTHER_LINK_TIME});
    if (frame->machine && file->machine->name && strcmp(frame->machine, file->machine->name) != 0)
        reject(job, site->check,
               (struct problem){PROBLEM_FRAME_OTHER_MACHINE, .other = frame->machine});
}

/* True if the entry is valid even though no call precedes it. */
static bool needs_no_call(const struct job *job, size_t index, const struct site *site)
{
    const struct judged_frame *judged = &job->judged[index];
    /* A coroutine's stack ends at the start of a function, and a failed unwind ends anywhere. */
    bool is_last = index + 1 == judged->stack->frames.end;
    return judged->stack_position == POSITION_EXACT || judged->repeats_crash_site ||
           (is_last && site->landing != LANDS_IN_CODE);
}

static bool take_as_crash_site(const struct judged_frame *judged, struct check *check)
{
    if (judged->stack_position == POSITION_CALLER)
        return false;
    if (check->stack != judged->stack)
        check->crash_site_count = 0;
    check->stack = judged->stack;
    return ++check->crash_site_count <= judged->stack->spare_crash_sites ||
           judged->stack_position == POSITION_AFTER_GUESS;
}

/* True if the site is in the middle of an instruction, where no signal can interrupt. */
static bool splits_instruction(struct job *job, const struct site *site)
{
    struct trace_file *file = site->build->file;
    struct module *module = trace_file_module(&job->files, file);
    if (!module || site->exact.section == NO_SECTION)
        return false;
    uint64_t address =
        module_layout(module)->sections[site->exact.section].address + site->exact.offset;
    struct function_place function = code_find_function(module, address);
    return function.offset < function.size && (module = trace_file_code(&job->files, file, NULL)) &&
           code_splits_instruction(module, address - function.offset, function.offset);
}

/* A sampled address must start an instruction too. A profiler takes its symbols from the build that
 * ran, so a matching symbol makes this check unnecessary, unless the file is newer than the log. */
static void check_sampled_address(struct job *job, const struct log_frame *frame,
                                  const struct site *site)
{
    struct check *check = site->check;
    if (!frame_is_in_kernel(frame) && !check->rejection && check->frame_count < SAMPLES_CHECKED &&
        (site->fit != FIT_SYMBOL || file_is_newer_than_log(job, check->file)) &&
        splits_instruction(job, site))
        reject(job, check, (struct problem){.code = PROBLEM_FRAME_SPLITS_INSTRUCTION});
}

/* The kernel loads each section of a module whole, so its frames agree on where it starts. */
static void check_section_start(struct job *job, size_t index, const struct site *site)
{
    const struct log_frame *frame = &job->frames[index];
    struct check *check = site->check;
    if (frame->owner != OWNER_KERNEL_MODULE || frame->address == 0 || site->problem ||
        job->judged[index].sites->next)
        return;
    uint64_t start = frame->address - site->exact.offset;
    if (check->has_section_start && check->section == site->exact.section &&
        (start - check->section_start) % SMALLEST_PAGE_SIZE != 0)
        reject(job, check, (struct problem){PROBLEM_FRAME_SYMBOL_MOVED, .other = frame->symbol});
    check->has_section_start = true;
    check->section = site->exact.section;
    check->section_start = start;
}

/* Checks that a stack entry belongs to a call. Registers, raw stack words and entries marked as
 * unreliable, such as Linux's "?", prove nothing. */
static void check_call(struct job *job, size_t index, const struct site *site)
{
    const struct log_frame *frame = &job->frames[index];
    const struct judged_frame *judged = &job->judged[index];
    struct check *check = site->check;
    if (frame->role != FRAME_RETURN && frame->role != FRAME_EITHER &&
        frame->role != FRAME_EXACT_ENTRY)
        return;
    if (site_call(judged, site) == CALL_PRESENT || site->landing == LANDS_AT_TRAMPOLINE) {
        check->call_count++;
        check->load->fact_count++;
    }
    if (frame->role == FRAME_EXACT_ENTRY && frame->producer->is_profiler)
        check_sampled_address(job, frame, site);
    if (site_call(judged, site) != CALL_ABSENT || frame->role != FRAME_RETURN)
        return;
    if (judged->stack_position == POSITION_EXACT && !judged->is_stepped_back &&
        frame->link == FRAME_FOLLOWS && judged[-1].signal == SIGNAL_IDENTIFIED &&
        splits_instruction(job, site))
        reject(job, check, (struct problem){.code = PROBLEM_FRAME_SPLITS_INSTRUCTION});
    if (needs_no_call(job, index, site) || take_as_crash_site(judged, check))
        return;
    if (frame->producer->calls == CALLS_ALL)
        reject(job, check, (struct problem){.code = PROBLEM_FRAME_FOLLOWS_NO_CALL});
    check->miss_count += frame->producer->calls == CALLS_MOST;
}

static void check_site(struct job *job, size_t index, struct site *site, size_t trace_start,
                       check_vec *checks)
{
    const struct log_frame *frame = &job->frames[index];
    struct load *load = find_load(job, site);
    if (site->has_bias && !load->has_bias) {
        load->has_bias = true;
        load->bias = site->bias;
    }
    if (!load->latest || load->latest->trace_start != trace_start) {
        struct check fresh = {load, site->build->file, .trace_start = trace_start};
        VEC_PUSH(checks) = load->latest = arena_copy(&job->arena, &fresh, 1, sizeof fresh);
    }
    struct check *check = site->check = load->latest;
    check->frame_count += site->landing != LANDS_OUTSIDE_CODE;
    check->matches_build_id |= site->build->matches_build_id;
    check->has_own_id |=
        site->build->matches_build_id && (frame->build_id || job->report->has_own_ids ||
                                          report_own_map(job->report) || job->options.process);
    check->has_symbol |= site->fit == FIT_SYMBOL;
    load->fact_count +=
        site->fit == FIT_SYMBOL || site->fit == FIT_LOOSE || site->build->matches_build_id;
    check_identity(job, frame, site);
    check_section_start(job, index, site);
    if (site->fit == FIT_NONE && frame->role != FRAME_STALE)
        reject(job, check, (struct problem){.code = PROBLEM_FRAME_BESIDE_MISFIT});
    else
        check_call(job, index, site);
}

/* A matching build ID in or next to the report overrides any rejection. An ID from elsewhere in the
 * log may be another process's. */
static void close_check(struct job *job, struct check *check)
{
    if (check->miss_count > check->call_count + 1 && !check->has_symbol)
        reject(job, check, (struct problem){.code = PROBLEM_FRAME_FOLLOWS_NO_CALL});
    if (check->has_own_id)
        check->rejection = NULL;
    if (!check->load->contradiction)
        check->load->contradiction = check->rejection;
}

/* A trace with no evidence of its own inherits a rejection from the report's other traces. A trace
 * that fits the file does not, as it may be from a later run. */
static void apply_other_traces(struct job *job, struct check *check)
{
    if (!check->rejection && !check_has_proof(check))
        check->rejection = check->load->contradiction;
    if (check->file->is_system_library && check->load->fact_count == 0)
        reject(job, check, (struct problem){.code = PROBLEM_FRAME_UNCONFIRMED});
}

void check_files(struct job *job)
{
    check_vec checks = {0};
    for (struct frame_range trace = {0}; next_part(job, FRAME_STARTS_TRACE, &trace);)
        for (size_t i = trace.first; i < trace.end; i++)
            for (struct site *site = job->judged[i].sites; site; site = site->next)
                check_site(job, i, site, trace.first, &checks);
    for (size_t i = 0; i < checks.count; i++)
        close_check(job, checks.items[i]);
    for (size_t i = 0; i < checks.count; i++) {
        apply_other_traces(job, checks.items[i]);
        job->doubts_stated_ids |= checks.items[i]->matches_build_id && checks.items[i]->rejection;
    }
    VEC_FREE(&checks);
}
