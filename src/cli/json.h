/* Writes JSON that is valid whatever bytes it is made from. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include "base/compiler.h"
#include "cli/output.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Set the first two members, and zero the rest. */
struct json {
    struct output *output;
    bool is_indented;
    unsigned depth;
    bool is_empty; /* The innermost open array or object has nothing in it yet. */
};

void json_break_line(struct json *json);

/* Starts a member of an object, or with no key any other value. Returns where the value goes. */
ALWAYS_INLINE struct output *json_next(struct json *json, const char *key)
{
    struct output *output = json->output;
    if (json->depth > 0 && !json->is_empty)
        output_string(output, ",");
    if (json->depth > 0 && json->is_indented)
        json_break_line(json);
    json->is_empty = false;
    if (key) {
        output_string(output, "\"");
        output_string(output, key);
        output_string(output, "\":");
        if (json->is_indented)
            output_string(output, " ");
    }
    return output;
}

/* Opens an array or an object as the next value. `bracket` is '[' or '{'. */
ALWAYS_INLINE void json_open(struct json *json, const char *key, char bracket)
{
    output_bytes(json_next(json, key), &bracket, 1);
    json->depth++;
    json->is_empty = true;
}

/* Closing the outermost array or object also ends the line. */
void json_close(struct json *json, char bracket);

/* What is not valid UTF-8 becomes U+FFFD. */
void json_string(struct output *output, const char *text, size_t length);

/* These write null for what is unknown: NULL, an empty string, or 0. */
void json_string_or_null(struct output *output, const char *text);
void json_number_or_null(struct output *output, uint32_t number);

#endif
