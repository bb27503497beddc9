/* Two rules for Linux: its frames, "symbol+0x10/0x20 [module]", anywhere in a line, and the lines
 * that say which kernel ran. */
#include "base/compiler.h"
#include "base/query.h"
#include "base/report.h"
#include "logs/cues.h"
#include "logs/producers.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HEADER_GAP = 8 }; /* in lines */

struct kernel_state {
    uint64_t header_line; /* where the latest report began */
    uint64_t trap_line;   /* of its WARNING or BUG, until the PSW has been read */
    uint64_t entry_line;  /* of a frame in the code that takes an exception */
};

enum label { LABEL_NONE, LABEL_PC, LABEL_PSW, LABEL_LINK, LABEL_VARIABLE, LABEL_USER };

static const struct {
    const char *word;
    enum label label;
} labels[] = {
    {"RIP", LABEL_PC},    {"EIP", LABEL_PC},  {"IP", LABEL_PC},
    {"pc", LABEL_PC},     {"PC", LABEL_PC},   {"epc", LABEL_PC},
    {"NIP", LABEL_PC},    {"PSW", LABEL_PSW}, {"ERA", LABEL_PC},
    {"TPC", LABEL_PC},    {"BUG", LABEL_PC},  {"lr", LABEL_LINK},
    {"LR", LABEL_LINK},   {"ra", LABEL_LINK}, {"variable", LABEL_VARIABLE},
    {"0033", LABEL_USER}, {"rIP", LABEL_PC},  {"LOCKUP", LABEL_PC},
    {"ENDBR", LABEL_PC},  {"R", LABEL_PC},
};

static bool is_module_char(char c)
{
    return is_word_char(c) || c == '-';
}

