#include "logs/reports.h"

#include "base/c_string.h"
#include "base/compiler.h"
#include "base/hash.h"
#include "base/mappings.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/query.h"
#include "base/sort.h"
#include "logs/producers.h"

#include <libiberty.h>
#include <safe-ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    WIDEST_SPACING = 3,
    LONG_REPORT = 1024,     /* in frames */
    KEPT_AS_EVIDENCE = 256, /* frames that have been answered */
    HEADING_SIZE = 2048,    /* in bytes */
    NO_NUMBER = -1,
};

static void free_map(struct log_map *map)
{
    if (!map)
        return;
    VEC_FREE(&map->mappings.all);
    VEC_FREE(&map->modules);
    VEC_FREE(&map->modules_by_start);
    mapping_names_free(&map->names);
    free(map);
}

static void free_old_maps(struct reports *reports)
{
    while (reports->old_maps.count > 0)
        free_map(reports->old_maps.items[--reports->old_maps.count]);
}

void reports_free(struct reports *reports)
{
    free_old_maps(reports);
    VEC_FREE(&reports->old_maps);
    free_map(reports->map);
    build_ids_free(&reports->build_ids);
    VEC_FREE(&reports->frames);
    VEC_FREE(&reports->ended);
    VEC_FREE(&reports->uses);
    arena_free(&reports->arena);
}

/* Reports */

static bool is_open(const struct reports *reports)
{
    return reports->open.frame_count > 0;
}

static void sort_map(struct log_map *map)
{
    if (!map || map->is_sorted)
        return;
    mappings_finish(&map->mappings);
    map->modules_by_start.count = 0;
    /* Of the modules that start at the same address, keep the last listed. */
    for (size_t i = map->modules.count; i-- > 0;)
        if (map->modules.items[i].start < map->modules.items[i].end)
            VEC_PUSH(&map->modules_by_start) = (struct keyed){map->modules.items[i].start, i};
    VEC_SORT(&map->modules_by_start, true);
    map->is_sorted = true;
}

static void end_open_report(struct reports *reports)
{
    reports->cursor.wait = WAIT_FOR_FRAMES;
    if (!is_open(reports))
        return;
    VEC_PUSH(&reports->ended) = reports->open;
    reports->open = (struct report){0};
    reports->answered_count = 0;
    reports->cursor.trace_has_kernel = false;
}

void reports_end(struct reports *reports)
{
    if (reports->line_frame_count == 0) {
        end_open_report(reports);
        return;
    }
    reports->cursor.wait = WAIT_FOR_END_OF_LINE;
    reports_begin_trace(reports);
}

static uint64_t lines_since_growth(const struct reports *reports)
{
    const struct frame_cursor *cursor = &reports->cursor;
    return reports->line.number - MAX(MAX(cursor->last_frame_line, reports->last_use_line),
                                      MAX(cursor->map.last_line, cursor->build_ids.last_line));
}

void reports_begin_line(struct reports *reports)
{
    reports->line_frame_count = 0;
    if (!is_open(reports))
        return;
    enum report_wait wait = reports->cursor.wait;
    if (wait == WAIT_FOR_END_OF_LINE ||
        lines_since_growth(reports) >
            (wait == WAIT_FOR_FRAMES ? REPORT_GAP : REPORT_GAP_FOR_FACTS) ||
        reports->line.start - reports->open_start > REPORT_SIZE_LIMIT ||
        reports->open.frame_count >= REPORT_FRAME_LIMIT)
        end_open_report(reports);
}

/* Maps and build IDs */

static bool list_is_being_read(const struct list_state *list)
{
    return list->phase == LIST_LEADING || list->phase == LIST_TRAILING;
}

static void pass_list_to_new_report(struct list_state *list)
{
    list->phase = list->phase == LIST_LEADING ? LIST_TAKEN : LIST_WANTED;
}

/* Returns true if this line begins a new list. */
static bool extend_list(struct reports *reports, struct list_state *list)
{
    bool is_new = !list_is_being_read(list) ||
                  (!list->is_scattered && reports->line.number - list->last_line > REPORT_GAP);
    list->is_scattered = false;
    if (is_new && list->phase != LIST_WANTED)
        reports_end(reports);
    if (is_new)
        list->phase = is_open(reports) ? LIST_TRAILING : LIST_LEADING;
    list->last_line = reports->line.number;
    return is_new;
}

