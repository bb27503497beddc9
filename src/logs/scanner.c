#include "logs/scanner.h"

#include "base/byte_vector.h"
#include "base/compiler.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/threads.h"
#include "base/vec.h"
#include "logs/cues.h"
#include "logs/history.h"
#include "logs/perf.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"
#include "logs/tidy.h"
#include "logs/wrap.h"

#include <assert.h>
#include <safe-ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LIST_RULE(name) &name##_rule,
static const struct log_rule *const rules[] = {LOG_RULES(LIST_RULE)};

#define NUMBER_RULE(name) name##_number,
enum { LOG_RULES(NUMBER_RULE) RULE_COUNT };

_Static_assert(RULE_COUNT <= 32, "A set of rules has 32 bits.");

/* A line without its LF. */
struct cued_line {
    struct text text;
    cue_set cues;
};

typedef VEC(struct cued_line) cued_line_vec;

/* Colour codes, no-break spaces and escapes can hide any other cue, so a line that has one, or a
 * form feed, is always read. */
static const char *const hiding_cues[] = {"|\033\xa0\xaf\f|", "\\|nux|", ("#0|13|" CUE_DIGIT)};

/* These characters need tidying too, but only in a line that is read anyway. */
#define CUE_UNTIDY "|\t\r&\\\"'`\xe2\xe3\xef|"

struct log_scanner {
    struct cue_table cues;
    cue_set each_cue[RULE_COUNT][MOST_CUES];
    cue_set wanted;  /* A line with one of these is read. */
    cue_set untidy;  /* A line with one of these is tidied first. */
    cue_set address; /* CUE_ADDRESS */
    uint32_t rules_of_cue[CUE_LIMIT], watchers, json_readers; /* Each has a bit for each rule. */
    cue_set json_cues;
    bool is_in_json, is_from_mail;
    void *states[RULE_COUNT];
    struct problem too_long; /* Its limit is that of a line. */
    uint64_t long_line;      /* the number of the latest overlong line */
    bool has_seen_newline;
    uint64_t watched_until; /* a line's number */
    struct reports reports;
    struct log_line line;
    VEC(char) tidied;
    VEC(char) joined;     /* a wrapped line, as far as it has come */
    uint64_t joined_line; /* the number of the last line in `joined` */
    cued_line_vec found[PARTS_AHEAD];
};

struct log_scanner *log_scanner_create(size_t line_limit)
{
    struct log_scanner *scanner = pages_reserve(sizeof *scanner);
    for (size_t i = 0; i < COUNT_OF(hiding_cues); i++)
        scanner->untidy |= cue_table_add(&scanner->cues, hiding_cues[i]);
    scanner->wanted |= scanner->untidy;
    scanner->untidy |= cue_table_add(&scanner->cues, CUE_UNTIDY);
    scanner->address = cue_table_add(&scanner->cues, CUE_ADDRESS);
    scanner->cues.unshared_count = scanner->cues.count;
    for (size_t i = 0; i < RULE_COUNT; i++) {
        for (size_t j = 0; j < MOST_CUES && rules[i]->cues[j]; j++) {
            cue_set cue = scanner->each_cue[i][j] =
                cue_table_add(&scanner->cues, rules[i]->cues[j]);
            scanner->rules_of_cue[__builtin_ctz(cue)] |= 1U << i;
            scanner->wanted |= cue;
            scanner->json_cues |= rules[i]->reads_json ? cue : 0;
        }
        scanner->json_readers |= (uint32_t)rules[i]->reads_json << i;
        scanner->watchers |= (uint32_t)rules[i]->watches << i;
        scanner->states[i] = memory_zeroed(1, rules[i]->state_size + 1);
    }
    cue_table_finish(&scanner->cues);

    assert(line_limit >= PART_SIZE);
    scanner->too_long = (struct problem){PROBLEM_LINE_TOO_LONG, .limit = line_limit};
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
    VEC_FREE(&scanner->joined);
    for (size_t i = 0; i < PARTS_AHEAD; i++)
        VEC_FREE(&scanner->found[i]);
    pages_release(scanner, sizeof *scanner);
}

static struct cued_line find_cues(const struct log_scanner *scanner, struct text text)
{
    struct text trimmed = text;
    drop_literal(&trimmed, "\r");
    return (struct cued_line){text, text_length(text) <= scanner->too_long.limit
                                        ? cues_in_line(&scanner->cues, trimmed)
                                        : 0};
}

