/* Two rules for tools that print a kernel's stacks in their own way: the crash utility, and the
 * tracers bpftrace and BCC. */
#include "base/query.h"
#include "base/report.h"
#include "logs/producers.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stdint.h>

static bool is_module_char(char c)
{
    return is_word_char(c) || c == '-';
}

/* Drops " [module]", if it is there. */
static struct text drop_module(struct text *text)
{
    struct text rest = *text;
    struct text name =
        drop_literal(&rest, "]") ? drop_while(&rest, is_module_char) : (struct text){0};
    if (text_is_empty(name) || !drop_literal(&rest, " ["))
        return (struct text){0};
    drop_blanks(&rest);
    *text = rest;
    return name;
}

/* Drops "symbol", "symbol+22" or "symbol+0x16". */
static struct text drop_symbol(struct text *text, struct log_frame *frame)
{
    struct text rest = *text, word = drop_while(&rest, is_word_char);
    frame->has_symbol_offset = (take_address(&word, &frame->symbol_offset) ||
                                take_decimal(&word, &frame->symbol_offset)) &&
                               text_is_empty(word) && drop_literal(&rest, "+");
    if (frame->has_symbol_offset)
        *text = rest;
    struct text symbol = drop_while(text, is_symbol_char);
    return text_is_empty(symbol) || is_digit(*symbol.start) ? (struct text){0} : symbol;
}

static void set_kernel_owner(struct log_frame *frame, struct frame_text *names)
{
    if (text_equals(names->file, "kernel"))
        names->file = (struct text){0};
    frame->owner = text_is_empty(names->file) ? OWNER_KERNEL : OWNER_KERNEL_MODULE;
}

/* "#3 [STACK] symbol at ADDRESS [module]", and "[exception RIP: symbol+22]". */
static bool read_crash(struct log_line *line)
{
    if (!text_contains(line->text, "#") && !text_ends_with(line->text, "]"))
        return false;
    struct text rest = line->text;
    struct log_frame frame = {.role = FRAME_RETURN, .producer = &producers[PRODUCER_CRASH]};
    struct frame_text names = {.shares_trace = true};
    if (text_contains(rest, "[exception RIP: ") && drop_literal(&rest, "]")) {
        names.symbol = drop_symbol(&rest, &frame);
        frame.role = FRAME_EXACT;
        frame.certainty = FRAME_LIKELY;
        frame.producer = &producers[PRODUCER_TRACER];
        if (!frame.has_symbol_offset)
            return false;
    } else {
        names.file = drop_module(&rest);
        struct text address = drop_while(&rest, is_hex_digit);
        if (!take_hex(&address, &frame.address) || !drop_literal(&rest, " at "))
            return false;
        names.symbol = drop_symbol(&rest, &frame);
        if (!drop_literal(&rest, "] ") || text_length(drop_while(&rest, is_hex_digit)) < 8 ||
            !drop_literal(&rest, " ["))
            return false;
        names.number = drop_while(&rest, is_digit);
        if (!text_ends_with(rest, "#"))
            return false;
    }
    set_kernel_owner(&frame, &names);
    return !text_is_empty(names.symbol) && reports_add_frame(line->reports, frame, names);
}

const struct log_rule crash_rule = {{CUE_BRACKETS, CUE_IP_REGISTER}, read_crash, .watches = true};

/* An indented "symbol+163", or "symbol+0x84 [module]". */
static bool read_tracer(struct log_line *line)
{
    if (!text_contains(line->text, "+"))
        return false;
    struct text rest = line->text;
    struct log_frame frame = {
        .role = FRAME_RETURN, .certainty = FRAME_LIKELY, .producer = &producers[PRODUCER_TRACER]};
    struct frame_text names = {.file = drop_module(&rest)};
    bool has_owner = !text_is_empty(names.file);
    bool is_decimal = !text_contains(rest, "+0x");
    names.symbol = drop_symbol(&rest, &frame);
    if (has_owner) /* Python writes bytes as b'...'. */
        drop_literal(&rest, "b'");
    if (!frame.has_symbol_offset || text_is_empty(names.symbol) || !text_may_be_prefix(rest) ||
        !(has_owner || (is_decimal && text_ends_with(rest, "    "))))
        return false;
    if (has_owner) {
        set_kernel_owner(&frame, &names);
        frame.certainty = FRAME_CERTAIN;
    }
    return reports_add_frame(line->reports, frame, names);
}

const struct log_rule tracer_rule = {{CUE_NAMED_OFFSET, "+0x"}, read_tracer, .watches = true};
