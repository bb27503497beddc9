/* Apple's crash reports in text: frames such as "3  Pump  0x10a4c23da 0x10a4c2000 + 986", whose
 * offsets are decimal, and after them the binary images with their UUIDs. */
#include "base/report.h"
#include "logs/cues.h"
#include "logs/names.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { HEADER_GAP = 2, UUID_DIGITS = 32 };

struct apple_state {
    uint64_t thread_line; /* of the latest header, or of a frame under it */
};

static bool is_uuid_char(char c)
{
    return is_hex_digit(c) || c == '-';
}

/* "0x10a4c2000 - 0x10a4c2fff +Pump (1.0) <UUID> /Applications/Pump" */
static bool read_image(struct log_line *line, struct text rest, uint64_t start)
{
    struct listed_module module = {.start = start};
    if (!take_blanks(&rest) || !take_literal(&rest, "-") || !take_blanks(&rest) ||
        !take_address(&rest, &module.end) || !take_through(&rest, "<", NULL))
        return false;
    struct text uuid = take_while(&rest, is_uuid_char);
    if (text_length(uuid) < UUID_DIGITS || !take_literal(&rest, ">"))
        return false;
    take_blanks(&rest);
    module.end++;
    reports_list_module(line->reports, module, rest, uuid);
    return line->wants_next = true;
}

/* Separates "3   My App" from a logger's prefix. */
static bool take_number_and_image(struct text head, struct frame_text *names)
{
    enum { MOST_WORDS = 8 };
    drop_blanks(&head);
    struct text rest = head;
    for (int i = 0; i < MOST_WORDS; i++) {
        struct text word = drop_while(&rest, is_visible);
        names->number = take_while(&word, is_digit);
        if (i > 0 && text_is_empty(word) && !text_is_empty(names->number) &&
            text_may_be_prefix(rest))
            return true;
        if (text_contains(word, ":") || text_contains(word, "#"))
            return false;
        names->file = (struct text){rest.end, head.end};
        drop_blanks(&rest);
    }
    return false;
}

/* Swift's names are printed demangled, and cannot be found in the symbol table in that form. */
static bool may_be_stored_name(struct text symbol)
{
    return text_starts_with_one_of(symbol, "+-") || text_contains(symbol, "::") ||
           (!text_contains(symbol, ".") && !text_contains(symbol, " "));
}

static bool read_frame(struct log_line *line, struct text head, struct text rest, uint64_t address)
{
    struct apple_state *state = line->state;
    struct log_frame frame = {.role = FRAME_RETURN, .address = address};
    struct frame_text names = {0};
    struct text base;
    uint64_t offset, load_address;
    if (!take_blanks(&rest) || !take_through(&rest, " + ", &base) ||
        !(take_address(&rest, &offset) || take_decimal(&rest, &offset)) ||
        !(text_is_empty(rest) || take_blanks(&rest)) || !take_number_and_image(head, &names))
        return false;

    bool has_load_address = take_address(&(struct text){base.start, base.end}, &load_address);
    bool is_in_thread = has_load_address || lines_since(line, state->thread_line) <= HEADER_GAP;
    if (has_load_address || text_equals(base, "_mh_execute_header") ||
        (text_length(base) == text_length(names.file) &&
         memcmp(base.start, names.file.start, text_length(base)) == 0)) {
        frame.offset = offset;
        frame.offset_kind = OFFSET_FROM_START;
    } else if (may_be_stored_name(base)) {
        names.symbol = base;
        frame.symbol_offset = offset;
        frame.has_symbol_offset = offset != address; /* Crashlytics repeats the address. */
    }
    if (is_in_thread && text_equals(names.number, "0"))
        frame.role = FRAME_EXACT;
    names.awaits_list = is_in_thread;
    state->thread_line = is_in_thread ? line->reports->line.number : 0;
    if (!has_source_line(rest) && !text_equals(names.file, "???"))
        reports_add_frame(line->reports, frame, names);
    return true;
}

/* Without symbols, Crashlytics prints "3  Pump  0x3da (Missing UUID ...)". No iOS address is so
 * low. */
static bool read_bare_offset(struct log_line *line, struct text head, struct text rest,
                             uint64_t offset)
{
    struct log_frame frame = {
        .role = FRAME_RETURN, .offset_kind = OFFSET_FROM_START, .offset = offset};
    struct frame_text names = {0};
    if (offset > UINT32_MAX || !text_starts_with(rest, " (") ||
        !(text_contains(rest, " UUID ") || text_equals(rest, " (Missing)")) ||
        !take_number_and_image(head, &names))
        return false;
    if (take_through(&rest, " UUID ", NULL))
        names.build_id = take_while(&rest, is_hex_digit);
    frame.role = text_equals(names.number, "0") ? FRAME_EXACT : FRAME_RETURN;
    return text_equals(names.file, "???") || reports_add_frame(line->reports, frame, names);
}

static bool read_line(struct log_line *line)
{
    struct apple_state *state = line->state;
    struct text rest = line->text, head;
    uint64_t number;
    if (take_through(&rest, "0x", &head) && take_hex(&rest, &number) &&
        (read_image(line, rest, number) || read_frame(line, head, rest, number) ||
         read_bare_offset(line, head, rest, number)))
        return true;
    rest = line->text;
    if (take_through(&rest, "Thread ", NULL) && take_decimal(&rest, &number) &&
        (text_starts_with(rest, ":") || take_any_case(&rest, " crashed:")))
        state->thread_line = line->reports->line.number;
    return false;
}

const struct log_rule apple_rule = {{CUE_ADDRESS, " + " CUE_HEX, CUE_NUMBERED_WORD},
                                    read_line,
                                    .state_size = sizeof(struct apple_state)};
