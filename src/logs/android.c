/* Android's "#01 pc 0001a2b4  PATH (offset 0x1000) (f+252) (BuildId: HEX)". The unwinder has
 * already stepped back, and the address is the library's own even inside an APK. */
#include "base/query.h"
#include "base/report.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>

static bool take_label(struct text *text, struct text *number)
{
    while (take_through(text, "#", NULL)) {
        *number = take_while(text, is_digit);
        if (!text_is_empty(*number) && take_blanks(text) && take_literal(text, "pc "))
            return true;
    }
    return false;
}

/* The offset is in decimal. */
static void read_symbol(struct text text, struct log_frame *frame, struct frame_text *names)
{
    struct text rest = text;
    take_through(&rest, " (BuildId: ", &text);
    if (text_starts_with(text, "offset ") && !take_through(&text, " (", NULL))
        return;
    struct text digits = drop_literal(&text, ")") ? drop_while(&text, is_digit) : (struct text){0};
    frame->has_symbol_offset =
        take_decimal(&digits, &frame->symbol_offset) && drop_literal(&text, "+");
    if (frame->has_symbol_offset)
        names->symbol = text;
}

static bool read_frame(struct log_line *line)
{
    struct text rest = line->text;
    struct log_frame frame = {
        .role = FRAME_ADJUSTED, .offset_kind = OFFSET_LINKED, .may_be_made_up = true};
    struct frame_text names = {0};
    if (!take_label(&rest, &names.number) ||
        !(take_address(&rest, &frame.offset) || take_hex(&rest, &frame.offset)) ||
        !take_blanks(&rest))
        return false;

    names.file = rest;
    if (take_through(&rest, " (", &names.file))
        read_symbol(rest, &frame, &names);
    if (take_through(&rest, "BuildId: ", NULL))
        names.build_id = take_while(&rest, is_hex_digit);
    /* "[vdso]" and "<anonymous:...>" are not files. */
    if (text_starts_with(names.file, "[") || text_starts_with(names.file, "<"))
        return true;
    if (take_through(&names.file, "!", NULL)) {
        take_literal(&names.file, "/");
        frame.owner = OWNER_ARCHIVE_MEMBER;
    }
    return !text_is_empty(names.file) && reports_add_frame(line->reports, frame, names);
}

const struct log_rule android_rule = {{CUE_PC}, .read = read_frame};
