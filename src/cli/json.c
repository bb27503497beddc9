#include "cli/json.h"

#include "cli/characters.h"

#include <string.h>

static bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* Writes the character that starts at `text`, and returns how many bytes it took. */
static size_t write_special(struct output *output, const char *text, size_t length)
{
    struct character character = character_at(text, length);
    if (character.code == '"' || character.code == '\\') {
        output_string(output, "\\");
        output_bytes(output, text, 1);
    } else if (character.is_control || character.code == REPLACEMENT_CHARACTER) {
        output_string(output, "\\u");
        output_hex(output, (uint64_t)character.code, 4);
    } else {
        output_bytes(output, text, character.size);
    }
    return character.size;
}

void json_string(struct output *output, const char *text, size_t length)
{
    output_string(output, "\"");
    for (size_t done = 0; done < length;) {
        size_t end = done;
        while (end < length && is_plain((unsigned char)text[end]))
            end++;
        output_bytes(output, text + done, end - done);
        done = end < length ? end + write_special(output, text + end, length - end) : end;
    }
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