static bool is_watched(const struct log_scanner *scanner)
{
    return scanner->reports.line.number <= scanner->watched_until;
}

/* Returns true if one of the rules that are allowed has claimed the line. */
ALWAYS_INLINE bool apply_some_rules(struct log_scanner *scanner, struct cued_line cued,
                                    uint32_t allowed)
{
    struct text text = cued.text;
    cue_set cues = cued.cues;
    struct log_line *line = &scanner->line;
    const struct reports *reports = &scanner->reports;

    drop_while(&text, is_blank);
    line->text = text;
    line->cues = cues;
    line->has_numbers = line->wants_next = false;
    uint32_t tried = is_watched(scanner) ? scanner->watchers : 0;
    for (; cues; cues &= cues - 1)
        tried |= scanner->rules_of_cue[__builtin_ctz(cues)];
    for (tried &= allowed; tried && !text_is_empty(text); tried &= tried - 1) {
        int i = __builtin_ctz(tried);
        line->state = scanner->states[i];
        line->rule_cues = scanner->each_cue[i];
        if (rules[i]->read(line))
            break;
    }
    if (line->wants_next || reports->line_frame_count > 0)
        scanner->watched_until =
            MAX(scanner->watched_until,
                reports->line.number + (reports->cursor.last_entry_line == reports->line.number
                                            ? LINES_WATCHED
                                            : LINES_WANTED));
    return tried && !text_is_empty(text);
}

static void apply_rules(struct log_scanner *scanner, struct cued_line line)
{
    apply_some_rules(scanner, line, ~scanner->json_readers);
}

static bool apply_json_readers(struct log_scanner *scanner, struct cued_line line)
{
    if (!(line.cues & scanner->json_cues) && !(scanner->is_in_json && is_watched(scanner)))
        return false;
    bool is_claimed = apply_some_rules(scanner, line, scanner->json_readers);
    scanner->is_in_json = scanner->line.wants_next || text_is_empty(scanner->line.text);
    return is_claimed;
}

/* Returns how many of the lines that are packed into this one have frames. */
static size_t tidy_and_apply_rules(struct log_scanner *scanner, struct cued_line line)
{
    struct text text = line.text;
    VEC_RESERVE(&scanner->tidied, text_length(text) + 1);
    char *start = scanner->tidied.items;
    size_t length = log_line_tidy(start, text, scanner->is_from_mail);
    start[length] = '\n';
    size_t count = 0;
    for (struct text rest = {start, start + length + 1}, part; take_through(&rest, "\n", &part);) {
        size_t before = scanner->reports.line_frame_count;
        apply_rules(scanner, find_cues(scanner, part));
        count += scanner->reports.line_frame_count > before;
    }
    return count;
}

/* Most addresses in a log are the value of some word, as in "mask: 0x1f". A line whose only cue is
 * such an address is passed over. `start` is where to look, and `text` may begin earlier. */
static bool may_have_frame_address(struct text text, const char *start)
{
    static const char words[][sizeof "register"] = {"at",      "by",      "elr",     "era",
                                                    "address", "counter", "pointer", "register"};
    for (struct text rest = {start, text.end}, before; take_through(&rest, "x", &before);) {
        before.start = text.start;
        if (!drop_literal(&before, "0") ||
            !(drop_blanks(&before) || text_is_empty(before) || ISSPACE(before.end[-1])))
            continue;
        bool is_column = !drop_literal(&before, ":") &&
                         text_starts_with((struct text){before.end, rest.start}, "    ");
        struct text word = drop_while(&before, is_letter);
        if (is_column || text_is_empty(word) ||
            (!text_is_empty(before) && is_digit(before.end[-1])))
            return true;
        for (size_t i = 0; i < COUNT_OF(words); i++)
            if (TOLOWER(*word.start) == *words[i] && text_length(word) == strlen(words[i]) &&
                take_any_case(&word, words[i]))
                return true;
    }
    return false;
}

static bool is_worth_reading(const struct log_scanner *scanner, cue_set cues, struct text text,
                             const char *start)
{
    cues &= scanner->wanted;
    return cues == scanner->address ? may_have_frame_address(text, start) : cues != 0;
}

static bool is_carriage_return(char c)
{
    return c == '\r';
}

/* Many loggers wrap each line of a trace in its own JSON object. So an object is a whole report
 * only if it has records, several lines with frames, a key such as "stack", or a list of images. */
