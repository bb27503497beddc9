/* Reads what each stack says about its entries: whether they have been stepped back, which are
 * signal frames, and which may be the crash site. Rules 2 to 4 all ask this. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/c_string.h"
#include "base/layout.h"
#include "base/report.h"
#include "machine/machine.h"
#include "traces/job.h"
#include "traces/rules.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

enum {
    HANDLER_DEPTH = 6,      /* in frames */
    LIBRARY_SIZE = 1 << 20, /* Addresses this close count as being in one unknown file. */
    PC_DISTANCE = 64,       /* in frames, from a stack to a program counter below it */
    CRASH_SITES_KEPT = 8,
};

#define NO_FRAME SIZE_MAX

static bool may_be_entry(const struct log_frame *frame)
{
    return frame->role == FRAME_RETURN || frame->role == FRAME_STALE || frame->role == FRAME_EITHER;
}

/* Assumes the producer's convention unless most entries fit the opposite one. The first entry is
 * not counted, as a crash site may lie anywhere, except in a profile, where each entry is a stack
 * of its own. */
static bool is_stepped_back(const struct job *job, struct frame_range stack)
{
    size_t known = 0, in_calls = 0, after_calls = 0;
    bool by_producer = false;
    for (size_t i = stack.first; i < stack.end; i++) {
        by_producer |= job->frames[i].producer->steps_back;
        bool is_known = false, is_in_call = false, follows_call = false;
        for (const struct site *site = job->judged[i].sites; site; site = site->next) {
            is_known |= site->is_in_call != CALL_UNKNOWN || site->follows_call != CALL_UNKNOWN;
            is_in_call |= site->is_in_call == CALL_PRESENT;
            follows_call |= site->follows_call == CALL_PRESENT;
        }
        if ((i > stack.first || job->frames[i].producer->is_profiler) &&
            job->frames[i].role == FRAME_RETURN) {
            known += is_known;
            in_calls += is_in_call;
            after_calls += follows_call;
        }
    }
    return by_producer != (2 * (by_producer ? after_calls : in_calls) > known);
}

/* Signal frames */

static bool is_proven_caller(const struct judged_frame *judged)
{
    for (const struct site *site = judged->sites; site; site = site->next)
        if (site_call(judged, site) == CALL_PRESENT)
            return true;
    return false;
}

static bool lacks_call(const struct judged_frame *judged)
{
    return judged->sites && site_call(judged, judged->sites) == CALL_ABSENT;
}

static const char *file_of(const struct job *job, size_t index)
{
    const struct site *site = job->judged[index].sites;
    return site ? site->build->file->path : job->frames[index].file;
}

static bool share_file(const struct job *job, size_t first, size_t second)
{
    const char *a = file_of(job, first), *b = file_of(job, second);
    return a || b ? a == b || strings_are_equal(a, b)
                  : addresses_are_within(job->frames[first].address, job->frames[second].address,
                                         LIBRARY_SIZE);
}

/* True if the entry is aligned like the C library's signal trampoline. The architecture is taken
 * from a neighbouring entry. */
static bool is_aligned_as_trampoline(const struct job *job, struct frame_range stack, size_t index)
{
    const struct log_frame *frame = &job->frames[index];
    const struct site *near = index + 1 < stack.end ? job->judged[index + 1].sites : NULL;
    near = near || index == stack.first ? near : job->judged[index - 1].sites;
    unsigned alignment = near ? near->build->file->machine->trampoline_alignment : 0;
    uint64_t address =
        (frame->address ? frame->address : frame->offset) + job->judged[index].is_stepped_back;
    return alignment != 0 && address % alignment == 0;
}

/* If the log is from another build of the C library, ours may have a call by chance at that build's
 * trampoline. The sign is that the stack's other entries in the library do not fit. */
static bool has_call_by_chance(const struct job *job, struct frame_range stack, size_t index)
{
    if (job->frames[index].signal != SIGNAL_IN_C_LIBRARY || index - stack.first >= HANDLER_DEPTH)
        return false;
    unsigned misfits = 0;
    for (size_t i = stack.first; i < stack.end; i++)
        if (job->judged[i].sites && share_file(job, index, i))
            misfits += lacks_call(&job->judged[i]) || job->judged[i].sites->fit == FIT_NONE;
    return misfits > 1;
}

