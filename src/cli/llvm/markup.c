#include "cli/llvm/markup.h"

#include "base/answer.h"
#include "base/arena.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "base/problem.h"
#include "base/query.h"
#include "base/settings.h"
#include "base/vec.h"
#include "cli/diag.h"
#include "cli/input.h"
#include "cli/printer.h"
#include "cli/wording.h"
#include "demangle/demangle.h"
#include "logs/markup.h"
#include "logs/text.h"
#include "symbolizer/symbolizer.h"

#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* An element that waits for its answer, which goes `position` bytes into the filter's text. */
struct question {
    size_t position;
    struct markup_address found; /* Its `mapping` may be gone by the time of the answer. */
    struct markup_module module;
    uint64_t file_address;
    struct text whole;
    const char *line_ending;
};

struct filter {
    const struct llvm_options *options;
    struct output *output;
    struct markup_context context;
    const char *line_ending;

    /* A module and the mappings that follow it make one line, which is still open. */
    const struct markup_module *open_module;
    VEC(struct markup_mapping) open_mappings;

    /* These are for the current piece of the input. */
    byte_vec text;
    size_t printed;
    VEC(struct question) questions;
    struct arena arena;
};

static void put(struct filter *filter, struct text text)
{
    if (!text_is_empty(text))
        bytes_put(&filter->text, text.start, text_length(text));
}

#define PUT_FORMATTED(filter, ...) put(filter, text_of(arena_printf(&(filter)->arena, __VA_ARGS__)))

/* Adds text without its colour codes, as LLVM does when its output has no colours. */
static void put_plain(struct filter *filter, struct text text)
{
    for (struct text before; take_through(&text, "\033[", &before);) {
        put(filter, before);
        struct text rest = text;
        uint64_t code;
        if (take_decimal(&rest, &code) && (code <= 1 || (code >= 30 && code <= 37)) &&
            take_literal(&rest, "m"))
            text = rest;
        else
            put(filter, text_of("\033["));
    }
    put(filter, text);
}

