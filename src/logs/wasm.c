/* WebAssembly's traces. Engines give each frame's own instruction, as an offset in the module's
 * file, and the function's number or name, which shows whether a file is that module. */
#include "base/report.h"
#include "logs/producers.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

enum { WASM_CUE };

struct wasm_state {
    uint64_t last_line; /* of wasmtime's heading, or of a frame under it */
};

static bool add_frame(struct log_line *line, uint64_t offset, struct frame_text names)
{
    struct log_frame frame = {.role = FRAME_EXACT,
                              .offset_kind = OFFSET_LINKED,
                              .address = offset,
                              .offset = offset,
                              .producer = &producers[PRODUCER_WASM]};
    return offset != 0 && reports_add_frame(line->reports, frame, names);
}

static bool is_url_char(char c)
{
    return is_visible(c) && !is_one_of(c, "(@");
}

static bool is_base_name_char(char c)
{
    return c != '/';
}

/* Without a real URL, V8 has "wasm://wasm/NAME-HASH", or the hash alone. */
static struct text file_of_url(struct text url)
{
    take_through(&(struct text){url.start, url.end}, "?", &url);
    struct text name = drop_while(&url, is_base_name_char);
    if (text_ends_with(url, "wasm://wasm/")) {
        drop_while(&name, is_hex_digit);
        drop_literal(&name, "-");
    }
    return text_ends_with(name, ".wasm") || text_ends_with(url, "wasm://wasm/") ? name
                                                                                : (struct text){0};
}

/* V8 has "at MODULE.NAME (URL", and the other engines "MODULE.NAME@URL". */
static struct text function_before_url(struct text text)
{
    if (!drop_literal(&text, " (") && !drop_literal(&text, "@"))
        return (struct text){0};
    struct text name = drop_while(&text, is_word_char);
    return text_is_empty(text) || text_ends_with_one_of(text, " .$") ? name : (struct text){0};
}

/* "URL:wasm-function[3]:0x8b", as the standard for the web has it, or a console's "a.wasm:0x8b". */
static bool read_web_frames(struct log_line *line)
{
    bool has_any = false;
    uint64_t offset;
    for (struct text rest = line->text, before; take_through(&rest, ":0x", &before);) {
        struct frame_text names = {0};
        struct text head = before;
        if (drop_literal(&head, "]") && !text_is_empty(drop_while(&head, is_digit)) &&
            drop_literal(&head, "wasm-function[")) {
            names.symbol = (struct text){head.end, before.end};
            drop_literal(&head, ":");
        } else if (!text_ends_with(head = before, ".wasm")) {
            continue;
        }
        names.file = file_of_url(drop_while(&head, is_url_char));
        names.function = function_before_url(head);
        has_any |= take_hex(&rest, &offset) && add_frame(line, offset, names);
    }
    return has_any;
}

/* "0: 0x8b - MODULE!FUNCTION", where either can be unknown. */
static bool read_wasmtime_frame(struct log_line *line)
{
    enum { FRAME_GAP = 8 }; /* in lines, as a frame may have its source under it */
    struct wasm_state *state = line->state;
    struct text rest = line->text, head;
    struct frame_text names = {0};
    uint64_t offset, number;
    if (!take_through(&rest, "0x", &head) || !take_hex(&rest, &offset) ||
        !take_literal(&rest, " - "))
        return false;
    drop_blanks(&head);
    if (!drop_literal(&head, ":") || text_is_empty(names.number = drop_while(&head, is_digit)))
        return false;
    bool has_module = take_through(&rest, "!", &names.file);
    bool is_nameless = has_module && text_equals(names.file, "<unknown>");
    if (!is_nameless && !(has_module && text_ends_with(names.file, ".wasm")) &&
        !text_starts_with(rest, "<wasm function ") &&
        lines_since(line, state->last_line) > FRAME_GAP)
        return false;
    state->last_line = line->reports->line.number;
    if (is_nameless)
        names.file.end = names.file.start;
    char marker[sizeof "wasm-function[18446744073709551615]"];
    if (take_literal(&rest, "<wasm function ") && take_decimal(&rest, &number)) {
        snprintf(marker, sizeof marker, "wasm-function[%" PRIu64 "]", number);
        names.symbol = text_of(marker);
    } else {
        names.function = rest;
    }
    return add_frame(line, offset, names);
}

static bool read_line(struct log_line *line)
{
    struct wasm_state *state = line->state;
    if (line_has_cue(line, WASM_CUE) && text_contains(line->text, "wasm backtrace:"))
        state->last_line = line->reports->line.number;
    return (line_has_cue(line, WASM_CUE) && read_web_frames(line)) || read_wasmtime_frame(line);
}

const struct log_rule wasm_rule = {{[WASM_CUE] = CUE_WASM_OR_KEY, CUE_ADDRESS},
                                   read_line,
                                   .state_size = sizeof(struct wasm_state)};
