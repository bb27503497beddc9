#include "logs/profile.h"

#include "base/c_string.h"
#include "logs/text.h"

#include <string.h>
#include <sys/param.h>

/* perf pads its numbers to these widths, which here include the blank before them. They tell the
 * fields apart where -F has left out the time. */
enum { THREAD_WIDTH = 6, PERIOD_WIDTH = 11, ADDRESS_WIDTH = 17, LONGEST_COMMAND = 15 };

/* A sample's first line: "COMMAND PID/TID [CPU] TIME: PERIOD EVENT: ... ENTRY". Any field may be
 * missing, and a command may hold blanks, digits and colons. */
struct header {
    struct text command, event, entry;
    uint64_t period;
    bool has_time, is_other_record;
};

/* Takes the blanks and the word after them, and returns both. */
static struct text take_field(struct text *text)
{
    const char *start = text->start;
    take_blanks(text);
    while (!text_is_empty(*text) && !is_blank(*text->start))
        text->start++;
    return (struct text){start, text->start};
}

static struct text drop_field(struct text *text)
{
    drop_blanks(text);
    const char *end = text->end;
    drop_while(text, is_visible);
    drop_blanks(text);
    return (struct text){text->end, end};
}

static struct text word_of(struct text field)
{
    take_blanks(&field);
    return field;
}

static bool is_decimal(struct text word, uint64_t *value)
{
    return take_decimal(&word, value) && text_is_empty(word);
}

static bool is_hex(struct text word)
{
    return take_hex(&word, &(uint64_t){0}) && text_is_empty(word);
}

/* True if the word has a digit, and besides digits only these marks. */
static bool is_made_of_digits(struct text word, const char *marks)
{
    bool has_digit = false;
    for (const char *at = word.start; at < word.end; at++) {
        has_digit |= is_digit(*at);
        if (!is_digit(*at) && !(*at && strchr(marks, *at)))
            return false;
    }
    return has_digit;
}

static bool is_time(struct text word)
{
    return drop_literal(&word, ":") && text_contains(word, ".") && is_made_of_digits(word, ".");
}

/* Drops the last number that is as wide as an address, and the rest of the line. */
static struct text drop_entry(struct text *text)
{
    struct text entry = {text->end, text->end};
    const char *end = text->end;
    for (struct text rest = *text, field; !text_is_empty(field = take_field(&rest));) {
        if (text_length(field) >= ADDRESS_WIDTH && is_hex(word_of(field))) {
            entry.start = word_of(field).start;
            end = field.start;
        }
    }
    text->end = end;
    return entry;
}

static bool is_mode_letter(char c)
{
    return is_one_of(c, "KUHGg");
}

static struct text last_word(struct text text)
{
    return word_of(drop_field(&text));
}

/* Drops the fields after the command. A thread ID narrower than its column is accepted only if
 * `is_expected`. */
static void drop_thread(struct text *text, bool is_expected)
{
    if (text_contains(last_word(*text), ":") && text_contains(last_word(*text), ".") &&
        is_made_of_digits(last_word(*text), ":.")) {
        drop_field(text); /* the time of day, and its date */
        drop_field(text);
    }
    struct text rest = *text, mode = word_of(drop_field(&rest));
    take_while(&mode, is_mode_letter);
    if (text_is_empty(mode) && text_ends_with_one_of(rest, "]0123456789"))
        *text = rest;
    if (text_starts_with(last_word(*text), "[") && is_made_of_digits(last_word(*text), "[]-"))
        drop_field(text);
    rest = *text;
    struct text thread = drop_field(&rest);
    if (is_made_of_digits(word_of(thread), "/-") &&
        (is_expected || text_length(thread) + text_is_empty(rest) >= THREAD_WIDTH))
        *text = rest;
    drop_blanks(text);
    take_blanks(text);
}

