/* Splits untrusted text into characters, so that those which control a terminal can be escaped. */
#ifndef CLI_CHARACTERS_H
#define CLI_CHARACTERS_H

#include <stdbool.h>
#include <stddef.h>
#include <wchar.h>

enum { REPLACEMENT_CHARACTER = 0xfffd };

struct character {
    wchar_t code; /* REPLACEMENT_CHARACTER for a byte that is not UTF-8 */
    size_t size;  /* in bytes */
    /* It moves the cursor, breaks the line or changes the order in which text is shown. */
    bool is_control;
};

/* Decodes the first character of text that is not empty. Any thread may call it. */
struct character character_at(const char *text, size_t length);

#endif
