/* The general rule for traces: a numbered or listed entry, a list on one line, the words of a raw
 * stack, and a file with an offset anywhere in a line. */
#include "base/compiler.h"
#include "base/layout.h"
#include "base/report.h"
#include "logs/cues.h"
#include "logs/names.h"
#include "logs/producers.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <safe-ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum {
    HEADING_GAP = LINES_WANTED,
    NUMBERS_TRIED = 8,
    FEWEST_DIGITS = 6, /* of an address, if little else shows that it is one */
};

enum { STACK_CUE, BACKTRACE_CUE, TRACE_CUE, FRAMES_CUE, PC_CUE };

enum heading { HEADING_NONE, HEADING_STACK, HEADING_TRACE };

struct trace_state {
    enum heading heading;
    uint64_t last_line; /* the heading's, or that of the latest entry under it */
    bool has_entries, is_table;
    char prefix[128]; /* the start of the heading's line */
    size_t prefix_length;
};

static const char *const trace_words[] = {"backtrace",   "back trace",  "stacktrace",
                                          "stack trace", "stack_trace", "call trace",
                                          "call stack",  "callstack",   "frames"};

static bool may_have_heading(const struct log_line *line)
{
    return line_has_cue(line, STACK_CUE) || line_has_cue(line, BACKTRACE_CUE) ||
           line_has_cue(line, TRACE_CUE) || line_has_cue(line, FRAMES_CUE);
}

static enum heading heading_in(const struct log_line *line, struct text text)
{
    enum heading found = HEADING_NONE;
    for (; may_have_heading(line) && !text_is_empty(text); text.start++) {
        char initial = (char)TOLOWER(*text.start);
        if (!is_one_of(initial, "bcfs"))
            continue;
        struct text rest = text;
        for (size_t i = 0; i < COUNT_OF(trace_words); i++)
            if (initial == *trace_words[i] && take_any_case(&rest, trace_words[i]))
                return HEADING_TRACE;
        if (initial == 's' && take_any_case(&rest, "stack"))
            found = HEADING_STACK;
    }
    return found;
}

static enum heading heading_at_end(const struct log_line *line, struct text text)
{
    if (!may_have_heading(line))
        return HEADING_NONE;
    drop_while(&text, is_punctuation);
    for (size_t i = 0; i < COUNT_OF(trace_words); i++)
        if (drop_any_case(&text, trace_words[i]))
            return HEADING_TRACE;
    return drop_any_case(&text, "stack") ? HEADING_STACK : HEADING_NONE;
}

static void set_heading(struct log_line *line, enum heading heading)
{
    struct trace_state *state = line->state;
    *state =
        (struct trace_state){heading, line->reports->line.number,
                             .prefix_length = MIN(text_length(line->text), sizeof state->prefix)};
    memcpy(state->prefix, line->text.start, state->prefix_length);
    line->wants_next = true;
}

static enum heading heading_above(const struct log_line *line)
{
    const struct trace_state *state = line->state;
    return lines_since(line, state->last_line) <= HEADING_GAP ? state->heading : HEADING_NONE;
}

static void stay_under_heading(struct log_line *line)
{
    struct trace_state *state = line->state;
    if (heading_above(line) != HEADING_NONE) {
        state->last_line = line->reports->line.number;
        state->has_entries = line->wants_next = true;
    }
}

static bool is_opening_mark(char c)
{
    return is_blank(c) || c == '[' || c == '<' || c == '(';
}

/* Whether a message may start after this text. A word such as "mask:" may be a logger's tag or a
 * part of the message, so it counts as a tag only if the heading's line had it too. */
static bool is_margin(const struct log_line *line, struct text text)
{
    const struct trace_state *state = line->state;
    struct text marked = text;
    drop_blanks(&marked);
    if (text_length(text) > text_length(marked) &&
        (drop_literal(&marked, "-") || drop_literal(&marked, "*")) &&
        (text_is_empty(marked) || is_blank(marked.end[-1])))
        text = marked;
    if (!text_may_be_prefix(text))
        return false;
    drop_blanks(&text);
    struct text tag = text;
    if (!drop_literal(&text, ":"))
        return true;
    drop_blanks(&text);
    struct text word = drop_while(&text, is_word_char);
    tag.start = word.start;
    bool is_logcat = drop_blanks(&text) && text_length(drop_while(&text, is_letter)) == 1 &&
                     text_ends_with(text, " ");
    return text_is_empty(word) || is_digit(*word.start) || is_logcat ||
           (heading_above(line) != HEADING_NONE &&
            memmem(state->prefix, state->prefix_length, tag.start, text_length(tag)));
}

