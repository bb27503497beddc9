#include "cli/printer.h"

#include "base/answer.h"
#include "base/arena.h"
#include "base/c_string.h"
#include "base/compiler.h"
#include "cli/wording.h"

#include <inttypes.h>
#include <libiberty.h>
#include <stdio.h>
#include <string.h>

void printer_init(struct printer *printer, struct symbolizer *symbolizer,
                  struct format_options format, uint64_t address_mask)
{
    printer->format = format;
    printer->address_digits = address_mask == UINT32_MAX ? 8 : 16;
    printer->symbolizer = symbolizer;
    printer->json = (struct json){.output = &printer->output};
    output_init(&printer->output);
}

void printer_init_draft(struct printer *printer, const struct printer *model, char *buffer,
                        size_t capacity)
{
    *printer =
        (struct printer){model->format, model->address_digits, .json.output = &printer->output,
                         .output = output_draft(&model->output, buffer, capacity)};
}

const char *format_file(const struct format_options *format, const struct result *result,
                        const char *file)
{
    const struct frames *frames = &result->answer.frames;
    if (file && format->basenames)
        return result->binary->conventions.has_windows_paths ? windows_base_name(file)
                                                             : lbasename(file);
    if (!file || !format->relative_names || !frames->comp_dir)
        return file;
    size_t length = strlen(frames->comp_dir);
    return strncmp(file, frames->comp_dir, length) == 0 && file[length] == '/' ? file + length + 1
                                                                               : file;
}

void printer_address(struct printer *printer, uint64_t address)
{
    output_string(&printer->output, "0x");
    output_hex(&printer->output, address, printer->address_digits);
}

ALWAYS_INLINE void print_line_number(struct output *output, uint32_t line, uint32_t discriminator,
                                     bool is_approximate)
{
    if (line == 0) {
        output_string(output, ":?");
        return;
    }
    output_string(output, ":");
    output_decimal(output, line);
    if (is_approximate)
        output_string(output, " (approximate)");
    if (discriminator != 0) {
        output_string(output, " (discriminator ");
        output_decimal(output, discriminator);
        output_string(output, ")");
    }
}

static void print_context(struct printer *printer, const struct result *result, size_t frame,
                          const struct frame_margins *margins)
{
    struct output *output = &printer->output;
    struct source_excerpt excerpt =
        symbolizer_excerpt(printer->symbolizer, result, frame, printer->format.context_lines);
    for (uint32_t i = 0; i < excerpt.count; i++) {
        uint32_t line = excerpt.first_number + i;
        char number[sizeof "> 4294967295 | "];
        snprintf(number, sizeof number, "%c %5" PRIu32 " | ",
                 line == result->answer.frames.items[frame].line ? '>' : ' ', line);
        output_string(output, margins->before_context);
        output_string(output, number);
        output_name(output, excerpt.lines[i]);
        output_string(output, margins->after);
    }
}

/* It is inline so that the margins of the plain format are constants. */
ALWAYS_INLINE void print_text_frames(struct printer *printer, const struct result *result,
                                     const struct frame_margins *margins, bool is_approximate)
{
    const struct frames *frames = &result->answer.frames;
    struct output *output = &printer->output;
    const struct format_options *format = &printer->format;
    /* GNU repeats the innermost frame's discriminator on its callers. */
    uint32_t discriminator = frames->count > 0 && !result->binary->conventions.omits_discriminators
                                 ? frames->items[0].discriminator
                                 : 0;
    for (size_t i = 0; i < frames->count; i++) {
        const struct frame *frame = &frames->items[i];
        if (i == 0)
            output_string(output, margins->before_first);
        else if (format->pretty)
            output_string(output, margins->before_caller);
        if (format->functions) {
            output_name_or_unknown(output, name_or_null(frame->function));
            if (format->pretty)
                output_string(output, " at ");
            else
                output_string(output, "\n");
        }
        output_name_or_unknown(output, format_file(format, result, frame->file));
        print_line_number(output, frame->line, discriminator, is_approximate && i == 0);
        output_string(output, margins->after);
        if (format->shows_context)
            print_context(printer, result, i, margins);
    }
}

void printer_text_frames(struct printer *printer, const struct result *result,
                         const struct frame_margins *margins)
{
    static const struct frame_margins plain = {"", " (inlined by) ", "\n", "  "};
    if (margins || result->is_approximate)
        print_text_frames(printer, result, margins ? margins : &plain, result->is_approximate);
    else
        print_text_frames(printer, result, &plain, false);
}

static void print_json_context(struct printer *printer, const struct result *result, size_t frame)
{
    struct json *json = &printer->json;
    struct source_excerpt excerpt =
        symbolizer_excerpt(printer->symbolizer, result, frame, printer->format.context_lines);
    json_open(json, "context", '[');
    for (size_t i = 0; i < excerpt.count; i++) {
        json_open(json, NULL, '{');
        output_decimal(json_next(json, "line"), excerpt.first_number + i);
        json_string(json_next(json, "text"), excerpt.lines[i], strlen(excerpt.lines[i]));
        json_close(json, '}');
    }
    json_close(json, ']');
    if (excerpt.problem) {
        struct arena arena = {0};
        json_string_or_null(json_next(json, "context_problem"),
                            problem_text(excerpt.problem, &arena));
        arena_free(&arena);
    }
}

void printer_json_frames(struct printer *printer, const struct result *result)
{
    struct json *json = &printer->json;
    const struct frames *frames = &result->answer.frames;
    for (size_t i = 0; i < frames->count; i++) {
        const struct frame *frame = &frames->items[i];
        json_open(json, NULL, '{');
        json_string_or_null(json_next(json, "function"), name_or_null(frame->function));
        json_string_or_null(json_next(json, "file"),
                            format_file(&printer->format, result, frame->file));
        json_number_or_null(json_next(json, "line"), frame->line);
        json_number_or_null(json_next(json, "column"), frame->column);
        json_number_or_null(json_next(json, "discriminator"), frame->discriminator);
        output_string(json_next(json, "inlined"), frame->inlined ? "true" : "false");
        if (result->is_approximate && i == 0)
            output_string(json_next(json, "approximate"), "true");
        const struct function_details *details = &frames->details[i];
        uint64_t start = result->answer.position.section->address + details->start;
        printer_json_address(printer, "function_address",
                             details->has_start && !frame->inlined ? &start : NULL);
        json_number_or_null(json_next(json, "function_line"), details->line);
        if (printer->format.shows_context)
            print_json_context(printer, result, i);
        json_close(json, '}');
    }
}

void printer_json_address(struct printer *printer, const char *key, const uint64_t *address)
{
    struct output *output = json_next(&printer->json, key);
    if (!address) {
        output_string(output, "null");
        return;
    }
    output_string(output, "\"");
    printer_address(printer, *address);
    output_string(output, "\"");
}
