#include "cli/json.h"

#include "cli/characters.h"

#include <string.h>

static bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

static void write_escaped(struct output *output, wchar_t code)
{
    if (code == '"' || code == '\\') {
        output_string(output, code == '"' ? "\\\"" : "\\\\");
    } else {
        output_string(output, "\\u");
        output_hex(output, (uint64_t)code, 4);
    }
}

void json_string(struct output *output, const char *text, size_t length)
{
    output_string(output, "\"");
    size_t written = 0;
    for (size_t at = 0; at < length;) {
        if (is_plain((unsigned char)text[at])) {
            at++;
            continue;
        }
        struct character character = character_at(text + at, length - at);
        if (character.size == 1 || character.is_control ||
            character.code == REPLACEMENT_CHARACTER) {
            output_bytes(output, text + written, at - written);
            write_escaped(output, character.code);
            written = at + character.size;
        }
        at += character.size;
    }
    if (written < length)
        output_bytes(output, text + written, length - written);
    output_string(output, "\"");
}

void json_string_or_null(struct output *output, const char *text)
{
    if (text && *text)
        json_string(output, text, strlen(text));
    else
        output_string(output, "null");
}

void json_number_or_null(struct output *output, uint32_t number)
{
    if (number != 0)
        output_decimal(output, number);
    else
        output_string(output, "null");
}

void json_break_line(struct json *json)
{
    output_string(json->output, "\n");
    for (unsigned i = 0; i < json->depth; i++)
        output_string(json->output, "  ");
}

void json_close(struct json *json, char bracket)
{
    json->depth--;
    if (json->is_indented && !json->is_empty)
        json_break_line(json);
    json->is_empty = false;
    output_bytes(json->output, &bracket, 1);
    if (json->depth == 0)
        output_string(json->output, "\n");
}
