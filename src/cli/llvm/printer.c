#include "cli/llvm/printer.h"

#include "base/answer.h"
#include "cli/options.h"
#include "cli/printer.h"

#include <libiberty.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A frame as it is to be shown under the options. What is unknown is NULL or 0. */
struct llvm_frame {
    const char *function, *file;
    uint32_t line, column, discriminator;
    bool is_approximate; /* The location is that of earlier code. */
    const char *start_file;
    uint32_t start_line;
    bool has_start;
    uint64_t start;
};

static const char *shown_file(const struct llvm_options *options, const struct result *result,
                              const char *file)
{
    return file && *file ? format_file(&options->common.format, result, file) : NULL;
}

/* At least one frame is shown, even if nothing is known about it. */
static size_t shown_frame_count(const struct llvm_options *options, const struct result *result)
{
    return options->common.inlines ? MAX(result->answer.frames.count, 1) : 1;
}

static struct llvm_frame shown_frame(const struct llvm_options *options,
                                     const struct result *result, size_t index)
{
    const struct frames *frames = &result->answer.frames;
    if (frames->count == 0)
        return (struct llvm_frame){0};
    const struct frame *frame = &frames->items[index];
    struct llvm_frame shown = {
        .file = shown_file(options, result, frame->file),
        .line = frame->line,
        .column = frame->column,
        .discriminator = frame->discriminator,
        .is_approximate = index == 0 && result->is_approximate,
    };

    /* LLVM documents that a lone frame is named for the function that was not inlined. */
    bool is_lone = !options->common.inlines && options->style != STYLE_GNU && !options->short_names;
    size_t named = is_lone ? frames->count - 1 : index;
    if (options->short_names)
        shown.function = frames->details[named].source_name;
    else if (options->common.format.functions)
        shown.function = name_or_null(frames->items[named].function);
    if (options->style == STYLE_JSON) {
        shown.start_file = shown_file(options, result, frames->details[index].file);
        shown.start_line = frames->details[index].line;
        shown.has_start = frames->details[named].has_start;
        shown.start = result->answer.position.section->address + frames->details[named].start;
    }
    return shown;
}

static struct variable_description shown_variable(const struct llvm_options *options,
                                                  const struct result *result)
{
    struct variable_description variable = result->variable;
    variable.name = name_or_null(variable.name);
    if (variable.is_from_answer)
        variable.file = shown_file(options, result, variable.file);
    return variable;
}

static void print_number(struct output *output, const char *before, uint64_t number)
{
    output_string(output, before);
    output_decimal(output, number);
}

static void print_location(struct output *output, enum llvm_style style,
                           const struct llvm_frame *frame)
{
    output_name_or_unknown(output, frame->file);
    print_number(output, ":", frame->line);
    if (style == STYLE_LLVM)
        print_number(output, ":", frame->column);
    if (frame->is_approximate)
        output_string(output, " (approximate)");
    if (style == STYLE_GNU && frame->discriminator != 0) {
        print_number(output, " (discriminator ", frame->discriminator);
        output_string(output, ")");
    }
    output_string(output, "\n");
}

static void print_frames(struct output *output, const struct llvm_options *options,
                         const struct result *result)
{
    const struct format_options *format = &options->common.format;
    for (size_t i = 0; i < shown_frame_count(options, result); i++) {
        struct llvm_frame frame = shown_frame(options, result, i);
        if (format->functions) {
            if (format->pretty && i > 0)
                output_string(output, " (inlined by) ");
            output_name_or_unknown(output, frame.function);
            output_string(output, format->pretty ? " at " : "\n");
        }
        print_location(output, options->style, &frame);
    }
}

static void print_data(struct output *output, struct variable_description data)
{
    output_name_or_unknown(output, data.name);
    print_number(output, "\n", data.start);
    print_number(output, " ", data.size);
    output_string(output, "\n");
    output_name_or_unknown(output, data.file);
    if (data.file)
        print_number(output, ":", data.line);
    else
        output_string(output, ":?");
    output_string(output, "\n");
}

