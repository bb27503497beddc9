/* perf script's "1139 main+0x10 (PATH)". In a call chain, the number is an offset in the file or
 * an address, the first entry is exact, and a chain through code without frame pointers has stale
 * entries. */
#include "base/report.h"
#include "logs/producers.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stdint.h>

/* No code lies this far into a file, and loaders choose no lower place. */
enum { LEAST_RUN_TIME_ADDRESS = 1 << 30 };

struct perf_state {
    uint64_t last_line;    /* of a chain */
    bool is_single_spaced; /* Then a blank line ends a chain. */
    bool was_in_kernel;
};

static bool is_invisible(char c)
{
    return !is_visible(c);
}

/* Takes the text through the entry's number, which is the message's first word or follows the
 * event. */
static bool take_number_of_entry(struct text *text, struct text *before, uint64_t *value)
{
    enum { LONGEST_PREFIX = 256 };
    for (struct text rest = *text;
         !text_is_empty(rest) && rest.start - text->start < LONGEST_PREFIX;
         take_while(&rest, is_visible)) {
        take_while(&rest, is_invisible);
        *before = (struct text){text->start, rest.start};
        struct text after = rest;
        if (text_may_be_prefix(*before) && take_hex(&after, value) && take_literal(&after, " ") &&
            !text_starts_with_one_of(after, " 0123456789") && !text_contains(after, ": ")) {
            *text = after;
            return true;
        }
    }
    return false;
}

/* Without a chain, the sample's own line has a run-time address, after the likes of "cycles:u:". */
static bool ends_in_event(struct text text)
{
    drop_blanks(&text);
    return drop_literal(&text, ":") && !text_is_empty(drop_while(&text, is_letter));
}

static bool read_entry(struct log_line *line)
{
    struct perf_state *state = line->state;
    struct text rest = line->text, before;
    uint64_t value;
    if (!drop_literal(&rest, ")") || !take_number_of_entry(&rest, &before, &value))
        return false;
    struct text symbol = rest, file = rest;
    bool is_file = take_through(&file, " (/", &symbol);
    if (!is_file && !take_through(&file, " ([", &symbol) && !text_ends_with(file, " (inlined"))
        return false;
    file.start -= is_file;
    drop_literal(&file, " (deleted)");

    bool follows_sample = line->reports->last_text_line > state->last_line;
    bool is_first =
        follows_sample || lines_since(line, state->last_line) > (state->is_single_spaced ? 1 : 2);
    bool is_sample = is_first && ends_in_event(before), is_in_kernel = value > INT64_MAX;
    bool leaves_kernel = state->was_in_kernel && !is_in_kernel;
    struct log_frame frame = {.role = is_first || leaves_kernel ? FRAME_EXACT : FRAME_RETURN,
                              .certainty = FRAME_LIKELY,
                              .producer = &producers[PRODUCER_PERF]};
    state->is_single_spaced |= lines_since(line, state->last_line) == 1;
    state->last_line = is_sample ? 0 : line->reports->line.number;
    state->was_in_kernel = is_in_kernel;
    if (is_first)
        reports_note_break(line->reports);

    struct frame_text names = {.file = is_file ? file : (struct text){0}};
    /* Some releases, such as 6.12, print a chain's run-time addresses in place of its offsets. */
    if (is_sample || value >= LEAST_RUN_TIME_ADDRESS) {
        frame.address = value;
    } else {
        frame.offset = value;
        frame.offset_kind = OFFSET_IN_FILE;
    }
    frame.has_symbol_offset =
        drop_address(&symbol, &frame.symbol_offset) && drop_literal(&symbol, "+");
    if (frame.has_symbol_offset)
        names.symbol = symbol;
    if (is_file || is_in_kernel)
        reports_add_frame(line->reports, frame, names);
    return line->wants_next = true;
}

#define CUE_MODULE " (|/[|" /* " (/usr/bin/ls)", " ([kernel.kallsyms])" */

const struct log_rule perf_rule = {
    {CUE_MODULE}, read_entry, .watches = true, .state_size = sizeof(struct perf_state)};
