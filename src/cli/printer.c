#include "cli/printer.h"

#include "base/compiler.h"

#include <inttypes.h>
#include <libiberty.h>
#include <stdio.h>
#include <string.h>

void printer_init(struct printer *printer, struct format_options format, uint64_t address_mask)
{
    printer->format = format;
    printer->address_digits = address_mask == UINT32_MAX ? 8 : 16;
    printer->sources = (struct source_cache){0};
    printer->json = (struct json){.output = &printer->output};
    output_init(&printer->output);
}

void printer_free(struct printer *printer)
{
    source_cache_free(&printer->sources);
}

const char *format_file(const struct format_options *format, const struct frames *frames,
                        const char *file)
{
    if (file && format->basenames)
        return lbasename(file);
    if (!file || !format->relative_names || !frames->comp_dir)
        return file;
    size_t length = strlen(frames->comp_dir);
    return strncmp(file, frames->comp_dir, length) == 0 && file[length] == '/' ? file + length + 1
                                                                               : file;
}

static struct source_excerpt context_of(struct printer *printer, const struct frame *frame)
{
    return source_cache_excerpt(&printer->sources, frame->file, frame->line,
                                printer->format.context_lines);
}

void printer_address(struct printer *printer, uint64_t address)
{
    output_string(&printer->output, "0x");
    output_hex(&printer->output, address, printer->address_digits);
}

static void print_line_number(struct output *output, uint32_t line, uint32_t discriminator)
{
    if (line == 0) {
        output_string(output, ":?");
        return;
    }
    output_string(output, ":");
    output_decimal(output, line);
    if (discriminator != 0) {
        output_string(output, " (discriminator ");
        output_decimal(output, discriminator);
        output_string(output, ")");
    }
}

static void print_context(struct printer *printer, const struct frame *frame,
                          const struct frame_margins *margins)
{
    struct output *output = &printer->output;
    struct source_excerpt excerpt = context_of(printer, frame);
    for (const struct source_line *line = excerpt.lines; excerpt.count-- > 0; line++) {
        char number[sizeof "> 4294967295 | "];
        snprintf(number, sizeof number, "%c %5" PRIu32 " | ",
                 line->number == frame->line ? '>' : ' ', line->number);
        output_string(output, margins->before_context);
        output_string(output, number);
        output_name(output, line->text);
        output_string(output, margins->after);
    }
}

/* It is inline so that the margins of the plain format are constants. */
ALWAYS_INLINE void print_text_frames(struct printer *printer, struct module *module,
                                     const struct frames *frames,
                                     const struct frame_margins *margins)
{
    struct output *output = &printer->output;
    const struct format_options *format = &printer->format;
    /* GNU repeats the innermost frame's discriminator on its callers. */
    uint32_t discriminator =
        frames->count > 0 && !module_layout(module)->conventions.omits_discriminators
            ? frames->items[0].discriminator
            : 0;
    for (size_t i = 0; i < frames->count; i++) {
        const struct frame *frame = &frames->items[i];
        if (i == 0)
            output_string(output, margins->before_first);
        else if (format->pretty)
            output_string(output, margins->before_caller);
        if (format->functions) {
            output_name_or_unknown(output, format_name(&printer->format, module, frame->function));
            if (format->pretty)
                output_string(output, " at ");
            else
                output_string(output, "\n");
        }
        output_name_or_unknown(output, format_file(format, frames, frame->file));
        print_line_number(output, frame->line, discriminator);
        output_string(output, margins->after);
        if (format->shows_context)
            print_context(printer, frame, margins);
    }
}

void printer_text_frames(struct printer *printer, const struct result *result,
                         const struct frame_margins *margins)
{
    static const struct frame_margins plain = {"", " (inlined by) ", "\n", "  "};
    if (margins)
        print_text_frames(printer, result->module, &result->answer.frames, margins);
    else
        print_text_frames(printer, result->module, &result->answer.frames, &plain);
}

static void print_json_context(struct printer *printer, const struct frame *frame)
{
    struct json *json = &printer->json;
    struct source_excerpt excerpt = context_of(printer, frame);
    json_open(json, "context", '[');
    for (const struct source_line *line = excerpt.lines; excerpt.count-- > 0; line++) {
        json_open(json, NULL, '{');
        output_decimal(json_next(json, "line"), line->number);
        json_string(json_next(json, "text"), line->text, strlen(line->text));
        json_close(json, '}');
    }
    json_close(json, ']');
}

void printer_json_frames(struct printer *printer, const struct result *result)
{
    struct json *json = &printer->json;
    const struct frames *frames = &result->answer.frames;
    for (const struct frame *frame = frames->items; frame < frames->items + frames->count;
         frame++) {
        json_open(json, NULL, '{');
        json_string_or_null(json_next(json, "function"),
                            format_name(&printer->format, result->module, frame->function));
        json_string_or_null(json_next(json, "file"),
                            format_file(&printer->format, frames, frame->file));
        json_number_or_null(json_next(json, "line"), frame->line);
        json_number_or_null(json_next(json, "column"), frame->column);
        json_number_or_null(json_next(json, "discriminator"), frame->discriminator);
        output_string(json_next(json, "inlined"), frame->inlined ? "true" : "false");
        if (printer->format.shows_context)
            print_json_context(printer, frame);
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
