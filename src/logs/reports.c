#include "logs/reports.h"

#include "base/c_string.h"
#include "base/compiler.h"
#include "base/hash.h"
#include "base/mappings.h"
#include "base/memory.h"
#include "base/query.h"

#include <safe-ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    LONGEST_NAME = 4095,
    WIDEST_SPACING = 3,
    LONG_REPORT = 1024,     /* in frames */
    KEPT_AS_EVIDENCE = 256, /* frames that have been answered */
    BUILD_ID_DONOR_LIMIT = 64,
    NO_NUMBER = -1,
};

static void free_map(struct log_map *map)
{
    if (!map)
        return;
    VEC_FREE(&map->mappings.all);
    VEC_FREE(&map->modules);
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
    VEC_FREE(&reports->frames);
    VEC_FREE(&reports->ended);
    arena_free(&reports->arena);
}

static bool is_open(const struct reports *reports)
{
    return reports->open.frame_count > 0;
}

static const struct log_frame *find_donor(const struct log_frame *const *donors, size_t count,
                                          const char *file)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(donors[i]->file, file) == 0)
            return donors[i];
    return NULL;
}

/* A producer may give a file's build ID with only some of its frames. */
static void share_build_ids(struct log_frame *frames, size_t count)
{
    const struct log_frame *donors[BUILD_ID_DONOR_LIMIT];
    size_t donor_count = 0;
    for (const struct log_frame *frame = frames; frame < frames + count; frame++)
        if (frame->file && frame->build_id && donor_count < BUILD_ID_DONOR_LIMIT &&
            !find_donor(donors, donor_count, frame->file))
            donors[donor_count++] = frame;
    for (struct log_frame *frame = frames; frame < frames + count; frame++) {
        const struct log_frame *donor =
            frame->file && !frame->build_id ? find_donor(donors, donor_count, frame->file) : NULL;
        if (donor)
            frame->build_id = donor->build_id;
    }
}

/* A trace that reaches the C library is real, and was not made up to ask about an address. */
static void note_if_trace_is_real(struct log_frame *frames, size_t count)
{
    bool is_real = false;
    for (size_t i = 0; i < count && !is_real; i++)
        is_real = frames[i].may_be_made_up && (i == 0 || frames[i].file != frames[i - 1].file) &&
                  names_c_library(frames[i].file);
    for (size_t i = 0; i < count && is_real; i++)
        frames[i].may_be_made_up = false;
}

static void end_trace(struct reports *reports)
{
    size_t count = reports->frames.count - reports->trace_start;
    if (count > 0)
        note_if_trace_is_real(reports->frames.items + reports->trace_start, count);
    if (reports->has_build_id)
        share_build_ids(reports->frames.items + reports->trace_start, count);
    reports->trace_start = reports->frames.count;
    reports->spacing = 0;
    reports->has_build_id = false;
}

static void sort_map(struct reports *reports)
{
    if (reports->map && !reports->map_is_sorted)
        mappings_finish(&reports->map->mappings);
    reports->map_is_sorted = true;
}

static void end_open_report(struct reports *reports)
{
    reports->must_end = false;
    if (!is_open(reports))
        return;
    end_trace(reports);
    sort_map(reports);
    VEC_PUSH(&reports->ended) = reports->open;
    reports->open = (struct report){0};
    reports->answered_count = 0;
    reports->awaits_map = reports->trace_has_kernel = false;
}

void reports_end(struct reports *reports)
{
    if (reports->line_frame_count > 0)
        reports->must_end = reports->begins_trace = true;
    else
        end_open_report(reports);
}

void reports_begin_line(struct reports *reports)
{
    reports->line_frame_count = 0;
    if (!is_open(reports))
        return;
    uint64_t gap = reports->line.number - MAX(reports->last_frame_line, reports->last_map_line);
    if (reports->must_end || gap > (reports->awaits_map ? REPORT_GAP_FOR_MAP : REPORT_GAP) ||
        reports->line.start - reports->open_start > REPORT_SIZE_LIMIT ||
        reports->open.frame_count >= REPORT_FRAME_LIMIT)
        end_open_report(reports);
}

static void begin_report(struct reports *reports)
{
    reports->open.first_frame = reports->frames.count;
    reports->open.map = reports->map;
    reports->open.map_is_old = reports->map_is_used;
    reports->open_start = reports->line.start;
    reports->may_replace_map = !reports->map || reports->map_is_used || reports->map_follows_frames;
    reports->map_is_used = true;
    reports->begins_trace = true;
}