static void parse_after_time(struct text rest, struct header *header)
{
    struct text after = rest, field = take_field(&after);
    if (text_length(field) < ADDRESS_WIDTH && is_decimal(word_of(field), &header->period)) {
        rest = after;
        field = take_field(&after);
    }
    header->is_other_record = text_starts_with(word_of(field), "PERF_RECORD_");
    if (text_ends_with(field, ":")) {
        header->event = word_of(field);
        rest = after;
        field = take_field(&after);
    }
    header->entry = drop_entry(&(struct text){rest.start, rest.end});
    if (text_is_empty(header->entry) && is_hex(word_of(field)) && text_ends_with(rest, ")"))
        header->entry = word_of(rest); /* Its padding was lost. */
}

/* A colon in a command, as in "tmux: server", lies near the start and has more words after it. */
static void parse_without_time(struct header *header)
{
    struct text *command = &header->command, rest, field;
    header->entry = drop_entry(command);
    drop_blanks(command);
    for (rest = *command; !text_is_empty(field = take_field(&rest));) {
        if (text_ends_with(field, ":") &&
            (text_is_empty(rest) || field.end - command->start > LONGEST_COMMAND + 1)) {
            header->event = word_of(field);
            command->end = field.start;
            break;
        }
    }
    rest = *command;
    field = drop_field(&rest);
    if (text_length(field) + text_is_empty(rest) >= PERIOD_WIDTH &&
        is_decimal(word_of(field), &header->period))
        *command = rest;
}

static struct header parse_header(struct text line)
{
    struct header header = {.command = line, .period = 1};
    struct text rest = line, field;
    while (!header.has_time && !text_is_empty(field = take_field(&rest)))
        header.has_time = is_time(word_of(field));
    if (header.has_time) {
        header.command.end = field.start;
        parse_after_time(rest, &header);
    } else {
        parse_without_time(&header);
    }
    drop_thread(&header.command, header.has_time);
    return header;
}

/* Samples */

static void end_sample(struct profile *profile)
{
    struct stack_set *samples = &profile->samples;
    if (profile->state >= AFTER_HEADER && profile->is_of_other_event) {
        profile->other_event_count++;
        samples->items.count = profile->sample.first;
    } else if (profile->state >= AFTER_HEADER) {
        profile->sample_count++;
        stack_set_add(samples, profile->sample);
    }
    profile->state = BETWEEN_SAMPLES;
}

static void begin_sample(struct profile *profile, const struct header *header)
{
    struct text event = header->event, command = header->command;
    profile->sample = (struct summed_stack){profile->samples.items.count,
                                            .weight = MAX(header->period, 1), .sample_count = 1};
    VEC_PUSH(&profile->samples.items) =
        name_list_intern(&profile->commands, command.start, text_length(command));
    profile->is_of_other_event =
        drop_literal(&event, ":") &&
        name_list_intern(&profile->events, event.start, text_length(event)) > 0;
    profile->state = AFTER_HEADER;
    perf_begin_chain(&profile->chains);
}

static bool read_chain_line(struct profile *profile, struct perf_text text)
{
    if (profile->state != IN_CHAIN)
        perf_begin_chain(&profile->chains);
    uint32_t entry = perf_read_entry(&profile->chains, text, false);
    if (entry == 0)
        return false;
    if (profile->state < AFTER_HEADER) {
        struct perf_link link = profile->chains.above;
        size_t length = profile->state == AFTER_PLAIN_TEXT ? profile->plain_text_length : 0;
        struct header header =
            parse_header((struct text){profile->plain_text, profile->plain_text + length});
        begin_sample(profile, &header);
        profile->chains.above = link;
    }
    /* What looked like the sample's own entry was another field. */
    profile->samples.items.count -= profile->state == AFTER_OWN_ENTRY;
    profile->state = IN_CHAIN;
    VEC_PUSH(&profile->samples.items) = entry;
    return true;
}

/* An editor may have turned a chain's tabs into blanks. */
static bool may_be_in_chain(const struct profile *profile, struct text line,
                            const struct header *header)
{
    struct text field = take_field(&(struct text){line.start, line.end});
    if (header->has_time || !is_hex(word_of(field)))
        return false;
    bool is_expected = profile->state == AFTER_HEADER || profile->state == IN_CHAIN;
    return text_length(field) > ADDRESS_WIDTH || (is_expected && text_ends_with(line, ")"));
}