struct log_map *reports_extend_map(struct reports *reports)
{
    struct frame_cursor *cursor = &reports->cursor;
    bool is_awaited = cursor->wait == WAIT_FOR_MAP || lines_since_growth(reports) <= REPORT_GAP;
    if (extend_list(reports, &cursor->map)) {
        sort_map(reports->map);
        VEC_PUSH(&reports->old_maps) = reports->map;
        if (reports->ended.count == 0)
            free_old_maps(reports);
        reports->open.map = reports->map = memory_zeroed(1, sizeof *reports->map);
        reports->open.map_is_old = false;
        cursor->wait = cursor->wait == WAIT_FOR_MAP ? WAIT_FOR_FRAMES : cursor->wait;
        cursor->map.phase = is_awaited ? cursor->map.phase : LIST_LEADING;
    }
    reports->map->is_sorted = false;
    return reports->map;
}

/* A listed file's name and its ID in the forms that they are compared in. Either may be NULL. */
struct listed_names {
    const char *name, *build_id;
    char name_text[LONGEST_NAME + 1], id_text[BUILD_ID_DIGIT_LIMIT + 1];
};

static void copy_listed_names(struct listed_names *to, struct text name, struct text id)
{
    char *end = to->id_text;
    for (; !text_is_empty(id) && end < to->id_text + BUILD_ID_DIGIT_LIMIT; id.start++)
        if (*id.start != '-')
            *end++ = (char)TOLOWER(*id.start);
    *end = '\0';
    to->build_id = *to->id_text ? to->id_text : NULL;
    to->name = NULL;
    if (!text_is_empty(name)) {
        copy_and_terminate(to->name_text, name.start, MIN(text_length(name), LONGEST_NAME));
        to->name = path_from_any_system(to->name_text);
    }
}

static void state_build_id(struct reports *reports, const struct listed_names *names, bool trails,
                           bool is_of_new_process)
{
    uint64_t line = reports->line.number;
    if (names->build_id)
        build_ids_state(
            &reports->build_ids,
            (struct id_statement){names->name, names->build_id, line,
                                  trails && is_open(reports)
                                      ? reports->frames.items[reports->open.first_frame].line.number
                                      : line,
                                  is_of_new_process ? ID_OF_NEW_PROCESS : ID_ON_ITS_OWN});
}

void reports_state_build_id(struct reports *reports, struct text name, struct text build_id,
                            bool is_of_new_process)
{
    struct listed_names names;
    copy_listed_names(&names, name, build_id);
    if (is_of_new_process)
        reports_end(reports);
    bool is_near = lines_since_growth(reports) <= REPORT_GAP;
    if (extend_list(reports, &reports->cursor.build_ids) && is_open(reports))
        reports->open.has_own_ids = is_near;
    state_build_id(reports, &names, reports->cursor.build_ids.phase == LIST_TRAILING,
                   is_of_new_process);
}

void reports_list_module(struct reports *reports, struct listed_module module, struct text name,
                         struct text build_id)
{
    enum report_wait wait = reports->cursor.wait;
    struct listed_names names;
    copy_listed_names(&names, name, build_id);
    module.is_partial = module.start != 0 && (module.end == 0 || (!names.name && !names.build_id));
    if (module.is_partial && module.end == 0)
        module.end = module.start + MIN(UINT32_MAX, UINT64_MAX - module.start);
    reports->cursor.map.is_scattered |= module.is_partial;
    struct log_map *map = reports_extend_map(reports);
    /* An isolated load address must not end the wait for a full map, which may follow. */
    reports->cursor.map.is_scattered = module.is_partial && map->mappings.all.count == 0;
    if (module.is_partial && is_open(reports))
        reports->cursor.wait = MAX(reports->cursor.wait, wait);
    if (names.name)
        state_build_id(reports, &names, reports->open.map == map, false);
    map->is_cut |= map->modules.count == LISTED_ENTRY_LIMIT;
    if (map->modules.count == LISTED_ENTRY_LIMIT)
        return;
    if (names.name)
        module.name = string_set_intern(&map->names.set, names.name, &map->names.arena);
    if (names.build_id)
        module.build_id = string_set_intern(&map->names.set, names.build_id, &map->names.arena);
    VEC_PUSH(&map->modules) = module;
}