static bool is_whole_report(const struct reports *reports, struct text text, size_t packed_lines)
{
    static const char *const keys[] = {"stack\":", "trace\":", "frames\":"};
    drop_blanks(&text);
    if (reports->line_frame_count == 0 || !text_starts_with(text, "{") ||
        !text_ends_with(text, "}"))
        return false;
    bool is_whole = packed_lines > 1 || reports->cursor.map.last_line == reports->line.number;
    for (size_t i = 0; i < COUNT_OF(keys) && packed_lines == 1; i++)
        is_whole |= take_through_any_case(&(struct text){text.start, text.end}, keys[i], NULL);
    return is_whole;
}

static bool needs_tidying(struct log_scanner *scanner, struct cued_line line)
{
    bool may_be_encoded = text_contains(line.text, "=");
    scanner->is_from_mail |= may_be_encoded && log_line_is_from_mail(line.text);
    return line.cues & scanner->untidy || (may_be_encoded && scanner->is_from_mail) ||
           text_ends_with(line.text, "<br>") || text_ends_with(line.text, "/>");
}

static void read_line(struct log_scanner *scanner, struct cued_line line)
{
    size_t packed_lines = 0;
    bool is_claimed = apply_json_readers(scanner, line);
    if (!is_claimed && needs_tidying(scanner, line))
        packed_lines = tidy_and_apply_rules(scanner, line);
    else if (!is_claimed)
        apply_rules(scanner, line);
    if (is_whole_report(&scanner->reports, line.text, is_claimed ? SIZE_MAX : packed_lines))
        reports_end(&scanner->reports);
}

static void join(struct log_scanner *scanner, struct text text)
{
    drop_while(&text, is_carriage_return);
    VEC_RESERVE(&scanner->joined, scanner->joined.count + text_length(text));
    memmove(scanner->joined.items + scanner->joined.count, text.start, text_length(text));
    scanner->joined.count += text_length(text);
}

/* Reads `joined`. With `is_redo`, it replaces the line above, which was its first part. */
static void read_joined_line(struct log_scanner *scanner, bool is_redo)
{
    struct reports *reports = &scanner->reports;
    const struct log_position line = reports->line;
    if (is_redo)
        reports_begin_redo(reports);
    read_line(scanner,
              find_cues(scanner, (struct text){scanner->joined.items,
                                               scanner->joined.items + scanner->joined.count}));
    if (is_redo)
        reports_end_redo(reports, line);
}

/* If the text follows a soft line break of quoted-printable, reads the whole line and returns
 * true. */
static bool read_soft_broken_line(struct log_scanner *scanner, struct text text)
{
    struct reports *reports = &scanner->reports;
    uint64_t start = reports->line.start;
    struct text above = history_text(&reports->history, start - MIN(start, strlen("=\r\n")), start);
    if (!text_ends_with(above, "=\n") && !text_ends_with(above, "=\r\n"))
        return false;
    struct text parts = wrap_find_soft_parts(
        history_text(&reports->history, start - MIN(start, LONGEST_WRAPPED_LINE), start), text);
    if (text_is_empty(parts))
        return false;
    const struct log_position *redone = reports_line_to_redo(reports);
    bool is_redo = redone && redone->start + text_length(parts) >= start;
    scanner->is_from_mail = true;
    scanner->joined.count = scanner->joined_line = 0;
    while (!text_is_empty(parts)) {
        join(scanner, take_line(&parts));
        scanner->joined.count--;
    }
    join(scanner, text);
    read_joined_line(scanner, is_redo);
    return true;
}

/* If the text is the rest of the line above, this reads that line again, whole. */
static bool read_wrapped_line(struct log_scanner *scanner, struct text text)
{
    struct reports *reports = &scanner->reports;
    const struct log_position *above = reports_line_to_redo(reports), line = reports->line;
    if (!above || line.start + line.length - above->start > LONGEST_WRAPPED_LINE)
        return false;
    bool is_joined = scanner->joined_line + 1 == line.number && scanner->joined_line != 0;
    struct text head =
        is_joined
            ? (struct text){scanner->joined.items, scanner->joined.items + scanner->joined.count}
            : history_text(&reports->history, above->start, above->start + above->length);
    const char *joint = wrap_find_joint(head, &text);
    if (!joint)
        return false;
    if (!is_joined) {
        scanner->joined.count = 0;
        join(scanner, head);
    }
    join(scanner, text_of(joint));
    join(scanner, text);
    scanner->joined_line = line.number;
    read_joined_line(scanner, true);
    return true;
}

