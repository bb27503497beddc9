/* Apple's crash reports in JSON. Three kinds of array matter: a thread's frames, an exception's,
 * and the images that frames refer to by index. Each is parsed as its lines come, however it is
 * laid out. */
#include <config.h>

#include "base/compiler.h"
#include "base/report.h"
#include "logs/producers.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#ifdef HAVE_YAJL

#include <yajl/yajl_parse.h>

enum array_kind { ARRAY_OF_THREAD, ARRAY_OF_EXCEPTION, ARRAY_OF_IMAGES };

/* The members that are wanted, numbers first. */
enum member { OFFSET, INDEX, BASE, SIZE, IS_INLINE, PATH, UUID, MEMBER_COUNT };

enum { DEPTH_OF_MEMBERS = 2, DEPTH_LIMIT = 16 };

struct ips_state {
    yajl_handle parser; /* NULL outside the arrays that matter */
    enum array_kind kind;
    uint64_t first_byte;
    unsigned depth;
    size_t frame_count;
    struct reports *reports;
    bool has_added;

    /* The current element. */
    enum member member;
    bool has[MEMBER_COUNT];
    uint64_t numbers[PATH];
    char texts[MEMBER_COUNT - PATH][PATH_MAX];
};

static int on_key(void *context, const unsigned char *key, size_t length)
{
    static const char *const names[] = {"imageOffset", "imageIndex", "base", "size",
                                        "inline",      "path",       "uuid"};
    struct ips_state *state = context;
    struct text text = {(const char *)key, (const char *)key + length};
    state->member = state->depth == DEPTH_OF_MEMBERS ? 0 : MEMBER_COUNT;
    while (state->member < MEMBER_COUNT && !text_equals(text, names[state->member]))
        state->member++;
    return true;
}

static int on_number(void *context, const char *digits, size_t length)
{
    struct ips_state *state = context;
    if (state->member < PATH)
        state->has[state->member] =
            take_decimal(&(struct text){digits, digits + length}, &state->numbers[state->member]);
    return true;
}

static int on_boolean(void *context, int is_true)
{
    struct ips_state *state = context;
    state->has[IS_INLINE] |= state->member == IS_INLINE && is_true;
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    struct ips_state *state = context;
    if (state->member >= PATH && state->member < MEMBER_COUNT && length < PATH_MAX) {
        *(char *)mempcpy(state->texts[state->member - PATH], text, length) = '\0';
        state->has[state->member] = true;
    }
    return true;
}

static struct text text_member(const struct ips_state *state, enum member member)
{
    return text_of(state->has[member] ? state->texts[member - PATH] : "");
}

/* An inlined call has a record of its own, which is skipped: the next record has the same
 * address. */
static void add_frame(struct ips_state *state)
{
    if (!state->has[OFFSET] || !state->has[INDEX] || state->has[IS_INLINE])
        return;
    bool is_first = state->frame_count++ == 0;
    struct log_frame frame = {
        .role = is_first && state->kind == ARRAY_OF_THREAD ? FRAME_EXACT : FRAME_RETURN,
        .producer = &producers[PRODUCER_UNKNOWN],
        .offset_kind = OFFSET_FROM_START,
        .offset = state->numbers[OFFSET],
        .listed_number = (uint32_t)MIN(state->numbers[INDEX], LISTED_ENTRY_LIMIT) + 1,
    };

    char number[sizeof "18446744073709551615"];
    snprintf(number, sizeof number, "%zu", state->frame_count - 1);
    state->has_added |= reports_add_frame(
        state->reports, frame,
        (struct frame_text){.number = text_of(number), .awaits_list = true, .is_record = true});
}

static void add_image(struct ips_state *state)
{
    struct listed_module module = {0};
    if (state->has[BASE] && state->has[SIZE])
        module = (struct listed_module){.start = state->numbers[BASE],
                                        .end = state->numbers[BASE] + state->numbers[SIZE]};
    reports_list_module(state->reports, module, text_member(state, PATH), text_member(state, UUID));
    state->has_added = true;
}

static int on_open(void *context)
{
    struct ips_state *state = context;
    state->member = MEMBER_COUNT;
    if (++state->depth == DEPTH_OF_MEMBERS)
        memset(state->has, 0, sizeof state->has);
    return state->depth < DEPTH_LIMIT;
}

/* The array's own end stops the parser. */
static int on_close(void *context)
{
    struct ips_state *state = context;
    if (state->depth == DEPTH_OF_MEMBERS)
        (state->kind == ARRAY_OF_IMAGES ? add_image : add_frame)(state);
    state->member = MEMBER_COUNT;
    return --state->depth > 0;
}

static void end_array(void *context)
{
    struct ips_state *state = context;
    if (state->parser)
        yajl_free(state->parser);
    state->parser = NULL;
}

/* Takes the text before the next array that matters, and starts a parser for the array. */
static bool begin_array(struct ips_state *state, struct text *text)
{
    static const char *const keys[] = {[ARRAY_OF_THREAD] = "\"frames\"",
                                       [ARRAY_OF_EXCEPTION] = "\"lastExceptionBacktrace\"",
                                       [ARRAY_OF_IMAGES] = "\"usedImages\""};
    static const yajl_callbacks callbacks = {.yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_map_key = on_key,
                                             .yajl_start_map = on_open,
                                             .yajl_end_map = on_close,
                                             .yajl_start_array = on_open,
                                             .yajl_end_array = on_close};
    for (struct text before; take_through(text, "[", &before);) {
        drop_blanks(&before);
        drop_literal(&before, ":");
        drop_blanks(&before);
        for (state->kind = 0; state->kind < COUNT_OF(keys); state->kind++) {
            if (!text_ends_with(before, keys[state->kind]))
                continue;
            text->start--;
            state->depth = 0;
            state->frame_count = 0;
            state->first_byte = state->reports->line.start;
            state->parser = yajl_alloc(&callbacks, NULL, state);
            return true;
        }
    }
    return false;
}

static bool read_line(struct log_line *line)
{
    struct ips_state *state = line->state;
    state->reports = line->reports;
    state->has_added = false;
    if (line->reports->line.start - state->first_byte > REPORT_SIZE_LIMIT)
        end_array(state);
    for (struct text rest = line->text; state->parser || begin_array(state, &rest);
         end_array(state)) {
        if (yajl_parse(state->parser, (const unsigned char *)rest.start, text_length(rest)) ==
                yajl_status_ok &&
            yajl_parse(state->parser, (const unsigned char *)"\n", 1) == yajl_status_ok) {
            line->wants_next = true;
            break;
        }
        rest.start += MIN(MAX(yajl_get_bytes_consumed(state->parser), 1), text_length(rest));
    }
    return state->has_added;
}

const struct log_rule ips_rule = {{CUE_WASM_OR_KEY, CUE_BACKTRACE},
                                  read_line,
                                  .watches = true,
                                  .reads_json = true,
                                  .state_size = sizeof(struct ips_state),
                                  .free_state = end_array};

#else

const struct log_rule ips_rule;

#endif
