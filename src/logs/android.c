/* Android's "#01 pc 0001a2b4  PATH (offset 0x1000) (f+252) (BuildId: HEX)". The unwinder has
 * already stepped back, and the address is the library's own even inside an APK. */
#include "base/compiler.h"
#include "base/query.h"
#include "base/report.h"
#include "logs/producers.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FIRST_RELEASE_WITH_ADDRESSES = 11 };

/* What the latest tombstone's heading said. */
struct android_state {
    bool has_file_offsets;
    const char *machine;
};

/* Returns the machine of an ABI's name that the text starts with, or NULL. */
static const char *machine_of(struct text text)
{
    static const char *const names[] = {"arm64", "arm", "x86_64", "x86"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (take_literal(&text, names[i]))
            return take_literal(&text, "eabi") || text_starts_with_one_of(text, "'/-") ? names[i]
                                                                                       : NULL;
    return NULL;
}

/* "Build fingerprint: 'BRAND/PRODUCT/DEVICE:RELEASE/...", and below it "ABI: 'arm64'". */
static void read_heading(struct log_line *line)
{
    struct android_state *state = line->state;
    struct text above = reports_heading(line->reports, HEADING_SIZE_LIMIT), rest = above;
    uint64_t release;
    if (take_through(&rest, "Build fingerprint: ", NULL)) {
        reports_begin_process(line->reports, line->reports->cursor.last_frame_line);
        *state = (struct android_state){take_through(&rest, ":", NULL) &&
                                            take_decimal(&rest, &release) &&
                                            release < FIRST_RELEASE_WITH_ADDRESSES,
                                        NULL};
    }
    if (take_through(&above, "ABI: '", NULL))
        state->machine = machine_of(above);
}

/* An app's libraries are in a folder named for their ABI, which under emulation differs from the
 * process's. */
static const char *machine_of_file(const struct android_state *state, struct text path)
{
    const char *machine = take_through(&path, "/lib/", NULL) ? machine_of(path) : NULL;
    return machine ? machine : state->machine;
}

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
    const struct android_state *state = line->state;
    struct text rest = line->text;
    struct log_frame frame = {.role = FRAME_RETURN};
    struct frame_text names = {0};
    if (!take_label(&rest, &names.number) ||
        !(take_address(&rest, &frame.offset) || take_hex(&rest, &frame.offset)) ||
        !take_blanks(&rest))
        return false;
    read_heading(line);
    frame.producer = &producers[state->has_file_offsets ? PRODUCER_ANDROID_10 : PRODUCER_ANDROID];
    frame.offset_kind = state->has_file_offsets ? OFFSET_IN_FILE : OFFSET_LINKED;

    names.file = rest;
    if (take_through(&rest, " (", &names.file))
        read_symbol(rest, &frame, &names);
    if (take_through(&rest, "BuildId: ", NULL))
        names.build_id = take_while(&rest, is_hex_digit);
    /* "[vdso]" and "<anonymous:...>" are not files. */
    if (text_starts_with(names.file, "[") || text_starts_with(names.file, "<"))
        return true;
    frame.machine = machine_of_file(state, names.file);
    if (take_through(&names.file, "!", NULL)) {
        take_literal(&names.file, "/");
        frame.owner = OWNER_ARCHIVE_MEMBER;
    }
    return !text_is_empty(names.file) && reports_add_frame(line->reports, frame, names);
}

const struct log_rule android_rule = {
    {CUE_PC}, read_frame, .state_size = sizeof(struct android_state)};
