/* glibc's backtrace_symbols and backtrace_symbols_fd: "PATH(symbol+0x9) [0x7f054b97016e]". With no
 * symbol, the offset is from the load bias. With no bias either, there is no offset. */
#include "base/layout.h"
#include "base/report.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum { LOWEST_MAPPING = 0x10000 };

static bool starts_as_path(struct text text)
{
    return text_starts_with(text, "/") || text_starts_with(text, "./") ||
           text_starts_with(text, "../");
}

/* A prefix need not end in a blank, as grep's "FILE:LINE:" shows. */
static struct text without_prefix(struct text word)
{
    for (struct text rest = word; !text_is_empty(rest);)
        if (strchr(":=][", *rest.start++) && starts_as_path(rest))
            return rest;
    return word;
}

/* Drops the path. That is the last word, unless an earlier word of the message starts like a path,
 * as a path may hold blanks. */
static struct text drop_path(struct text *text)
{
    struct text word = drop_while(text, is_visible);
    struct text rest = *text, path = word;
    while (!starts_as_path(path)) {
        if (text_is_empty(word) || text_may_be_prefix(rest) || !drop_literal(&rest, " "))
            return without_prefix(word);
        drop_blanks(&rest);
        path.start = drop_while(&rest, is_visible).start;
    }
    *text = rest;
    return path;
}

/* Drops "(symbol+0x9)", "(symbol-0x9)", "(symbol+0)", "(+0x9)", "(BASE+0x9)", "()", or Ruby's
 * "(ADDRESS)" and "(0x9)". */
static bool drop_offset(struct text *text, struct log_frame *frame, struct text *symbol)
{
    uint64_t offset = 0;
    if (drop_literal(text, "()"))
        return true;
    if (!drop_literal(text, ")") || (!drop_address(text, &offset) && !drop_literal(text, "0")))
        return false;
    if (offset == frame->address && drop_literal(text, "("))
        return true;
    if (drop_literal(text, "-"))
        offset = -offset;
    else if (!drop_literal(text, "+") &&
             !(text_ends_with(*text, "(") && (frame->address - offset) % SMALLEST_PAGE_SIZE == 0))
        return false;
    *symbol = drop_while(text, is_symbol_char);
    if (text_is_empty(*symbol)) {
        frame->offset = offset;
        frame->offset_kind = OFFSET_LINKED;
    } else if (is_digit(*symbol->start)) {
        uint64_t base;
        frame->offset = offset;
        if (take_address(symbol, &base) && base + offset == frame->address)
            frame->offset_kind = OFFSET_FROM_START;
        symbol->end = symbol->start;
    } else {
        frame->symbol_offset = offset;
        frame->has_symbol_offset = true;
    }
    return drop_literal(text, "(");
}

/* "PATH[0x401136]" and "[0x401136]" look like much else, so they need more evidence. */
static bool read_bare_frame(struct log_line *line, struct text head, struct log_frame frame)
{
    bool follows_frame = reports_frame_above(line->reports) != NULL;
    if (text_is_empty(head) || (follows_frame && text_may_be_prefix(head)))
        return reports_add_frame(line->reports, frame, (struct frame_text){0});
    bool is_spaced = drop_literal(&head, " ");
    struct text path = drop_path(&head);
    bool is_likely = is_spaced
                         ? follows_frame && starts_as_path(path) && !text_contains(path, "+0x")
                         : follows_frame || starts_as_path(path) || text_is_empty(head);
    return is_likely && !text_is_empty(path) &&
           (starts_as_path(path) || text_may_be_prefix(head)) &&
           reports_add_frame(line->reports, frame, (struct frame_text){.file = path});
}

static bool read_frame(struct log_line *line, struct text head, uint64_t address, bool ends_line)
{
    enum { LONGEST_TITLE = 128 };
    struct log_frame frame = {.role = FRAME_RETURN, .address = address};
    if (!text_ends_with(head, ")") && !text_ends_with(head, ") "))
        return ends_line && address >= LOWEST_MAPPING && read_bare_frame(line, head, frame);
    struct frame_text names = {0};
    drop_literal(&head, " ");
    if (!drop_offset(&head, &frame, &names.symbol))
        return false;
    bool is_spaced = drop_literal(&head, " ");
    struct text title = {head.end - MIN(text_length(head), LONGEST_TITLE), head.end};
    names.file = drop_path(&head);
    bool is_path = starts_as_path(names.file);
    if (frame.has_symbol_offset && (!is_path || text_contains(names.file, " ")))
        names.title = title;
    bool has_offset = frame.has_symbol_offset || frame.offset_kind != OFFSET_NONE;
    /* A process title may end in a blank, but must not be just a logger's prefix or a number. */
    return !text_is_empty(names.file) &&
           (is_path || !is_spaced || !text_ends_with_one_of(names.file, ":]")) &&
           (has_offset || ((ends_line || is_path) && address >= LOWEST_MAPPING)) &&
           reports_add_frame(line->reports, frame, names);
}

static bool read_frames(struct log_line *line)
{
    struct text rest = line->text, head;
    const char *last_end = rest.start;
    bool has_any = false;
    for (uint64_t address; take_through(&rest, "[", &head);) {
        if (!take_address(&rest, &address) || !take_literal(&rest, "]"))
            continue;
        bool is_alone = last_end == line->text.start || has_any;
        has_any |= read_frame(line, (struct text){last_end, head.end}, address,
                              is_alone && text_is_empty(rest));
        last_end = rest.start;
    }
    return has_any;
}

const struct log_rule glibc_rule = {{CUE_ENCLOSED_ADDRESS}, .read = read_frames};