/* A map belongs to the frames before it unless they had one, and to the next report. */
struct log_map *reports_extend_map(struct reports *reports)
{
    if (!reports->map || reports->map_is_used ||
        reports->line.number - reports->last_map_line > REPORT_GAP) {
        if (!reports->may_replace_map)
            reports_end(reports);
        sort_map(reports);
        VEC_PUSH(&reports->old_maps) = reports->map;
        if (reports->ended.count == 0)
            free_old_maps(reports);
        reports->map = memory_zeroed(1, sizeof *reports->map);
        reports->map_is_used = false;
        reports->map_follows_frames = is_open(reports);
        reports->open.map = reports->map;
        reports->open.map_is_old = reports->awaits_map = reports->may_replace_map = false;
    }
    reports->last_map_line = reports->line.number;
    reports->map_is_sorted = false;
    return reports->map;
}

void reports_list_module(struct reports *reports, struct listed_module module, struct text name,
                         struct text build_id)
{
    struct log_map *map = reports_extend_map(reports);
    if (map->modules.count == LISTED_MODULE_LIMIT)
        return;
    char copy[LONGEST_NAME + 1], *end = copy;
    for (; !text_is_empty(build_id) && end < copy + BUILD_ID_DIGIT_LIMIT; build_id.start++)
        if (*build_id.start != '-')
            *end++ = (char)TOLOWER(*build_id.start);
    *end = '\0';
    if (*copy)
        module.build_id = string_set_intern(&map->names.set, copy, &map->names.arena);
    if (!text_is_empty(name)) {
        *(char *)mempcpy(copy, name.start, MIN(text_length(name), LONGEST_NAME)) = '\0';
        module.name =
            string_set_intern(&map->names.set, path_from_any_system(copy), &map->names.arena);
    }
    VEC_PUSH(&map->modules) = module;
}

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
    const char *known = reports->kernel_release;
    if (!known || !text_equals(release, known)) {
        reports->begins_trace |= reports->trace_has_kernel;
        reports->kernel_release = copy_text(reports, release);
    }
    reports->kernel_build_id = reports_copy_build_id(reports, build_id);
    reports->last_kernel_line = reports->line.number;
    if (!reports->begins_trace && !reports->trace_has_kernel)
        for (size_t i = reports->trace_start; i < reports->frames.count; i++)
            set_frame_kernel(reports, &reports->frames.items[i]);
    reports->trace_has_kernel = true;
}

/* A kernel prints its offset as it halts, so the offset applies to no later frame. */
void reports_set_kernel_offset(struct reports *reports, uint64_t offset)
{
    reports->open.kernel_offset = offset;
    reports_end(reports);
}

static bool follows_frame(const struct reports *reports)
{
    return reports->last_text_line <= reports->last_frame_line &&
           reports->line.number - reports->last_frame_line <= WIDEST_SPACING;
}

struct log_frame *reports_frame_above(struct reports *reports)
{
    return is_open(reports) && follows_frame(reports) ? &VEC_LAST(&reports->frames) : NULL;
}

/* Frame numbers hold a stack together across other lines. Without numbers, only blank lines may
 * come between its frames, and no more than came between the first two. */
static bool breaks_stack(struct reports *reports, int64_t number)
{
    if (number != NO_NUMBER && reports->last_number != NO_NUMBER) {
        /* Some producers count down to the innermost frame. */
        reports->begins_stack |= number == reports->last_number - 1;
        return number <= reports->last_number && (!reports->begins_stack || number == 0);
    }
    uint64_t spacing = reports->line.number - reports->last_frame_line;
    if (reports->spacing == 0)
        reports->spacing = spacing;
    return reports->follows_break || number == 0 || !follows_frame(reports) ||
           spacing > reports->spacing;
}