/* What the text before an address or a name says about it. The kinds are in rising order of how
 * strongly they suggest an entry of a stack. */
struct lead_in {
    enum {
        LEAD_NONE,
        LEAD_TAG,     /* "word: ", which may be a logger's prefix */
        LEAD_MARGIN,  /* nothing, or surely a logger's prefix */
        LEAD_NUMBER,  /* "3:", "[3]" */
        LEAD_HEADING, /* "Backtrace:" */
        LEAD_AT_SIGN, /* glog's "@" */
        LEAD_HASH,    /* "#3", "frame 3" */
    } kind;
    struct text number;
    size_t blank_count; /* after the number */
    bool is_stale;
};

static enum frame_role role_after(struct lead_in lead)
{
    return lead.is_stale ? FRAME_STALE : FRAME_RETURN;
}

/* Drops "#3", "frame 3:", "[3]", "3)" and the like. */
static struct lead_in drop_frame_number(const struct log_line *line, struct text text)
{
    enum { MOST_DIGITS = 5 };
    struct lead_in lead = {.blank_count = text_length(drop_while(&text, is_blank))};
    bool is_closed = text_ends_with_one_of(text, ":])#.");
    char closing = (char)(is_closed ? *--text.end : '\0');
    if (closing == ':')
        drop_literal(&text, "]");
    lead.number = drop_while(&text, is_digit);
    if (text_is_empty(lead.number) || text_length(lead.number) > MOST_DIGITS)
        return (struct lead_in){0};
    struct text marked = text;
    drop_blanks(&marked);
    bool has_hash = drop_literal(&marked, "#");
    bool is_index = !has_hash && drop_literal(&marked, "[");
    if (is_index && drop_any_case(&marked, "address")) /* as in "ReturnAddress[03]:" */
        drop_while(&marked, is_letter);
    if (has_hash || is_index || drop_literal(&marked, "(") || drop_literal(&marked, "=>"))
        text = marked;
    if (!text_is_empty(text) && is_word_char(text.end[-1]))
        return (struct lead_in){0};
    marked = text;
    drop_blanks(&marked);
    if (drop_any_case(&marked, "frame") || heading_at_end(line, text) == HEADING_TRACE ||
        (has_hash && text_may_be_prefix(text)))
        lead.kind = LEAD_HASH;
    else if (has_hash || text_may_be_prefix(text) || heading_above(line) != HEADING_NONE)
        lead.kind = LEAD_NUMBER;
    return lead.kind == LEAD_NONE ? (struct lead_in){0} : lead;
}

static struct lead_in read_lead_in(const struct log_line *line, const char *start)
{
    struct text text = {line->text.start, start};
    struct text marks = drop_while(&text, is_opening_mark);
    bool is_stale = !text_ends_with(text, "??") && drop_literal(&text, "?");
    if (!is_stale)
        text.end += text_length(take_while(&marks, is_blank));
    struct text word = text;
    drop_blanks(&word);
    if (drop_literal(&word, "@"))
        return (struct lead_in){.kind = text_may_be_prefix(word) || text_ends_with(word, "  ")
                                            ? LEAD_AT_SIGN
                                            : LEAD_NONE};
    if (heading_at_end(line, text) != HEADING_NONE)
        return (struct lead_in){.kind = LEAD_HEADING};
    bool has_at = drop_literal(&word, " at") || drop_literal(&word, " abs");
    struct lead_in lead = drop_frame_number(line, has_at ? word : text);
    if (lead.kind == LEAD_NONE &&
        (is_margin(line, text) ||
         (has_at && (text_ends_with(word, "()") || is_margin(line, word)))))
        lead.kind = LEAD_MARGIN;
    else if (lead.kind == LEAD_NONE && text_may_be_prefix(text))
        lead.kind = LEAD_TAG;
    lead.is_stale = is_stale;
    return lead;
}

/* Finds a frame's "#3", or a "3. " at the margin, where other words stand between it and the
 * frame. */
