/* The kernel's "symbol+0x10/0x20 [module]", wherever it stands in a line. */
#include "base/compiler.h"
#include "base/query.h"
#include "base/vec.h"
#include "logs/format.h"
#include "logs/text.h"

#include <hashtab.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum label { LABEL_NONE, LABEL_PC, LABEL_LINK, LABEL_VARIABLE, LABEL_USER };

static const struct {
    const char *word;
    enum label label;
} labels[] = {
    {"RIP", LABEL_PC},    {"EIP", LABEL_PC},  {"IP", LABEL_PC},
    {"pc", LABEL_PC},     {"PC", LABEL_PC},   {"epc", LABEL_PC},
    {"NIP", LABEL_PC},    {"PSW", LABEL_PC},  {"ERA", LABEL_PC},
    {"TPC", LABEL_PC},    {"BUG", LABEL_PC},  {"lr", LABEL_LINK},
    {"LR", LABEL_LINK},   {"ra", LABEL_LINK}, {"variable", LABEL_VARIABLE},
    {"0033", LABEL_USER},
};

static bool is_punctuation(char c)
{
    return !is_word_char(c);
}

static bool is_module_char(char c)
{
    return is_word_char(c) || c == '-';
}

static bool is_number(struct text word)
{
    uint64_t value;
    return take_hex(&word, &value);
}

/* Finds the word that introduces a frame, as in "PC is at " or "RIP: 0010:[<ADDRESS>] ". */
static enum label label_before(struct text before)
{
    enum { MOST_WORDS = 4 };
    for (int i = 0; i < MOST_WORDS; i++) {
        struct text gap = drop_while(&before, is_punctuation);
        struct text word = drop_while(&before, is_word_char);
        /* A bracket that closes on anything but an address ends the logger's prefix. */
        if (text_starts_with(gap, "]") && text_length(word) < 8)
            break;
        for (size_t j = 0; j < COUNT_OF(labels); j++)
            if (text_equals(word, labels[j].word))
                return labels[j].label;
        if (!is_number(word) && !text_equals(word, "is") && !text_equals(word, "at"))
            break;
    }
    return LABEL_NONE;
}

/* Whether this is where a WARN or a PowerPC interrupt struck. Old kernels, which put "()" after
 * the frame, warned by a call and so gave a return address. */
static bool is_trap(struct text before, struct text after)
{
    if (text_starts_with(after, "()"))
        return false;
    return text_starts_with(after, ", CPU#") || text_contains(before, "WARNING: CPU: ") ||
           text_contains(before, "WARNING: at ") || text_contains(before, "--- interrupt: ") ||
           text_contains(before, "--- Exception: ");
}

static uint64_t address_before(struct text before)
{
    uint64_t address;
    drop_literal(&before, "(");
    drop_literal(&before, "? ");
    drop_while(&before, is_blank);
    return drop_literal(&before, ">]") && drop_hex(&before, &address) ? address : 0;
}

static void take_module(struct text *text, struct frame_names *names)
{
    struct text rest = *text;
    if (!take_literal(&rest, " ["))
        return;
    struct text name = take_while(&rest, is_module_char);
    take_literal(&rest, " ");
    struct text build_id = take_while(&rest, is_hex_digit);
    if (text_is_empty(name) || !take_literal(&rest, "]"))
        return;
    names->file = name;
    names->build_id = build_id;
    *text = rest;
}

static uint64_t key_of(const struct query *frame)
{
    return (uint64_t)htab_hash_string(frame->symbol) << 32 ^ frame->symbol_size << 16 ^
           frame->value;
}

/* `before` goes back no further than the last frame. */
static enum query_role role_of(struct log_line *line, enum label label, struct text before,
                               struct text after)
{
    uint64_t key = key_of(&VEC_LAST(&line->frames));
    if (line->announced_line == line->number)
        return line->announced_role;
    if (label == LABEL_VARIABLE)
        return ROLE_VARIABLE;
    if (label == LABEL_LINK)
        return ROLE_RETURN;
    if (label == LABEL_PC || is_trap(before, after)) {
        line_remember_fault(line, key);
        return ROLE_EXACT;
    }
    if (line_repeats_fault(line, key)) {
        /* Stale copies on the stack may come before the real entry. */
        if (!text_ends_with(before, "? "))
            line_forget_fault(line);
        return ROLE_EXACT;
    }
    /* arm64 marks an entry that comes from saved registers. */
    bool is_saved_pc = text_starts_with(after, " (P)") || text_starts_with(after, " (PF") ||
                       text_starts_with(after, " (PK");
    return is_saved_pc ? ROLE_EXACT : ROLE_RETURN;
}

static bool read_frames(struct log_line *line)
{
    struct text rest = line->text, head;
    const char *last_end = rest.start;
    while (take_through(&rest, "/", &head)) {
        struct query frame = {.form = FORM_SYMBOL};
        if (!take_address(&rest, &frame.symbol_size) || !drop_address(&head, &frame.value) ||
            !drop_literal(&head, "+"))
            continue;
        struct frame_names names = {.symbol = drop_while(&head, is_symbol_char)};
        if (text_is_empty(names.symbol) || is_digit(*names.symbol.start))
            continue;
        take_module(&rest, &names);
        frame.owner = text_is_empty(names.file) ? OWNER_KERNEL : OWNER_KERNEL_MODULE;
        frame.run_time_address = address_before(head);

        enum label label = label_before(head);
        if (label != LABEL_USER && line_add_frame(line, frame, names))
            VEC_LAST(&line->frames).role =
                role_of(line, label, (struct text){last_end, head.end}, rest);
        last_end = rest.start;
    }
    return line->frames.count > 0;
}

const struct log_format kernel_format = {{"/0x"}, read_frames};

/* KASAN and s390 say on one line what the frame on the next is. */
static bool read_heading(struct log_line *line)
{
    if (text_ends_with(line->text, "belongs to the variable:"))
        line->announced_role = ROLE_VARIABLE;
    else if (text_ends_with(line->text, "Last Breaking-Event-Address:"))
        line->announced_role = ROLE_EXACT;
    else
        return false;
    line->announced_line = line->number + 1;
    return true;
}

const struct log_format kernel_heading_format = {{"le:", "ss:"}, read_heading};