static void print_text(struct output *output, const struct llvm_options *options,
                       const struct llvm_exchange *exchange)
{
    if (!exchange->query.is_valid) {
        output_name(output, exchange->line.text);
        output_string(output, "\n");
        return;
    }
    if (options->common.format.addresses) {
        output_short_hex(output, exchange->query.address);
        output_string(output, options->common.format.pretty ? ": " : "\n");
    }
    if (exchange->query.command == LLVM_CODE)
        print_frames(output, options, exchange->result);
    else if (exchange->query.command == LLVM_DATA)
        print_data(output, shown_variable(options, exchange->result));
    else
        output_string(output, "??\n"); /* Local variables are not read. */
    if (options->style == STYLE_LLVM)
        output_string(output, "\n");
}

static void print_json_string(struct json *json, const char *key, const char *text)
{
    json_string(json_next(json, key), text, text ? strlen(text) : 0);
}

static void print_json_hex(struct json *json, const char *key, uint64_t number)
{
    output_string(json_next(json, key), "\"");
    output_short_hex(json->output, number);
    output_string(json->output, "\"");
}

/* LLVM sorts the members of every object by their keys. */
static void print_json_frame(struct json *json, struct llvm_frame frame)
{
    json_open(json, NULL, '{');
    if (frame.is_approximate)
        output_string(json_next(json, "Approximate"), "true");
    output_decimal(json_next(json, "Column"), frame.column);
    output_decimal(json_next(json, "Discriminator"), frame.discriminator);
    print_json_string(json, "FileName", frame.file);
    print_json_string(json, "FunctionName", frame.function);
    output_decimal(json_next(json, "Line"), frame.line);
    if (frame.has_start)
        print_json_hex(json, "StartAddress", frame.start);
    else
        print_json_string(json, "StartAddress", NULL);
    print_json_string(json, "StartFileName", frame.start_file);
    output_decimal(json_next(json, "StartLine"), frame.start_line);
    json_close(json, '}');
}

static void print_json_data(struct json *json, struct variable_description variable)
{
    json_open(json, "Data", '{');
    print_json_string(json, "Name", variable.name);
    print_json_hex(json, "Size", variable.size);
    print_json_hex(json, "Start", variable.start);
    json_close(json, '}');
}

static void print_json_error(struct json *json, const char *message, const char *detail)
{
    char *text = concat(message, detail, NULL);
    json_open(json, "Error", '{');
    print_json_string(json, "Message", text);
    json_close(json, '}');
    free(text);
}

static void print_json(struct json *json, const struct llvm_options *options,
                       const struct llvm_exchange *exchange)
{
    const struct llvm_query *query = &exchange->query;
    const struct result *result = exchange->result;
    json_open(json, NULL, '{');
    if (query->is_valid)
        print_json_hex(json, "Address", query->address);

    if (!query->is_valid) {
        print_json_error(json, "unable to parse arguments: ", exchange->line.text);
    } else if (exchange->problem) {
        print_json_error(json, exchange->problem, "");
    } else if (query->command == LLVM_DATA) {
        print_json_data(json, shown_variable(options, result));
    } else if (query->command == LLVM_FRAME) {
        json_open(json, "Frame", '[');
        json_close(json, ']');
    }

    print_json_string(json, "ModuleName", exchange->module_name);
    if (result->binary && query->command == LLVM_CODE) {
        json_open(json, "Symbol", '[');
        for (size_t i = 0; i < shown_frame_count(options, result); i++)
            print_json_frame(json, shown_frame(options, result, i));
        json_close(json, ']');
    }
    json_close(json, '}');
}

void llvm_print(struct llvm_printer *printer, const struct llvm_exchange *exchange)
{
    if (printer->options->style == STYLE_JSON)
        print_json(&printer->json, printer->options, exchange);
    else
        print_text(&printer->output, printer->options, exchange);
}
