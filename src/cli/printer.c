#include "cli/printer.h"

#include "base/compiler.h"
#include "cli/json.h"
#include "cli/query.h"
#include "symbolize/address_space.h"
#include "symbolize/location.h"

#include <inttypes.h>
#include <libiberty.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

void printer_init(struct printer *printer, struct format format, const struct layout *layout)
{
    printer->format = format;
    printer->address_digits = layout->address_mask == UINT32_MAX ? 8 : 16;
    printer->sources = (struct source_cache){0};
    output_init(&printer->output);
}

void printer_free(struct printer *printer)
{
    source_cache_free(&printer->sources);
}

/* Returns the name to show, or NULL. */
static const char *function_of(const struct printer *printer, struct module *module,
                               const struct frame *frame)
{
    const char *name = frame->function;
    if (!name || !*name)
        return NULL;
    return printer->format.demangle ? module_demangle(module, name) : name;
}

const char *format_file(const struct format *format, const struct frames *frames, const char *file)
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

static void print_address(struct printer *printer, uint64_t address)
{
    output_string(&printer->output, "0x");
    output_hex(&printer->output, address, printer->address_digits);
}

static void print_name(struct output *output, const char *name)
{
    output_name(output, name ? name : "??");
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
    const struct format *format = &printer->format;
    /* GNU repeats the innermost frame's discriminator on its callers, and has none for PE. */
    uint32_t discriminator =
        frames->count > 0 && !module_layout(module)->is_coff ? frames->items[0].discriminator : 0;
    for (size_t i = 0; i < frames->count; i++) {
        const struct frame *frame = &frames->items[i];
        if (i == 0)
            output_string(output, margins->before_first);
        else if (format->pretty)
            output_string(output, margins->before_caller);
        if (format->functions) {
            print_name(output, function_of(printer, module, frame));
            if (format->pretty)
                output_string(output, " at ");
            else
                output_string(output, "\n");
        }
        print_name(output, format_file(format, frames, frame->file));
        print_line_number(output, frame->line, discriminator);
        output_string(output, margins->after);
        if (format->shows_context)
            print_context(printer, frame, margins);
    }
}

void printer_text_frames(struct printer *printer, struct module *module,
                         const struct frames *frames, const struct frame_margins *margins)
{
    print_text_frames(printer, module, frames, margins);
}

static void print_text(struct printer *printer, const struct request *request,
                       const struct frames *frames)
{
    static const struct frame_margins margins = {"", " (inlined by) ", "\n", "  "};
    struct output *output = &printer->output;
    bool pretty = printer->format.pretty;
    if (printer->format.addresses) {
        print_address(printer, request->address);
        output_string(output, pretty ? ": " : "\n");
    }
    if (frames->count == 0) {
        if (printer->format.functions)
            output_string(output, pretty ? "?? " : "??\n");
        output_string(output, "??:0\n");
    }
    print_text_frames(printer, request->module, frames, &margins);
}

static void print_json_context(struct printer *printer, const struct frame *frame)
{
    struct output *output = &printer->output;
    struct source_excerpt excerpt = context_of(printer, frame);
    output_string(output, ",\"context\":[");
    for (size_t i = 0; i < excerpt.count; i++) {
        output_string(output, i > 0 ? ",{\"line\":" : "{\"line\":");
        output_decimal(output, excerpt.lines[i].number);
        output_string(output, ",\"text\":");
        json_string(output, excerpt.lines[i].text, strlen(excerpt.lines[i].text));
        output_string(output, "}");
    }
    output_string(output, "]");
}

void printer_json_frames(struct printer *printer, struct module *module,
                         const struct frames *frames)
{
    struct output *output = &printer->output;
    for (size_t i = 0; i < frames->count; i++) {
        const struct frame *frame = &frames->items[i];
        output_string(output, i > 0 ? ",{\"function\":" : "{\"function\":");
        json_string_or_null(output, function_of(printer, module, frame));
        output_string(output, ",\"file\":");
        json_string_or_null(output, format_file(&printer->format, frames, frame->file));
        output_string(output, ",\"line\":");
        json_number_or_null(output, frame->line);
        output_string(output, ",\"column\":");
        json_number_or_null(output, frame->column);
        output_string(output, ",\"discriminator\":");
        json_number_or_null(output, frame->discriminator);
        output_string(output, frame->inlined ? ",\"inlined\":true" : ",\"inlined\":false");
        if (printer->format.shows_context)
            print_json_context(printer, frame);
        output_string(output, "}");
    }
}

static void print_json_address(struct printer *printer, uint64_t address)
{
    output_string(&printer->output, "\"");
    print_address(printer, address);
    output_string(&printer->output, "\"");
}

static void print_json_address_or_null(struct printer *printer, const uint64_t *address)
{
    if (address)
        print_json_address(printer, *address);
    else
        output_string(&printer->output, "null");
}

void printer_json_module(struct printer *printer, const char *path, const uint64_t *address)
{
    output_string(&printer->output, "\"module\":");
    json_string_or_null(&printer->output, path);
    output_string(&printer->output, ",\"module_address\":");
    print_json_address_or_null(printer, address);
}

static void print_json(struct printer *printer, const struct request *request,
                       const struct frames *frames)
{
    struct output *output = &printer->output;
    output_string(output, "{\"input\":");
    if (request->line.text) {
        const char *text = skip_byte_order_mark(request->line.text);
        json_string(output, text, request->line.length - (size_t)(text - request->line.text));
    } else {
        print_json_address(printer, request->address);
    }
    output_string(output, ",\"address\":");
    print_json_address_or_null(printer, request->has_address ? &request->address : NULL);
    const struct module_location *found = request->in_process;
    if (found) {
        output_string(output, ",");
        uint64_t address = location_address(found->location);
        printer_json_module(printer, found->path, found->module ? &address : NULL);
    }
    output_string(output, ",\"frames\":[");
    printer_json_frames(printer, request->module, frames);
    output_string(output, "]}\n");
}

void printer_print(struct printer *printer, const struct request *request,
                   const struct frames *frames)
{
    if (printer->format.json)
        print_json(printer, request, frames);
    else
        print_text(printer, request, frames);
}