/* Gives an overlong line a PROBLEM_LINE_TOO_LONG frame, to report that it was not read. */
static void note_long_line(struct log_scanner *scanner)
{
    struct reports *reports = &scanner->reports;
    if (scanner->long_line == reports->line.number)
        return;
    scanner->long_line = reports->line.number;
    reports->line.length = reports->line.ending_length = 0;
    reports_add_frame(reports, (struct log_frame){.problem = &scanner->too_long},
                      (struct frame_text){0});
    reports_end(reports);
}

static void scan_line(struct log_scanner *scanner, struct cued_line line, size_t ending_length)
{
    struct reports *reports = &scanner->reports;
    struct text text = line.text;
    reports->line.length = (uint32_t)text_length(text);
    reports->line.ending_length = (uint32_t)ending_length;
    if (text_length(text) > scanner->too_long.limit)
        note_long_line(scanner);
    else if (text_equals(text, "\f") || text_equals(text, "\f\r"))
        reports_end_by_client(reports);
    else if (!read_soft_broken_line(scanner, text) && !read_wrapped_line(scanner, text))
        read_line(scanner, line);
    if (text_ends_with(text, "=") || text_ends_with(text, "=\r"))
        scanner->watched_until = MAX(scanner->watched_until, reports->line.number + 1);
    drop_while(&text, is_punctuation);
    if (text_is_empty(text))
        reports->last_blank_line = reports->line.number;
    else
        reports->last_text_line = reports->line.number;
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
    while (text_length(text) >= VECTOR_SIZE) {
        byte_vector counts = {0};
        for (size_t i = MIN(text_length(text) / VECTOR_SIZE, UINT8_MAX); i > 0; i--) {
            counts -= (byte_vector)(vector_load(text.start) == '\n');
            text.start += VECTOR_SIZE;
        }
        for (size_t i = 0; i < sizeof counts; i++)
            count += counts[i];
    }
    for (; !text_is_empty(text); text.start++)
        count += *text.start == '\n';
    return count;
}

static void pass_over(struct log_scanner *scanner, struct text text)
{
    uint64_t count = count_newlines(text);
    if (count > 0)
        scanner->reports.last_text_line = scanner->reports.line.number + count - 1;
    advance(scanner, text_length(text), count);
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
        struct text returns = take_while(&after, is_carriage_return);
        scanner->has_seen_newline = text_starts_with(after, "\n");
        if (scanner->has_seen_newline)
            return;
        struct cued_line cued = find_cues(scanner, line);
        if (is_watched(scanner) || is_worth_reading(scanner, cued.cues, line, line.start))
            scan_line(scanner, cued, text_length(returns));
        else
            scanner->reports.last_text_line = scanner->reports.line.number;
        advance(scanner, (size_t)(after.start - rest->start), text_length(returns));
        *rest = after;
    }
}

static void scan_next_line(struct log_scanner *scanner, struct text *rest, struct cued_line line)
{
    bool has_newline = line.text.end < rest->end;
    scan_line(scanner, line, has_newline);
    advance(scanner, text_length(line.text) + has_newline, has_newline);
    rest->start = line.text.end + has_newline;
}

/* Reads the lines before `stop` that are watched, and passes over the others. */
static void scan_up_to(struct log_scanner *scanner, struct text *rest, const char *stop)
{
    while (rest->start < stop && is_watched(scanner))
        scan_next_line(scanner, rest,
                       find_cues(scanner, take_line(&(struct text){rest->start, stop})));
    if (rest->start < stop)
        pass_over(scanner, (struct text){rest->start, stop});
    rest->start = stop;
}

/* A piece of the log, and what has not been read of it. */
struct scan_job {
    struct log_scanner *scanner;
    struct text text, rest;
};

static bool is_in_profile(const struct reports *reports)
{
    return reports->last_use_line != 0 &&
           reports->line.number - reports->last_use_line <= REPORT_GAP;
}

/* In a profile nearly every line is an entry, so a search for cues would be wasted. Once the
 * profile has ended, this reads no more lines. */
