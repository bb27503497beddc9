/* Linux's dump of the code round a fault, in which the trapping instruction is in brackets. */
#include "base/arena.h"
#include "base/code_dump.h"
#include "base/compiler.h"
#include "base/problem.h"
#include "base/report.h"
#include "logs/history.h"
#include "logs/producers.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum { POWERPC_WORDS = 16, THUMB_HALVES = 6 };

/* PowerPC's dump has two lines, and up to Linux 6.1 a third above them. */
struct code_state {
    struct code_dump dump;
    size_t word_count;
    char bracket;       /* 0 until the faulting instruction has been read */
    uint64_t last_line; /* of a dump that may go on, or 0 */
};

/* Adds the numbers that fill the text. One that the kernel could not read is XXXXXXXX. */
static bool read_numbers(struct code_state *state, struct text text)
{
    struct code_dump *dump = &state->dump;
    for (take_blanks(&text); !text_is_empty(text); take_blanks(&text), state->word_count++) {
        if (text_starts_with_one_of(text, "<(") && !state->bracket) {
            state->bracket = *text.start++;
            dump->fault = dump->size;
        }
        if (take_literal(&text, "XXXXXXXX") || take_literal(&text, "????????")) {
            if (state->bracket)
                return dump->size > dump->fault;
            dump->size = 0;
            continue;
        }
        const char *start = text.start;
        uint64_t value;
        if (!take_hex(&text, &value))
            return false;
        size_t digit_count = (size_t)(text.start - start), size = digit_count / 2;
        if ((digit_count != 2 && digit_count != 4 && digit_count != 8) ||
            (dump->unit_size && dump->unit_size != size) || dump->size + size > CODE_DUMP_LIMIT)
            return false;
        dump->unit_size = size;
        for (size_t i = 0; i < size; i++, value >>= 8)
            dump->bytes[dump->size++] = (uint8_t)value;
        text.start += text_starts_with_one_of(text, ">)");
    }
    return dump->size > 0;
}

/* Returns whether `first` occurs after `second` in the register dump above, or `usual` if neither
 * occurs. */
static bool is_later_mark(struct log_line *line, const char *first, const char *second, bool usual)
{
    const struct log_position *at = &line->reports->line;
    struct text above = history_text(&line->reports->history,
                                     at->start - MIN(at->start, HEADING_SIZE_LIMIT), at->start);
    const char *marks[] = {first, second}, *last[] = {above.start, above.start};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        for (struct text rest = above; take_through(&rest, marks[i], NULL);)
            last[i] = rest.start;
    return last[0] == last[1] ? usual : last[0] > last[1];
}

/* Nearly every ARM instruction has the condition "always" in its top four bits. */
static bool looks_like_arm(const struct code_dump *dump)
{
    size_t count = 0;
    for (size_t i = dump->unit_size - 1; i < dump->size; i += dump->unit_size)
        count += dump->bytes[i] >> 4 == 0xe;
    return 2 * count * dump->unit_size > dump->size;
}

/* Infers the instruction set from the dump's word size, brackets and length, which vary by
 * architecture. */
static bool choose_set(struct log_line *line, struct code_state *state)
{
    struct code_dump *dump = &state->dump;
    if (dump->unit_size == 1)
        dump->set = is_later_mark(line, "EIP", "RIP", false) ? SET_X86_32 : SET_X86_64;
    else if (dump->unit_size == 2)
        dump->set = is_later_mark(line, "psr:", "epc", state->word_count <= THUMB_HALVES)
                        ? SET_THUMB
                        : SET_RISCV;
    else if (state->bracket == '(')
        dump->set =
            is_later_mark(line, "psr:", "pstate", looks_like_arm(dump)) ? SET_ARM : SET_AARCH64;
    else
        dump->set = SET_POWERPC;
    if (dump->set == SET_POWERPC)
        return state->word_count == POWERPC_WORDS || is_later_mark(line, "NIP", "epc", false);
    return state->bracket == '(' || dump->unit_size == 1;
}

/* Returns the numbers at the end of the line. */
static struct text after_prefix(struct text text)
{
    struct text rest = text;
    for (const char *start = text.end;; start = rest.end) {
        struct text word = drop_while(&rest, is_visible);
        drop_blanks(&rest);
        if (text_length(word) != (text_starts_with(word, "<") ? 10 : 8) || text_contains(word, ":"))
            return (struct text){start, text.end};
    }
}

static bool read_code(struct log_line *line)
{
    static const struct problem problem = {.code = PROBLEM_CODE_DUMP};
    struct code_state *state = line->state;
    struct text rest = line->text;
    bool goes_on = lines_since(line, state->last_line) == 1;
    state->last_line = 0;
    if (!goes_on && !line_has_cue(line, 0))
        return false;
    if (take_through(&rest, "Code: ", NULL) || text_ends_with(rest, "Instruction dump:"))
        *state = (struct code_state){.last_line = 0};
    else if (goes_on)
        rest = after_prefix(rest);
    else
        return false;
    bool is_heading = text_ends_with(rest, "dump:");
    if (!is_heading && !read_numbers(state, rest))
        return false;
    if (!state->bracket) {
        line->wants_next = is_heading || state->word_count == POWERPC_WORDS / 2;
        state->last_line = line->wants_next ? line->reports->line.number : 0;
        return line->wants_next;
    }
    if (!choose_set(line, state))
        return false;
    return reports_add_frame(
        line->reports,
        (struct log_frame){
            .producer = &producers[PRODUCER_KERNEL],
            .problem = &problem,
            .owner = OWNER_KERNEL,
            .role = FRAME_VARIABLE,
            .code = arena_copy(&line->reports->arena, &state->dump, 1, sizeof state->dump)},
        (struct frame_text){.shares_trace = true});
}

const struct log_rule code_rule = {
    {CUE_DUMP_OR_FRAMES}, read_code, .watches = true, .state_size = sizeof(struct code_state)};