static void set_place_in_report(struct reports *reports, struct log_frame *frame,
                                const struct frame_text *text)
{
    struct text digits = text->number;
    uint64_t value;
    int64_t number =
        take_decimal(&digits, &value) && value < INT32_MAX ? (int64_t)value : NO_NUMBER;
    bool is_break = breaks_stack(reports, number);
    frame->starts_trace =
        reports->begins_trace || (is_break && !(text->shares_trace && reports->shares_trace));
    frame->starts_stack = frame->starts_trace || is_break || reports->begins_stack;
    frame->is_numbered = number != NO_NUMBER;
    frame->follows_gap =
        !frame->starts_stack && frame->is_numbered && number != reports->last_number + 1;
    if (frame->starts_trace)
        end_trace(reports);
    reports->last_number = number;
    reports->shares_trace = text->shares_trace;
    reports->begins_stack = reports->follows_break = reports->begins_trace = false;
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
    frame->symbol = copy_text(reports, text->symbol);
    const char *last_id = is_open(reports) ? VEC_LAST(&reports->frames).build_id : NULL;
    frame->build_id =
        last_id && !text_is_empty(text->build_id) && text_equals(text->build_id, last_id)
            ? last_id
            : reports_copy_build_id(reports, text->build_id);
    frame->title = is_name(text->title) ? copy_text(reports, text->title) : NULL;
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

/* A log that is all traces is cut between two of them, well before it reaches the limits. */
static bool may_end_before(const struct reports *reports, const struct frame_text *text)
{
    return reports->open.frame_count >= LONG_REPORT && !reports->awaits_map &&
           !text->shares_trace && reports->line_frame_count == 0 &&
           (text_equals(text->number, "0") || reports->follows_break);
}

bool reports_add_frame(struct reports *reports, struct log_frame frame, struct frame_text text)
{
    if (reports->line_frame_count >= (text.is_record ? REPORT_FRAME_LIMIT : LINE_FRAME_LIMIT) ||
        !copy_names(reports, &frame, &text))
        return false;
    if (is_open(reports) &&
        ((reports->map && !reports->map_is_used) || may_end_before(reports, &text)))
        reports_end(reports);
    if (!is_open(reports))
        begin_report(reports);
    frame.line = reports->line;
    set_owner(reports, &frame);
    set_place_in_report(reports, &frame, &text);
    if (reports->announcing_line != 0 && reports->announcing_line >= reports->last_text_line)
        frame.role = reports->announced_role;
    reports->announcing_line = 0;

    VEC_PUSH(&reports->frames) = frame;
    reports->open.frame_count++;
    reports->line_frame_count++;
    reports->has_build_id |= frame.build_id != NULL;
    reports->awaits_map |= reports->may_replace_map && frame.certainty <= FRAME_LIKELY &&
                           frame.role != FRAME_STACK_WORD &&
                           (text.awaits_list || frame_needs_load_address(&frame));
    reports->last_frame_line = reports->line.number;
    if (frame_is_stack_entry(&frame))
        reports->last_entry_line = reports->line.number;
    return true;
}

struct report_batch reports_take(struct reports *reports, bool with_open)
{
    size_t report_count = reports->ended.count;
    size_t frame_count = reports->frames.count - reports->open.frame_count;
    if (with_open && reports->answered_count < reports->open.frame_count) {
        end_trace(reports);
        sort_map(reports);
        reports->begins_trace = true;
        reports->answered_count = reports->open.frame_count;
        VEC_RESERVE(&reports->ended, report_count + 1);
        reports->ended.items[report_count++] = reports->open;
        frame_count = reports->frames.count;
    }
    return (struct report_batch){reports->ended.items, report_count, reports->frames.items,
                                 frame_count};
}

static void move_strings(struct reports *reports)
{
    struct arena arena = {0};
    for (size_t i = 0; i < reports->frames.count; i++) {
        struct log_frame *frame = &reports->frames.items[i];
        const char **strings[] = {&frame->file, &frame->build_id, &frame->kernel_release,
                                  &frame->title, &frame->symbol};
        for (size_t j = 0; j < COUNT_OF(strings); j++)
            *strings[j] = arena_copy_or_null(&arena, *strings[j]);
    }
    reports->kernel_release = arena_copy_or_null(&arena, reports->kernel_release);
    reports->kernel_build_id = arena_copy_or_null(&arena, reports->kernel_build_id);
    arena_free(&reports->arena);
    reports->arena = arena;
}

void reports_release(struct reports *reports)
{
    size_t forgotten = reports->answered_count - MIN(reports->answered_count, KEPT_AS_EVIDENCE);
    reports->open.frame_count -= forgotten;
    reports->answered_count -= forgotten;
    size_t dropped = reports->frames.count - reports->open.frame_count;
    if (dropped > 0) {
        memmove(reports->frames.items, reports->frames.items + dropped,
                reports->open.frame_count * sizeof *reports->frames.items);
        reports->frames.count -= dropped;
        reports->trace_start -= dropped;
        reports->frames.items[0].starts_trace = reports->frames.items[0].starts_stack = true;
    }
    if (dropped > 0 || !is_open(reports))
        move_strings(reports);
    reports->open.first_frame = reports->ended.count = 0;
    free_old_maps(reports);
}

const struct log_position *reports_held_line(const struct reports *reports)
{
    size_t first = reports->open.first_frame + reports->answered_count;
    return reports->answered_count < reports->open.frame_count ? &reports->frames.items[first].line
                                                               : NULL;
}
