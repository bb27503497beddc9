/* The general rule for register dumps: a number that is labelled as the program counter or the link
 * register, as in "PC  = 0x10000204", "epc1=0x40201027" or "lr : [<c0100010>]". */
#include "base/compiler.h"
#include "base/report.h"
#include "logs/cues.h"
#include "logs/names.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <safe-ctype.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum label { LABEL_NONE, LABEL_PC, LABEL_IP, LABEL_LINK };

#define LABEL(words, label)                                                                        \
    {                                                                                              \
        words, (words)[sizeof(words) - 2], label                                                   \
    }

static const struct {
    const char *words;
    char last;
    enum label label;
} labels[] = {
    LABEL("pc", LABEL_PC),
    LABEL("epc", LABEL_PC),
    LABEL("epc1", LABEL_PC),
    LABEL("mepc", LABEL_PC),
    LABEL("sepc", LABEL_PC),
    LABEL("rip", LABEL_PC),
    LABEL("eip", LABEL_PC),
    LABEL("nip", LABEL_PC),
    LABEL("srr0", LABEL_PC),
    LABEL("era", LABEL_PC),
    LABEL("elr", LABEL_PC),
    LABEL("elr_el1", LABEL_PC),
    LABEL("elr_el2", LABEL_PC),
    LABEL("elr_el3", LABEL_PC),
    LABEL("tpc", LABEL_PC),
    LABEL("program counter", LABEL_PC),
    LABEL("instruction address", LABEL_PC),
    LABEL("instruction pointer", LABEL_PC),
    LABEL("exception address", LABEL_PC),
    LABEL("ip", LABEL_IP),
    LABEL("lr", LABEL_LINK),
    LABEL("ra", LABEL_LINK),
    LABEL("x30", LABEL_LINK),
    LABEL("link register", LABEL_LINK),
    LABEL("return address", LABEL_LINK),
};

struct registers_state {
    uint64_t last_pc_line;
};

/* The label may end a longer name, as in "stacked_pc". */
static enum label label_at_end(struct text text)
{
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        struct text rest = text;
        if (TOLOWER(text.end[-1]) == labels[i].last && drop_any_case(&rest, labels[i].words) &&
            (text_is_empty(rest) || !ISALNUM(rest.end[-1])))
            return labels[i].label;
    }
    return LABEL_NONE;
}

static bool is_between_label_and_value(char c)
{
    return is_punctuation(c) && c != ',' && c != ';' && c != '.' && c != '+' && c != '/';
}

/* These may come after a label: "is", "at", x86's segment, and the register's number. */
static bool is_filler(struct text word)
{
    bool is_segment = text_length(word) == 4 && take_hex(&word, &(uint64_t){0});
    bool is_register = (take_any_case(&word, "r") || take_any_case(&word, "x")) &&
                       take_decimal(&word, &(uint64_t){0});
    return is_segment || is_register || text_equals(word, "is") || text_equals(word, "at");
}

static enum label label_before(struct text text)
{
    enum { MOST_FILLERS = 2 };
    for (int i = 0; i <= MOST_FILLERS; i++) {
        struct text gap = drop_while(&text, is_between_label_and_value);
        /* A logger's prefix can end as "[pc]: " does. */
        if (text_is_empty(text) || !is_word_char(text.end[-1]) || text_starts_with(gap, "]:"))
            break;
        enum label label = label_at_end(text);
        if (label != LABEL_NONE || !is_filler(drop_while(&text, is_word_char)))
            return label;
    }
    return LABEL_NONE;
}

static bool has_word(struct text text, const char *lower_case)
{
    while (!text_is_empty(text)) {
        take_while(&text, is_punctuation);
        struct text word = take_while(&text, is_word_char);
        if (take_any_case(&word, lower_case) && text_is_empty(word))
            return true;
    }
    return false;
}

/* True if the line seems to be a stack entry, as some unwinders label every entry "pc". A "pc" on
 * the line above is then demoted to FRAME_EITHER too. An entry has at most a stack and a frame
 * pointer beside it, and does not repeat an address of the stack above. */
static bool lists_frames(struct log_line *line, uint64_t address)
{
    enum { MOST_NUMBERS = 3 };
    struct registers_state *state = line->state;
    struct reports *reports = line->reports;
    struct log_frame *above = reports_frame_above(reports);
    bool follows_pc = above && state->last_pc_line == above->line.number &&
                      above->line.number != reports->line.number;
    if (follows_pc && above->role == FRAME_EXACT)
        above->role = FRAME_EITHER;
    state->last_pc_line = reports->line.number;
    return follows_pc || text_contains(line->text, " fp=0x") ||
           (line_numbers(line)->count <= MOST_NUMBERS &&
            lines_since(line, reports->cursor.last_entry_line) <= LINES_WATCHED &&
            reports->last_blank_line < reports->cursor.last_entry_line &&
            !reports_have_entry(reports, address));
}

static void add_register(struct log_line *line, const struct number *number, enum label label,
                         size_t later_number_count)
{
    struct log_frame frame = {
        .role = FRAME_LINK, .certainty = FRAME_LIKELY, .address = number->value};
    if (label != LABEL_LINK)
        frame.role = lists_frames(line, number->value) ? FRAME_EITHER : FRAME_EXACT;
    struct frame_text names = {0};
    struct text after = {number->text.end, line->text.end};
    /* Only a frame pointer, or a base, may stand between the address and its offset. */
    size_t most_numbers =
        text_starts_with(after, " fp ") || text_starts_with(after, " (0x") ? 2 : 1;
    if (later_number_count <= most_numbers && text_contains(after, "+"))
        read_frame_names(after, &frame, &names);
    if (frame.address != 0)
        reports_add_frame(line->reports, frame, names);
}

static bool read_registers(struct log_line *line)
{
    enum { MOST_LABELS = 32 };
    const number_vec *numbers = line_numbers(line);
    size_t count = 0;
    for (size_t i = 0; i < numbers->count && count < MOST_LABELS; i++) {
        const struct number *number = &numbers->items[i];
        enum label label = label_before(
            (struct text){i > 0 ? number[-1].text.end : line->text.start, number->text.start});
        count += label != LABEL_NONE;
        /* On Arm, "ip" is an ordinary register, printed beside "fp" or "lr". */
        if (label != LABEL_NONE &&
            !(label == LABEL_IP && (has_word(line->text, "fp") || has_word(line->text, "lr"))))
            add_register(line, number, label, numbers->count - i - 1);
    }
    return count > 0;
}

#define CUE_SHORT_REGISTER CUE_NO_LETTER "|lri||rap|" CUE_NO_LETTER /* "lr", "ra", "ip" */

const struct log_rule registers_rule = {
    {CUE_ADDRESS, CUE_ENCLOSED_ADDRESS, CUE_PC, CUE_SHORT_REGISTER, CUE_IP_REGISTER},
    read_registers,
    .watches = true,
    .state_size = sizeof(struct registers_state),
};