static void scan_profile_line(void *context, const struct split_line *line)
{
    struct scan_job *job = context;
    struct log_scanner *scanner = job->scanner;
    struct reports *reports = &scanner->reports;
    if (!is_in_profile(reports))
        return;
    bool has_newline = line->text.end < job->rest.end;
    reports->line.length = (uint32_t)text_length(line->text);
    reports->line.ending_length = has_newline;
    if (text_length(line->text) > scanner->too_long.limit ||
        !perf_read_plain_line(scanner->states[perf_number], reports, line)) {
        scan_next_line(scanner, &job->rest, find_cues(scanner, line->text));
        return;
    }
    reports->last_text_line = reports->line.number;
    scanner->watched_until = reports->line.number + LINES_WANTED;
    advance(scanner, text_length(line->text) + has_newline, has_newline);
    job->rest.start = line->text.end + has_newline;
}

/* Only the last line of a part can be too long. */
static struct text drop_long_line(const struct log_scanner *scanner, struct text *lines)
{
    struct text last = *lines;
    if (text_length(last) <= scanner->too_long.limit)
        return (struct text){0};
    drop_literal(&last, "\n");
    const char *newline = memrchr(last.start, '\n', text_length(last));
    last.start = newline ? newline + 1 : last.start;
    if (text_length(last) <= scanner->too_long.limit)
        return (struct text){0};
    lines->end = last.start;
    return last;
}

static void find_lines(void *context, size_t part, size_t worker)
{
    (void)worker;
    const struct scan_job *job = context;
    const struct log_scanner *scanner = job->scanner;
    struct text lines = text_part(job->text, part);
    struct text long_line = drop_long_line(scanner, &lines), rest = lines;
    cued_line_vec found = scanner->found[part % PARTS_AHEAD];
    for (found.count = 0; !text_is_empty(rest);) {
        cue_set cues = cues_find_block(&scanner->cues, scanner->wanted, &rest);
        const char *block_end = rest.start + MIN(text_length(rest), CUE_BLOCK_SIZE);
        if (!is_worth_reading(scanner, cues, (struct text){lines.start, block_end}, rest.start)) {
            rest.start = block_end - (CUE_LENGTH - 1); /* A cue may begin in this block. */
            continue;
        }
        const char *newline = memrchr(lines.start, '\n', (size_t)(rest.start - lines.start));
        lines.start = newline ? newline + 1 : lines.start;
        /* Frames come in runs, in which a search for the next would be wasted. */
        for (size_t run = 0; lines.start < block_end || (run > 0 && !text_is_empty(lines));) {
            struct cued_line line = find_cues(scanner, take_line(&lines));
            run = is_worth_reading(scanner, line.cues, line.text, line.text.start) ? run + 1 : 0;
            if (run > 0)
                VEC_PUSH(&found) = line;
        }
        rest = lines;
    }
    if (!text_is_empty(long_line))
        VEC_PUSH(&found) = (struct cued_line){.text = long_line};
    job->scanner->found[part % PARTS_AHEAD] = found;
}

static void scan_lines(void *context, size_t part, size_t worker)
{
    (void)worker;
    struct scan_job *job = context;
    const cued_line_vec *found = &job->scanner->found[part % PARTS_AHEAD];
    for (size_t i = 0; i < found->count; i++) {
        scan_up_to(job->scanner, &job->rest, found->items[i].text.start);
        scan_next_line(job->scanner, &job->rest, found->items[i]);
    }
    scan_up_to(job->scanner, &job->rest, text_part(job->text, part).end);
}

void log_scanner_scan(struct log_scanner *scanner, const char *text, size_t length)
{
    struct text rest = {text, text + length};
    history_begin_piece(&scanner->reports.history, rest);
    if (!scanner->has_seen_newline)
        scan_lines_before_newline(scanner, &rest);
    struct scan_job job = {scanner, rest, rest};
    if (is_in_profile(&scanner->reports)) {
        struct perf_state *perf = scanner->states[perf_number];
        perf_split_lines(&perf->splitter, &perf->chains, rest, scan_profile_line, &job);
    }
    /* All workers search parts of the text for cues, while this one reads the lines they find. */
    job.text = job.rest;
    parallel_in_order(howmany(text_length(job.text), PART_SIZE), PARTS_AHEAD, find_lines,
                      scan_lines, &job);
    history_end_piece(&scanner->reports.history);
}

void log_scanner_skip(struct log_scanner *scanner, const char *text, size_t length)
{
    struct text part = {text, text + length};
    scanner->has_seen_newline |= text_ends_with(part, "\n");
    history_begin_piece(&scanner->reports.history, part);
    note_long_line(scanner);
    pass_over(scanner, part);
    history_end_piece(&scanner->reports.history);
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