/* A producer may give a file's build ID with only some of its frames. */
static void note_build_id(struct reports *reports, const struct log_frame *frame)
{
    uint64_t line = reports->line.number;
    const struct log_frame *above =
        frame->link < FRAME_STARTS_STACK ? &VEC_LAST(&reports->frames) : NULL;
    if (above && above->file == frame->file && above->build_id == frame->build_id)
        return;
    if (frame->file && frame->build_id)
        build_ids_state(&reports->build_ids,
                        (struct id_statement){frame->file, frame->build_id, line,
                                              reports->cursor.trace_line, ID_OF_FRAME});
    bool has_offset = frame->offset_kind != OFFSET_NONE;
    if (frame->file && frame->address != 0 && (has_offset || frame->has_symbol_offset))
        build_ids_note_place(&reports->build_ids, frame->file, has_offset ? NULL : frame->symbol,
                             frame->address - (has_offset ? frame->offset : frame->symbol_offset),
                             line);
}

/* Kernels */

static char *copy_text(struct reports *reports, struct text text)
{
    return text_is_empty(text) ? NULL
                               : arena_copy_text(&reports->arena, text.start, text_length(text));
}

const char *reports_copy_build_id(struct reports *reports, struct text digits)
{
    char *copy = copy_text(reports, digits);
    return copy ? to_lower_case(copy) : NULL;
}

void reports_set_program(struct reports *reports, struct text path)
{
    reports->program_path = text_starts_with(path, "/") ? copy_text(reports, path) : NULL;
}

static void set_frame_kernel(const struct reports *reports, struct log_frame *frame)
{
    if (frame_is_in_kernel(frame))
        frame->kernel_release = reports->kernel_release;
    if (frame->owner == OWNER_KERNEL)
        frame->build_id = reports->kernel_build_id;
}

/* The line that names the kernel comes after the first frames of its report. */
void reports_set_kernel(struct reports *reports, struct text release, struct text build_id)
{
    struct frame_cursor *cursor = &reports->cursor;
    bool has_kernel = cursor->trace_has_kernel;
    const char *known = reports->kernel_release;
    if (!known || !text_equals(release, known)) {
        if (has_kernel)
            reports_begin_trace(reports);
        reports->kernel_release = copy_text(reports, release);
    }
    reports->kernel_build_id = reports_copy_build_id(reports, build_id);
    reports->last_kernel_line = reports->line.number;
    cursor->trace_has_kernel = true;
    if (has_kernel || cursor->boundary == BOUNDARY_TRACE || !is_open(reports))
        return;
    struct log_frame *frame = &VEC_LAST(&reports->frames) + 1;
    do
        set_frame_kernel(reports, --frame);
    while (frame->link != FRAME_STARTS_TRACE);
}

/* A kernel prints its offset as it halts, so the offset applies to no later frame. */
void reports_set_kernel_offset(struct reports *reports, uint64_t offset)
{
    reports->open.kernel_offset = offset;
    reports_end(reports);
}

/* Frames */

static bool follows_frame(const struct reports *reports)
{
    uint64_t last_frame_line = reports->cursor.last_frame_line;
    return reports->last_text_line <= last_frame_line &&
           reports->line.number - last_frame_line <= WIDEST_SPACING;
}

struct log_frame *reports_frame_above(struct reports *reports)
{
    return is_open(reports) && follows_frame(reports) ? &VEC_LAST(&reports->frames) : NULL;
}

struct text reports_heading(struct reports *reports, size_t size)
{
    uint64_t start = reports->line.start;
    uint64_t length = start - MIN(reports->cursor.last_entry_end, start);
    return history_plain_text(&reports->history, start - MIN(length, size),
                              start + MIN(reports->line.length, HEADING_SIZE));
}

/* Frame numbers hold a stack together across other lines. Without numbers, only blank lines may
 * come between its frames, and no more than came between the first two. */
