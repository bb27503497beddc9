/* The state that the rules of docs/traces.md share. Rule 1 gives each frame its sites, and the
 * other rules add their findings. */
#ifndef TRACES_JOB_H
#define TRACES_JOB_H

#include "base/answer.h"
#include "base/arena.h"
#include "base/build_ids.h"
#include "base/image.h"
#include "base/problem.h"
#include "base/report.h"
#include "modules/query_address.h"
#include "traces/files.h"
#include "traces/judge.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It takes this many calls to accept a file or a load address that the log does not give. */
enum { FEWEST_CONFIRMING_CALLS = 3 };

/* A candidate file and position for a frame. A frame has several if builds or symbols share a
 * name. */
struct site {
    struct site *next; /* The likelier come first. */
    const struct build *build;
    const struct problem *problem;       /* If it is set, the site has no positions. */
    struct indexed_position exact, call; /* the address itself, and stepped back */
    bool is_by_address, is_variable, has_bias;
    uint64_t bias; /* only approximate if `fit` is FIT_NONE */

    /* The evidence. */
    enum site_fit {
        FIT_UNKNOWN,
        FIT_LOOSE,  /* A mapping or the extent of a symbol fits. */
        FIT_SYMBOL, /* A symbol has exactly the frame's address or size. */
        FIT_NONE,   /* The frame contradicts the file, as `problem` says. */
    } fit;
    enum { LANDS_OUTSIDE_CODE, LANDS_IN_CODE, LANDS_AT_FUNCTION, LANDS_AT_TRAMPOLINE } landing;
    enum call_evidence follows_call, is_in_call;

    struct check *check; /* from rule 2 */
};

/* Whether an entry's position in its stack allows it to be the crash site. */
enum stack_position {
    POSITION_CALLER,
    POSITION_FIRST,
    POSITION_AFTER_UNKNOWN, /* Nothing rules out a signal frame before it. */
    POSITION_AFTER_GUESS,   /* The frame before it looks like a signal frame. */
    POSITION_EXACT,         /* The log says so. */
};

struct judged_frame {
    struct site *sites;
    const struct build *builds; /* of the file that it names */
    /* Why the frame has no site. If it also has a site, that site's file is a substitute for a
     * missing one. */
    const struct problem *problem;
    bool is_refused; /* Placing has failed for good; try no other file. */

    /* From its stack. */
    enum signal_evidence { NO_SIGNAL, SIGNAL_GUESSED, SIGNAL_IDENTIFIED } signal;
    enum stack_position stack_position;
    bool is_stepped_back;    /* by its producer */
    bool repeats_crash_site; /* or an entry that may be that */
    const struct stack *stack;

    struct site first_site; /* Most frames have no other. */
};

/* The frames from `first` up to `end`. */
struct frame_range {
    size_t first, end;
};

struct stack {
    struct frame_range frames;
    unsigned spare_crash_sites; /* how many may lack a call, besides exact entries */
    bool shows_crash_site;      /* The log points to one, or a signal frame does. */
    /* The log reports a crash, and only one entry of the stack can be the crash site. */
    bool needs_crash_site;
};

/* A file loaded at one address, shared by all the traces of a report. */
struct load {
    const struct report *report;
    struct load *earlier;
    bool has_bias;
    uint64_t bias;
    struct check *latest;
    unsigned fact_count;
    const struct problem *contradiction; /* in any trace */
};

/* The evidence that one trace gives for or against a load. */
struct check {
    struct load *load;
    const struct trace_file *file;
    size_t trace_start;
    unsigned frame_count; /* in its code */
    unsigned call_count, miss_count;
    bool has_symbol, matches_build_id;
    bool has_own_id;           /* The build ID is in the report, or next to it. */
    const struct stack *stack; /* the latest, which has `crash_site_count` */
    unsigned crash_site_count;
    bool has_section_start; /* of a kernel module, at run time, by its latest frame */
    uint32_t section;
    uint64_t section_start;
    const struct problem *rejection; /* or NULL if the file passed */
};

static inline bool check_has_proof(const struct check *check)
{
    return check->call_count > 0 || check->has_symbol || check->matches_build_id;
}

struct job {
    struct judge_options options;
    const struct report_batch *batch;
    struct log_frame *frames;
    struct judged_frame *judged; /* parallel to the frames */
    const struct report *report; /* the current one */
    bool doubts_stated_ids;      /* The frames contradict a build ID from the log. */
    struct trace_files files;
    struct process **map_processes; /* for each report, once its map has been needed */
    struct answer *answer;          /* NULL until it is needed */
    struct arena arena;
};

static inline struct frame_range report_frames(const struct report *report)
{
    return (struct frame_range){report->first_frame, report->first_frame + report->frame_count};
}

/* Advances `part` to the next stack or trace of the report. Start with a zeroed range. */
static inline bool next_part(const struct job *job, enum frame_link start, struct frame_range *part)
{
    struct frame_range all = report_frames(job->report);
    part->first = part->end > all.first ? part->end : all.first;
    for (part->end = part->first + 1; part->end < all.end && job->frames[part->end].link < start;)
        part->end++;
    return part->first < all.end;
}

/* Returns the ID that another line of the log gives a frame's file, or NULL. */
static inline const char *stated_id(const struct job *job, const char *name,
                                    const struct log_frame *frame)
{
    return job->doubts_stated_ids ? NULL
                                  : build_ids_find(job->batch->build_ids, name, frame->line.number);
}

static inline bool file_is_newer_than_log(const struct job *job, const struct trace_file *file)
{
    return job->batch->written.tv_sec != 0 && time_is_later(file->modified, job->batch->written);
}

static inline bool frame_is_placed(const struct judged_frame *judged)
{
    return judged->sites || judged->is_refused;
}

/* Returns whether the address belongs to a call, by the convention of the frame's stack. */
static inline enum call_evidence site_call(const struct judged_frame *judged,
                                           const struct site *site)
{
    return judged->is_stepped_back ? site->is_in_call : site->follows_call;
}

#endif
