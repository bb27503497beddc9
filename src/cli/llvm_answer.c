#include "cli/llvm_answer.h"

#include "base/layout.h"
#include "cli/printer.h"
#include "symbolize/location.h"

#include <string.h>

enum { LOOKBACK_LIMIT = 4096 }; /* in bytes */

/* One answer, and how to show it. */
struct answer_view {
    const struct llvm_options *options;
    struct module *module;
    const struct answer *answer;
};

static const char *shown_name(const struct answer_view *view, const char *name)
{
    if (!name || !*name)
        return NULL;
    return view->options->common.format.demangle ? module_demangle(view->module, name) : name;
}

static const char *shown_file(const struct answer_view *view, const char *file)
{
    if (!file || !*file)
        return NULL;
    return format_file(&view->options->common.format, &view->answer->frames, file);
}

static void set_location(const struct answer_view *view, struct llvm_frame *shown,
                         const struct frame *frame)
{
    shown->file = shown_file(view, frame->file);
    shown->line = frame->line;
    shown->column = frame->column;
    shown->discriminator = frame->discriminator;
}

static const struct function_details *details_of(const struct answer_view *view, size_t index)
{
    static const struct function_details unknown;
    return view->options->common.module.gives_function_details
               ? &view->answer->frames.details[index]
               : &unknown;
}

static void set_function(const struct answer_view *view, struct llvm_frame *shown, size_t index)
{
    const struct frames *frames = &view->answer->frames;
    const struct function_details *details = details_of(view, index);
    if (view->options->short_names)
        shown->function = details->source_name;
    else if (view->options->common.format.functions)
        shown->function = shown_name(view, frames->items[index].function);
    shown->has_start = details->has_start;
    shown->start = view->answer->place.section->address + details->start;
}

static struct llvm_frame make_frame(const struct answer_view *view, size_t index)
{
    const struct function_details *details = details_of(view, index);
    struct llvm_frame shown = {.start_file = shown_file(view, details->file),
                               .start_line = details->line};
    set_location(view, &shown, &view->answer->frames.items[index]);
    set_function(view, &shown, index);
    return shown;
}

/* What came of asking about an earlier byte. */
struct earlier {
    struct frame frame;
    bool is_line_zero;
};

static void receive_earlier(void *context, size_t index, const struct answer *answer)
{
    (void)index;
    struct earlier *earlier = context;
    earlier->is_line_zero = answer->reason.kind == REASON_LINE_ZERO;
    if (frames_have_line(&answer->frames))
        earlier->frame = answer->frames.items[0];
}

/* Gives the innermost frame the nearest line before it, if line 0 reaches all the way there. */
static void skip_line_zero(struct llvm_answer *result, const struct answer_view *view)
{
    if (!result->lookback)
        result->lookback = batch_create(FRAMES_INNERMOST);
    const struct frames *frames = &view->answer->frames;
    struct place place = view->answer->place;
    uint64_t function_start = frames->details[frames->count - 1].start;
    struct earlier earlier = {.is_line_zero = true};
    for (size_t step = 0;
         earlier.is_line_zero && place.offset > function_start && step < LOOKBACK_LIMIT; step++) {
        place.offset--;
        batch_add(result->lookback, view->module, location_in_section(place.section, place.offset));
        batch_run(result->lookback, receive_earlier, &earlier);
    }
    if (earlier.frame.line != 0) {
        set_location(view, &result->frames.items[0], &earlier.frame);
        result->frames.items[0].is_approximate = true;
    }
}

static void set_frames(struct llvm_answer *result, const struct answer_view *view)
{
    const struct llvm_options *options = view->options;
    size_t count = view->answer->frames.count;
    result->frames.count = 0;
    if (count == 0) {
        VEC_PUSH(&result->frames) = (struct llvm_frame){0};
        return;
    }
    for (size_t i = 0; i < (options->common.inlines ? count : 1); i++)
        VEC_PUSH(&result->frames) = make_frame(view, i);
    /* LLVM documents that a lone frame is named for the function that was not inlined. */
    if (!options->common.inlines && options->style != STYLE_GNU && !options->short_names)
        set_function(view, &result->frames.items[0], count - 1);
    if (options->skips_line_zero && view->answer->reason.kind == REASON_LINE_ZERO)
        skip_line_zero(result, view);
}

/* A malformed index can give a variable no frame, or no name. */
static bool names_variable(const struct answer *answer)
{
    return answer->variable.is_variable && answer->frames.count > 0 &&
           answer->frames.items[0].function;
}

static struct llvm_data describe_data(const struct answer_view *view)
{
    const struct answer *answer = view->answer;
    if (!answer->place.section)
        return (struct llvm_data){0};
    struct module_symbol symbol;
    const char *name = module_symbol_around(view->module, answer->place, &symbol);
    if (!names_variable(answer))
        return name ? (struct llvm_data){name, symbol.address, symbol.size, symbol.file, 0}
                    : (struct llvm_data){0};

    const struct frame *variable = &answer->frames.items[0];
    struct llvm_data data = {variable->function,
                             answer->place.section->address + answer->variable.offset,
                             answer->variable.size, variable->file, variable->line};
    /* Only its symbol says which function a static variable is in. */
    if (name && symbol.address == data.start && strstr(name, data.name))
        data.name = name;
    return data;
}

void llvm_answer_set(struct llvm_answer *result, const struct llvm_options *options,
                     const struct llvm_request *request, const struct answer *answer)
{
    struct answer_view view = {options, request->module, answer};
    if (request->query.command == LLVM_CODE) {
        set_frames(result, &view);
    } else if (request->query.command == LLVM_DATA) {
        result->data = describe_data(&view);
        result->data.name = shown_name(&view, result->data.name);
        if (names_variable(answer))
            result->data.file = shown_file(&view, result->data.file);
    }
}

void llvm_answer_free(struct llvm_answer *result)
{
    VEC_FREE(&result->frames);
    if (result->lookback)
        batch_free(result->lookback);
}
