/* The general rule for records in text: "KEY: VALUE" or "KEY=VALUE", on one line or on several
 * whose keys start in one column. A record with a file and an offset is a frame, and one with a
 * load address is an entry of the map. */
#include "base/bytes.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "base/report.h"
#include "logs/cues.h"
#include "logs/history.h"
#include "logs/names.h"
#include "logs/record.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { LINES_ABOVE = 6, BYTES_ABOVE = 1024, LONGEST_KEY = 48, STACK_GAP = 6 };

enum { FRAME_CUE, OFFSET_CUE, ADDRESS_CUE, PROGRAM_CUE };

#define NO_COLUMN SIZE_MAX

struct fields_state {
    struct record record;
    byte_vec texts;
    uint64_t last_line; /* of the open record, or 0 */
    size_t column;
    uint64_t frame_line; /* of the latest */
    unsigned frame_count;
};

static bool is_key_char(char c)
{
    return is_letter(c) || c == ' ' || c == '_';
}

/* A key may have more words before it, as in "Faulting module name", unless it is a vague one. */
static const struct field_name *name_at_end(struct text key)
{
    for (bool is_whole = true; !text_is_empty(key); is_whole = false) {
        const struct field_name *name = field_named(key);
        if (name && !(name->traits & TRAIT_JSON_ONLY) &&
            (is_whole || !(name->traits & TRAIT_VAGUE) || text_length(key) < strlen("address")) &&
            (is_whole || name->field != FIELD_MODULE || !(name->traits & TRAIT_VAGUE)))
            return name;
        take_while(&key, is_letter);
        take_while(&key, is_punctuation);
        key.start += text_starts_with(key, "_");
    }
    return NULL;
}

static bool is_value_char(char c)
{
    return is_visible(c) && !is_one_of(c, ",;)");
}

static bool is_no_separator(char c)
{
    return c != ':' && c != '=';
}

struct keyed_value {
    const struct field_name *name; /* or NULL */
    struct text key, value;
};

/* A path that is the line's last value may hold blanks. */
static bool take_field(struct text *text, struct keyed_value *field)
{
    do {
        struct text before = take_while(text, is_no_separator);
        if (text_is_empty(*text))
            return false;
        text->start++;
        before.start = before.end - MIN(text_length(before), LONGEST_KEY);
        field->key = drop_while(&before, is_key_char);
        take_blanks(&field->key);
    } while (text_is_empty(field->key));
    field->name = name_at_end(field->key);
    struct text rest = *text;
    take_blanks(&rest);
    field->value = take_while(&rest, is_value_char);
    if (field->name && field->name->field >= FIELD_MODULE && is_file_name(field->value) &&
        text_starts_with(rest, " ") && !text_contains(rest, ":") && !text_contains(rest, "=") &&
        (text_contains(rest, "/") || text_contains(rest, "\\")))
        field->value.end = rest.end;
    if (field->name)
        text->start = field->value.end;
    return true;
}

static void begin_record(struct fields_state *state)
{
    state->texts.count = 0;
    state->record = (struct record){.texts = &state->texts};
}

/* Only a range of addresses is of use here. Other rules find the addresses of frames. */
static void set_field(struct record *record, struct keyed_value field)
{
    struct text start;
    if (field.name->field != FIELD_ADDRESS) {
        if (record_set_text(record, field.name, field.value) && field.name->field == FIELD_MODULE)
            record->values[FIELD_LINK_TIME] = 0;
    } else if (take_through(&field.value, "-", &start)) {
        record_set_text(record, field_named(text_of("base")), start);
        record_set_text(record, field_named(text_of("end")), field.value);
    }
}

/* Returns where the first key that the record could have starts, or else the first key. */
static size_t column_of(struct text line)
{
    size_t column = NO_COLUMN;
    struct keyed_value field = {0};
    for (struct text rest = line; !field.name && take_field(&rest, &field);)
        column =
            field.name || column == NO_COLUMN ? (size_t)(field.key.start - line.start) : column;
    return column;
}