static enum signal_evidence find_signal(const struct job *job, struct frame_range stack,
                                        size_t index)
{
    const struct log_frame *frame = &job->frames[index];
    const struct judged_frame *judged = &job->judged[index];
    for (const struct site *site = judged->sites; site; site = site->next)
        if (site->landing == LANDS_AT_TRAMPOLINE)
            return SIGNAL_IDENTIFIED;
    if (frame->signal == SIGNAL_NAMED)
        return SIGNAL_IDENTIFIED;
    if (frame->signal == SIGNAL_RULED_OUT || index + 1 == stack.end ||
        (index > stack.first && share_file(job, index - 1, index)) ||
        (is_proven_caller(judged) && !has_call_by_chance(job, stack, index)))
        return NO_SIGNAL;
    if (frame->signal == SIGNAL_UNNAMED) {
        if (share_file(job, index, index + 1) || index - stack.first >= HANDLER_DEPTH)
            return NO_SIGNAL;
        /* An emulator keeps its trampoline in a page of its own, where no call can end. */
        if (!judged->sites && frame->address % SMALLEST_PAGE_SIZE == 0)
            return SIGNAL_IDENTIFIED;
    }
    return is_aligned_as_trampoline(job, stack, index) ? SIGNAL_GUESSED : NO_SIGNAL;
}

/* Crash sites */

/* True if frame `first` has the address of frame `second`, or is at most `slack` bytes before
 * it. */
static bool is_at(const struct job *job, size_t first, size_t second, uint64_t slack)
{
    const struct site *a = job->judged[first].sites, *b = job->judged[second].sites;
    if (!a || !b || a->problem || b->problem) {
        uint64_t address = job->frames[first].address;
        return address != 0 && job->frames[second].address - address <= slack;
    }
    return a->build->file == b->build->file && a->exact.section == b->exact.section &&
           b->exact.offset - a->exact.offset <= slack;
}

static bool is_pc(const struct job *job, size_t index)
{
    const struct site *site = job->judged[index].sites;
    enum frame_role role = job->frames[index].role;
    return role == FRAME_EXACT ||
           (role == FRAME_WARNING && site && site->build->file->machine->warns_by_trap);
}

/* Finds a program counter in the registers that follow a stack's entries. */
static size_t find_pc_below(const struct job *job, struct frame_range stack)
{
    size_t end = MIN(stack.end + PC_DISTANCE, report_frames(job->report).end);
    for (size_t i = stack.first; i < end && (i < stack.end || !may_be_entry(&job->frames[i])); i++)
        if (is_pc(job, i))
            return i;
    return NO_FRAME;
}

/* True if the entry repeats the program counter. Some producers step back from the crash site too,
 * which this undoes in the entry's sites. */
static bool repeats_pc(struct job *job, size_t index, size_t pc)
{
    struct site *site = job->judged[index].sites;
    uint64_t slack = site && job->judged[index].is_stepped_back
                         ? site->build->file->machine->longest_step_back
                         : 0;
    if (pc == NO_FRAME || !is_at(job, index, pc, slack))
        return false;
    const struct site *at_pc = job->judged[pc].sites;
    uint64_t step = site && at_pc && !at_pc->problem ? at_pc->exact.offset - site->exact.offset : 0;
    for (; site; site = site->next)
        site->exact.offset += step;
    return true;
}

/* A stack with several signal frames, or with its first entry repeated, may be the interleaved
 * output of several threads. The order of its entries is then unreliable. */
struct signals {
    size_t first_identified; /* or NO_FRAME */
    unsigned identified_count, count;
    bool begins_twice;
};

static enum stack_position find_stack_position(const struct job *job, struct frame_range stack,
                                               size_t index, struct signals signals)
{
    const struct log_frame *frame = &job->frames[index];
    const struct judged_frame *above = &job->judged[index > 0 ? index - 1 : 0];
    bool is_next = index > report_frames(job->report).first && frame->link != FRAME_FOLLOWS_GAP;
    bool is_mixed = signals.count > 1 || signals.begins_twice;
    if (frame->producer->is_profiler)
        return POSITION_CALLER;
    if (job->judged[index].signal == SIGNAL_IDENTIFIED ||
        (is_next && above->signal == SIGNAL_IDENTIFIED && signals.identified_count <= 1 &&
         !signals.begins_twice))
        return POSITION_EXACT;
    if (is_next && above->signal != NO_SIGNAL)
        return POSITION_AFTER_GUESS;
    if (index == stack.first)
        return POSITION_FIRST;
    bool is_known = is_proven_caller(above) && !has_call_by_chance(job, stack, index - 1);
    /* Some handlers overwrite their signal frame with the crash site, which then appears twice. */
    bool stands_twice =
        lacks_call(&job->judged[index]) && index + 1 < stack.end && is_at(job, index, index + 1, 0);
    return is_mixed || !is_next || stands_twice || (!is_known && !share_file(job, index - 1, index))
               ? POSITION_AFTER_UNKNOWN
               : POSITION_CALLER;
}

