/* Gathers what the rules find into stacks, traces and reports. Where one ends depends on the text
 * alone, and never on the pieces in which it was read. */
#ifndef LOGS_REPORTS_H
#define LOGS_REPORTS_H

#include "base/arena.h"
#include "base/layout.h"
#include "base/report.h"
#include "base/vec.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    REPORT_GAP = 32,           /* A report ends after so many lines that add nothing to it, */
    REPORT_GAP_FOR_MAP = 4096, /* or so many if it has addresses that a later map could explain. */
    REPORT_SIZE_LIMIT = 8 << 20,
    REPORT_FRAME_LIMIT = 1 << 17,
    LINE_FRAME_LIMIT = 1024,
    LISTED_MODULE_LIMIT = 2048,
    BUILD_ID_DIGIT_LIMIT = 2 * BUILD_ID_SIZE_LIMIT,
};

/* A zeroed struct is the start of a log. The rules may read the first group of members. */
struct reports {
    struct log_position line;
    /* The number of the latest line of each kind, or 0. The first two are before this line. */
    uint64_t last_text_line, last_blank_line;
    uint64_t last_frame_line, last_entry_line; /* They may be this line. */

    VEC(struct log_frame) frames;
    VEC(struct report) ended;
    struct report open;  /* It has no frames if no report is open. */
    uint64_t open_start; /* in bytes */
    size_t answered_count, line_frame_count;
    bool must_end, awaits_map, may_replace_map;
    struct arena arena;

    /* The current trace, and what the next frame will do to it. */
    size_t trace_start;
    uint64_t spacing; /* the lines from one of its frames to the next, or 0 */
    int64_t last_number;
    bool begins_stack, follows_break, begins_trace, shares_trace;
    bool has_build_id;
    enum frame_role announced_role;
    uint64_t announcing_line;

    struct log_map *map; /* the latest, or NULL */
    uint64_t last_map_line;
    bool map_is_sorted, map_follows_frames, map_is_used;
    VEC(struct log_map *) old_maps;

    const char *kernel_release, *kernel_build_id;
    uint64_t last_kernel_line;
    bool trace_has_kernel;
};

void reports_free(struct reports *reports);

/* The text of a frame, still in the line. An empty text means that the frame lacks that part. */
struct frame_text {
    struct text file, symbol, build_id, title;
    struct text number;
    /* The producer marks where its reports begin, so a new stack does not begin a new trace. */
    bool shares_trace;
    bool awaits_list; /* Its producer goes on to list the files, with their build IDs. */
    bool is_record;   /* It is from JSON, where one line can hold a whole report. */
};

/* Returns false if the line has too many frames, or a name is overlong or holds a control byte. */
bool reports_add_frame(struct reports *reports, struct log_frame frame, struct frame_text text);

/* Returns the latest frame if it is on this line or the last one that had text, or else NULL. */
struct log_frame *reports_frame_above(struct reports *reports);

const char *reports_copy_build_id(struct reports *reports, struct text digits);

/* The next frame begins a stack, and as a rule also a trace. */
static inline void reports_note_break(struct reports *reports)
{
    reports->follows_break = true;
}

static inline void reports_begin_trace(struct reports *reports)
{
    reports->begins_trace = true;
    reports->trace_has_kernel = false;
}

/* Sets the role that a frame on the next line with text will have. */
static inline void reports_announce(struct reports *reports, enum frame_role role)
{
    reports->announced_role = role;
    reports->announcing_line = reports->line.number;
}

/* Ends the open report, after any frames that this line has. */
void reports_end(struct reports *reports);

/* Returns the map that this line is a part of. */
struct log_map *reports_extend_map(struct reports *reports);

/* Adds to the map's modules, as far as there is room. The texts may be empty. */
void reports_list_module(struct reports *reports, struct listed_module module, struct text name,
                         struct text build_id);

/* Names the kernel of the current trace, and of later ones. */
void reports_set_kernel(struct reports *reports, struct text release, struct text build_id);

void reports_set_kernel_offset(struct reports *reports, uint64_t offset);

/* The rest is for the scanner. */

/* Ends the open report if this line, which need not have been read yet, is too far from it. */
void reports_begin_line(struct reports *reports);

/* As log_scanner_take, log_scanner_release and log_scanner_held_line. */
struct report_batch reports_take(struct reports *reports, bool with_open);
void reports_release(struct reports *reports);
const struct log_position *reports_held_line(const struct reports *reports);

#endif
