/* Judges each trace as a whole: which of its files are other builds, which frames are crash sites
 * and which follow calls, and which of the doubtful ones are frames at all. It opens no file. */
#include "base/answer.h"
#include "base/c_string.h"
#include "base/problem.h"
#include "base/report.h"
#include "base/vec.h"
#include "symbolizer/frames.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum {
    TRAMPOLINE_ALIGNMENT = 16, /* in glibc on x86 */
    HANDLER_DEPTH = 6,         /* in frames */
    LIBRARY_SIZE = 1 << 20,    /* Addresses this close count as being in one unknown file. */
    LONGEST_STEP_BACK = 4,
};

/* The frames of one trace that are in one load of one file. They stand or fall together. */
struct group {
    const struct frame_file *file;
    size_t trace_start;
    bool has_bias;
    uint64_t bias;
    size_t previous; /* one more than the index of this load's last group in the report, or 0 */

    size_t frame_count, call_count, stale_count;
    bool has_fitting_symbol, has_fitting_id;
    const struct problem *disproof;
};

struct judge {
    struct frame_job *job;
    const struct log_frame *frames;
    struct placed_frame *placed;
    VEC(struct group) groups;
    size_t first_group; /* of the report */
    /* A program counter that a stack has yet to repeat, or NULL. */
    const struct placed_frame *fault;
};

struct stack {
    size_t first, end;
};

static bool is_same_load(const struct group *group, const struct placed_frame *placed)
{
    uint64_t size = group->file->code_end - group->file->code_start + LIBRARY_SIZE;
    return !group->has_bias || !placed->has_bias || are_within(placed->bias, group->bias, size);
}

static void join_group(struct judge *judge, struct placed_frame *placed, size_t trace_start)
{
    size_t latest = placed->file->latest_group;
    struct group *group = latest > judge->first_group ? &judge->groups.items[latest - 1] : NULL;
    bool is_same = group && is_same_load(group, placed);
    if (!is_same || group->trace_start != trace_start) {
        VEC_PUSH(&judge->groups) =
            (struct group){placed->file, trace_start, .previous = is_same ? latest : 0};
        placed->file->latest_group = judge->groups.count;
        group = &VEC_LAST(&judge->groups);
    }
    if (placed->has_bias && !group->has_bias) {
        group->has_bias = true;
        group->bias = placed->bias;
    }
    placed->group = placed->file->latest_group - 1;
    group->frame_count += placed->is_in_code;
    group->has_fitting_symbol |= placed->symbol_fits;
    group->has_fitting_id |= placed->build_id_fits;
}

static bool has_group(const struct placed_frame *placed)
{
    return placed->state == PLACE_FOUND || placed->disproves_file;
}

static struct group *group_of(const struct judge *judge, size_t index)
{
    return &judge->groups.items[judge->placed[index].group];
}

/* Marks the frame's group as another build's. A frame that an earlier run accepted does not count,
 * as the file may have been rebuilt since. */
static void disprove(const struct judge *judge, size_t index)
{
    struct group *group = group_of(judge, index);
    const struct log_frame *frame = &judge->frames[index];
    const struct placed_frame *placed = &judge->placed[index];
    if (group->disproof || group->has_fitting_id || (frame->is_answered && !frame->was_refused))
        return;
    enum problem_code code =
        placed->disproves_file ? PROBLEM_FRAME_BESIDE_MISFIT : PROBLEM_FRAME_FOLLOWS_NO_CALL;
    group->disproof = problem_copy(PROBLEM(code, .subject = group->file->path), &judge->job->arena);
}

static const char *path_of(const struct judge *judge, size_t index)
{
    const struct placed_frame *placed = &judge->placed[index];
    if (judge->frames[index].file)
        return judge->frames[index].file;
    return placed->mapped_path ? placed->mapped_path : placed->file ? placed->file->path : NULL;
}

static bool share_file(const struct judge *judge, size_t first, size_t second)
{
    const char *a = path_of(judge, first), *b = path_of(judge, second);
    if (a || b)
        return a && b && strcmp(a, b) == 0;
    return are_within(judge->frames[first].address, judge->frames[second].address, LIBRARY_SIZE);
}

/* True for a frame whose neighbours are in other files. */
static bool stands_alone(const struct judge *judge, struct stack stack, size_t index)
{
    return index + 1 < stack.end && !judge->frames[index + 1].follows_gap &&
           !share_file(judge, index, index + 1) &&
           (index == stack.first ||
            (!judge->frames[index].follows_gap && !share_file(judge, index - 1, index)));
}

