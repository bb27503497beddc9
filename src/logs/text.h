/* A piece of a line, matched from either end. A take_ function removes what it matches from the
 * front, and a drop_ function from the back. One that fails leaves the text as it was. */
#ifndef LOGS_TEXT_H
#define LOGS_TEXT_H

#include "base/compiler.h"
#include "base/vec.h"

#include <safe-ctype.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct text {
    const char *start, *end;
};

typedef bool char_class(char c);

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static inline bool is_visible(char c)
{
    return (unsigned char)c > ' ';
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_hex_digit(char c)
{
    return ISXDIGIT(c);
}

static inline bool is_letter(char c)
{
    return ISALPHA(c);
}

static inline bool is_word_char(char c)
{
    return ISIDNUM(c);
}

static inline bool is_punctuation(char c)
{
    return !is_word_char(c);
}

static inline bool is_symbol_char(char c)
{
    return is_word_char(c) || c == '.' || c == '$' || (unsigned char)c >= 0x80;
}

static inline bool is_in_base_name(char c)
{
    return c != '/';
}

static inline struct text text_of(const char *string)
{
    return (struct text){string, string + strlen(string)};
}

static inline size_t text_length(struct text text)
{
    return (size_t)(text.end - text.start);
}

static inline bool text_is_empty(struct text text)
{
    return text.start == text.end;
}

static inline bool text_starts_with(struct text text, const char *word)
{
    return text_length(text) >= strlen(word) && memcmp(text.start, word, strlen(word)) == 0;
}

static inline bool text_ends_with(struct text text, const char *word)
{
    size_t length = strlen(word);
    return text_length(text) >= length && memcmp(text.end - length, word, length) == 0;
}

static inline bool text_equals(struct text text, const char *word)
{
    return text_length(text) == strlen(word) && text_starts_with(text, word);
}

ALWAYS_INLINE bool is_one_of(char c, const char *characters)
{
    bool is_one = false;
#pragma GCC unroll 16
    for (size_t i = 0; i < strlen(characters); i++)
        is_one |= c == characters[i];
    return is_one;
}

ALWAYS_INLINE bool text_starts_with_one_of(struct text text, const char *characters)
{
    return !text_is_empty(text) && is_one_of(*text.start, characters);
}

ALWAYS_INLINE bool text_ends_with_one_of(struct text text, const char *characters)
{
    return !text_is_empty(text) && is_one_of(text.end[-1], characters);
}

static inline bool take_literal(struct text *text, const char *word)
{
    if (!text_starts_with(*text, word))
        return false;
    text->start += strlen(word);
    return true;
}

static inline bool drop_literal(struct text *text, const char *word)
{
    if (!text_ends_with(*text, word))
        return false;
    text->end -= strlen(word);
    return true;
}

/* Both return what they removed. */
static inline struct text take_while(struct text *text, char_class *matches)
{
    const char *start = text->start;
    while (text->start < text->end && matches(*text->start))
        text->start++;
    return (struct text){start, text->start};
}

static inline struct text drop_while(struct text *text, char_class *matches)
{
    const char *end = text->end;
    while (text->start < text->end && matches(text->end[-1]))
        text->end--;
    return (struct text){text->end, end};
}

static inline bool take_blanks(struct text *text)
{
    return !text_is_empty(take_while(text, is_blank));
}

static inline bool drop_blanks(struct text *text)
{
    return !text_is_empty(drop_while(text, is_blank));
}

/* For short words in short lines, this is several times as fast as memmem. */
ALWAYS_INLINE const char *text_find(struct text text, const char *word)
{
    for (; !text_is_empty(text) && (text.start = memchr(text.start, *word, text_length(text)));
         text.start++)
        if (text_starts_with(text, word))
            return text.start;
    return NULL;
}

/* Takes the text through the first `word`. `before`, unless NULL, gets what preceded the word. */
ALWAYS_INLINE bool take_through(struct text *text, const char *word, struct text *before)
{
    const char *found = text_find(*text, word);
    if (!found)
        return false;
    if (before)
        *before = (struct text){text->start, found};
    text->start = found + strlen(word);
    return true;
}

/* Takes a line, and its LF if it has one. */
static inline struct text take_line(struct text *text)
{
    struct text line = *text;
    if (!take_through(text, "\n", &line))
        text->start = text->end;
    return line;
}

/* Threads split a text into parts of PART_SIZE, and work at most PARTS_AHEAD parts ahead. */
enum { PART_SIZE = 64 << 10, PARTS_AHEAD = 32 };

/* Returns the lines that start in a part. */
struct text text_part(struct text text, size_t part);

static inline bool text_contains(struct text text, const char *word)
{
    return text_find(text, word) != NULL;
}

/* A "hex" is 1 to 16 digits that end a word. An "address" is the same after 0x. */
bool take_hex(struct text *text, uint64_t *value);
bool take_address(struct text *text, uint64_t *value);
bool drop_address(struct text *text, uint64_t *value);

/* A word that is an address, or a hex of at least six digits that is no decimal fraction. */
struct number {
    struct text text;
    uint64_t value;
    uint8_t digit_count;
    bool has_prefix;
};

typedef VEC(struct number) number_vec;

bool take_number(struct text *text, struct number *number);

/* Replaces the list with the text's numbers, at most `limit` of them. */
void text_list_numbers(struct text text, size_t limit, number_vec *numbers);

static inline bool number_is_padded(const struct number *number)
{
    return number->digit_count == 8 || number->digit_count == 16;
}

/* Without 0x, only the width tells an address from other numbers. */
static inline bool number_may_be_address(const struct number *number)
{
    return number->has_prefix || number_is_padded(number) || number->digit_count == 12;
}

bool take_decimal(struct text *text, uint64_t *value);

/* These ignore the case of the text. The word is in lower case. */
bool take_any_case(struct text *text, const char *word);
bool take_through_any_case(struct text *text, const char *word, struct text *before);

ALWAYS_INLINE bool drop_any_case(struct text *text, const char *word)
{
    size_t length = strlen(word);
    if (text_length(*text) < length || TOLOWER(text->end[-1]) != word[length - 1] ||
        !take_any_case(&(struct text){text->end - length, text->end}, word))
        return false;
    text->end -= length;
    return true;
}

/* Takes " (BuildId: HEX)" and returns the digits, which are empty if it is not there. */
struct text take_build_id(struct text *text);

/* Some systems fill an ID up to 32 bytes with zeros. */
struct text build_id_without_padding(struct text digits);

/* Turns a Windows path's backslashes into slashes, in place, and returns it without its drive. */
char *path_from_any_system(char *path);

/* Whether a message may start after this text: it is empty, or ends as a logger's prefix does. */
bool text_may_be_prefix(struct text text);

#endif
