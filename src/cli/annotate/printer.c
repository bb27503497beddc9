#include "cli/annotate/printer.h"

#include "cli/json.h"
#include "cli/output.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define INDENT "    "
#define COLOUR "\033[36m"
#define NO_COLOUR "\033[0m"

#define MARGINS(before)                                                                            \
    {                                                                                              \
        before "-> ", before "-> (inlined by) ", NULL, before "   "                                \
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
    static const struct frame_margins plain = MARGINS(INDENT), coloured = MARGINS(INDENT COLOUR);
    *printer = (struct log_printer){0};
    printer_init(&printer->printer, symbolizer, format, UINT64_MAX);
    const char *no_color = getenv("NO_COLOR");
    printer->is_coloured = printer->printer.output.is_terminal && !(no_color && *no_color);
    printer->margins = printer->is_coloured ? &coloured : &plain;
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
    margins.after = printer->ending;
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

static void copy_up_to(struct log_printer *printer, const char *end)
{
    size_t size = (size_t)(end - printer->copied), skipped = MIN(size, printer->ahead);
    printer->ahead -= skipped;
    output_block(&printer->printer.output, printer->copied + skipped, size - skipped);
}

/* Added lines end as the line above them does. But on a terminal, CR alone would have them written
 * over each other. */
static void copy_line(struct log_printer *printer, const char *text,
                      const struct log_position *line)
{
    static const char *const endings[] = {NO_COLOUR "\n", NO_COLOUR "\r\n", NO_COLOUR "\r"};
    struct output *output = &printer->printer.output;
    const char *end = text + line->length + line->ending_length;
    bool has_newline = line->ending_length > 0 && end[-1] == '\n';
    bool has_return = end - has_newline > text && end[-1 - has_newline] == '\r';
    bool is_return_alone = line->ending_length > 0 && !has_newline && !output->is_terminal;
    copy_up_to(printer, end);
    if (!has_newline && !is_return_alone)
        output_string(output, "\n");
    printer->ending =
        endings[has_return + is_return_alone] + (printer->is_coloured ? 0 : strlen(NO_COLOUR));
}

static void begin_line(struct log_printer *printer, const char *text,
                       const struct log_position *line)
{
    if (printer->printer.format.json)
        begin_json_object(printer, text, line);
    else
        copy_line(printer, text, line);
    printer->copied = text + line->length + line->ending_length;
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
        copy_up_to(printer, end);
    output_flush(&printer->printer.output);
}

void log_printer_show_unfinished(struct log_printer *printer, const char *text, size_t length)
{
    if (printer->printer.format.json || length <= printer->ahead)
        return;
    output_block(&printer->printer.output, text + printer->ahead, length - printer->ahead);
    output_flush(&printer->printer.output);
    printer->ahead = length;
}
