/* The general rule for JSON. An array whose key names frames or images is parsed as its lines come,
 * however it is laid out, and each object in it is a record. */
#include <config.h>

#include "base/bytes.h"
#include "base/compiler.h"
#include "base/report.h"
#include "base/vec.h"
#include "logs/record.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#ifdef HAVE_YAJL

#include <yajl/yajl_parse.h>

enum { DEPTH_LIMIT = 4096 };

enum content { HOLDS_OTHER, HOLDS_FRAMES, HOLDS_CALLERS, HOLDS_IMAGES };

/* An array or an object that is open. */
struct container {
    enum content content; /* An object has that of its array. */
    bool is_array;
    size_t element_count;

    /* For an object. */
    struct record record;
    size_t text_count; /* before it began */
    bool is_innermost, is_added;
    struct log_position address_line; /* Its number is 0 if there is none. */
};

struct json_state {
    yajl_handle parser;             /* NULL outside the values that matter */
    uint64_t first_byte, last_line; /* of the latest value */
    struct reports *reports;
    VEC(struct container) open;
    byte_vec texts;
    bool claims_line;

    /* What the latest key says of its value. */
    enum content content;
    const struct field_name *name;

    /* The current stack, which may be nested, with each caller inside its callee. */
    size_t frame_depth, frame_count;
    bool ends_at_pc;
};

