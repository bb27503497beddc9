/* Gathers what the rules find into stacks, traces and reports. Where one ends depends on the text
 * alone, and never on the pieces in which it was read. */
#ifndef LOGS_REPORTS_H
#define LOGS_REPORTS_H

#include "base/arena.h"
#include "base/build_ids.h"
#include "base/layout.h"
#include "base/report.h"
#include "base/vec.h"
#include "logs/history.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    REPORT_GAP = 32,             /* A report ends after so many lines that add nothing to it, */
    REPORT_GAP_FOR_FACTS = 4096, /* or so many if a later map or build ID could explain it. */
    REPORT_SIZE_LIMIT = 8 << 20,
    REPORT_FRAME_LIMIT = 1 << 17,
    LINE_FRAME_LIMIT = 1024,
    LONGEST_NAME = 4095,
    REMEMBERED_ENTRY_LIMIT = 1 << 18,
    BUILD_ID_DIGIT_LIMIT = 2 * BUILD_ID_SIZE_LIMIT,
};

/* What separates the next frame from the last, from weakest to strongest. */
enum boundary {
    BOUNDARY_NONE,
    BOUNDARY_BREAK, /* A stack ends here, unless the numbers of its frames go on. */
    BOUNDARY_TRACE,
};

/* What the open report is waiting for, from lowest to highest priority. */
enum report_wait { WAIT_FOR_FRAMES, WAIT_FOR_BUILD_ID, WAIT_FOR_MAP, WAIT_FOR_END_OF_LINE };

/* A list of mappings or of build IDs applies to the next report, and also to the report before it
 * unless that already has a list. */
struct list_state {
    enum {
        LIST_WANTED,   /* No list came before the latest report. */
        LIST_LEADING,  /* A list is being read, for the next report. */
        LIST_TRAILING, /* A list is being read, for the open report and maybe the next. */
        LIST_TAKEN,    /* The latest report uses the list that came before it. */
    } phase;
    uint64_t last_line;
    bool is_scattered; /* Its last entry was isolated, so the next may follow any gap. */
};

/* The state that adding a frame changes, apart from the frames. It is saved so that a wrapped line
 * can be read again. Rules may read the first two members and `wait`. */
struct frame_cursor {
    /* The number of the latest line of each kind, or 0. They may be this line. */
    uint64_t last_frame_line, last_entry_line;
    uint64_t last_entry_end; /* in bytes */

    enum boundary boundary;
    enum report_wait wait;
    enum frame_role announced_role;
    uint64_t announcing_line;
    struct list_state map, build_ids;

    /* The current trace and stack. */
    uint64_t trace_line;
    uint64_t spacing; /* the lines from one frame to the next, or 0 */
    int64_t last_number;
    bool shares_trace, trace_has_kernel;
    const struct producer *producer; /* of the general rules' latest entry, or NULL */
};

/* A zeroed struct is the start of a log. The rules may read the first group of members. */
struct reports {
    struct log_position line;
    uint64_t last_text_line, last_blank_line; /* before this line, or 0 */
    struct frame_cursor cursor;
    uint64_t last_kernel_line;
    struct log_map *map; /* the latest, or NULL */
    const char *kernel_release;
    uint64_t report_number; /* of the open or latest one */
    size_t entry_count;     /* entries cached by perf_rule, which drops them when this is 0 */

    VEC(struct entry_use) uses;
    size_t taken_use_count;
    uint64_t last_use_line;
    bool client_has_ended; /* A form feed has ended a report since entries were last dropped. */
    VEC(struct log_frame) frames;
    VEC(struct report) ended;
    struct report open;  /* It has no frames if no report is open. */
    uint64_t open_start; /* in bytes */
    size_t answered_count, line_frame_count;
    VEC(struct log_map *) old_maps;
    struct build_ids build_ids;
    const char *kernel_build_id, *program_path;
    struct log_position pending_line; /* It may still get a frame. Unset if its number is 0. */
    uint64_t first_open_line;         /* Earlier lines have been handed over. */
    struct arena arena;

    /* The state before the latest line that had frames, for reports_begin_redo. */
    struct {
        struct frame_cursor cursor;
        uint64_t last_text_line;
    } before_line;
    struct log_position id_line; /* the latest that may end in a build ID */
    uint64_t id_line_end;        /* the number of the last line that it was wrapped onto */
    struct history history;
};

void reports_free(struct reports *reports);

/* The text of a frame, still in the line. An empty text means that the frame lacks that part. */
struct frame_text {
    struct text file, symbol, function, build_id, title;
    struct text number;
    /* The producer marks where its reports begin, so a new stack does not begin a new trace. */
    bool shares_trace;
    bool awaits_list; /* Its producer goes on to list the files, with their build IDs. */
    bool is_record;   /* It is from JSON, where one line can hold a whole report. */
};

