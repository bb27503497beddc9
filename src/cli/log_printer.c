#include "cli/log_printer.h"

#include "base/layout.h"
#include "cli/json.h"
#include "cli/output.h"
#include "symbolize/location.h"
#include "symbolize/module.h"

#include <stdlib.h>

#define INDENT "    "
#define COLOUR "\033[36m"
#define NO_COLOUR "\033[0m"

struct printed_address {
    const char *module, *problem;
    uint64_t address;
    size_t frame_count;
};

void log_printer_init(struct log_printer *printer, struct format format)
{
    static const struct layout widest = {.address_mask = UINT64_MAX};
    static const struct frame_margins plain = {INDENT "-> ", INDENT "-> (inlined by) ", "\n",
                                               INDENT "   "};
    static const struct frame_margins coloured = {
        INDENT COLOUR "-> ", INDENT COLOUR "-> (inlined by) ", NO_COLOUR "\n", INDENT COLOUR "   "};
    *printer = (struct log_printer){0};
    printer_init(&printer->printer, format, &widest);
    const char *no_color = getenv("NO_COLOR");
    printer->margins =
        printer->printer.output.is_terminal && !(no_color && *no_color) ? &coloured : &plain;
}

void log_printer_free(struct log_printer *printer)
{
    VEC_FREE(&printer->addresses);
    printer_free(&printer->printer);
}

void log_printer_begin_piece(struct log_printer *printer, const char *start)
{
    printer->copied = start;
}

static void end_json_object(struct log_printer *printer)
{
    struct output *output = &printer->printer.output;
    if (printer->addresses.count == 0)
        return;
    output_string(output, "],\"addresses\":[");
    for (size_t i = 0; i < printer->addresses.count; i++) {
        const struct printed_address *entry = &printer->addresses.items[i];
        output_string(output, i > 0 ? ",{" : "{");
        printer_json_module(&printer->printer, entry->module,
                            entry->module ? &entry->address : NULL);
        output_string(output, ",\"frame_count\":");
        output_decimal(output, entry->frame_count);
        output_string(output, ",\"problem\":");
        json_string_or_null(output, entry->problem);
        output_string(output, "}");
    }
    output_string(output, "]}\n");
    printer->addresses.count = 0;
    arena_free(&printer->arena);
}

static void begin_json_object(struct log_printer *printer, const struct annotated_line *line)
{
    struct output *output = &printer->printer.output;
    end_json_object(printer);
    output_string(output, "{\"input\":");
    json_string(output, line->text,
                line->length - (line->length > 0 && line->text[line->length - 1] == '\r'));
    output_string(output, ",\"input_line\":");
    output_decimal(output, line->number);
    output_string(output, ",\"frames\":[");
    printer->has_frames = false;
}

/* The strings are copied, as their module can be closed before the line is finished. */
static void add_json(struct log_printer *printer, const struct log_request *request,
                     const struct frames *frames, const char *problem)
{
    VEC_PUSH(&printer->addresses) = (struct printed_address){
        .module = request->module ? arena_copy_string(&printer->arena, module_path(request->module))
                                  : NULL,
        .problem = problem ? arena_copy_string(&printer->arena, problem) : NULL,
        .address = location_address(request->location),
        .frame_count = frames ? frames->count : 0,
    };
    if (!frames)
        return;
    output_string(&printer->printer.output, printer->has_frames ? "," : "");
    printer_json_frames(&printer->printer, request->module, frames);
    printer->has_frames = true;
}

static void add_text(struct log_printer *printer, const struct log_request *request,
                     const struct frames *frames, const char *problem)
{
    struct output *output = &printer->printer.output;
    if (frames) {
        printer_text_frames(&printer->printer, request->module, frames, printer->margins);
        return;
    }
    output_string(output, printer->margins->before_first);
    output_string(output, "?? (");
    output_name(output, problem);
    output_string(output, ")");
    output_string(output, printer->margins->after);
}

static void begin_line(struct log_printer *printer, const struct annotated_line *line)
{
    const char *end = line->text + line->length;
    if (printer->printer.format.json) {
        begin_json_object(printer, line);
    } else {
        output_bytes(&printer->printer.output, printer->copied, (size_t)(end - printer->copied));
        output_string(&printer->printer.output, "\n");
    }
    printer->copied = end + line->has_newline;
}

void log_printer_add(struct log_printer *printer, const struct annotated_line *line,
                     const struct log_request *request, const struct frames *frames,
                     const char *problem)
{
    if (printer->copied <= line->text)
        begin_line(printer, line);
    if (printer->printer.format.json)
        add_json(printer, request, frames, problem);
    else
        add_text(printer, request, frames, problem);
}

void log_printer_end_piece(struct log_printer *printer, const char *end)
{
    if (printer->printer.format.json)
        end_json_object(printer);
    else
        output_bytes(&printer->printer.output, printer->copied, (size_t)(end - printer->copied));
    output_flush(&printer->printer.output);
}