static enum content content_named(struct text key)
{
    static const struct {
        const char *end;
        enum content content;
    } keys[] = {
        {"exceptionbacktrace", HOLDS_CALLERS},
        {"frames", HOLDS_FRAMES},
        {"trace", HOLDS_FRAMES},
        {"stack", HOLDS_FRAMES},
        {"images", HOLDS_IMAGES},
        {"modules", HOLDS_IMAGES},
        {"libraries", HOLDS_IMAGES},
        {"somap", HOLDS_IMAGES},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (drop_any_case(&key, keys[i].end))
            return keys[i].content;
    return HOLDS_OTHER;
}

static int on_key(void *context, const unsigned char *bytes, size_t length)
{
    struct json_state *state = context;
    struct text key = {(const char *)bytes, (const char *)bytes + length};
    state->content = text_equals(key, "contents") ? HOLDS_FRAMES : content_named(key);
    state->name = VEC_LAST(&state->open).content != HOLDS_OTHER ? field_named(key) : NULL;
    return true;
}

static void note_field(struct json_state *state)
{
    struct container *object = &VEC_LAST(&state->open);
    state->claims_line |= state->name->field <= FIELD_BASE || state->name->field == FIELD_ID;
    if (state->name->field == FIELD_ADDRESS && object->content != HOLDS_IMAGES) {
        object->address_line = state->reports->line;
        reports_hold_line(state->reports);
    }
}

static int on_number(void *context, const char *digits, size_t length)
{
    struct json_state *state = context;
    struct text text = {digits, digits + length};
    uint64_t value;
    if (state->name && state->name->field < FIELD_MODULE && take_decimal(&text, &value) &&
        text_is_empty(text)) {
        record_set_number(&VEC_LAST(&state->open).record, state->name, value);
        note_field(state);
    }
    return true;
}

static int on_string(void *context, const unsigned char *bytes, size_t length)
{
    struct json_state *state = context;
    if (state->name &&
        record_set_text(&VEC_LAST(&state->open).record, state->name,
                        (struct text){(const char *)bytes, (const char *)bytes + length}))
        note_field(state);
    return true;
}

static int on_boolean(void *context, int is_true)
{
    const struct json_state *state = context;
    if (state->name &&
        (state->name->field == FIELD_TRUST || (state->name->field == FIELD_IS_INLINE && is_true)))
        on_string(context, (const unsigned char *)"true", strlen("true"));
    return true;
}

static void add_frame(struct json_state *state, struct container *object)
{
    unsigned traits = object->record.traits;
    bool is_exact =
        object->is_innermost && object->content == HOLDS_FRAMES && traits & TRAIT_PC_FIRST;
    char number[sizeof "18446744073709551615"];
    snprintf(number, sizeof number, "%zu", state->frame_count);
    object->is_added = record_add_frame(
        &object->record, state->reports,
        (struct log_frame){.line = object->address_line,
                           .role = is_exact ? FRAME_EXACT_ENTRY : FRAME_RETURN,
                           .certainty = FRAME_LIKELY},
        (struct frame_text){.number = text_of(number), .awaits_list = true, .is_record = true});
    state->frame_count += !record_has(&object->record, FIELD_IS_INLINE);
    state->ends_at_pc =
        object->is_added && (traits & (TRAIT_PC_FIRST | TRAIT_PC_LAST)) == TRAIT_PC_LAST;
    state->claims_line |= object->is_added;
    reports_stop_holding(state->reports);
}

static bool holds_frames(enum content content)
{
    return content == HOLDS_FRAMES || content == HOLDS_CALLERS;
}

static int open_container(struct json_state *state, struct container container)
{
    VEC_PUSH(&state->open) = container;
    state->name = NULL;
    state->content = HOLDS_OTHER;
    return state->open.count < DEPTH_LIMIT;
}

/* Frames are added in the order of their lines, so a callee that has its address goes before the
 * callers inside it. */
static int on_array(void *context)
{
    struct json_state *state = context;
    struct container *callee = state->open.count > 0 ? &VEC_LAST(&state->open) : NULL;
    if (holds_frames(state->content) && state->frame_depth++ == 0)
        state->frame_count = 0;
    if (holds_frames(state->content) && callee && callee->address_line.number != 0 &&
        !callee->is_added)
        add_frame(state, callee);
    return open_container(state, (struct container){state->content, .is_array = true});
}

static int on_object(void *context)
{
    struct json_state *state = context;
    struct container object = {.record.texts = &state->texts, .text_count = state->texts.count};
    struct container *array = state->open.count > 0 ? &VEC_LAST(&state->open) : NULL;
    if (array && array->is_array) {
        object.content = array->content;
        object.is_innermost =
            state->frame_depth == 1 && (array->element_count++ == 0 || state->frame_count == 0);
    }
    return open_container(state, object);
}

/* The end of the outermost container stops the parser. */
static int on_close(void *context)
{
    struct json_state *state = context;
    struct container *closed = &VEC_LAST(&state->open);
    struct record *record = &closed->record;
    if (closed->is_array && holds_frames(closed->content)) {
        struct log_frame *last = reports_frame_above(state->reports);
        if (--state->frame_depth == 0 && state->ends_at_pc && last)
            last->role = FRAME_EXACT_ENTRY;
        state->ends_at_pc = false;
    } else if (holds_frames(closed->content) && !closed->is_added) {
        add_frame(state, closed);
    } else if (closed->content == HOLDS_IMAGES &&
               (record_has(record, FIELD_BASE) || record_has(record, FIELD_ADDRESS) ||
                record_has(record, FIELD_ID) || state->reports->cursor.wait == WAIT_FOR_MAP) &&
               !closed->is_array) {
        record_list_module(record, state->reports);
    }
    if (!closed->is_array)
        state->texts.count = closed->text_count;
    state->name = NULL;
    state->content = HOLDS_OTHER;
    return --state->open.count > 0;
}

static void end_value(struct json_state *state)
{
    if (state->parser)
        yajl_free(state->parser);
    state->parser = NULL;
    state->open.count = state->texts.count = state->frame_depth = 0;
    state->name = NULL;
}

static void free_state(void *context)
{
    struct json_state *state = context;
    end_value(state);
    VEC_FREE(&state->open);
    VEC_FREE(&state->texts);
}

/* Takes the text before the next value that matters, and starts a parser for the value. */
static bool begin_value(struct json_state *state, struct text *text)
{
    static const yajl_callbacks callbacks = {.yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_map_key = on_key,
                                             .yajl_start_map = on_object,
                                             .yajl_end_map = on_close,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_close};
    for (struct text key; take_through(text, ":", &key);) {
        take_blanks(text);
        drop_blanks(&key);
        if (text_starts_with_one_of(*text, "[{") && drop_literal(&key, "\"") &&
            (state->content = content_named(key)) != HOLDS_OTHER) {
            state->first_byte = state->reports->line.start;
            state->parser = yajl_alloc(&callbacks, NULL, state);
            return true;
        }
    }
    return false;
}

static bool read_line(struct log_line *line)
{
    struct json_state *state = line->state;
    state->reports = line->reports;
    state->claims_line = false;
    if (line->reports->line.start - state->first_byte > REPORT_SIZE_LIMIT)
        end_value(state);
    for (struct text rest = line->text; state->parser || begin_value(state, &rest);
         end_value(state)) {
        state->last_line = line->reports->line.number;
        if (yajl_parse(state->parser, (const unsigned char *)rest.start, text_length(rest)) ==
                yajl_status_ok &&
            yajl_parse(state->parser, (const unsigned char *)"\n", 1) == yajl_status_ok) {
            line->wants_next = true;
            return state->claims_line;
        }
        rest.start += MIN(MAX(yajl_get_bytes_consumed(state->parser), 1), text_length(rest));
    }
    reports_stop_holding(line->reports);
    line->wants_next =
        lines_since(line, state->last_line) < REPORT_GAP; /* The next may have no cue. */
    return state->claims_line;
}

const struct log_rule json_rule = {{CUE_WASM_OR_KEY, CUE_BACKTRACE, CUE_STACK},
                                   read_line,
                                   .watches = true,
                                   .reads_json = true,
                                   .state_size = sizeof(struct json_state),
                                   .free_state = free_state};

#else

const struct log_rule json_rule;

#endif
