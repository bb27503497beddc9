#include "logs/scanner.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "base/vec.h"
#include "logs/cues.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"
#include "logs/tidy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LIST_RULE(name) &name##_rule,
static const struct log_rule *const rules[] = {LOG_RULES(LIST_RULE)};

enum { RULE_COUNT = COUNT_OF(rules) };

/* These can hide any other cue, so a line that has one is read. */
static const char *const hiding_cues[] = {"|\033\xa0\xaf|", "\\|nux|", "#0|13|" CUE_DIGIT};

/* These matter only in a line that is read anyway. */
#define CUE_UNTIDY "|\t\r\\\"'`\xe2\xe3\xef|"

struct log_scanner {
    struct cue_table cues;
    cue_set rule_cues[RULE_COUNT], wanted, untidy;
    void *states[RULE_COUNT];
    size_t line_limit;
    bool has_seen_newline;
    uint64_t watched_until; /* a line's number */
    struct reports reports;
    struct log_line line;
    VEC(char) tidied;
};

struct log_scanner *log_scanner_create(size_t line_limit)
{
    struct log_scanner *scanner = pages_reserve(sizeof *scanner);
    for (size_t i = 0; i < RULE_COUNT; i++) {
        for (size_t j = 0; j < MOST_CUES && rules[i]->cues[j]; j++)
            scanner->rule_cues[i] |= cue_table_add(&scanner->cues, rules[i]->cues[j]);
        scanner->wanted |= scanner->rule_cues[i];
        scanner->states[i] = memory_zeroed(1, rules[i]->state_size + 1);
    }
    for (size_t i = 0; i < COUNT_OF(hiding_cues); i++)
        scanner->untidy |= cue_table_add(&scanner->cues, hiding_cues[i]);
    scanner->wanted |= scanner->untidy;
    scanner->untidy |= cue_table_add(&scanner->cues, CUE_UNTIDY);
    cue_table_finish(&scanner->cues);

    scanner->line_limit = line_limit;
    scanner->line.reports = &scanner->reports;
    scanner->reports.line.number = 1;
    return scanner;
}

void log_scanner_free(struct log_scanner *scanner)
{
    for (size_t i = 0; i < RULE_COUNT; i++) {
        if (rules[i]->free_state)
            rules[i]->free_state(scanner->states[i]);
        free(scanner->states[i]);
    }
    reports_free(&scanner->reports);
    VEC_FREE(&scanner->line.numbers);
    VEC_FREE(&scanner->tidied);
    pages_release(scanner, sizeof *scanner);
}

static void apply_rules(struct log_scanner *scanner, struct text text, cue_set cues)
{
    struct log_line *line = &scanner->line;
    const struct reports *reports = &scanner->reports;
    bool is_watched = reports->line.number <= scanner->watched_until;
    drop_while(&text, is_blank);
    line->text = text;
    line->has_numbers = line->wants_next = false;
    for (size_t i = 0; i < RULE_COUNT && !text_is_empty(text); i++) {
        line->state = scanner->states[i];
        if ((cues & scanner->rule_cues[i] || (is_watched && rules[i]->watches)) &&
            rules[i]->read(line))
            break;
    }
    if (line->wants_next || reports->line_frame_count > 0)
        scanner->watched_until = reports->line.number + LINES_WATCHED;
}

static void tidy_and_apply_rules(struct log_scanner *scanner, struct text text)
{
    VEC_RESERVE(&scanner->tidied, text_length(text) + 1);
    char *start = scanner->tidied.items;
    size_t length = log_line_tidy(start, text);
    start[length] = '\n';
    for (struct text rest = {start, start + length + 1}, part; take_through(&rest, "\n", &part);)
        apply_rules(scanner, part, cues_in_line(&scanner->cues, part));
}