/* A signal trampoline can be recognised even without the C library that ran: its neighbours are in
 * other files, and it is aligned as few return addresses are. */
static bool seems_trampoline(const struct judge *judge, struct stack stack, size_t index)
{
    const struct log_frame *frame = &judge->frames[index];
    const struct placed_frame *placed = &judge->placed[index];
    if (placed->is_trampoline)
        return true;
    if (frame->symbol && !frame_is_in_kernel(frame) &&
        (starts_with(frame->symbol, "__restore") || strstr(frame->symbol, "sigtramp")))
        return true;
    uint64_t address =
        (frame->address ? frame->address : frame->offset) + placed->is_in_adjusted_stack;
    if (!frame_is_stack_entry(frame) || address == 0 || address % TRAMPOLINE_ALIGNMENT != 0 ||
        (index > stack.first && placed[-1].seems_trampoline))
        return false;
    const char *path = path_of(judge, index);
    return (path ? names_c_library(path) : index - stack.first < HANDLER_DEPTH) &&
           stands_alone(judge, stack, index);
}

/* True if the stack's entries have been stepped back already. The producer's custom holds unless
 * most of the calls say otherwise. A crash site has no say, as it may well follow a call. */
static bool is_adjusted(const struct judge *judge, struct stack stack)
{
    bool by_custom = false;
    size_t known = 0, after_calls = 0, in_calls = 0;
    for (size_t i = stack.first; i < stack.end; i++)
        by_custom |= judge->frames[i].role == FRAME_ADJUSTED;
    for (size_t i = stack.first + by_custom; i < stack.end; i++) {
        const struct placed_frame *placed = &judge->placed[i];
        known += placed->is_in_call != CALL_UNKNOWN;
        after_calls += placed->is_in_call != CALL_UNKNOWN && placed->follows_call == CALL_PRESENT;
        in_calls += placed->is_in_call == CALL_PRESENT;
    }
    if (by_custom && judge->frames[stack.first].may_be_made_up)
        return after_calls <= in_calls || after_calls < known;
    if (by_custom)
        return after_calls <= in_calls || 2 * after_calls <= known;
    return in_calls > after_calls && 2 * in_calls >= known;
}

static bool is_at(const struct placed_frame *placed, const struct placed_frame *other,
                  uint64_t slack)
{
    return placed->file == other->file && placed->state == PLACE_FOUND &&
           other->state == PLACE_FOUND && placed->exact.section == other->exact.section &&
           other->exact.offset - placed->exact.offset <= slack;
}

static bool is_exact(const struct log_frame *frame, const struct placed_frame *placed)
{
    return frame->role == FRAME_EXACT ||
           (frame->role == FRAME_WARNING && placed->file && placed->file->warns_by_trap);
}

/* Many reports state the program counter, and then list it among the return addresses. */
static void follow_fault(struct judge *judge, size_t index)
{
    const struct log_frame *frame = &judge->frames[index];
    struct placed_frame *placed = &judge->placed[index];
    if (is_exact(frame, placed) && !frame->is_numbered) {
        judge->fault = placed;
    } else if ((frame_is_stack_entry(frame) || frame->role == FRAME_EITHER) && judge->fault &&
               is_at(placed, judge->fault, placed->is_in_adjusted_stack ? LONGEST_STEP_BACK : 0)) {
        placed->repeats_fault = true;
        placed->exact = judge->fault->exact;
        if (frame_is_stack_entry(frame) && !(frame->may_be_stale && frame->symbol_size != 0))
            judge->fault = NULL;
    }
}

/* True if an entry that belongs to no call may be where a signal struck. */
static bool may_be_crash_site(const struct judge *judge, struct stack stack, size_t index,
                              bool has_crash_site)
{
    const struct placed_frame *placed = &judge->placed[index];
    if (index == stack.first || placed->repeats_fault || placed[-1].seems_trampoline ||
        is_at(placed, placed - 1, 0))
        return true;
    bool follows_unknown = placed[-1].state != PLACE_FOUND || placed[-1].problem;
    return (judge->frames[index].follows_gap && !has_crash_site) ||
           (follows_unknown && (!has_crash_site || stands_alone(judge, stack, index - 1)));
}

