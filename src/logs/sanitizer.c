/* The sanitizers' "#1 0x7ffff7faf293 in f (PATH+0x1293) (BuildId: HEX)", and the same
 * "(PATH+0x1293)" in a summary or for TSan's global variable. They have already stepped back. */
#include "base/layout.h"
#include "base/report.h"
#include "logs/producers.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { NAME_CUE };

struct sanitizer_state {
    uint64_t last_line; /* of a report whose heading was seen, or 0 */
};

/* Drops the path and the parenthesis that opens it. The path may hold balanced ones. */
static bool drop_path(struct text *text, struct text *path)
{
    struct text rest = *text;
    for (size_t depth = 1; depth > 0; depth--) {
        const char *open = memrchr(rest.start, '(', text_length(rest));
        if (!open)
            return false;
        for (struct text inside = {open, rest.end}; take_through(&inside, ")", NULL);)
            depth++;
        rest.end = open;
    }
    *path = (struct text){rest.end + 1, text->end};
    *text = rest;
    return !text_is_empty(*path) && *path->start != '<';
}

static struct text take_frame_number(struct text *text)
{
    for (struct text rest = *text; take_through(&rest, "#", NULL);) {
        struct text digits = take_while(&rest, is_digit);
        if (!text_is_empty(digits) && take_blanks(&rest)) {
            *text = rest;
            return digits;
        }
    }
    return (struct text){0};
}

/* TSan names the file even after "a.c:12:3". Old versions write "<null>:0" for no line. */
static bool ends_in_source_line(struct text text)
{
    drop_while(&text, is_blank);
    struct text number = drop_while(&text, is_digit);
    return !text_is_empty(number) && !text_equals(number, "0") && text_ends_with(text, ":");
}

static bool is_in_report(const struct log_line *line)
{
    const struct sanitizer_state *state = line->state;
    return lines_since(line, state->last_line) <= REPORT_GAP;
}

/* True if the frame is under a sanitizer's heading, or has a load address that a loader chose. */
static bool is_from_process(const struct log_line *line, const struct log_frame *frame)
{
    return is_in_report(line) || (frame->address > frame->offset &&
                                  (frame->address - frame->offset) % SMALLEST_PAGE_SIZE == 0);
}

static bool read_frame(struct log_line *line)
{
    struct text rest = line->text, head;
    struct log_frame frame = {.role = FRAME_RETURN, .offset_kind = OFFSET_LINKED};
    do {
        if (!take_through(&rest, "+", &head))
            return false;
    } while (!take_address(&rest, &frame.offset) || !take_literal(&rest, ")"));

    struct frame_text names = {.build_id = take_build_id(&rest),
                               .shares_trace = is_in_report(line)};
    head.start = line->text.start;
    if (!drop_path(&head, &names.file) || !(text_is_empty(head) || is_blank(head.end[-1])) ||
        text_ends_with(names.file, " "))
        return false;
    if (ends_in_source_line(head))
        return true;
    struct number address;
    names.number = take_frame_number(&head);
    if (!text_is_empty(names.number)) {
        bool has_address = take_number(&head, &address);
        frame.address = has_address ? address.value : 0;
        /* LLVM's own dump has the same shape, but pads its addresses and does not step back. */
        if (has_address && address.digit_count == 16)
            frame.producer = &producers[PRODUCER_UNKNOWN];
    } else if (text_contains(head, "Location is global ")) {
        frame.role = FRAME_VARIABLE;
    } else if (text_contains(head, "Sanitizer: ") || text_starts_with(rest, ": runtime error")) {
        reports_note_break(line->reports);
    } else {
        return false;
    }
    if (!frame.producer)
        frame.producer =
            &producers[is_from_process(line, &frame) ? PRODUCER_SANITIZER : PRODUCER_SCRIPT];
    return reports_add_frame(line->reports, frame, names);
}

/* A report's heading repeats the first frame's address, so it is claimed and gets no frame. */
static bool read_line(struct log_line *line)
{
    struct sanitizer_state *state = line->state;
    struct text rest = line->text, before;
    bool has_frame = read_frame(line);
    if (has_frame && is_in_report(line))
        state->last_line = line->reports->line.number;
    if (!line_has_cue(line, NAME_CUE) || !take_through(&rest, "Sanitizer: ", &before))
        return has_frame;
    drop_while(&before, is_letter);
    bool begins = text_ends_with(before, "ERROR: ") || text_ends_with(before, "WARNING: ");
    if (!begins && !text_ends_with(before, "SUMMARY: "))
        return has_frame;
    state->last_line = begins ? line->reports->line.number : 0;
    reports_end(line->reports);
    return true;
}

const struct log_rule sanitizer_rule = {{[NAME_CUE] = CUE_TAINT_OR_TOOL, "+0x"},
                                        read_line,
                                        .state_size = sizeof(struct sanitizer_state)};
