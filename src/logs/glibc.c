/* glibc's backtrace_symbols and backtrace_symbols_fd: "PATH(symbol+0x9) [0x7f054b97016e]". With no
 * symbol, the offset is from the load bias. With no bias either, there is no offset. */
#include "base/query.h"
#include "logs/format.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { LOWEST_MAPPING = 0x10000 };

static bool is_path_char(char c)
{
    return is_visible(c) && c != '"';
}

static bool is_space(char c)
{
    return c == ' ';
}

static bool starts_as_path(struct text text)
{
    return text_starts_with(text, "/") || text_starts_with(text, "./") ||
           text_starts_with(text, "../");
}

/* A prefix need not end in a blank, as grep's "FILE:LINE:" shows. */
static struct text without_prefix(struct text word)
{
    for (struct text rest = word; !text_is_empty(rest);)
        if (strchr(":=]", *rest.start++) && starts_as_path(rest))
            return rest;
    return word;
}

/* The path is the last word, or goes back to an earlier word of the message that starts as one. */
static struct text drop_path(struct text *text)
{
    struct text word = drop_while(text, is_path_char);
    struct text rest = *text, path = word;
    while (!starts_as_path(path)) {
        if (text_is_empty(word) || text_may_be_prefix(rest) || !drop_literal(&rest, " "))
            return without_prefix(word);
        drop_while(&rest, is_space);
        path.start = drop_while(&rest, is_path_char).start;
    }
    *text = rest;
    return path;
}

/* Drops "(symbol+0x9)", "(symbol-0x9)", "(symbol+0)", "(+0x9)" or "()". */
static bool drop_place(struct text *text, struct query *frame, struct text *symbol)
{
    if (drop_literal(text, "()"))
        return true;
    if (!drop_literal(text, ")"))
        return false;
    frame->value = 0;
    if (!drop_address(text, &frame->value) && !drop_literal(text, "0"))
        return false;
    if (drop_literal(text, "-"))
        frame->value = -frame->value;
    else if (!drop_literal(text, "+"))
        return false;
    *symbol = drop_while(text, is_symbol_char);
    if (!text_is_empty(*symbol))
        frame->form = FORM_SYMBOL;
    return drop_literal(text, "(");
}

/* "PATH[0x401136]" and "[0x401136]" look like much else, so they need more evidence. */
static void read_bare_frame(struct log_line *line, struct text head, struct query frame)
{
    if (text_is_empty(head) || (line->follows_own && text_may_be_prefix(head))) {
        line_add_address(line, frame.value, ROLE_RETURN);
        return;
    }
    bool is_spaced = drop_literal(&head, " ");
    struct text path = drop_path(&head);
    bool is_likely = is_spaced ? line->follows_own && starts_as_path(path)
                               : line->follows_own || starts_as_path(path) || text_is_empty(head);
    if (is_likely && !text_is_empty(path) && (starts_as_path(path) || text_may_be_prefix(head)))
        line_add_frame(line, frame, (struct frame_names){.file = path});
}

static void read_frame(struct log_line *line, struct text head, uint64_t address, bool ends_line)
{
    struct query frame = {.form = FORM_FILE_ADDRESS,
                          .role = ROLE_RETURN,
                          .value = address,
                          .run_time_address = address};
    if (!text_ends_with(head, ")") && !text_ends_with(head, ") ")) {
        if (ends_line && address >= LOWEST_MAPPING)
            read_bare_frame(line, head, frame);
        return;
    }
    struct frame_names names = {0};
    drop_literal(&head, " ");
    bool has_offset = !text_ends_with(head, "()");
    if (!drop_place(&head, &frame, &names.symbol))
        return;
    names.file = drop_path(&head);
    if (!text_is_empty(names.file) && (has_offset || (ends_line && address >= LOWEST_MAPPING)))
        line_add_frame(line, frame, names);
}

static bool read_frames(struct log_line *line)
{
    struct text rest = line->text, head;
    const char *last_end = rest.start;
    for (uint64_t address; take_through(&rest, "[", &head);) {
        if (!take_address(&rest, &address) || !take_literal(&rest, "]"))
            continue;
        bool is_alone = last_end == line->text.start || line->frames.count > 0;
        read_frame(line, (struct text){last_end, head.end}, address,
                   is_alone && text_is_empty(rest));
        last_end = rest.start;
    }
    return line->frames.count > 0;
}

const struct log_format glibc_format = {{"[0x"}, read_frames};