static bool is_number(struct text word)
{
    uint64_t value;
    return take_hex(&word, &value) || take_address(&word, &value);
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

/* True for a WARN whose address may be a trap. Old kernels, which put "()" after the frame, used a
 * call on every architecture. */
static bool is_warning(struct text before, struct text after)
{
    return !text_starts_with(after, "()") &&
           (text_starts_with(after, ", CPU#") || text_contains(before, "WARNING: CPU: ") ||
            text_contains(before, "WARNING: at "));
}

/* True if the frame is from saved registers: those of an interrupt on PowerPC, of a fault that
 * KFENCE caught, of a kprobe's event, or those that arm64 marks. */
static bool is_saved_pc(struct text before, struct text after)
{
    return text_contains(before, "--- interrupt: ") || text_contains(before, "--- Exception: ") ||
           (text_contains(before, "BUG: KFENCE: ") &&
            (text_ends_with(before, " read in ") || text_ends_with(before, " write in "))) ||
           (text_ends_with(before, ": (") && text_starts_with(after, ")")) ||
           text_starts_with(after, " (P)") || text_starts_with(after, " (PF") ||
           text_starts_with(after, " (PK");
}

static void take_module(struct text *text, struct frame_text *names)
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

/* One report can have several headers before the line that names its kernel. */
static void begin_report(struct log_line *line)
{
    struct kernel_state *state = line->state;
    if (lines_since(line, state->header_line) > HEADER_GAP ||
        line->reports->last_kernel_line > state->header_line)
        reports_begin_trace(line->reports);
    state->header_line = line->reports->line.number;
}

/* `before` goes back no further than the last frame. */
static enum frame_role role_of(struct log_line *line, enum label label, struct text before,
                               struct text after)
{
    struct kernel_state *state = line->state;
    if (label == LABEL_VARIABLE)
        return FRAME_VARIABLE;
    if (label == LABEL_LINK)
        return FRAME_LINK;
    if (label == LABEL_PSW) {
        bool is_after_trap = lines_since(line, state->trap_line) <= REPORT_GAP;
        state->trap_line = 0;
        return is_after_trap ? FRAME_AFTER_TRAP : FRAME_EXACT;
    }
    if (label != LABEL_PC && is_warning(before, after)) {
        begin_report(line);
        state->trap_line = line->reports->line.number;
        return FRAME_WARNING;
    }
    if (label != LABEL_PC && text_ends_with(before, "? "))
        return FRAME_STALE;
    bool is_interrupted =
        state->entry_line != 0 && state->entry_line >= line->reports->last_text_line;
    return label == LABEL_PC || is_interrupted || is_saved_pc(before, after) ? FRAME_EXACT
                                                                             : FRAME_RETURN;
}

static bool read_frames(struct log_line *line)
{
    struct kernel_state *state = line->state;
    struct text rest = line->text, head;
    const char *last_end = rest.start;
    while (take_through(&rest, "/", &head)) {
        struct log_frame frame = {.has_symbol_offset = true};
        if (!take_address(&rest, &frame.symbol_size) ||
            !drop_address(&head, &frame.symbol_offset) || !drop_literal(&head, "+"))
            continue;
        struct frame_text names = {.symbol = drop_while(&head, is_symbol_char),
                                   .shares_trace = true};
        if (text_is_empty(names.symbol) || is_digit(*names.symbol.start))
            continue;
        take_module(&rest, &names);
        frame.owner = text_is_empty(names.file) ? OWNER_KERNEL : OWNER_KERNEL_MODULE;

        enum label label = label_before(head);
        frame.role = role_of(line, label, (struct text){last_end, head.end}, rest);
        if (label != LABEL_USER)
            reports_add_frame(line->reports, frame, names);
        if (kernel_takes_exceptions(names.symbol) && frame.role != FRAME_STALE)
            state->entry_line = line->reports->line.number;
        last_end = rest.start;
    }
    return last_end != line->text.start;
}

/* Some programs print their own frames in the kernel's style, but after an address with 0x. */
static bool starts_with_user_address(struct text text)
{
    struct text before;
    uint64_t address;
    return take_through(&text, "0x", &before) && text_may_be_prefix(before) &&
           take_hex(&text, &address) && text_starts_with(text, " ") &&
           !address_may_be_kernels(address);
}

static bool read_line(struct log_line *line)
{
    struct kernel_state *state = line->state;
    bool is_bug = text_contains(line->text, "kernel BUG at ");
    if (is_bug || text_contains(line->text, "BUG: ")) {
        begin_report(line);
        state->trap_line = is_bug ? line->reports->line.number : 0;
    }
    return !starts_with_user_address(line->text) && read_frames(line);
}

const struct log_rule kernel_rule = {
    {"/0x", CUE_NO_LETTER "bug"}, read_line, .state_size = sizeof(struct kernel_state)};

/* The release is in the banner, and in a report's "CPU: ... Not tainted 6.1.0 #1", which may end in
 * the build ID. "Kernel Offset:" gives the KASLR slide. */

enum { TAINT_CUE, VERSION_CUE, OFFSET_CUE };
enum { LONGEST_RELEASE = 64, BUILD_ID_DIGITS = 40 };

static bool is_taint_flag(char c)
{
    return is_letter(c) || c == ' ' || c == '-';
}

/* A release becomes part of a path, so it has no slash. */
static bool is_release_char(char c)
{
    return is_word_char(c) || c == '.' || c == '-' || c == '+' || c == '~';
}

static bool take_release(struct text *text, const char *sequel, struct text *release)
{
    *release = take_while(text, is_release_char);
    struct text version = *release;
    return !text_is_empty(take_while(&version, is_digit)) && take_literal(&version, ".") &&
           text_length(*release) <= LONGEST_RELEASE &&
           (text_is_empty(*text) || text_starts_with(*text, sequel));
}

static bool is_zero(char c)
{
    return c == '0';
}

/* A kernel that could not find its own ID prints zeros. */
static struct text final_build_id(struct text text)
{
    struct text digits = drop_while(&text, is_hex_digit), rest = digits;
    take_while(&rest, is_zero);
    bool is_id =
        text_length(digits) == BUILD_ID_DIGITS && text_ends_with(text, " ") && !text_is_empty(rest);
    return is_id ? digits : (struct text){0};
}

static bool read_banner(struct log_line *line)
{
    struct text rest = line->text, release;
    uint64_t offset;
    if (line_has_cue(line, TAINT_CUE) &&
        (take_through(&rest, "Not tainted ", NULL) || take_through(&rest, "Tainted: ", NULL))) {
        reports_expect_id(line->reports);
        line->wants_next = true;
        take_while(&rest, is_taint_flag);
        if (take_release(&rest, " ", &release))
            reports_set_kernel(line->reports, release, final_build_id(rest));
    } else if (line_has_cue(line, VERSION_CUE) && take_through(&rest, "Linux version ", NULL) &&
               take_release(&rest, " (", &release)) {
        reports_end(line->reports);
        reports_begin_process(line->reports, line->reports->line.number);
        reports_set_kernel(line->reports, release, (struct text){0});
        reports_begin_trace(line->reports);
    } else if (take_through(&rest, "Kernel Offset: ", NULL) && take_address(&rest, &offset)) {
        reports_set_kernel_offset(line->reports, offset);
        return true;
    }
    return false;
}

const struct log_rule kernel_banner_rule = {{[TAINT_CUE] = CUE_TAINT_OR_TOOL,
                                             [VERSION_CUE] = CUE_VERSION_OR_FRAME,
                                             [OFFSET_CUE] = CUE_BASE_OR_OFFSET},
                                            .read = read_banner};