/* Marks the entries that are at a crash site, or at an earlier entry that may be one. */
static void mark_repeats(struct job *job, struct frame_range stack, struct signals signals)
{
    size_t sites[CRASH_SITES_KEPT], count = 0;
    for (size_t i = stack.first; i < stack.end && count < CRASH_SITES_KEPT; i++)
        if (job->judged[i].stack_position >= POSITION_AFTER_GUESS || !may_be_entry(&job->frames[i]))
            sites[count++] = i;
    for (size_t i = stack.first; i < stack.end; i++) {
        struct judged_frame *judged = &job->judged[i];
        if (is_proven_caller(judged)) {
            /* Threads that crash together mostly do so at one place. */
            if (signals.identified_count > 1 && signals.first_identified + 1 < stack.end &&
                is_at(job, i, signals.first_identified + 1, 0) && !is_at(job, i, stack.first, 0))
                judged->stack_position = MAX(judged->stack_position, POSITION_AFTER_GUESS);
            continue;
        }
        for (size_t j = 0; j < count && !judged->repeats_crash_site; j++)
            judged->repeats_crash_site = sites[j] != i && is_at(job, i, sites[j], 0);
        if (judged->stack_position != POSITION_CALLER && count < CRASH_SITES_KEPT)
            sites[count++] = i;
    }
}

/* True if the first entry, a caller, comes again, and some entry lacks a call. */
static bool begins_twice(const struct job *job, struct frame_range stack)
{
    if (!may_be_entry(&job->frames[stack.first]) || !is_proven_caller(&job->judged[stack.first]))
        return false;
    bool comes_again = false, has_miss = false;
    for (size_t i = stack.first; i < stack.end; i++) {
        comes_again |= i > stack.first && is_at(job, i, stack.first, 0);
        has_miss |= job->judged[i].signal == NO_SIGNAL && lacks_call(&job->judged[i]);
    }
    return comes_again && has_miss;
}

static struct signals find_signals(struct job *job, struct frame_range stack)
{
    struct signals signals = {.first_identified = NO_FRAME};
    for (size_t i = stack.first; i < stack.end; i++) {
        struct judged_frame *judged = &job->judged[i];
        if (job->frames[i].role == FRAME_RETURN && judged->signal == NO_SIGNAL)
            judged->signal = find_signal(job, stack, i);
        signals.count += judged->signal != NO_SIGNAL;
        if (judged->signal == SIGNAL_IDENTIFIED && signals.identified_count++ == 0)
            signals.first_identified = i;
    }
    signals.begins_twice = signals.count > 0 && begins_twice(job, stack);
    return signals;
}

/* `*pc` is the index of a program counter that no entry has repeated yet, or NO_FRAME. Returns true
 * if the stack has entries. */
static bool read_stack(struct job *job, struct frame_range frames, size_t *pc)
{
    struct stack *stack = ARENA_NEW(&job->arena, struct stack);
    bool is_stepped = is_stepped_back(job, frames), has_entries = false, has_exact = false;
    for (size_t i = frames.first; i < frames.end; i++) {
        enum frame_role role = job->frames[i].role;
        job->judged[i].stack = stack;
        job->judged[i].is_stepped_back =
            is_stepped && (role == FRAME_RETURN || role == FRAME_EXACT_ENTRY);
        stack->shows_crash_site |= role == FRAME_EXACT_ENTRY;
    }
    struct signals signals = find_signals(job, frames);
    for (size_t i = frames.first; i < frames.end; i++) {
        struct judged_frame *judged = &job->judged[i];
        *pc = is_pc(job, i) ? i : *pc;
        if (!may_be_entry(&job->frames[i]))
            continue;
        if (!has_entries && *pc == NO_FRAME && !stack->shows_crash_site)
            *pc = find_pc_below(job, frames);
        has_entries = true;
        judged->stack_position = find_stack_position(job, frames, i, signals);
        /* Entries above a signal frame belong to the handler, even if one equals the PC. */
        if ((signals.identified_count == 0 || i > signals.first_identified) &&
            repeats_pc(job, i, *pc)) {
            judged->stack_position = POSITION_EXACT;
            *pc = job->frames[i].role == FRAME_RETURN ? NO_FRAME : *pc;
        }
        has_exact |=
            judged->stack_position == POSITION_EXACT && judged->signal != SIGNAL_IDENTIFIED;
    }
    stack->frames = frames;
    stack->spare_crash_sites = signals.count > 1 ? signals.count : !has_exact;
    stack->shows_crash_site |= has_exact || signals.count > 0;
    stack->needs_crash_site = job->frames[frames.first].is_under_fault && signals.count == 1 &&
                              !has_exact && is_proven_caller(&job->judged[frames.first]);
    if (has_entries && job->frames[frames.first].producer->calls != CALLS_NONE)
        mark_repeats(job, frames, signals);
    return has_entries;
}

void read_stacks(struct job *job)
{
    size_t pc = NO_FRAME;
    bool has_entries = false;
    for (struct frame_range stack = {0}; next_part(job, FRAME_STARTS_STACK, &stack);) {
        /* A program counter belongs to the next trace that has entries. */
        if (job->frames[stack.first].link == FRAME_STARTS_TRACE && has_entries) {
            pc = NO_FRAME;
            has_entries = false;
        }
        has_entries |= read_stack(job, stack, &pc);
    }
}