static bool has_key_at(struct text line, size_t column)
{
    struct keyed_value field;
    for (struct text rest = line;
         take_field(&rest, &field) && field.key.start <= line.start + column;)
        if (field.key.start == line.start + column)
            return true;
    return false;
}

static void read_fields(struct record *record, struct text line)
{
    for (struct keyed_value field; take_field(&line, &field);)
        if (field.name)
            set_field(record, field);
}

/* The lines above had no cue, so they are read only now. Those of the last record are left out. */
static void read_lines_above(struct log_line *line)
{
    struct fields_state *state = line->state;
    uint64_t end = line->reports->line.start;
    struct text above =
                    history_plain_text(&line->reports->history, end - MIN(end, BYTES_ABOVE), end),
                taken = {above.end, above.end};
    for (uint64_t count = 1; count <= LINES_ABOVE && count < lines_since(line, state->last_line) &&
                             drop_literal(&above, "\n");
         count++) {
        const char *newline = memrchr(above.start, '\n', text_length(above));
        struct text previous = {newline ? newline + 1 : above.start, above.end};
        if (!has_key_at(previous, state->column))
            break;
        taken.start = above.end = previous.start;
    }
    while (!text_is_empty(taken))
        read_fields(&state->record, take_line(&taken));
    state->record.names[FIELD_BASE] = state->record.names[FIELD_OFFSET] = NULL;
    state->record.values[FIELD_BASE] = state->record.values[FIELD_OFFSET] = 0;
}

/* "Frame: NAME [OFFSET]" has its file on the same line, or on the next after "in". */
static void read_labelled_frame(struct record *record, struct text text)
{
    struct text offset;
    if (!take_through(&text, " Frame:", NULL))
        return;
    for (struct text rest = text; take_through(&rest, "[0x", NULL);)
        if (take_through(&rest, "]", &offset))
            record_set_text(record, field_named(text_of("offset")),
                            (struct text){offset.start - strlen("0x"), offset.end});
    struct text file = text;
    if (!take_through(&file, "] in ", NULL))
        file = first_file_name(text);
    if (record_has(record, FIELD_OFFSET))
        record_set_text(record, field_named(text_of("module")), file);
}

static bool add_frame(struct log_line *line)
{
    struct fields_state *state = line->state;
    bool is_pc = state->record.traits & TRAIT_PC_FIRST;
    if (is_pc || lines_since(line, state->frame_line) > STACK_GAP)
        state->frame_count = 0;
    char number[sizeof "4294967295"];
    snprintf(number, sizeof number, "%u", state->frame_count++);
    state->frame_line = line->reports->line.number;
    return record_add_frame(
        &state->record, line->reports,
        (struct log_frame){.role = is_pc ? FRAME_EXACT : FRAME_RETURN, .certainty = FRAME_LIKELY},
        (struct frame_text){.number = text_of(number)});
}

/* True if the record gives a load address. A vague key such as "base" also needs a file or an
 * ID. */
static bool states_load(const struct record *record)
{
    uint64_t base = record->values[FIELD_BASE];
    return base != 0 && base % SMALLEST_PAGE_SIZE == 0 &&
           (!(record->names[FIELD_BASE]->traits & TRAIT_VAGUE) || record_has(record, FIELD_ID) ||
            (record_has(record, FIELD_MODULE) &&
             (record_has(record, FIELD_END) || is_file_name(record_text(record, FIELD_MODULE)))));
}

static bool repeats_field(const struct record *record, const struct record *own)
{
    for (enum field field = 0; field < FIELD_COUNT; field++)
        if (record_has(record, field) && record_has(own, field))
            return true;
    return false;
}

/* Drivers print a "base" or an "offset" among other fields all the time. */
static bool is_incidental(const struct record *record, struct text line)
{
    const struct field_name *name =
        record->names[record_has(record, FIELD_BASE) ? FIELD_BASE : FIELD_OFFSET];
    struct keyed_value field;
    size_t count = 0;
    while (take_field(&line, &field))
        count += !text_is_empty(field.value) && is_digit(*field.value.start);
    return name->traits & TRAIT_VAGUE && count > 1 && !record_has(record, FIELD_MODULE) &&
           !record_has(record, FIELD_ID);
}

