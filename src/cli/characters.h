/* Tells the characters of untrusted text apart, to keep those that could drive a terminal from it.
 */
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
