/* Rules 3 and 4: whether a frame means its own address, or the call before it. */
#include "base/answer.h"
#include "base/report.h"
#include "machine/machine.h"
#include "traces/job.h"
#include "traces/rules.h"

#include <stdbool.h>

/* Rule 4. Debug information lists most call sites of optimised code, and none of unoptimised code.
 * So if it lists calls for other entries, an entry without one is likely the crash site. */
static enum step step_without_code(const struct job *job, size_t index, const struct site *site)
{
    const struct log_frame *frame = &job->frames[index];
    const struct judged_frame *judged = &job->judged[index];
    bool lacks_listed_call = site->check->call_count > 0, is_either = frame->role == FRAME_EITHER;
    if (frame->producer->calls != CALLS_ALL)
        return STEP_BACK;
    if (judged->stack_position == POSITION_AFTER_GUESS)
        return lacks_listed_call ? STEP_NONE : STEP_NONE_OR_BACK;
    if (judged->repeats_crash_site && (judged->stack_position == POSITION_FIRST || is_either))
        return STEP_NONE;
    if (judged->stack->shows_crash_site)
        return STEP_BACK;
    if (judged->stack_position == POSITION_FIRST && lacks_listed_call)
        return STEP_NONE;
    if (judged->stack_position == POSITION_FIRST)
        return frame->is_under_fault || is_either ? STEP_NONE_OR_BACK : STEP_BACK_OR_NONE;
    return is_either || (judged->stack_position == POSITION_AFTER_UNKNOWN && lacks_listed_call)
               ? STEP_BACK_OR_NONE
               : STEP_BACK;
}

/* Linux's tracer can patch a call into the start of any function. A stack's first entry is there
 * because of a probe, and is exact. */
static bool may_return_from_tracer(const struct job *job, size_t index, const struct site *site)
{
    const struct log_frame *frame = &job->frames[index];
    const uint8_t *offsets = site->build->file->machine->tracer_returns;
    return frame->producer->calls == CALLS_MOST && frame->symbol_offset != 0 &&
           job->judged[index].stack_position != POSITION_FIRST &&
           (frame->symbol_offset == offsets[0] || frame->symbol_offset == offsets[1]);
}

/* Rule 3. An entry is a return address if a call ends there, unless the log says that it is
 * exact. */
static enum step step_of_entry(const struct job *job, size_t index, const struct site *site)
{
    const struct judged_frame *judged = &job->judged[index];
    if (judged->is_stepped_back || judged->stack_position == POSITION_EXACT ||
        (site->follows_call == CALL_ABSENT && !may_return_from_tracer(job, index, site)))
        return STEP_NONE;
    if (site->follows_call == CALL_UNKNOWN)
        return step_without_code(job, index, site);
    if (judged->stack_position != POSITION_AFTER_GUESS)
        return STEP_BACK;
    return judged->stack->needs_crash_site ? STEP_NONE_OR_BACK : STEP_BACK_OR_NONE;
}

enum step choose_step(const struct job *job, size_t index, const struct site *site)
{
    switch (job->frames[index].role) {
    case FRAME_RETURN:
    case FRAME_STALE:
    case FRAME_EITHER:
        return step_of_entry(job, index, site);
    case FRAME_WARNING:
        return site->build->file->machine->warns_by_trap ? STEP_NONE : STEP_BACK;
    case FRAME_LINK:
    case FRAME_STACK_WORD:
    case FRAME_AFTER_TRAP:
        return STEP_BACK;
    case FRAME_EXACT:
    case FRAME_EXACT_ENTRY:
    case FRAME_VARIABLE:
        break;
    }
    return STEP_NONE;
}