static struct text distant_number(struct text text)
{
    for (struct text rest = text, before; take_through(&rest, "#", &before);) {
        take_literal(&rest, " ");
        struct text digits = take_while(&rest, is_digit);
        if (!text_is_empty(digits) && text_starts_with_one_of(rest, " :") &&
            (text_is_empty(before) || is_blank(before.end[-1])))
            return digits;
    }
    struct text before;
    if (take_through(&text, ". ", &before)) {
        struct text digits = drop_while(&before, is_digit);
        if (text_may_be_prefix(before))
            return digits;
    }
    return (struct text){0};
}

static bool is_list_separator(char c)
{
    return is_blank(c) || c == ',' || c == '[' || c == ']' || c == '<' || c == '>' || c == '(' ||
           c == ')';
}

static bool is_item_char(char c)
{
    return is_visible(c) && !is_list_separator(c);
}

struct list_item {
    struct number number;
    struct text file, build_id;
};

/* Takes an address, or "FILE+0x1c". */
static bool take_list_item(struct text *text, struct list_item *item)
{
    struct text rest = *text;
    struct text gap = take_while(&rest, is_list_separator);
    struct text file = take_while(&rest, is_item_char);
    struct text word = drop_while(&file, is_word_char);
    if (!take_number(&word, &item->number) || !number_may_be_address(&item->number) ||
        !(text_is_empty(file) || (item->number.has_prefix && drop_literal(&file, "+") &&
                                  is_file_name(file) && !text_ends_with_one_of(gap, "([<"))))
        return false;
    item->file = file;
    item->build_id = take_build_id(&rest);
    *text = rest;
    return true;
}

struct list {
    struct text text;
    size_t count;
    bool is_padded, ends_line;
    struct text build_id; /* of the program, if it ends the list */
};

/* One frame may have its address in two forms. */
static bool are_one_frame(const struct list_item *first, const struct list_item *second)
{
    uint64_t a = first->number.value, b = second->number.value;
    if (!text_is_empty(first->file))
        return false;
    if (text_is_empty(second->file))
        return a == b && first->number.has_prefix != second->number.has_prefix;
    return a > b && (a - b) % SMALLEST_PAGE_SIZE <= 1;
}

static struct list measure_list(struct text text)
{
    struct list list = {text, .is_padded = true};
    struct list_item first = {0}, item;
    for (; take_list_item(&text, &item); list.count++) {
        if (list.count == 0)
            first = item;
        list.is_padded &= number_is_padded(&item.number) && text_is_empty(item.file);
        list.build_id = item.build_id;
    }
    if (list.count == 2 && are_one_frame(&first, &item))
        return (struct list){0};
    list.text.end = text.start;
    take_while(&text, is_punctuation);
    list.ends_line = text_is_empty(text);
    return list;
}

static void add_list(struct log_line *line, struct list list, struct log_frame frame)
{
    for (struct list_item item; take_list_item(&list.text, &item);) {
        bool has_file = !text_is_empty(item.file);
        if (!has_file && text_is_empty(item.build_id))
            item.build_id = list.build_id;
        else if (has_file && list.count > 1 && text_is_empty(list.text))
            item.build_id.end = item.build_id.start;
        frame.offset_kind = has_file ? OFFSET_LINKED : OFFSET_NONE;
        frame.offset = has_file ? item.number.value : 0;
        frame.address = has_file ? 0 : item.number.value;
        if (item.number.value != 0)
            reports_add_frame(line->reports, frame,
                              (struct frame_text){.file = item.file, .build_id = item.build_id});
    }
    stay_under_heading(line);
}

/* A row of a raw stack may start with its own address, as "ADDRESS:" or "(ADDRESS) ->". */
static bool read_raw_stack(struct log_line *line, const struct number *first, struct lead_in lead)
{
    struct text rest = {first->text.end, line->text.end};
    bool has_arrow = take_literal(&rest, ") ->");
    bool has_label = first->digit_count >= 8 && (has_arrow || take_literal(&rest, ":"));
    enum heading heading =
        lead.kind == LEAD_HEADING
            ? heading_at_end(line, (struct text){line->text.start, first->text.start})
            : heading_above(line);
    bool follows_report = lines_since(line, line->reports->cursor.last_frame_line) <= LINES_WATCHED;
    if (heading != HEADING_STACK &&
        !(has_label && (heading == HEADING_TRACE || follows_report || has_arrow)))
        return false;
    struct list list = measure_list(has_label ? rest : (struct text){first->text.start, rest.end});
    if (!list.is_padded || list.count < (has_label ? 1 : 2) ||
        text_contains((struct text){list.text.end, rest.end}, " : "))
        return false;
    if (lead.kind == LEAD_HEADING)
        set_heading(line, heading);
    add_list(line, list, (struct log_frame){.role = FRAME_STACK_WORD, .certainty = FRAME_LIKELY});
    return line->wants_next = true;
}