/* Adds a frame. If it has no producer, one is inferred from the log. The frame goes on the current
 * line, unless `frame.line` is an earlier line that is still held. Returns false if the line has
 * too many frames, or a name is too long or contains a control byte. */
bool reports_add_frame(struct reports *reports, struct log_frame frame, struct frame_text text);

/* Keeps this line from being printed until its record has ended. */
static inline void reports_hold_line(struct reports *reports)
{
    if (reports->pending_line.number == 0)
        reports->pending_line = reports->line;
}

static inline void reports_stop_holding(struct reports *reports)
{
    reports->pending_line.number = 0;
}

/* Records a line of a profile. `entry` is the line's entry, or 0 if it has no frame. */
static inline void reports_add_use(struct reports *reports, uint32_t entry, size_t entry_count)
{
    if (entry != 0)
        VEC_PUSH(&reports->uses) = (struct entry_use){reports->line, entry};
    reports->last_use_line = reports->line.number;
    reports->entry_count = entry_count;
}

/* Returns the latest frame if it is on this line or the last one that had text, or else NULL. */
struct log_frame *reports_frame_above(struct reports *reports);

/* True if the latest trace has an entry at this run-time address. */
bool reports_have_entry(const struct reports *reports, uint64_t address);

/* A line that is read again needs its heading, so both must fit in the history. */
enum { LONGEST_WRAPPED_LINE = 4096, HEADING_SIZE_LIMIT = HISTORY_SIZE - LONGEST_WRAPPED_LINE };

/* Returns the start of this line, preceded by at most `size` bytes of the text since the last stack
 * entry. */
struct text reports_heading(struct reports *reports, size_t size);

const char *reports_copy_build_id(struct reports *reports, struct text digits);

/* The next frame begins a stack, and as a rule also a trace. */
static inline void reports_note_break(struct reports *reports)
{
    if (reports->cursor.boundary < BOUNDARY_BREAK)
        reports->cursor.boundary = BOUNDARY_BREAK;
}

static inline void reports_begin_trace(struct reports *reports)
{
    reports->cursor.boundary = BOUNDARY_TRACE;
    reports->cursor.trace_has_kernel = false;
}

/* Marks a new process: build IDs stated up to `last_line` no longer apply. */
static inline void reports_begin_process(struct reports *reports, uint64_t last_line)
{
    build_ids_end(&reports->build_ids, last_line, reports->line.number);
}

/* Sets the role that a frame on the next line with text will have. */
static inline void reports_announce(struct reports *reports, enum frame_role role)
{
    reports->cursor.announced_role = role;
    reports->cursor.announcing_line = reports->line.number;
}

/* Notes that this line may end in a wrapped build ID, so that it is read again if the next line
 * continues it. */
static inline void reports_expect_id(struct reports *reports)
{
    reports->id_line = reports->line;
    reports->id_line_end = reports->line.number;
}

/* Ends the open report, after any frames that this line has. */
void reports_end(struct reports *reports);

/* Returns the map that this line is a part of. */
struct log_map *reports_extend_map(struct reports *reports);

/* Adds to the map's modules, as far as there is room. The texts may be empty, and the end 0. */
void reports_list_module(struct reports *reports, struct listed_module module, struct text name,
                         struct text build_id);

/* Without a name, the ID is the program's. */
void reports_state_build_id(struct reports *reports, struct text name, struct text build_id,
                            bool is_of_new_process);

/* From here on, a file with the base name of this path is the one at the path. */
void reports_set_program(struct reports *reports, struct text path);

/* Names the kernel of the current trace, and of later ones. */
void reports_set_kernel(struct reports *reports, struct text release, struct text build_id);

void reports_set_kernel_offset(struct reports *reports, uint64_t offset);

/* The rest is for the scanner. */

/* For a form feed from the client. Ends the report and forgets its process, since the next report
 * may be unrelated. The line gets a PROBLEM_END_OF_REPORT frame. */
void reports_end_by_client(struct reports *reports);

/* Ends the open report if this line, which need not have been read yet, is too far from it. */
void reports_begin_line(struct reports *reports);

/* Returns the line just before this one if it can still be read again, or NULL. */
const struct log_position *reports_line_to_redo(const struct reports *reports);

/* Removes the frames of the line from reports_line_to_redo, and makes it the current line.
 * reports_end_redo moves on to the line that continued it. */
void reports_begin_redo(struct reports *reports);
void reports_end_redo(struct reports *reports, struct log_position line);

/* As log_scanner_take, log_scanner_release and log_scanner_held_line. */
struct report_batch reports_take(struct reports *reports, bool with_open);
void reports_release(struct reports *reports);
const struct log_position *reports_held_line(const struct reports *reports);

#endif
