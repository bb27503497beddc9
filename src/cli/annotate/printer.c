#include "cli/annotate/printer.h"

#include "base/memory.h"
#include "cli/json.h"
#include "cli/output.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define INDENT "    "
#define CYAN "\033[36m"
#define DIM "\033[2m"
#define RED "\033[31m"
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
    *printer = (struct log_printer){0};
    printer_init(&printer->printer, symbolizer, format, UINT64_MAX);
    const char *no_color = getenv("NO_COLOR");
    printer->is_coloured = printer->printer.output.is_terminal && !(no_color && *no_color);
}

void log_printer_free(struct log_printer *printer)
{
    log_printer_forget_entries(printer);
    VEC_FREE(&printer->addresses);
}

void log_printer_begin_piece(struct log_printer *printer, const char *start)
{
    printer->copied = start;
}

static void end_json_object(struct log_printer *printer)
{
    struct json *json = &printer->printer.json;
    if (json->depth == 0)
        return;
    if (printer->addresses.count == 0)
        json_open(json, "frames", '[');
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
}

/* The strings are copied, as their module can be closed before the line is finished. */
static struct remark keep_remark(struct log_printer *printer, struct remark remark)
{
    return (struct remark){remark.code, .text = arena_copy_or_null(&printer->arena, remark.text)};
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

static void init_in_memory(struct printer *printer, const struct printer *model)
{
    *printer = *model;
    printer->output = output_in_memory(&model->output);
    printer->json = (struct json){.output = &printer->output};
}

/* The addresses are printed after all the line's frames, so an alternative is buffered. */
static void add_json_alternative(struct log_printer *printer, const struct result *result,
                                 struct remark remark)
{
    struct printed_address *entry = &VEC_LAST(&printer->addresses);
    struct printer draft;
    init_in_memory(&draft, &printer->printer);
    draft.json.depth = 1;
    draft.json.is_empty = !entry->alternatives;
    print_alternative(&draft, result);
    entry->alternatives =
        arena_printf(&printer->arena, "%s%.*s", entry->alternatives ? entry->alternatives : "",
                     (int)draft.output.used, draft.output.buffer);
    free(draft.output.buffer);
    if (entry->frame_count > 0)
        entry->remark = keep_remark(printer, remark);
}

static struct frame_margins margins_for(const struct log_printer *printer, bool is_failure,
                                        bool is_stale)
{
    static const struct frame_margins plain = MARGINS(INDENT), usual = MARGINS(INDENT CYAN),
                                      dim = MARGINS(INDENT DIM), failed = MARGINS(INDENT RED);
    struct frame_margins margins = !printer->is_coloured ? plain
                                   : is_stale            ? dim
                                   : is_failure          ? failed
                                                         : usual;
    margins.after = printer->ending;
    return margins;
}

static void add_listing(struct log_printer *printer, const struct listing *listing)
{
    struct output *output = &printer->printer.output;
    struct frame_margins margins = margins_for(printer, false, false);
    size_t width = 0;
    for (size_t i = 0; i < listing->count; i++)
        width = MAX(width, strlen(listing->items[i].bytes));
    for (const struct instruction *item = listing->items; item < listing->items + listing->count;
         item++) {
        output_string(output, margins.before_first);
        output_string(output, arena_printf(&printer->arena, "%2zx: %-*s  %s%s", item->offset,
                                           (int)width, item->bytes, item->text,
                                           item->is_trapping ? "  <-- trapping instruction" : ""));
        output_string(output, margins.after);
    }
    arena_free(&printer->arena);
}

static void add_json_listing(struct log_printer *printer, const struct listing *listing)
{
    struct json *json = &printer->printer.json;
    json_open(json, "instructions", '[');
    for (const struct instruction *item = listing->items; item < listing->items + listing->count;
         item++) {
        json_open(json, NULL, '{');
        output_decimal(json_next(json, "offset"), item->offset);
        json_string_or_null(json_next(json, "bytes"), item->bytes);
        json_string_or_null(json_next(json, "text"), item->text);
        output_string(json_next(json, "trapping"), item->is_trapping ? "true" : "false");
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void add_text(struct log_printer *printer, const struct result *result, struct remark remark)
{
    struct output *output = &printer->printer.output;
    if (result->answer.frames.count > 0) {
        struct frame_margins margins = margins_for(printer, false, remark.is_stale);
        output_string(output, margins.before_first);
        margins.before_first = result->is_alternative ? "(or) " : "";
        printer_text_frames(&printer->printer, result, &margins);
        if (!remark.goes_with_frames)
            return;
    }
    struct frame_margins margins = margins_for(printer, true, remark.is_stale);
    output_string(output, margins.before_first);
    output_string(output, "?? (");
    output_name(output, remark.text);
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

static void add_answer(struct log_printer *printer, const struct result *result,
                       struct remark remark)
{
    if (result->listing && !printer->printer.format.json) {
        add_listing(printer, result->listing);
    } else if (result->listing) {
        add_json_listing(printer, result->listing);
    } else if (!printer->printer.format.json) {
        add_text(printer, result, remark);
    } else if (result->is_alternative) {
        add_json_alternative(printer, result, remark);
    } else {
        if (printer->addresses.count == 0)
            json_open(&printer->printer.json, "frames", '[');
        add_json(printer, result, remark);
    }
}

void log_printer_add(struct log_printer *printer, const char *text, const struct log_position *line,
                     const struct result *result, struct remark remark)
{
    /* If a logger has packed frames and code into one line, JSON has an object for each. */
    if (printer->copied <= text || (result->listing && printer->printer.format.json))
        begin_line(printer, text, line);
    add_answer(printer, result, remark);
}

/* Entries of a profile */

/* A stored answer is complete once the next one begins, or once it is to be printed. */
static void end_kept_answer(struct log_printer *printer)
{
    if (printer->open_entry == 0)
        return;
    end_json_object(printer->entry_printer);
    printer->kept.items[printer->open_entry].end = printer->entry_printer->printer.output.used;
    printer->open_entry = 0;
}

void log_printer_keep(struct log_printer *printer, const char *text, const struct log_frame *frame,
                      const struct result *result, struct remark remark)
{
    if (!printer->entry_printer) {
        printer->entry_printer = memory_zeroed(1, sizeof *printer->entry_printer);
        printer->entry_printer->is_coloured = printer->is_coloured;
        init_in_memory(&printer->entry_printer->printer, &printer->printer);
        output_expect_much(&printer->printer.output);
    }
    struct log_printer *entry_printer = printer->entry_printer;
    if (frame->entry != printer->open_entry) {
        end_kept_answer(printer);
        while (printer->kept.count <= frame->entry)
            VEC_PUSH(&printer->kept) = (struct kept_answer){0};
        size_t start = entry_printer->printer.output.used;
        entry_printer->copied = text;
        begin_line(entry_printer, text, &frame->line);
        printer->kept.items[frame->entry].start = entry_printer->printer.output.used = start;
        printer->open_entry = frame->entry;
    }
    add_answer(entry_printer, result, remark);
}

void log_printer_repeat(struct log_printer *printer, const char *text, const struct entry_use *use)
{
    end_kept_answer(printer);
    const struct kept_answer *kept =
        use->entry < printer->kept.count ? &printer->kept.items[use->entry] : NULL;
    /* A logger may have packed several entries into one line. JSON then has an object for each. */
    if (!kept || kept->start == kept->end)
        return;
    if (printer->copied <= text || printer->printer.format.json)
        begin_line(printer, text, &use->line);
    output_bytes(&printer->printer.output,
                 printer->entry_printer->printer.output.buffer + kept->start,
                 kept->end - kept->start);
    printer->printer.json.depth = 0;
}

void log_printer_forget_entries(struct log_printer *printer)
{
    if (!printer->entry_printer)
        return;
    end_kept_answer(printer);
    free(printer->entry_printer->printer.output.buffer);
    VEC_FREE(&printer->entry_printer->addresses);
    free(printer->entry_printer);
    printer->entry_printer = NULL;
    VEC_FREE(&printer->kept);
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