/* A cue can match inside any word, so this filters lines cheaply before any key is looked up. */
static bool may_begin_record(const struct log_line *line)
{
    static const char *const ends[] = {"offset", "base", "address", "addr"};
    if ((line_has_cue(line, FRAME_CUE) && text_contains(line->text, " Frame:")) ||
        (line_has_cue(line, PROGRAM_CUE) && text_contains(line->text, "Executable: ")))
        return true;
    for (struct text rest = line->text;
         (line_has_cue(line, OFFSET_CUE) || line_has_cue(line, ADDRESS_CUE)) &&
         !text_is_empty(rest);) {
        struct text key = take_while(&rest, is_no_separator);
        rest.start += !text_is_empty(rest);
        take_blanks(&rest);
        for (size_t i = 0; i < COUNT_OF(ends) && !text_is_empty(rest) && is_hex_digit(*rest.start);
             i++)
            if (drop_any_case(&key, ends[i]))
                return true;
    }
    return false;
}

static bool read_line(struct log_line *line)
{
    struct fields_state *state = line->state;
    struct record *record = &state->record;
    bool is_open = lines_since(line, state->last_line) == 1 &&
                   (record_has(record, FIELD_BASE) || record_has(record, FIELD_OFFSET));
    struct text text = line->text, file = text;
    if (!is_open && !may_begin_record(line))
        return false;
    if (!is_open)
        begin_record(state);
    struct record own = {.texts = &state->texts};
    read_fields(&own, text);
    read_labelled_frame(&own, text);
    if (record_has(&own, FIELD_PROGRAM))
        reports_set_program(line->reports, record_text(&own, FIELD_PROGRAM));
    if (record_has(&own, FIELD_BASE) && !record_has(&own, FIELD_MODULE))
        record_set_text(&own, field_named(text_of("module")), last_file_name(text));
    bool is_placed = record_has(&own, FIELD_BASE) || record_has(&own, FIELD_OFFSET);
    if (is_open && record_has(record, FIELD_OFFSET) && take_through(&file, "  in ", NULL)) {
        record_set_text(&own, field_named(text_of("module")), file);
    } else if (!is_open || repeats_field(record, &own) || !has_key_at(text, state->column)) {
        *record = (struct record){.texts = &state->texts};
        if (!is_placed || text_contains(text, "+0x") || is_incidental(&own, text))
            return false;
        state->column = column_of(text);
        if (!record_has(&own, FIELD_MODULE) && state->column != NO_COLUMN)
            read_lines_above(line);
    }
    bool has_news = false;
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        has_news |= record_has(&own, field);
        if (record_has(&own, field))
            record_set_number(record, own.names[field], own.values[field]);
    }
    state->last_line = line->reports->line.number;
    line->wants_next = true;
    if (record_has(record, FIELD_OFFSET) &&
        (record_has(record, FIELD_MODULE) || record_has(record, FIELD_ID))) {
        bool is_added = add_frame(line);
        begin_record(state);
        return is_added;
    }
    if (!has_news || !states_load(record) || record_has(record, FIELD_OFFSET))
        return false;
    record_list_module(record, line->reports);
    /* The line may also have a frame, as EDK II's has. */
    return line_numbers(line)->count <= 1 || record_has(record, FIELD_END);
}

static void free_state(void *state)
{
    VEC_FREE(&((struct fields_state *)state)->texts);
}

#define CUE_ADDRESS_KEY "|ed||sd||sr||:=|" /* "Address:", "addr=" */

const struct log_rule fields_rule = {{[FRAME_CUE] = CUE_ENCLOSED_ADDRESS,
                                      [OFFSET_CUE] = CUE_BASE_OR_OFFSET,
                                      [ADDRESS_CUE] = CUE_ADDRESS_KEY,
                                      [PROGRAM_CUE] = CUE_SIGNAL_OR_VARIABLE},
                                     read_line,
                                     .watches = true,
                                     .state_size = sizeof(struct fields_state),
                                     .free_state = free_state};
