#include "logs/format.h"

#include "base/c_string.h"

#include <string.h>

enum {
    MOST_FRAMES = 1024,
    LONGEST_NAME = 4095,
    LONGEST_BUILD_ID = 128,
    LINES_IN_A_REPORT = 100,
};

char *line_copy(struct log_line *line, struct text text)
{
    if (text_is_empty(text))
        return NULL;
    return memcpy(arena_alloc(line->arena, text_length(text) + 1, 1), text.start,
                  text_length(text));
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

static const char *copy_build_id(struct log_line *line, struct text digits)
{
    char *copy = line_copy(line, digits);
    return copy ? to_lower_case(copy) : NULL;
}

bool line_add_frame(struct log_line *line, struct query frame, struct frame_names names)
{
    if (line->frames.count == MOST_FRAMES || !is_name(names.file) || !is_name(names.symbol) ||
        (!text_is_empty(names.build_id) && text_length(names.build_id) > LONGEST_BUILD_ID))
        return false;
    frame.file = line_copy(line, names.file);
    frame.symbol = line_copy(line, names.symbol);
    frame.build_id = copy_build_id(line, names.build_id);
    if (frame.file && frame.owner == OWNER_UNNAMED)
        frame.owner = OWNER_FILE;
    VEC_PUSH(&line->frames) = frame;
    return true;
}

bool line_add_address(struct log_line *line, uint64_t address, enum query_role role)
{
    struct query frame = {.form = FORM_RUN_TIME, .role = role, .value = address};
    return address != 0 && line_add_frame(line, frame, (struct frame_names){0});
}

void line_remember_fault(struct log_line *line, uint64_t key)
{
    *line->memory = (struct format_memory){key, line->number};
}

bool line_repeats_fault(const struct log_line *line, uint64_t key)
{
    return key == line->memory->value &&
           line->number - line->memory->line_number <= LINES_IN_A_REPORT;
}

void line_forget_fault(struct log_line *line)
{
    line->memory->value = 0;
}