static enum frame_link find_link(struct reports *reports, int64_t number, bool shares_trace)
{
    struct frame_cursor *cursor = &reports->cursor;
    enum frame_link at_break =
        shares_trace && cursor->shares_trace ? FRAME_STARTS_STACK : FRAME_STARTS_TRACE;
    if (cursor->boundary == BOUNDARY_TRACE)
        return FRAME_STARTS_TRACE;
    if (number != NO_NUMBER && cursor->last_number != NO_NUMBER) {
        if (number > cursor->last_number)
            return number == cursor->last_number + 1 ? FRAME_FOLLOWS : FRAME_FOLLOWS_GAP;
        /* Some producers count down to the innermost frame. */
        return number == cursor->last_number - 1 && number != 0 ? FRAME_STARTS_STACK : at_break;
    }
    uint64_t spacing = reports->line.number - cursor->last_frame_line;
    if (cursor->spacing == 0)
        cursor->spacing = spacing;
    if (cursor->boundary == BOUNDARY_BREAK || number == 0 || !follows_frame(reports) ||
        spacing > cursor->spacing)
        return at_break;
    return number == NO_NUMBER ? FRAME_FOLLOWS : FRAME_FOLLOWS_GAP;
}

static void join_stack(struct reports *reports, struct log_frame *frame,
                       const struct frame_text *text)
{
    struct frame_cursor *cursor = &reports->cursor;
    struct text digits = text->number;
    uint64_t value;
    int64_t number =
        take_decimal(&digits, &value) && value < INT32_MAX ? (int64_t)value : NO_NUMBER;
    frame->link = find_link(reports, number, text->shares_trace);
    if (frame->link == FRAME_STARTS_TRACE) {
        cursor->trace_line = reports->line.number;
        cursor->spacing = 0;
    }
    cursor->last_number = number;
    cursor->shares_trace = text->shares_trace;
    cursor->boundary = BOUNDARY_NONE;
    if (cursor->announcing_line != 0 && cursor->announcing_line >= reports->last_text_line)
        frame->role = cursor->announced_role;
    cursor->announcing_line = 0;
}

static bool is_entry(const struct log_frame *frame)
{
    return frame->role == FRAME_RETURN || frame->role == FRAME_STALE;
}

bool reports_have_entry(const struct reports *reports, uint64_t address)
{
    enum { FRAMES_SEARCHED = 256 };
    for (size_t i = reports->frames.count;
         i-- > 0 && reports->frames.count - i <= FRAMES_SEARCHED;) {
        const struct log_frame *frame = &reports->frames.items[i];
        if (frame->address == address && is_entry(frame))
            return true;
        if (frame->link == FRAME_STARTS_TRACE)
            break;
    }
    return false;
}

/* Looks for the producer in the text above a stack's first entry, and returns true if found.
 * Otherwise a stack directly below another inherits its producer. */
static bool read_heading(struct reports *reports, struct log_frame *frame)
{
    struct frame_cursor *cursor = &reports->cursor;
    struct text text = reports_heading(reports, HEADING_SIZE);
    const struct producer *producer = producer_recognise(text);
    if (producer || reports->line.number - cursor->last_entry_line > WIDEST_SPACING + 1)
        cursor->producer = producer;
    frame->is_under_fault = cursor->last_number <= 0 && text_mentions_crash(text);
    return producer != NULL;
}

static void apply_producer(struct reports *reports, struct log_frame *frame)
{
    struct frame_cursor *cursor = &reports->cursor;
    const struct log_frame *above =
        frame->link < FRAME_STARTS_STACK ? &VEC_LAST(&reports->frames) : NULL;
    bool is_first =
        is_entry(frame) && !(above && (is_entry(above) || above->role == FRAME_EXACT_ENTRY));
    bool is_innermost = is_first && cursor->last_number == 0;
    if (!frame->producer && (frame_is_in_kernel(frame) || frame->address > INT64_MAX))
        frame->producer = &producers[PRODUCER_KERNEL];
    if (!frame->producer && is_first && read_heading(reports, frame))
        is_innermost = cursor->last_number <= 0;
    if (!frame->producer)
        frame->producer =
            is_entry(frame) && cursor->producer ? cursor->producer : &producers[PRODUCER_UNKNOWN];
    if (is_entry(frame)) {
        frame->address += frame->address != 0 ? frame->producer->shift : 0;
        frame->offset += frame->producer->shift;
        cursor->last_entry_line = reports->line.number;
        cursor->last_entry_end = reports->line.start + reports->line.length;
        if (!frame_is_in_kernel(frame))
            frame_recognise_signal(frame);
    }
    bool is_listed = frame->producer->starts_at_pc || frame->producer->is_profiler ||
                     cursor->last_number != NO_NUMBER;
    if (frame->role == FRAME_EXACT ? is_listed : is_innermost && frame->producer->starts_at_pc)
        frame->role = FRAME_EXACT_ENTRY;
    /* glog and Chromium step back in the offset, but not in the address. */
    if (frame->address != 0 && frame->offset_kind != OFFSET_NONE &&
        (frame->address - frame->offset) % SMALLEST_PAGE_SIZE == 1 && !frame->producer->steps_back)
        frame->offset++;
}

