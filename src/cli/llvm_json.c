#include "cli/llvm_json.h"

#include "cli/json.h"
#include "cli/llvm_query.h"

#include <libiberty.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void break_line(struct llvm_json *json)
{
    if (!json->is_indented)
        return;
    output_string(json->output, "\n");
    for (unsigned i = 0; i < json->depth; i++)
        output_string(json->output, "  ");
}

/* Starts a member of an object, or with no key any other value. */
static void begin_value(struct llvm_json *json, const char *key)
{
    if (json->depth > 0) {
        if (!json->is_empty)
            output_string(json->output, ",");
        break_line(json);
    }
    json->is_empty = false;
    if (key) {
        output_string(json->output, "\"");
        output_string(json->output, key);
        output_string(json->output, json->is_indented ? "\": " : "\":");
    }
}

static void open_bracket(struct llvm_json *json, const char *key, const char *bracket)
{
    begin_value(json, key);
    output_string(json->output, bracket);
    json->depth++;
    json->is_empty = true;
}

static void close_bracket(struct llvm_json *json, const char *bracket)
{
    json->depth--;
    if (!json->is_empty)
        break_line(json);
    json->is_empty = false;
    output_string(json->output, bracket);
    if (json->depth == 0)
        output_string(json->output, "\n");
}

static void print_string(struct llvm_json *json, const char *key, const char *text)
{
    begin_value(json, key);
    json_string(json->output, text, text ? strlen(text) : 0);
}

static void print_decimal(struct llvm_json *json, const char *key, uint32_t number)
{
    begin_value(json, key);
    output_decimal(json->output, number);
}

static void print_hex(struct llvm_json *json, const char *key, uint64_t number)
{
    begin_value(json, key);
    output_string(json->output, "\"");
    output_short_hex(json->output, number);
    output_string(json->output, "\"");
}

/* LLVM sorts the members of every object by their keys. */
static void print_frame(struct llvm_json *json, const struct llvm_frame *frame)
{
    open_bracket(json, NULL, "{");
    if (frame->is_approximate) {
        begin_value(json, "Approximate");
        output_string(json->output, "true");
    }
    print_decimal(json, "Column", frame->column);
    print_decimal(json, "Discriminator", frame->discriminator);
    print_string(json, "FileName", frame->file);
    print_string(json, "FunctionName", frame->function);
    print_decimal(json, "Line", frame->line);
    if (frame->has_start)
        print_hex(json, "StartAddress", frame->start);
    else
        print_string(json, "StartAddress", NULL);
    print_string(json, "StartFileName", frame->start_file);
    print_decimal(json, "StartLine", frame->start_line);
    close_bracket(json, "}");
}

static void print_frames(struct llvm_json *json, const struct llvm_answer *answer)
{
    open_bracket(json, "Symbol", "[");
    for (size_t i = 0; i < answer->frames.count; i++)
        print_frame(json, &answer->frames.items[i]);
    close_bracket(json, "]");
}

static void print_data(struct llvm_json *json, const struct llvm_data *data)
{
    open_bracket(json, "Data", "{");
    print_string(json, "Name", data->name);
    print_hex(json, "Size", data->size);
    print_hex(json, "Start", data->start);
    close_bracket(json, "}");
}

static void print_error(struct llvm_json *json, const char *message, const char *detail)
{
    char *text = concat(message, detail, NULL);
    open_bracket(json, "Error", "{");
    print_string(json, "Message", text);
    close_bracket(json, "}");
    free(text);
}

void llvm_json_print(struct llvm_json *json, const struct llvm_request *request,
                     const struct llvm_answer *answer)
{
    const struct llvm_query *query = &request->query;
    open_bracket(json, NULL, "{");
    if (query->is_valid)
        print_hex(json, "Address", query->address);
    if (!query->is_valid) {
        print_error(json, "unable to parse arguments: ", request->line.text);
    } else if (!request->module) {
        print_error(json, request->problem, "");
    } else if (query->command == LLVM_DATA) {
        print_data(json, &answer->data);
    } else if (query->command == LLVM_FRAME) {
        open_bracket(json, "Frame", "[");
        close_bracket(json, "]");
    }
    print_string(json, "ModuleName", request->module_name);
    if (request->module && query->command == LLVM_CODE)
        print_frames(json, answer);
    close_bracket(json, "}");
}

void llvm_json_begin_list(struct llvm_json *json)
{
    open_bracket(json, NULL, "[");
}

void llvm_json_end_list(struct llvm_json *json)
{
    close_bracket(json, "]");
}