static void read_comment(struct profile *profile, struct text line)
{
    if (take_literal(&line, "# os release : ") && !text_is_empty(line) && !text_contains(line, "/"))
        copy_and_terminate(profile->kernel_release, line.start,
                           MIN(text_length(line), sizeof profile->kernel_release - 1));
}

static void read_other_line(struct profile *profile, struct text line)
{
    drop_blanks(&line);
    take_literal(&line, "\xef\xbb\xbf");
    if (text_is_empty(line) || text_equals(line, "#") || text_starts_with(line, "# ")) {
        end_sample(profile);
        read_comment(profile, line);
        return;
    }
    struct header header = parse_header(line);
    if (may_be_in_chain(profile, line, &header) && read_chain_line(profile, perf_text_of(line)))
        return;
    bool is_sure = header.has_time || !text_is_empty(header.entry) || !text_is_empty(header.event);
    if (!header.has_time && text_is_empty(header.entry) && profile->state >= AFTER_OWN_ENTRY) {
        /* After a chain, perf prints the fields that are left, or else an empty line. */
        if (!perf_read_source_line(&profile->chains, line))
            end_sample(profile);
        return;
    }
    end_sample(profile);
    if (!is_sure) {
        profile->state = AFTER_PLAIN_TEXT;
        profile->plain_text_length = (uint32_t)MIN(text_length(line), sizeof profile->plain_text);
        memcpy(profile->plain_text, line.start, profile->plain_text_length);
    } else if (!header.is_other_record) {
        begin_sample(profile, &header);
        uint32_t entry = text_is_empty(header.entry)
                             ? 0
                             : perf_read_entry(&profile->chains, perf_text_of(header.entry), true);
        if (entry != 0) {
            VEC_PUSH(&profile->samples.items) = entry;
            profile->state = AFTER_OWN_ENTRY;
        }
    }
}

/* Other text has lines such as "\tadd 1" too, but does not pad them. */
static bool may_start_chain(struct text line)
{
    drop_blanks(&line);
    return text_ends_with(line, ")") || text_length(take_field(&line)) == ADDRESS_WIDTH;
}

static void read_line(void *context, const struct split_line *line)
{
    struct profile *profile = context;
    if (!line->entry.text.start || (profile->state != IN_CHAIN && !may_start_chain(line->text)) ||
        !read_chain_line(profile, line->entry))
        read_other_line(profile, line->text);
}

void profile_read(struct profile *profile, const char *text, size_t length)
{
    perf_split_lines(&profile->splitter, &profile->chains, (struct text){text, text + length},
                     read_line, profile);
}

void profile_end_input(struct profile *profile)
{
    end_sample(profile);
}

struct report_batch profile_make_frames(struct profile *profile, struct reports *reports)
{
    if (*profile->kernel_release)
        reports_set_kernel(reports, text_of(profile->kernel_release), (struct text){0});
    table_free(&profile->chains.files);
    for (size_t i = 0; i < profile->chains.lines.count; i++)
        profile->chains.lines.items[i].framed = 0;
    for (uint32_t entry = 0; entry < profile->chains.lines.count * PERF_ROLE_COUNT; entry++) {
        size_t before = reports->frames.count;
        if (perf_line_of(&profile->chains, entry)->roles & 1 << entry % PERF_ROLE_COUNT)
            perf_add_frame(&profile->chains, reports, entry, FRAME_CERTAIN);
        if (reports->frames.count > before) {
            reports->line.number++;
            reports_begin_line(reports);
        }
    }
    return reports_take(reports, true);
}

void profile_free(struct profile *profile)
{
    stack_set_free(&profile->samples);
    name_list_free(&profile->commands);
    name_list_free(&profile->events);
    perf_chains_forget(&profile->chains);
    perf_splitter_free(&profile->splitter);
}
