/* The sanitizers' "#1 0x7ffff7faf293 in f (PATH+0x1293) (BuildId: HEX)", and the same place in a
 * summary or as TSan's global. They have already stepped back. */
#include "base/query.h"
#include "logs/format.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>

/* Drops the path and the parenthesis that opens it. The path may hold balanced ones. */
static bool drop_path(struct text *text, struct text *path)
{
    size_t depth = 1;
    for (const char *at = text->end; at > text->start; at--) {
        depth += at[-1] == ')';
        if (at[-1] == '(' && --depth == 0) {
            *path = (struct text){at, text->end};
            text->end = at - 1;
            return !text_is_empty(*path) && *at != '<';
        }
    }
    return false;
}

static bool has_frame_number(struct text text)
{
    while (take_through(&text, "#", NULL))
        if (!text_is_empty(take_while(&text, is_digit)) && text_starts_with(text, " "))
            return true;
    return false;
}

/* TSan names the file even after "a.c:12:3". Old versions write "<null>:0" for no line. */
static bool ends_in_source_line(struct text text)
{
    drop_while(&text, is_blank);
    struct text number = drop_while(&text, is_digit);
    return !text_is_empty(number) && !text_equals(number, "0") && text_ends_with(text, ":");
}

static bool read_frame(struct log_line *line)
{
    struct text rest = line->text, head;
    struct query frame = {.form = FORM_FILE_ADDRESS, .role = ROLE_EXACT};
    do {
        if (!take_through(&rest, "+", &head))
            return false;
    } while (!take_address(&rest, &frame.value) || !take_literal(&rest, ")"));

    struct frame_names names = {.build_id = take_build_id(&rest)};
    head.start = line->text.start;
    if (!drop_path(&head, &names.file) || !(text_is_empty(head) || is_blank(head.end[-1])) ||
        ends_in_source_line(head))
        return false;
    if (text_contains(head, "Location is global "))
        frame.role = ROLE_VARIABLE;
    else if (!has_frame_number(head) && !text_contains(head, "Sanitizer: ") &&
             !text_starts_with(rest, ": runtime error"))
        return false;
    return line_add_frame(line, frame, names);
}

const struct log_format sanitizer_format = {{"+0x"}, read_frame};