static bool read_list(struct log_line *line, const struct number *first, struct lead_in lead)
{
    struct text before = {line->text.start, first->text.start};
    if (text_ends_with(before, "+")) {
        drop_while(&before, is_item_char);
        lead = read_lead_in(line, before.end);
    }
    bool continues = lead.kind == LEAD_MARGIN && heading_above(line) != HEADING_NONE;
    bool is_headed =
        !continues && (lead.kind == LEAD_HEADING || heading_in(line, before) == HEADING_TRACE);
    bool follows_at = text_ends_with(before, " at ") || text_ends_with(before, " at: ");
    if (!continues && !is_headed &&
        !(first->has_prefix && (follows_at || text_ends_with(before, "@ "))))
        return false;
    struct list list = measure_list((struct text){before.end, line->text.end});
    bool is_announced = continues || lead.kind == LEAD_HEADING;
    if (list.count < (is_announced && list.ends_line ? 1 : 2) ||
        (lead.kind != LEAD_HEADING && !list.ends_line))
        return false;

    struct log_frame frame = {.role = role_after(lead), .certainty = FRAME_LIKELY};
    if (first->has_prefix && (continues ? list.count == 1 : is_announced))
        frame.certainty = FRAME_CERTAIN;
    else if (follows_at && !is_headed)
        frame.certainty = FRAME_POSSIBLE;
    if (is_headed)
        set_heading(line, HEADING_TRACE);
    if (!continues && list.count > 1)
        reports_note_break(line->reports);
    add_list(line, list, frame);
    return true;
}

/* True if the entry has a shape that occurs only in traces. */
static bool is_surely_entry(struct lead_in lead, const struct number *address, struct text after)
{
    if (!address->has_prefix)
        return false;
    if (lead.kind == LEAD_NUMBER) /* as Rust has it */
        return text_starts_with(after, " - <unknown>") ||
               (text_starts_with(after, " - ") && text_contains(after, "::"));
    return lead.kind >= LEAD_AT_SIGN && address->digit_count >= FEWEST_DIGITS;
}

/* gdb and the users of elfutils pad their addresses, and start with the program counter. */
static bool is_debuggers_first(struct lead_in lead, const struct number *address, struct text after)
{
    return lead.kind == LEAD_HASH && text_equals(lead.number, "0") && number_is_padded(address) &&
           (lead.blank_count != 1 || text_starts_with(after, " in ") ||
            text_contains(after, " + "));
}

