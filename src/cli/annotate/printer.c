#include "cli/annotate/printer.h"

#include "cli/json.h"
#include "cli/output.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define INDENT "    "
#define COLOUR "\033[36m"
#define NO_COLOUR "\033[0m"

#define MARGINS(before, after)                                                                     \
    {                                                                                              \
        before "-> ", before "-> (inlined by) ", after, before "   "                               \
    }

struct printed_address {
    const char *module;
    struct remark remark;
    uint64_t address;
    size_t frame_count;
    const char *alternatives; /* JSON objects with commas between them, or NULL */
};

void log_printer_init(struct log_printer *printer, struct symbolizer *symbolizer,
                      struct format_options format)
{
    static const struct frame_margins plain = MARGINS(INDENT, "\n"),
                                      coloured = MARGINS(INDENT COLOUR, NO_COLOUR "\n");
    *printer = (struct log_printer){0};
    printer_init(&printer->printer, symbolizer, format, UINT64_MAX);
    const char *no_color = getenv("NO_COLOR");
    printer->margins =
        printer->printer.output.is_terminal && !(no_color && *no_color) ? &coloured : &plain;
}

void log_printer_free(struct log_printer *printer)
{
    VEC_FREE(&printer->addresses);
}

void log_printer_begin_piece(struct log_printer *printer, const char *start)
{
    printer->copied = start;
}

static void end_json_object(struct log_printer *printer)
{
    struct json *json = &printer->printer.json;
    if (printer->addresses.count == 0)
        return;
    json_close(json, ']');
    json_open(json, "addresses", '[');
    for (size_t i = 0; i < printer->addresses.count; i++) {
        const struct printed_address *entry = &printer->addresses.items[i];
        json_open(json, NULL, '{');
        json_string_or_null(json_next(json, "module"), entry->module);
        printer_json_address(&printer->printer, "module_address",
                             entry->module ? &entry->address : NULL);
        output_decimal(json_next(json, "frame_count"), entry->frame_count);
        json_string_or_null(json_next(json, "reason"), entry->remark.code);
        json_string_or_null(json_next(json, "problem"), entry->remark.text);
        json_open(json, "alternatives", '[');
        output_string(json->output, entry->alternatives ? entry->alternatives : "");
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
    printer->addresses.count = 0;
    arena_free(&printer->arena);
}

static void begin_json_object(struct log_printer *printer, const char *text,
                              const struct log_position *line)
{
    struct json *json = &printer->printer.json;
    end_json_object(printer);
    json_open(json, NULL, '{');
    bool ends_in_return = line->length > 0 && text[line->length - 1] == '\r';
    json_string(json_next(json, "input"), text, line->length - ends_in_return);
    output_decimal(json_next(json, "input_line"), line->number);
    json_open(json, "frames", '[');
}

/* The strings are copied, as their module can be closed before the line is finished. */
static struct remark keep_remark(struct log_printer *printer, struct remark remark)
{
    return (struct remark){remark.code, arena_copy_or_null(&printer->arena, remark.text)};
}

static void add_json(struct log_printer *printer, const struct result *result, struct remark remark)
{
    VEC_PUSH(&printer->addresses) = (struct printed_address){
        .module = result->binary ? arena_copy_string(&printer->arena, result->binary->path) : NULL,
        .remark = keep_remark(printer, remark),
        .address = result->file_address,
        .frame_count = result->answer.frames.count,
    };
    printer_json_frames(&printer->printer, result);
}

static void print_alternative(struct printer *printer, const struct result *result)
{
    struct json *json = &printer->json;
    json_open(json, NULL, '{');
    json_string_or_null(json_next(json, "module"), result->binary->path);
    printer_json_address(printer, "module_address", &result->file_address);
    json_open(json, "frames", '[');
    printer_json_frames(printer, result);
    json_close(json, ']');
    json_close(json, '}');
}

/* The addresses are printed after all the line's frames, so this goes into a draft. */
static void add_json_alternative(struct log_printer *printer, const struct result *result,
                                 struct remark remark)
{
    struct printed_address *entry = &VEC_LAST(&printer->addresses);
    struct printer draft;
    size_t room = 1024;
    do {
        room *= 2;
        printer_init_draft(&draft, &printer->printer, arena_alloc(&printer->arena, room + 1, 1),
                           room);
        draft.symbolizer = printer->printer.symbolizer;
        draft.json = (struct json){&draft.output, .depth = 1, .is_empty = !entry->alternatives};
        print_alternative(&draft, result);
    } while (draft.output.has_overflowed);
    entry->alternatives =
        arena_printf(&printer->arena, "%s%s", entry->alternatives ? entry->alternatives : "",
                     draft.output.buffer);
    if (entry->frame_count > 0)
        entry->remark = keep_remark(printer, remark);
}

static void add_text(struct log_printer *printer, const struct result *result, const char *problem)
{
    struct output *output = &printer->printer.output;
    struct frame_margins margins = *printer->margins;
    output_string(output, margins.before_first);
    margins.before_first = result->is_alternative ? "(or) " : "";
    if (result->answer.frames.count > 0) {
        printer_text_frames(&printer->printer, result, &margins);
        return;
    }
    output_string(output, "?? (");
    output_name(output, problem);
    output_string(output, ")");
    output_string(output, margins.after);
}

/* Copies the log up to the end of this line, or opens its JSON object. On a terminal, a line that
 * ends in CR alone gets a newline, or the answer would be written over it. */
static void begin_line(struct log_printer *printer, const char *text,
                       const struct log_position *line)
{
    struct output *output = &printer->printer.output;
    const char *end = text + line->length + line->ending_length;
    if (printer->printer.format.json) {
        begin_json_object(printer, text, line);
    } else {
        output_block(output, printer->copied, (size_t)(end - printer->copied));
        if (line->ending_length == 0 || (output->is_terminal && end[-1] == '\r'))
            output_string(output, "\n");
    }
    printer->copied = end;
}

void log_printer_add(struct log_printer *printer, const char *text, const struct log_position *line,
                     const struct result *result, struct remark remark)
{
    if (printer->copied <= text)
        begin_line(printer, text, line);
    if (!printer->printer.format.json)
        add_text(printer, result, remark.text);
    else if (result->is_alternative)
        add_json_alternative(printer, result, remark);
    else
        add_json(printer, result, remark);
}

void log_printer_end_piece(struct log_printer *printer, const char *end)
{
    if (printer->printer.format.json)
        end_json_object(printer);
    else
        output_block(&printer->printer.output, printer->copied, (size_t)(end - printer->copied));
    output_flush(&printer->printer.output);
}