static void scan_line(struct log_scanner *scanner, struct text text, size_t ending_length)
{
    struct reports *reports = &scanner->reports;
    reports->line.length = (uint32_t)text_length(text);
    reports->line.ending_length = (uint32_t)ending_length;
    if (text_length(text) <= scanner->line_limit) {
        drop_while(&text, is_blank);
        cue_set cues = cues_in_line(&scanner->cues, text);
        bool is_read = cues & scanner->wanted || reports->line.number <= scanner->watched_until;
        if (is_read && cues & scanner->untidy)
            tidy_and_apply_rules(scanner, text);
        else if (is_read)
            apply_rules(scanner, text, cues);
    }
    drop_while(&text, is_punctuation);
    *(text_is_empty(text) ? &reports->last_blank_line : &reports->last_text_line) =
        reports->line.number;
}

static void advance(struct log_scanner *scanner, size_t length, uint64_t line_count)
{
    struct reports *reports = &scanner->reports;
    reports->line.start += length;
    reports->line.number += line_count;
    reports_begin_line(reports);
}

static uint64_t count_newlines(struct text text)
{
    uint64_t count = 0;
    while (take_through(&text, "\n", NULL))
        count++;
    return count;
}

static void pass_over(struct log_scanner *scanner, struct text text)
{
    uint64_t count = count_newlines(text);
    if (count > 0)
        scanner->reports.last_text_line = scanner->reports.line.number + count - 1;
    advance(scanner, text_length(text), count);
}

static bool is_return(char c)
{
    return c == '\r';
}

static bool is_within_line(char c)
{
    return c != '\r' && c != '\n';
}

/* Takes the lines that end in CR alone, up to the first that ends in LF. */
static void scan_lines_before_newline(struct log_scanner *scanner, struct text *rest)
{
    while (!text_is_empty(*rest)) {
        struct text after = *rest;
        struct text line = take_while(&after, is_within_line);
        struct text returns = take_while(&after, is_return);
        scanner->has_seen_newline = text_starts_with(after, "\n");
        if (scanner->has_seen_newline)
            return;
        scan_line(scanner, line, text_length(returns));
        advance(scanner, (size_t)(after.start - rest->start), text_length(returns));
        *rest = after;
    }
}

/* Passes over whole lines that have no cue. */
static void skip_quiet_lines(struct log_scanner *scanner, struct text *rest)
{
    const char *stop = cues_skip(&scanner->cues, scanner->wanted, *rest);
    const char *newline = memrchr(rest->start, '\n', (size_t)(stop - rest->start));
    if (!newline)
        return;
    pass_over(scanner, (struct text){rest->start, newline + 1});
    rest->start = newline + 1;
}

void log_scanner_scan(struct log_scanner *scanner, const char *text, size_t length)
{
    struct text rest = {text, text + length};
    if (!scanner->has_seen_newline)
        scan_lines_before_newline(scanner, &rest);
    while (!text_is_empty(rest)) {
        if (scanner->reports.line.number > scanner->watched_until)
            skip_quiet_lines(scanner, &rest);
        struct text line = rest;
        bool has_newline = take_through(&rest, "\n", &line);
        if (!has_newline)
            rest.start = rest.end;
        scan_line(scanner, line, has_newline);
        advance(scanner, text_length(line) + has_newline, has_newline);
    }
}

void log_scanner_skip(struct log_scanner *scanner, const char *text, size_t length)
{
    struct text part = {text, text + length};
    scanner->has_seen_newline |= text_ends_with(part, "\n");
    pass_over(scanner, part);
}

struct report_batch log_scanner_take(struct log_scanner *scanner, bool with_open)
{
    return reports_take(&scanner->reports, with_open);
}

void log_scanner_release(struct log_scanner *scanner)
{
    reports_release(&scanner->reports);
}

const struct log_position *log_scanner_held_line(const struct log_scanner *scanner)
{
    return reports_held_line(&scanner->reports);
}

uint64_t log_scanner_progress(const struct log_scanner *scanner)
{
    return MAX(scanner->reports.last_frame_line, scanner->reports.last_map_line);
}