/* An entry that starts with its address. */
static bool read_address_entry(struct log_line *line, const struct number *address,
                               struct lead_in lead)
{
    struct text after = {address->text.end, line->text.end}, rest = after;
    take_while(&rest, is_list_separator);
    bool is_code_or_range =
        text_starts_with(after, ":") || text_contains(after, ">:") ||
        (take_literal(&rest, "-") && (take_blanks(&rest), take_number(&rest, &(struct number){0})));
    if (lead.kind == LEAD_NONE || is_code_or_range ||
        (lead.kind == LEAD_TAG && !text_contains(after, "+") && !text_contains(after, "/")))
        return false;
    struct log_frame frame = {.role = is_debuggers_first(lead, address, after) ? FRAME_EXACT
                                                                               : role_after(lead),
                              .certainty = FRAME_POSSIBLE,
                              .address = address->value};
    struct frame_text names = {.number = lead.number};
    /* Dart's symbols are no functions, and it may give the address as linked. */
    bool is_absolute =
        text_ends_with((struct text){line->text.start, address->text.start}, " abs ");
    rest = after;
    if (is_absolute && take_literal(&rest, " virt ") && take_hex(&rest, &frame.offset))
        frame.offset_kind = OFFSET_LINKED;
    if (!is_absolute)
        read_frame_names(after, &frame, &names);
    /* A second address may be a frame pointer. The code's is usually the lower of the two, but a
     * name with an offset is safer than either. */
    struct number other;
    bool has_offset = frame.has_symbol_offset || frame.offset_kind != OFFSET_NONE;
    bool has_other = take_blanks(&after) && take_number(&after, &other) &&
                     number_may_be_address(&other) && other.value != address->value;
    after.start = address->text.end;
    if (has_other)
        frame.address = has_offset ? 0 : MIN(frame.address, other.value);
    bool has_names = !text_is_empty(names.file) || frame.has_symbol_offset;
    if ((lead.kind == LEAD_TAG && !has_names) ||
        (has_other && lead.kind <= LEAD_MARGIN && heading_above(line) == HEADING_NONE))
        return false;
    if (is_surely_entry(lead, address, after))
        frame.certainty = FRAME_CERTAIN;
    else if (lead.kind >= LEAD_HEADING || heading_above(line) != HEADING_NONE || has_offset ||
             (has_names && lead.kind == LEAD_NUMBER))
        frame.certainty = FRAME_LIKELY;
    else if (!address->has_prefix ? !text_is_empty(after) && !text_starts_with(after, ">]")
                                  : address->digit_count < FEWEST_DIGITS)
        return false;
    if ((frame.address != 0 || has_names) && !has_source_line(after))
        reports_add_frame(line->reports, frame, names);
    stay_under_heading(line);
    return true;
}

/* Adds each "NAME+OFFSET" in ordinary text, where NAME counts only as a file, never as a symbol. */
static void add_files_in_prose(struct log_line *line)
{
    struct log_frame frame = {
        .role = FRAME_EITHER, .certainty = FRAME_LIKELY, .offset_kind = OFFSET_FROM_START};
    struct text rest = line->text;
    bool is_first = true;
    for (struct named_offset found; take_named_offset(&rest, &found);) {
        if (found.kind == NAMES_SYMBOL)
            continue;
        bool is_fault =
            is_first && text_mentions_crash((struct text){line->text.start, found.whole.start});
        frame.role = is_fault ? FRAME_EXACT : FRAME_EITHER;
        frame.offset = found.offset;
        reports_add_frame(line->reports, frame, (struct frame_text){.file = found.name});
        is_first = false;
    }
}

static bool has_two_files(struct text text)
{
    size_t count = 0;
    for (struct named_offset found; count < 2 && take_named_offset(&text, &found);)
        count += found.kind == NAMES_FILE;
    return count == 2;
}

static bool is_after_file(char c)
{
    return is_opening_mark(c) || c == ':';
}

/* An entry that starts with a name and an offset, perhaps after its file. */
static void read_named_entry(struct log_line *line, const struct named_offset *first)
{
    struct text before = {line->text.start, first->whole.start},
                after = {first->whole.start, line->text.end};
    struct text head = before;
    drop_while(&head, is_after_file);
    if (drop_literal(&head, " at"))
        drop_while(&head, is_after_file);
    struct frame_text names = {.file = last_file_name(head)};
    if (names.file.end != head.end || first->kind == NAMES_FILE)
        names.file.end = names.file.start;
    struct lead_in lead =
        read_lead_in(line, text_is_empty(names.file) ? before.end : names.file.start);
    names.number = text_is_empty(lead.number) ? distant_number(before) : lead.number;
    bool is_in_trace = lead.kind > LEAD_MARGIN || !text_is_empty(names.number) ||
                       heading_above(line) == HEADING_TRACE;
    struct log_frame frame = {.role = role_after(lead), .certainty = FRAME_LIKELY};
    read_frame_names(after, &frame, &names);
    bool has_file = !text_is_empty(names.file) && !frame.name_is_file_or_symbol;
    bool is_at_margin =
        lead.kind == LEAD_MARGIN ||
        (lead.kind == LEAD_TAG && (frame.address != 0 || (has_file && frame.has_symbol_offset)));
    if (has_two_files(after) ||
        !(is_in_trace || is_at_margin || (has_file && frame.has_symbol_offset))) {
        add_files_in_prose(line);
        return;
    }
    if (!is_in_trace && !is_at_margin)
        frame.role = FRAME_EITHER;
    else if (!is_in_trace && !has_file && frame.address == 0 && first->kind == NAMES_SYMBOL)
        frame.certainty = FRAME_POSSIBLE;
    if (!has_source_line(after) &&
        (frame.offset_kind != OFFSET_NONE || frame.has_symbol_offset || frame.address != 0))
        reports_add_frame(line->reports, frame, names);
    stay_under_heading(line);
}

