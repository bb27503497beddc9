#include "cli/json.h"

#include "base/memory.h"

#include <iconv.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

enum { REPLACEMENT_CHARACTER = 0xfffd, LAST_CHARACTER = 0x10ffff };

/* Returns how many bytes the first character takes. Unlike mbrtowc, iconv needs no locale to be
 * installed. */
static size_t decode_character(const char *text, size_t length, wchar_t *character)
{
    static iconv_t decoder;
    if (!decoder)
        decoder = iconv_open("WCHAR_T", "UTF-8");
    if ((intptr_t)decoder == -1)
        memory_exhausted();

    char *input = (char *)text;
    char *output = (char *)character;
    size_t left = MIN(length, MB_LEN_MAX);
    size_t room = sizeof *character;
    iconv(decoder, &input, &left, &output, &room);
    if (room > 0 || *character > LAST_CHARACTER)
        *character = REPLACEMENT_CHARACTER;
    return room > 0 ? 1 : (size_t)(input - text);
}

static bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* Writes the character that starts at `text`, and returns how many bytes it took. */
static size_t write_special(struct output *output, const char *text, size_t length)
{
    wchar_t character;
    size_t size = decode_character(text, length, &character);

    /* Some readers of JSON Lines also break lines at U+0085, U+2028 and U+2029. */
    bool is_control = character < 0xa0 || character == 0x2028 || character == 0x2029;
    if (character == '"' || character == '\\') {
        output_string(output, "\\");
        output_bytes(output, text, 1);
    } else if (is_control || character == REPLACEMENT_CHARACTER) {
        output_string(output, "\\u");
        output_hex(output, (uint64_t)character, 4);
    } else {
        output_bytes(output, text, size);
    }
    return size;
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