static void weigh_missing_call(const struct judge *judge, struct stack stack, size_t index)
{
    const struct log_frame *frame = &judge->frames[index];
    const struct placed_frame *placed = &judge->placed[index];
    /* A coroutine's stack ends in the start of a function. */
    if ((placed->starts_function && index + 1 == stack.end) || frame->may_be_made_up)
        return;
    if (frame->may_be_stale || frame->address > INT64_MAX || frame_is_in_kernel(frame)) {
        struct group *group = group_of(judge, index);
        if (++group->stale_count > group->call_count + 1)
            disprove(judge, index);
    } else if (placed->is_in_code || !placed->is_in_adjusted_stack) {
        disprove(judge, index);
    }
}

static enum call_evidence evidence_of(const struct placed_frame *placed)
{
    return placed->is_in_adjusted_stack ? placed->is_in_call : placed->follows_call;
}

static void weigh_stack(struct judge *judge, struct stack stack)
{
    bool adjusted = is_adjusted(judge, stack), has_crash_site = false;
    for (size_t i = stack.first; i < stack.end; i++) {
        struct placed_frame *placed = &judge->placed[i];
        placed->is_in_adjusted_stack = adjusted && frame_is_stack_entry(&judge->frames[i]);
        placed->seems_trampoline = seems_trampoline(judge, stack, i);
        follow_fault(judge, i);
        if (frame_is_stack_entry(&judge->frames[i]) && evidence_of(placed) == CALL_PRESENT)
            group_of(judge, i)->call_count++;
    }
    for (size_t i = stack.first; i < stack.end; i++) {
        const struct log_frame *frame = &judge->frames[i];
        const struct placed_frame *placed = &judge->placed[i];
        has_crash_site |= frame->role == FRAME_EXACT;
        if (placed->disproves_file || (frame->role == FRAME_LINK && placed->is_inside_function))
            disprove(judge, i);
        if (!frame_is_stack_entry(frame) || evidence_of(placed) != CALL_ABSENT ||
            placed->is_trampoline)
            continue;
        /* If the log shows a trampoline where this file has none, the file is another build. */
        bool is_false_trampoline =
            placed->seems_trampoline &&
            evidence_of(&judge->placed[MIN(i + 1, stack.end - 1)]) == CALL_ABSENT;
        if (!is_false_trampoline && may_be_crash_site(judge, stack, i, has_crash_site))
            has_crash_site = true;
        else
            weigh_missing_call(judge, stack, i);
    }
}

static bool is_confirmed(const struct group *group)
{
    return !group->disproof &&
           (group->call_count > 0 || group->has_fitting_symbol || group->has_fitting_id);
}

static void pass_disproof(const struct group *from, struct group *to)
{
    if (!to->disproof && !is_confirmed(to))
        to->disproof = from->disproof;
}

/* A trace with no evidence of its own goes by its neighbours. One that fits is left alone, as it
 * may be from a later run. */
static void spread_disproofs(struct judge *judge)
{
    struct group *groups = judge->groups.items;
    for (size_t i = judge->first_group; i < judge->groups.count; i++)
        if (groups[i].previous)
            pass_disproof(&groups[groups[i].previous - 1], &groups[i]);
    for (size_t i = judge->groups.count; i-- > judge->first_group;)
        if (groups[i].previous)
            pass_disproof(&groups[i], &groups[groups[i].previous - 1]);
}

static bool follows_trampoline(const struct judge *judge, size_t index)
{
    const struct placed_frame *before = &judge->placed[index - 1];
    return before->is_trampoline ||
           (before->seems_trampoline && (evidence_of(before) != CALL_PRESENT || before->problem));
}

static bool entry_steps_back(const struct judge *judge, struct stack stack, size_t index,
                             bool is_first_of_report)
{
    const struct placed_frame *placed = &judge->placed[index];
    if (placed->is_in_adjusted_stack || placed->repeats_fault || placed->is_trampoline ||
        (!is_first_of_report && follows_trampoline(judge, index)))
        return false;
    if (placed->follows_call != CALL_UNKNOWN)
        return placed->follows_call == CALL_PRESENT;
    /* The code is not at hand. If DWARF lists the calls of other frames and none here, then a frame
     * that could be the crash site is taken for it. */
    bool follows_unknown = index > stack.first && placed[-1].state != PLACE_FOUND &&
                           stands_alone(judge, stack, index - 1);
    return group_of(judge, index)->call_count == 0 || !(index == stack.first || follows_unknown);
}