static bool is_printable(char c)
{
    return (unsigned char)c >= ' ' && c != '\177';
}

static bool is_name(struct text text)
{
    if (text_is_empty(text))
        return true;
    return text_length(take_while(&text, is_printable)) <= LONGEST_NAME && text_is_empty(text);
}

static bool copy_names(struct reports *reports, struct log_frame *frame,
                       const struct frame_text *text)
{
    const char *last_file = is_open(reports) ? VEC_LAST(&reports->frames).file : NULL;
    if (!is_name(text->symbol) || text_length(text->build_id) > BUILD_ID_DIGIT_LIMIT)
        return false;
    if (last_file && !text_is_empty(text->file) && text_equals(text->file, last_file))
        frame->file = last_file;
    else if (!is_name(text->file))
        return false;
    else if (!text_is_empty(text->file))
        frame->file = path_from_any_system(copy_text(reports, text->file));
    if (frame->file && reports->program_path &&
        strcmp(frame->file, lbasename(reports->program_path)) == 0)
        frame->file = reports->program_path;
    frame->symbol = copy_text(reports, text->symbol);
    const char *last_id = is_open(reports) ? VEC_LAST(&reports->frames).build_id : NULL;
    frame->build_id =
        last_id && !text_is_empty(text->build_id) && text_equals(text->build_id, last_id)
            ? last_id
            : reports_copy_build_id(reports, text->build_id);
    frame->title = is_name(text->title) ? copy_text(reports, text->title) : NULL;
    frame->function = is_name(text->function) ? copy_text(reports, text->function) : NULL;
    return true;
}

static void set_owner(const struct reports *reports, struct log_frame *frame)
{
    if (frame->owner == OWNER_UNNAMED && frame->file)
        frame->owner = OWNER_FILE;
    else if (frame->owner == OWNER_UNNAMED && reports->kernel_release &&
             reports->line.number - reports->last_kernel_line <= 2 * (uint64_t)REPORT_GAP &&
             address_may_be_kernels(frame->address))
        frame->owner = OWNER_KERNEL;
    set_frame_kernel(reports, frame);
}

/* A frame after a list or a long gap begins a report. A log that is all traces is cut between two
 * of them, well before it reaches the limits. */
static bool ends_report(const struct reports *reports, const struct frame_text *text)
{
    const struct frame_cursor *cursor = &reports->cursor;
    if (list_is_being_read(&cursor->map) || list_is_being_read(&cursor->build_ids))
        return true;
    return cursor->wait != WAIT_FOR_MAP && reports->line_frame_count == 0 &&
           (lines_since_growth(reports) > REPORT_GAP ||
            (reports->open.frame_count >= LONG_REPORT && !text->shares_trace &&
             (text_equals(text->number, "0") || cursor->boundary != BOUNDARY_NONE)));
}

static void begin_report(struct reports *reports)
{
    struct frame_cursor *cursor = &reports->cursor;
    reports->open.first_frame = reports->frames.count;
    reports->open.map = reports->map;
    reports->open.map_is_old = !list_is_being_read(&cursor->map);
    reports->open.has_own_ids = cursor->build_ids.phase == LIST_LEADING &&
                                reports->line.number - cursor->build_ids.last_line <= REPORT_GAP;
    reports->open_start = reports->line.start;
    reports->report_number++;
    pass_list_to_new_report(&cursor->map);
    pass_list_to_new_report(&cursor->build_ids);
    cursor->boundary = BOUNDARY_TRACE;
}

