#include "cli/llvm_answer.h"

#include "base/layout.h"
#include "cli/printer.h"
#include "symbolize/location.h"

#include <demangle.h>
#include <stddef.h>
#include <string.h>

enum { LOOKBACK_LIMIT = 4096 }; /* in bytes */

/* One answer, and how to show it. */
struct recast {
    const struct llvm_options *options;
    struct module *module;
    const struct answer *answer;
};

/* Demangling is the default here, so this spares most C names a look in the module's cache. */
static bool may_be_mangled(const char *name)
{
    return *name == '_' || *name == '.' || *name == '$' ||
           CURRENT_DEMANGLING_STYLE == gnat_demangling;
}

static const char *shown_name(const struct recast *recast, const char *name)
{
    if (!name || !*name)
        return NULL;
    return recast->options->common.format.demangle && may_be_mangled(name)
               ? module_demangle(recast->module, name)
               : name;
}

static const char *shown_file(const struct recast *recast, const char *file)
{
    if (!file || !*file)
        return NULL;
    return format_file(&recast->options->common.format, &recast->answer->frames, file);
}

static void set_location(const struct recast *recast, struct llvm_frame *shown,
                         const struct frame *frame)
{
    shown->file = shown_file(recast, frame->file);
    shown->line = frame->line;
    shown->column = frame->column;
    shown->discriminator = frame->discriminator;
}

static const struct function_details *details_of(const struct recast *recast, size_t index)
{
    static const struct function_details unknown;
    return recast->options->common.module.gives_function_details
               ? &recast->answer->frames.details[index]
               : &unknown;
}

static void set_function(const struct recast *recast, struct llvm_frame *shown, size_t index)
{
    const struct frames *frames = &recast->answer->frames;
    const struct function_details *details = details_of(recast, index);
    if (recast->options->short_names)
        shown->function = details->source_name;
    else if (recast->options->common.format.functions)
        shown->function = shown_name(recast, frames->items[index].function);
    shown->has_start = details->has_start;
    shown->start = recast->answer->place.section->address + details->start;
}

static struct llvm_frame make_frame(const struct recast *recast, size_t index)
{
    const struct function_details *details = details_of(recast, index);
    struct llvm_frame shown = {.start_file = shown_file(recast, details->file),
                               .start_line = details->line};
    set_location(recast, &shown, &recast->answer->frames.items[index]);
    set_function(recast, &shown, index);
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
static void skip_line_zero(struct llvm_answer *result, const struct recast *recast)
{
    if (!result->lookback)
        result->lookback = batch_create(FRAMES_INNERMOST);
    const struct frames *frames = &recast->answer->frames;
    struct place place = recast->answer->place;
    uint64_t function_start = frames->details[frames->count - 1].start;
    struct earlier earlier = {.is_line_zero = true};
    for (size_t step = 0;
         earlier.is_line_zero && place.offset > function_start && step < LOOKBACK_LIMIT; step++) {
        place.offset--;
        batch_add(result->lookback, recast->module,
                  location_in_section(place.section, place.offset));
        batch_run(result->lookback, receive_earlier, &earlier);
    }
    if (earlier.frame.line != 0) {
        set_location(recast, &result->frames.items[0], &earlier.frame);
        result->frames.items[0].is_approximate = true;
    }
}

static void set_frames(struct llvm_answer *result, const struct recast *recast)
{
    const struct llvm_options *options = recast->options;
    size_t count = recast->answer->frames.count;
    result->frames.count = 0;
    if (count == 0) {
        VEC_PUSH(&result->frames) = (struct llvm_frame){0};
        return;
    }
    for (size_t i = 0; i < (options->common.inlines ? count : 1); i++)
        VEC_PUSH(&result->frames) = make_frame(recast, i);
    /* LLVM documents that a lone frame is named for the function that was not inlined. */
    if (!options->common.inlines && options->style != STYLE_GNU && !options->short_names)
        set_function(recast, &result->frames.items[0], count - 1);
    if (options->skips_line_zero && recast->answer->reason.kind == REASON_LINE_ZERO)
        skip_line_zero(result, recast);
}

static struct llvm_data describe_data(const struct recast *recast)
{
    const struct answer *answer = recast->answer;
    if (!answer->place.section)
        return (struct llvm_data){0};
    struct module_symbol symbol;
    const char *name = module_symbol_around(recast->module, answer->place, &symbol);
    if (!answer->variable.is_variable)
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
    struct recast recast = {options, request->module, answer};
    if (request->query.command == LLVM_CODE) {
        set_frames(result, &recast);
    } else if (request->query.command == LLVM_DATA) {
        result->data = describe_data(&recast);
        result->data.name = shown_name(&recast, result->data.name);
        if (answer->variable.is_variable)
            result->data.file = shown_file(&recast, result->data.file);
    }
}

void llvm_answer_free(struct llvm_answer *result)
{
    VEC_FREE(&result->frames);
    if (result->lookback)
        batch_free(result->lookback);
}