/* An entry with other words between its number and its address. It is likely a frame if the line
 * names a file. */
static bool read_wordy_entry(struct log_line *line, const struct number *address)
{
    struct text before = {line->text.start, address->text.start},
                after = {address->text.end, line->text.end};
    struct frame_text names = {.number = distant_number(before)};
    if (text_is_empty(names.number) || !address->has_prefix || has_source_line(after))
        return false;
    names.file = last_file_name((struct text){names.number.end, before.end});
    if (text_is_empty(names.file))
        names.file = first_file_name(after);
    struct log_frame frame = {
        .role = FRAME_RETURN, .certainty = FRAME_LIKELY, .address = address->value};
    if (text_is_empty(names.file)) {
        if (address->digit_count < FEWEST_DIGITS)
            return false;
        frame.certainty = FRAME_POSSIBLE;
        names.symbol = take_function(&(struct text){names.number.end + 1, before.end});
    }
    return reports_add_frame(line->reports, frame, names);
}

/* Under a table's heading, a row may start with the name of a file. */
static bool read_table_row(struct log_line *line, const struct number *address)
{
    const struct trace_state *state = line->state;
    struct text before = {line->text.start, address->text.start};
    if (!state->is_table || heading_above(line) == HEADING_NONE || !drop_blanks(&before))
        return false;
    struct frame_text names = {.file = drop_while(&before, is_visible)};
    if (text_is_empty(names.file) || !text_may_be_prefix(before))
        return false;
    reports_add_frame(line->reports,
                      (struct log_frame){.role = FRAME_RETURN,
                                         .certainty = FRAME_LIKELY,
                                         .address = address->value},
                      names);
    stay_under_heading(line);
    return true;
}

static bool read_entries(struct log_line *line)
{
    struct named_offset named;
    bool has_named = take_named_offset(&(struct text){line->text.start, line->text.end}, &named);
    const number_vec *numbers = line_numbers(line);
    for (size_t i = 0; i < MIN(numbers->count, NUMBERS_TRIED); i++) {
        const struct number *number = &numbers->items[i];
        if (!number_may_be_address(number))
            continue;
        struct lead_in lead = read_lead_in(line, number->text.start);
        if (read_table_row(line, number) || read_raw_stack(line, number, lead) ||
            read_list(line, number, lead))
            return true;
        if (has_named && number->text.end > named.whole.start)
            break;
        if (read_address_entry(line, number, lead) ||
            (!has_named && read_wordy_entry(line, number)))
            return true;
    }
    if (has_named)
        read_named_entry(line, &named);
    return has_named;
}

static bool read_trace(struct log_line *line)
{
    struct trace_state *state = line->state;
    if (read_entries(line))
        return true;
    bool is_table = line_has_cue(line, PC_CUE) && text_contains(line->text, "  PC  ") &&
                    line_numbers(line)->count == 0;
    enum heading heading = is_table ? HEADING_TRACE : heading_in(line, line->text);
    if (heading != HEADING_NONE) {
        set_heading(line, heading);
        state->is_table = is_table;
        reports_note_break(line->reports);
    } else if (state->has_entries && lines_since(line, state->last_line) > 0 &&
               is_word_char(line->text.end[-1]) && text_contains(line->text, " ")) {
        state->heading = HEADING_NONE;
    }
    return false;
}

const struct log_rule trace_rule = {
    {[STACK_CUE] = CUE_STACK,
     [BACKTRACE_CUE] = CUE_BACKTRACE,
     [TRACE_CUE] = "|kl| tr", /* "stack trace", "Call Trace" */
     [FRAMES_CUE] = CUE_DUMP_OR_FRAMES,
     [PC_CUE] = CUE_PC,
     CUE_ADDRESS,
     CUE_ENCLOSED_ADDRESS,
     "+0x",
     CUE_NAMED_OFFSET,
     " + " CUE_HEX,
     CUE_SUFFIX,
     CUE_BRACKETS},
    read_trace,
    .watches = true,
    .state_size = sizeof(struct trace_state),
};