static int compare_mappings(const void *first, const void *second)
{
    const struct markup_mapping *a = first, *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

static void close_module_line(struct filter *filter)
{
    if (!filter->open_module)
        return;
    if (filter->open_mappings.count > 1)
        qsort(filter->open_mappings.items, filter->open_mappings.count,
              sizeof *filter->open_mappings.items, compare_mappings);
    for (size_t i = 0; i < filter->open_mappings.count; i++) {
        const struct markup_mapping *mapping = &filter->open_mappings.items[i];
        PUT_FORMATTED(filter, "%c[0x%" PRIx64 "-0x%" PRIx64 "](%s)", i == 0 ? ' ' : ',',
                      mapping->start, mapping->start + mapping->size - 1, mapping->rights);
    }
    PUT_FORMATTED(filter, "]]]%s", filter->line_ending);
    filter->open_module = NULL;
    filter->open_mappings.count = 0;
}

static const char *as_unanswered(struct text whole, struct arena *arena)
{
    size_t braces = strlen("{{{");
    return arena_printf(arena, "[[[%.*s]]]", (int)(text_length(whole) - 2 * braces),
                        whole.start + braces);
}

static void put_element(struct filter *filter, const struct markup_element *element)
{
    struct markup_address found;
    if (text_equals(element->tag, "symbol") && element->field_count > 0) {
        const char *name = arena_copy_text(&filter->arena, element->fields[0].start,
                                           text_length(element->fields[0]));
        const char *plain = demangle_name(name, 0, (struct demangler){0}, &filter->arena);
        put(filter, text_of(plain ? plain : name));
    } else if (!markup_read_address(&filter->context, element, &found)) {
        put(filter, element->whole);
    } else if (!found.mapping) {
        diag_print("error: no mmap covers address 0x%" PRIx64, found.address);
        put(filter, text_of(as_unanswered(element->whole, &filter->arena)));
    } else {
        struct markup_module module = {
            .name = arena_copy_string(&filter->arena, found.mapping->module->name),
            .build_id = arena_copy_string(&filter->arena, found.mapping->module->build_id)};
        found.address -= found.is_return;
        VEC_PUSH(&filter->questions) =
            (struct question){filter->text.count,          found,          module,
                              markup_file_address(&found), element->whole, filter->line_ending};
    }
}

static void put_line(struct filter *filter, struct text text)
{
    close_module_line(filter);
    const char *plain = text.start;
    for (struct markup_element element; markup_take_element(&text, &element); plain = text.start) {
        put_plain(filter, (struct text){plain, element.whole.start});
        put_element(filter, &element);
    }
    put_plain(filter, text);
}

static void open_module_line(struct filter *filter, struct text before,
                             const struct markup_module *module)
{
    put_line(filter, before);
    PUT_FORMATTED(filter, "[[[ELF module #0x%" PRIx64 " \"%s\"; ", module->id, module->name);
    filter->open_module = module;
}

static bool add_mapping(struct filter *filter, struct text before,
                        const struct markup_element *element)
{
    const struct markup_mapping *mapping = markup_add_mapping(&filter->context, element);
    if (!mapping)
        return false;
    if (mapping->module != filter->open_module) {
        open_module_line(filter, before, mapping->module);
        put(filter, text_of("adds"));
    }
    VEC_PUSH(&filter->open_mappings) = *mapping;
    return true;
}

static bool add_module(struct filter *filter, struct text before,
                       const struct markup_element *element)
{
    const struct markup_module *module = markup_add_module(&filter->context, element);
    if (!module)
        return false;
    open_module_line(filter, before, module);
    PUT_FORMATTED(filter, "BuildID=%s", module->build_id);
    return true;
}

static void reset(struct filter *filter, struct text before)
{
    if (table_size(&filter->context.modules) == 0)
        return;
    put_line(filter, before);
    PUT_FORMATTED(filter, "[[[reset]]]%s", filter->line_ending);
    markup_context_reset(&filter->context);
}

/* A reset, module or mmap element ends its line: as in LLVM, the text after it is dropped. */
static void filter_line(struct filter *filter, struct text line)
{
    filter->line_ending = text_ends_with(line, "\r") ? "\r\n" : "\n";
    struct text rest = line;
    for (struct markup_element element; markup_take_element(&rest, &element);) {
        struct text before = {line.start, element.whole.start};
        bool is_sound = true;
        if (text_equals(element.tag, "reset"))
            reset(filter, before);
        else if (text_equals(element.tag, "module"))
            is_sound = add_module(filter, before, &element);
        else if (text_equals(element.tag, "mmap"))
            is_sound = add_mapping(filter, before, &element);
        else
            continue;
        if (!is_sound)
            diag_print("error: malformed or conflicting markup: %.*s",
                       (int)MIN(text_length(element.whole), PATH_MAX), element.whole.start);
        return;
    }
    put_line(filter, line);
    put(filter, text_of("\n"));
}

static void filter_lines(struct filter *filter, struct text rest)
{
    while (!text_is_empty(rest)) {
        struct text line = rest;
        if (!take_through(&rest, "\n", &line))
            rest.start = rest.end;
        filter_line(filter, line);
    }
}

static void ask(void *context, size_t index, struct query *query)
{
    const struct filter *filter = context;
    const struct question *question = &filter->questions.items[index];
    *query = (struct query){OWNER_LOCAL_FILE, FORM_FILE_ADDRESS,
                            question->found.kind == MARKUP_DATA ? ROLE_VARIABLE : ROLE_EXACT,
                            .build_id = question->module.build_id, .value = question->file_address};
}

static void print_text_up_to(struct filter *filter, size_t position)
{
    if (position > filter->printed)
        output_bytes(filter->output, (const char *)filter->text.items + filter->printed,
                     position - filter->printed);
    filter->printed = position;
}

/* Prints the function of the frame `named`, and the file and line of the frame `index`. */
static void print_location(const struct filter *filter, const struct result *result, size_t named,
                           size_t index, const char *after_name)
{
    const struct frames *frames = &result->answer.frames;
    const struct frame *frame = &frames->items[index];
    const char *name =
        filter->options->common.format.functions ? frames->items[named].function : NULL;
    output_name(filter->output, name ? name : "<invalid>");
    output_string(filter->output, after_name);
    output_name(filter->output,
                frame->file ? format_file(&filter->options->common.format, result, frame->file)
                            : "<invalid>");
    output_string(filter->output, ":");
    output_decimal(filter->output, frame->line);
}

static void print_backtrace(struct filter *filter, const struct question *question,
                            const struct result *result)
{
    const struct frames *frames = &result->answer.frames;
    struct output *output = filter->output;
    for (size_t i = 0; i < MAX(frames->count, 1); i++) {
        bool is_last = i + 1 >= frames->count;
        output_string(
            output,
            arena_printf(&filter->arena, "%6s%-3s 0x%016" PRIx64 " ",
                         arena_printf(&filter->arena, "#%" PRIu64, question->found.frame_number),
                         is_last ? "" : arena_printf(&filter->arena, ".%zu", i + 1),
                         question->found.address));
        if (i < frames->count) {
            print_location(filter, result, i, i, " ");
            output_string(output, ":");
            output_decimal(output, frames->items[i].column);
            output_string(output, " ");
        }
        output_string(output, "(");
        output_name(output, question->module.name);
        output_string(output, "+");
        output_short_hex(output, question->file_address);
        output_string(output, ")");
        output_string(output, is_last ? "" : question->line_ending);
    }
}

static void receive(void *context, size_t index, const struct result *result)
{
    struct filter *filter = context;
    const struct question *question = &filter->questions.items[index];
    const struct frames *frames = &result->answer.frames;
    print_text_up_to(filter, question->position);
    if (result->is_new_problem)
        diag_print("error: '%s': %s", question->module.name,
                   problem_text(result->problem, &filter->arena));
    if (result->problem || (question->found.kind == MARKUP_CODE && frames->count == 0)) {
        output_string(filter->output, as_unanswered(question->whole, &filter->arena));
    } else if (question->found.kind == MARKUP_BACKTRACE) {
        print_backtrace(filter, question, result);
    } else if (question->found.kind == MARKUP_DATA) {
        output_name(filter->output, result->variable.name ? result->variable.name : "<invalid>");
    } else {
        print_location(filter, result, frames->count - 1, 0, "[");
        output_string(filter->output, "]");
    }
}

static void print_piece(struct filter *filter, struct symbolizer *symbolizer, bool may_go_on)
{
    struct error error;
    if (!symbolizer_run(symbolizer, filter->questions.count,
                        &(struct client){ask, receive, filter, .may_ask_again = may_go_on}, &error))
        diag_fatal_problem(&error.problem);
    print_text_up_to(filter, filter->text.count);
    output_flush(filter->output);
    filter->text.count = filter->printed = filter->questions.count = 0;
    arena_free(&filter->arena);
}

void llvm_filter_markup(const struct llvm_options *options, struct symbolizer *symbolizer,
                        struct output *output)
{
    struct filter filter = {options, .output = output};
    struct input input;
    input_open(&input, STDIN_FILENO, INPUT_ADDRESSES);
    for (struct piece piece; (piece = input_next_piece(&input)).length > 0;) {
        struct text text = {piece.text, piece.text + piece.length};
        if (piece.kind == PIECE_OF_LONG_LINE) {
            close_module_line(&filter);
            put(&filter, text);
        } else {
            filter_lines(&filter, text);
        }
        print_piece(&filter, symbolizer, input_may_go_on(&input));
    }
    close_module_line(&filter);
    print_piece(&filter, symbolizer, false);
    if (input.error)
        diag_fatal("cannot read the input: %s", strerror(input.error));
    input_close(&input);
    markup_context_reset(&filter.context);
    VEC_FREE(&filter.open_mappings);
    VEC_FREE(&filter.text);
    VEC_FREE(&filter.questions);
}