static enum report_wait wait_of(const struct reports *reports, const struct log_frame *frame,
                                const struct frame_text *text)
{
    if (frame->certainty > FRAME_LIKELY || frame->role == FRAME_STACK_WORD)
        return WAIT_FOR_FRAMES;
    if (reports->cursor.map.phase == LIST_WANTED &&
        (text->awaits_list || frame_needs_load_address(frame)))
        return WAIT_FOR_MAP;
    return reports->cursor.build_ids.phase == LIST_WANTED && !frame->build_id &&
                   !frame_is_in_kernel(frame)
               ? WAIT_FOR_BUILD_ID
               : WAIT_FOR_FRAMES;
}

static void add_frame(struct reports *reports, struct log_frame *frame,
                      const struct frame_text *text)
{
    struct frame_cursor *cursor = &reports->cursor;
    if (is_open(reports) && ends_report(reports, text))
        reports_end(reports);
    if (reports->line_frame_count == 0) {
        reports->before_line.cursor = *cursor;
        reports->before_line.last_text_line = reports->last_text_line;
    }
    if (!is_open(reports))
        begin_report(reports);
    if (frame->line.number <= MAX(cursor->last_frame_line, reports->last_use_line) ||
        frame->line.number < reports->first_open_line)
        frame->line = reports->line;
    set_owner(reports, frame);
    join_stack(reports, frame, text);
    apply_producer(reports, frame);
    note_build_id(reports, frame);
    cursor->wait = MAX(cursor->wait, wait_of(reports, frame, text));
    cursor->last_frame_line = reports->line.number;

    /* After a pause, a client may be sending a new stack without any separator. */
    if (reports->answered_count == reports->open.frame_count)
        frame->link = MAX(frame->link, FRAME_STARTS_STACK);
    VEC_PUSH(&reports->frames) = *frame;
    reports->open.frame_count++;
    reports->line_frame_count++;
}

bool reports_add_frame(struct reports *reports, struct log_frame frame, struct frame_text text)
{
    static const struct problem cuts[] = {{PROBLEM_TOO_MANY_FRAMES, .limit = LINE_FRAME_LIMIT},
                                          {PROBLEM_TOO_MANY_FRAMES, .limit = REPORT_FRAME_LIMIT}};
    const struct problem *cut = &cuts[text.is_record];
    if (reports->line_frame_count == cut->limit)
        add_frame(reports, &(struct log_frame){.problem = cut}, &(struct frame_text){0});
    if (reports->line_frame_count > cut->limit || !copy_names(reports, &frame, &text))
        return false;
    add_frame(reports, &frame, &text);
    return true;
}

void reports_end_by_client(struct reports *reports)
{
    static const struct problem end = {.code = PROBLEM_END_OF_REPORT};
    reports_end(reports);
    reports_add_frame(reports, (struct log_frame){.problem = &end}, (struct frame_text){0});
    reports_end(reports);
    reports_begin_process(reports, reports->line.number);
    reports->kernel_release = reports->kernel_build_id = reports->program_path = NULL;
    reports->client_has_ended = true;
    reports->cursor.map.phase = reports->cursor.build_ids.phase = LIST_WANTED;
}

const struct log_position *reports_line_to_redo(const struct reports *reports)
{
    if (reports->last_use_line != 0 && reports->last_use_line + 1 == reports->line.number)
        return NULL;
    if (reports->cursor.last_frame_line + 1 == reports->line.number)
        return reports->open.frame_count > reports->answered_count
                   ? &VEC_LAST(&reports->frames).line
                   : NULL;
    return reports->id_line.length > 0 && reports->id_line_end + 1 == reports->line.number
               ? &reports->id_line
               : NULL;
}

void reports_begin_redo(struct reports *reports)
{
    bool has_frames = reports->cursor.last_frame_line + 1 == reports->line.number;
    reports->line = *reports_line_to_redo(reports);
    if (!has_frames)
        return;
    reports->cursor = reports->before_line.cursor;
    reports->last_text_line = reports->before_line.last_text_line;
    while (is_open(reports) && VEC_LAST(&reports->frames).line.number == reports->line.number) {
        reports->frames.count--;
        reports->open.frame_count--;
    }
}

