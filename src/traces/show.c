/* Rule 5. Text that may not be a frame is shown only if it lies in the code of a file that passed
 * rule 2. Of several valid readings, the likeliest comes first. */
#include "base/answer.h"
#include "base/build_ids.h"
#include "base/problem.h"
#include "base/report.h"
#include "traces/files.h"
#include "traces/job.h"
#include "traces/rules.h"

#include <stdbool.h>

/* Returns why the site cannot answer, or NULL. A substitute for a missing file needs a matching
 * symbol or several calls. */
static const struct problem *objection_to(const struct judged_frame *judged,
                                          const struct site *site)
{
    const struct check *check = site->check;
    if (judged->problem && (site->problem || check->rejection ||
                            !(check->has_symbol || check->call_count >= FEWEST_CONFIRMING_CALLS)))
        return judged->problem;
    return site->problem ? site->problem : check->rejection;
}

static bool is_likelier(const struct site *a, const struct site *b)
{
    if ((a->landing == LANDS_OUTSIDE_CODE) != (b->landing == LANDS_OUTSIDE_CODE))
        return b->landing == LANDS_OUTSIDE_CODE;
    if (a->build->better != b->build->better)
        return a->build->better < b->build->better;
    return a->check->load->fact_count > b->check->load->fact_count;
}

static bool is_frame_at(const struct log_frame *frame, const struct site *site)
{
    const struct check *check = site->check;
    if (frame->role == FRAME_STACK_WORD)
        return site->follows_call == CALL_PRESENT;
    if (frame->role == FRAME_LINK && site->follows_call == CALL_ABSENT)
        return false;
    if (frame->certainty == FRAME_POSSIBLE)
        return site->landing != LANDS_OUTSIDE_CODE && check_has_proof(check) &&
               (check->frame_count > 1 || (check->has_symbol && frame->address != 0));
    return frame->certainty == FRAME_CERTAIN ||
           (frame->certainty == FRAME_LIKELY && site->landing != LANDS_OUTSIDE_CODE);
}

/* True if a FRAME_LIKELY frame has matched a file, even a wrong build, which confirms it as a
 * frame. */
static bool has_led_to_file(const struct judged_frame *judged)
{
    const struct site *site = judged->sites;
    if (!judged->problem)
        return site && (site->problem || site->landing != LANDS_OUTSIDE_CODE);
    enum problem_code code = judged->problem->code;
    return code == PROBLEM_WRONG_BUILD_ID || code == PROBLEM_MAPPING_MISFITS ||
           code == PROBLEM_MAPPED_FILE_GONE || code == PROBLEM_TOO_MANY_BUILDS;
}

static void show_problem(const struct job *job, size_t index, reading_vec *readings)
{
    const struct log_frame *frame = &job->frames[index];
    const struct judged_frame *judged = &job->judged[index];
    const struct problem *problem =
        judged->sites ? objection_to(judged, judged->sites) : judged->problem;
    if (problem && frame->role != FRAME_STACK_WORD &&
        (frame->certainty == FRAME_CERTAIN ||
         (frame->certainty == FRAME_LIKELY && has_led_to_file(judged))))
        VEC_PUSH(readings) = (struct reading){(uint32_t)index, .problem = problem};
}

/* Says why a file that passed may still be another build. */
static const struct problem *doubt_about_file(struct job *job, const struct site *site)
{
    static const struct problem too_many_ids = {PROBLEM_LIST_TOO_LONG,
                                                .limit = BUILD_ID_NAME_LIMIT};
    struct trace_file *file = site->build->file;
    if (site->check->matches_build_id)
        return NULL;
    if (!file_is_newer_than_log(job, file))
        return job->batch->build_ids->is_cut ? &too_many_ids : NULL;
    if (!file->newer_than_log)
        file->newer_than_log =
            problem_copy(PROBLEM(PROBLEM_NEWER_THAN_LOG, .subject = file->path), &job->arena);
    return file->newer_than_log;
}

static void show_site(struct job *job, size_t index, const struct site *site,
                      const struct site *best, reading_vec *readings)
{
    static const struct problem crash_site = {.code = PROBLEM_FRAME_MAY_BE_CRASH_SITE},
                                namesakes = {.code = PROBLEM_FRAME_AMBIGUOUS};
    struct trace_file *file = site->build->file;
    const struct problem *doubt = &namesakes;
    if (site == best)
        doubt = doubt_about_file(job, site);
    else if (file != best->build->file)
        doubt = problem_copy(PROBLEM(PROBLEM_TWO_BUILDS_FIT, .subject = best->build->file->path,
                                     .other = file->path),
                             &job->arena);
    enum step step = choose_step(job, index, site);
    bool is_back = step == STEP_BACK || step == STEP_BACK_OR_NONE;
    struct reading reading = {(uint32_t)index,
                              site != best,
                              site->is_by_address,
                              site->is_variable,
                              .doubt = doubt,
                              .file = file,
                              .position = is_back ? site->call : site->exact};
    VEC_PUSH(readings) = reading;
    if (step == STEP_NONE || step == STEP_BACK)
        return;
    reading.is_alternative = true;
    reading.doubt = &crash_site;
    reading.position = is_back ? site->exact : site->call;
    VEC_PUSH(readings) = reading;
}

const struct site *show_frame(struct job *job, size_t index, reading_vec *readings)
{
    const struct log_frame *frame = &job->frames[index];
    const struct judged_frame *judged = &job->judged[index];
    const struct site *best = NULL;
    for (const struct site *site = judged->sites; site; site = site->next)
        if (!objection_to(judged, site) && (!best || is_likelier(site, best)))
            best = site;
    if (!best)
        show_problem(job, index, readings);
    if (!best || !is_frame_at(frame, best))
        return NULL;
    show_site(job, index, best, best, readings);
    for (const struct site *site = judged->sites; site; site = site->next)
        if (site != best && !objection_to(judged, site) &&
            site->build->better == best->build->better && is_frame_at(frame, site))
            show_site(job, index, site, best, readings);
    return best;
}
