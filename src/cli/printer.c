#include "cli/printer.h"

#include "cli/json.h"
#include "cli/query.h"

#include <libiberty.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void printer_init(struct printer *printer, struct format format)
{
    printer->format = format;
    output_init(&printer->output);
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

static const char *file_of(const struct printer *printer, const struct frame *frame)
{
    return frame->file && printer->format.basenames ? lbasename(frame->file) : frame->file;
}

static void print_address(struct printer *printer, struct module *module, uint64_t address)
{
    output_string(&printer->output, "0x");
    output_hex(&printer->output, address,
               module_layout(module)->address_mask == UINT32_MAX ? 8 : 16);
}

static void print_name(struct output *output, const char *name)
{
    output_name(output, name ? name : "??");
}

static void print_text_frame(struct printer *printer, struct module *module,
                             const struct frame *frame, uint32_t discriminator)
{
    struct output *output = &printer->output;
    if (printer->format.functions) {
        print_name(output, function_of(printer, module, frame));
        if (printer->format.pretty)
            output_string(output, " at ");
        else
            output_string(output, "\n");
    }
    print_name(output, file_of(printer, frame));
    if (frame->line == 0) {
        output_string(output, ":?\n");
        return;
    }
    output_string(output, ":");
    output_decimal(output, frame->line);
    if (discriminator != 0) {
        output_string(output, " (discriminator ");
        output_decimal(output, discriminator);
        output_string(output, ")");
    }
    output_string(output, "\n");
}

static void print_text(struct printer *printer, struct module *module,
                       const struct request *request, const struct frames *frames)
{
    struct output *output = &printer->output;
    bool pretty = printer->format.pretty;
    if (printer->format.addresses) {
        print_address(printer, module, request->address);
        output_string(output, pretty ? ": " : "\n");
    }
    if (frames->count == 0) {
        if (printer->format.functions)
            output_string(output, pretty ? "?? " : "??\n");
        output_string(output, "??:0\n");
    }
    /* GNU repeats the innermost frame's discriminator on its callers, and has none for PE. */
    uint32_t discriminator =
        frames->count > 0 && !module_layout(module)->is_coff ? frames->items[0].discriminator : 0;
    for (size_t i = 0; i < frames->count; i++) {
        if (i > 0 && pretty)
            output_string(output, " (inlined by) ");
        print_text_frame(printer, module, &frames->items[i], discriminator);
    }
}

static void print_json_frame(struct printer *printer, struct module *module,
                             const struct frame *frame)
{
    struct output *output = &printer->output;
    output_string(output, "{\"function\":");
    json_string_or_null(output, function_of(printer, module, frame));
    output_string(output, ",\"file\":");
    json_string_or_null(output, file_of(printer, frame));
    output_string(output, ",\"line\":");
    json_number_or_null(output, frame->line);
    output_string(output, ",\"column\":");
    json_number_or_null(output, frame->column);
    output_string(output, ",\"discriminator\":");
    json_number_or_null(output, frame->discriminator);
    output_string(output, frame->inlined ? ",\"inlined\":true}" : ",\"inlined\":false}");
}

static void print_json_address(struct printer *printer, struct module *module, uint64_t address)
{
    output_string(&printer->output, "\"");
    print_address(printer, module, address);
    output_string(&printer->output, "\"");
}

static void print_json(struct printer *printer, struct module *module,
                       const struct request *request, const struct frames *frames)
{
    struct output *output = &printer->output;
    output_string(output, "{\"input\":");
    if (request->line.text) {
        const char *text = skip_byte_order_mark(request->line.text);
        json_string(output, text, request->line.length - (size_t)(text - request->line.text));
    } else {
        print_json_address(printer, module, request->address);
    }
    output_string(output, ",\"address\":");
    if (request->has_address)
        print_json_address(printer, module, request->address);
    else
        output_string(output, "null");
    output_string(output, ",\"frames\":[");
    for (size_t i = 0; i < frames->count; i++) {
        if (i > 0)
            output_string(output, ",");
        print_json_frame(printer, module, &frames->items[i]);
    }
    output_string(output, "]}\n");
}

void printer_print(struct printer *printer, struct module *module, const struct request *request,
                   const struct frames *frames)
{
    if (printer->format.json)
        print_json(printer, module, request, frames);
    else
        print_text(printer, module, request, frames);
}