void reports_end_redo(struct reports *reports, struct log_position line)
{
    struct frame_cursor *cursor = &reports->cursor;
    if (cursor->last_frame_line == reports->line.number)
        cursor->last_frame_line = line.number;
    if (reports->id_line_end == reports->line.number)
        reports->id_line_end = line.number;
    reports->line = line;
}

/* Handing over */

/* Files may change while a log pauses, so a pause invalidates the answers for a profile's
 * entries. */
static void take_uses(struct reports *reports, struct report_batch *batch, bool is_paused)
{
    const struct log_position *held = reports_held_line(reports);
    reports->first_open_line = (held ? held : &reports->line)->number;
    batch->uses = reports->uses.items;
    while (batch->use_count < reports->uses.count &&
           !(held && batch->uses[batch->use_count].line.number >= held->number))
        batch->use_count++;
    reports->taken_use_count = batch->use_count;
    batch->ends_entries = !held && (is_paused || reports->client_has_ended);
    if (batch->ends_entries) {
        reports->entry_count = 0;
        reports->client_has_ended = false;
    }
}

struct report_batch reports_take(struct reports *reports, bool with_open)
{
    with_open |= reports->entry_count > REMEMBERED_ENTRY_LIMIT;
    if (with_open)
        reports_stop_holding(reports);
    size_t report_count = reports->ended.count;
    size_t frame_count = reports->frames.count - reports->open.frame_count;
    if (with_open && reports->answered_count < reports->open.frame_count) {
        reports->answered_count = reports->open.frame_count;
        VEC_RESERVE(&reports->ended, report_count + 1);
        reports->ended.items[report_count++] = reports->open;
        frame_count = reports->frames.count;
    }
    if (report_count > 0)
        sort_map(reports->map);
    struct report_batch batch = {reports->ended.items, report_count, reports->frames.items,
                                 frame_count, .build_ids = &reports->build_ids};
    take_uses(reports, &batch, with_open);
    return batch;
}

static void move_strings(struct reports *reports)
{
    struct arena arena = {0};
    for (size_t i = 0; i < reports->frames.count; i++) {
        struct log_frame *frame = &reports->frames.items[i];
        const char **strings[] = {&frame->file,  &frame->build_id, &frame->kernel_release,
                                  &frame->title, &frame->symbol,   &frame->function};
        for (size_t j = 0; j < COUNT_OF(strings); j++)
            *strings[j] = arena_copy_or_null(&arena, *strings[j]);
        frame->code = frame->code ? arena_copy(&arena, frame->code, 1, sizeof *frame->code) : NULL;
    }
    reports->kernel_release = arena_copy_or_null(&arena, reports->kernel_release);
    reports->kernel_build_id = arena_copy_or_null(&arena, reports->kernel_build_id);
    reports->program_path = arena_copy_or_null(&arena, reports->program_path);
    arena_free(&reports->arena);
    reports->arena = arena;
}

void reports_release(struct reports *reports)
{
    reports->uses.count -= reports->taken_use_count;
    if (reports->taken_use_count > 0)
        memmove(reports->uses.items, reports->uses.items + reports->taken_use_count,
                reports->uses.count * sizeof *reports->uses.items);
    reports->taken_use_count = 0;
    size_t forgotten = reports->answered_count - MIN(reports->answered_count, KEPT_AS_EVIDENCE);
    reports->open.frame_count -= forgotten;
    reports->answered_count -= forgotten;
    size_t dropped = reports->frames.count - reports->open.frame_count;
    if (dropped > 0) {
        memmove(reports->frames.items, reports->frames.items + dropped,
                reports->open.frame_count * sizeof *reports->frames.items);
        reports->frames.count -= dropped;
        reports->frames.items[0].link = FRAME_STARTS_TRACE;
    }
    if (dropped > 0 || !is_open(reports))
        move_strings(reports);
    reports->open.first_frame = reports->ended.count = 0;
    reports->build_ids.oldest_line =
        is_open(reports) ? reports->frames.items->line.number : reports->line.number;
    free_old_maps(reports);
}

const struct log_position *reports_held_line(const struct reports *reports)
{
    size_t first = reports->open.first_frame + reports->answered_count;
    if (reports->answered_count < reports->open.frame_count)
        return &reports->frames.items[first].line;
    return reports->pending_line.number != 0 ? &reports->pending_line : NULL;
}
