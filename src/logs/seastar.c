/* seastar's "Backtrace: 0x4e0d6e2 /lib/x.so+0x1a06f", or the same one a line under the heading.
 * It has already stepped back. The memory holds the heading's column. */
#include "base/query.h"
#include "logs/format.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stdint.h>

/* A logger's prefix varies a little in width, and the entries are indented. */
enum { COLUMN_SLACK = 6 };

static bool read_entry(struct log_line *line, struct text word, struct text build_id)
{
    struct query frame = {.form = FORM_FILE_ADDRESS, .role = ROLE_EXACT};
    if (!drop_address(&word, &frame.value) || !(text_is_empty(word) || drop_literal(&word, "+")))
        return false;
    return line_add_frame(line, frame, (struct frame_names){.file = word, .build_id = build_id});
}

static bool read_list(struct log_line *line, struct text rest)
{
    for (;;) {
        take_while(&rest, is_blank);
        struct text word = take_while(&rest, is_visible);
        drop_literal(&word, ")");
        struct text build_id = take_build_id(&rest);
        /* An ID that ends a list may be the program's, so it says nothing of a library. */
        if (text_is_empty(rest) && line->frames.count > 0 && text_contains(word, "+"))
            build_id.end = build_id.start;
        if (!read_entry(line, word, build_id))
            return line->frames.count > 0;
    }
}

static bool is_quoting(char c)
{
    return is_blank(c) || c == '>';
}

/* Whether the text before an entry is only indentation, or a prefix like the heading's. That one
 * is shorter if a message came before the heading. */
static bool is_margin(const struct log_line *line, struct text text)
{
    uint64_t column = text_length(text), heading = line->memory->value;
    take_while(&text, is_quoting);
    if (text_is_empty(text))
        return true;
    if (heading == 0 || column > heading + COLUMN_SLACK)
        return false;
    return column + COLUMN_SLACK >= heading ||
           (text_ends_with(text, "  ") && text_may_be_prefix(text));
}

static bool read_continuation(struct log_line *line)
{
    struct text head = line->text, rest = line->text;
    /* Dashes separate the stacks of tasks that wait for each other. */
    if (text_ends_with(head, "--------"))
        return true;
    take_through(&rest, " (BuildId: ", &head);
    rest.start = head.end;
    struct text word = drop_while(&head, is_visible);
    return is_margin(line, head) && read_entry(line, word, take_build_id(&rest));
}

static bool read_frames(struct log_line *line)
{
    struct text rest = line->text, before;
    if (!take_through(&rest, "acktrace:", &before))
        return line->follows_own && read_continuation(line);
    if (!drop_literal(&before, "B") && !drop_literal(&before, "b"))
        return false;
    line->memory->value = text_length(before);
    return text_is_empty(rest) || read_list(line, rest);
}

const struct log_format seastar_format = {{"ktr"}, read_frames};