static bool steps_back(const struct judge *judge, struct stack stack, size_t index,
                       bool is_first_of_report)
{
    const struct log_frame *frame = &judge->frames[index];
    const struct placed_frame *placed = &judge->placed[index];
    if (frame_is_stack_entry(frame))
        return entry_steps_back(judge, stack, index, is_first_of_report);
    if (frame->role == FRAME_EITHER)
        return !placed->repeats_fault && placed->follows_call == CALL_PRESENT;
    return !is_exact(frame, placed) && frame->role != FRAME_VARIABLE;
}

static bool shows_other_build(const struct placed_frame *placed)
{
    enum problem_code code = placed->problem->code;
    return placed->disproves_file || code == PROBLEM_WRONG_BUILD_ID ||
           code == PROBLEM_MAPPING_MISFITS || code == PROBLEM_TWO_BUILDS;
}

/* Sets or clears the problem of a frame that was found. Returns whether the frame is shown. */
static bool judge_found(const struct judge *judge, size_t index)
{
    const struct log_frame *frame = &judge->frames[index];
    struct placed_frame *placed = &judge->placed[index];
    const struct group *group = group_of(judge, index);
    if (placed->problem) {
        if (group->disproof ||
            !(group->has_fitting_symbol || group->call_count >= FEWEST_CONFIRMING_CALLS))
            return frame->certainty == FRAME_CERTAIN;
        placed->problem = NULL;
    }
    placed->problem = group->disproof;
    if (frame->role == FRAME_STACK_WORD)
        return placed->follows_call == CALL_PRESENT && !group->disproof;
    if (frame->role == FRAME_LINK && placed->follows_call == CALL_ABSENT && !group->disproof)
        return false;
    if (frame->certainty == FRAME_POSSIBLE)
        return placed->is_in_code && is_confirmed(group) &&
               (group->frame_count > 1 || group->has_fitting_symbol);
    return frame->certainty == FRAME_CERTAIN ||
           (frame->certainty == FRAME_LIKELY && placed->is_in_code);
}

static bool judge_frame(const struct judge *judge, size_t index)
{
    const struct log_frame *frame = &judge->frames[index];
    const struct placed_frame *placed = &judge->placed[index];
    if (placed->state == PLACE_FOUND)
        return judge_found(judge, index);
    return placed->problem && frame->role != FRAME_STACK_WORD &&
           (frame->certainty == FRAME_CERTAIN ||
            (frame->certainty == FRAME_LIKELY &&
             (shows_other_build(placed) || placed->problem->code == PROBLEM_FRAME_AMBIGUOUS)));
}

static size_t end_of(const struct judge *judge, size_t first, size_t limit, bool of_trace)
{
    size_t end = first + 1;
    while (end < limit &&
           !(of_trace ? judge->frames[end].starts_trace : judge->frames[end].starts_stack))
        end++;
    return end;
}

static void weigh_trace(struct judge *judge, size_t first, size_t end)
{
    struct stack stack = {.end = first};
    bool has_entries = false;
    for (size_t i = first; i < end; i++) {
        has_entries |= frame_is_stack_entry(&judge->frames[i]);
        if (has_group(&judge->placed[i]))
            join_group(judge, &judge->placed[i], first);
    }
    while ((stack.first = stack.end) < end) {
        stack.end = end_of(judge, stack.first, end, false);
        weigh_stack(judge, stack);
    }
    if (has_entries)
        judge->fault = NULL;
}

static void judge_report(struct judge *judge, const struct report *report)
{
    size_t first = report->first_frame, end = first + report->frame_count;
    judge->first_group = judge->groups.count;
    judge->fault = NULL;
    for (size_t start = first, next; start < end; start = next) {
        next = end_of(judge, start, end, true);
        weigh_trace(judge, start, next);
    }
    spread_disproofs(judge);
    for (struct stack stack = {.end = first}; (stack.first = stack.end) < end;) {
        stack.end = end_of(judge, stack.first, end, false);
        for (size_t i = stack.first; i < stack.end; i++) {
            judge->placed[i].is_shown = judge_frame(judge, i);
            judge->placed[i].steps_back =
                judge->placed[i].state == PLACE_FOUND && steps_back(judge, stack, i, i == first);
        }
    }
}

void frames_judge(struct frame_job *job, size_t report_count)
{
    struct judge judge = {job, job->frames, .placed = job->placed};
    for (size_t i = 0; i < report_count; i++)
        judge_report(&judge, job->reports[i].report);
    VEC_FREE(&judge.groups);
}
