#include "cli/gnu/syntax.h"

#include "base/saved_text.h"

#include <limits.h>
#include <safe-ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static char *skip_whitespace(char *text)
{
    while (ISSPACE(*text))
        text++;
    return text;
}

static bool is_ascii_text(struct line line)
{
    while (line.length > 0 && ISPRINT(line.text[line.length - 1]))
        line.length--;
    return line.length == 0;
}

static bool word_is(const struct gnu_query *query, const char *text)
{
    return query->word_length == strlen(text) && memcmp(query->word, text, query->word_length) == 0;
}

static void parse_offset(struct gnu_query *query, char *text)
{
    if (*text != '+')
        return;
    query->number = strtoull(text + 1, &text, 0);
    if (*text == '/' && ISDIGIT(text[1]))
        query->size = strtoull(text + 1, NULL, 0);
}

/* GNU's rule is that "add" is a number and "add+0" a symbol, wherever on the line the plus is. We
 * still take the word as an address if it is hexadecimal, too long or too mixed with digits to be a
 * name, and not directly followed by the plus. */
static bool is_address(char *word, char *end)
{
    enum { LONGEST_NAME_OF_HEX_LETTERS = 7 };
    if (ISDIGIT(*word) || !strchr(end, '+'))
        return ISXDIGIT(*word);
    size_t digits = strspn(word, HEX_DIGITS);
    return (digits > LONGEST_NAME_OF_HEX_LETTERS || strcspn(word, "0123456789") < digits) &&
           word + digits + strspn(word + digits, ":,;") == end && *skip_whitespace(end) != '+';
}

/* Returns where a symbol's name ends. A C++ name may have blanks inside brackets or quotes, and a
 * plus after "operator". If a bracket is never closed, the name ends at `end`. */
static char *end_of_symbol(char *word, char *end)
{
    int depth = 0;
    for (char *at = word; *at; at++) {
        bool follows_operator = at - word >= 8 && memcmp(at - 8, "operator", 8) == 0;
        if (follows_operator && *at == '+' && !ISDIGIT(at[1]))
            at += at[1] == '+' && !ISDIGIT(at[2]); /* operator++ */
        else if (depth <= 0 && (*at == '+' || ISSPACE(*at)))
            return at;
        else
            depth += (strchr("<(`", *at) != NULL) - (strchr(">)'", *at) != NULL);
    }
    return depth > 0 ? end : word + strlen(word);
}

/* Nearly every line is an address and nothing else. strtoull would take 5% of a batch's time. */
static bool read_plain_address(struct line line, uint64_t *number)
{
    /* clang-format off */
    static const uint8_t digit_plus_one[UCHAR_MAX + 1] = {
        ['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
        ['A'] = 11, 12, 13, 14, 15, 16,
        ['a'] = 11, 12, 13, 14, 15, 16,
    };
    /* clang-format on */
    const char *digits = line.text + (line.text[0] == '0' && line.text[1] == 'x' ? 2 : 0);
    const char *end = digits;
    uint64_t value = 0;
    for (uint64_t digit; (digit = digit_plus_one[(unsigned char)*end]) != 0; end++)
        value = (value << 4) + digit - 1;
    *number = value;
    return end == line.text + line.length && end > digits && end - digits <= 16;
}

struct gnu_query gnu_query_parse(struct line *line)
{
    uint64_t number;
    if (read_plain_address(*line, &number))
        return (struct gnu_query){.kind = QUERY_ADDRESS,
                                  .word = line->text,
                                  .word_length = line->length,
                                  .number = number};
    if (!is_ascii_text(*line)) {
        line->length = saved_text_drop_escapes(line->text, line->text, line->length);
        line->length = saved_text_plain_blanks(line->text, line->text, line->length);
        line->text[line->length] = '\0';
    }

    char *word = skip_whitespace(line->text);
    char *end = word;
    while (*end && *end != '+' && !ISSPACE(*end))
        end++;
    struct gnu_query query = {.word = word, .word_length = (size_t)(end - word)};

    if (strlen(line->text) != line->length) {
        query.kind = QUERY_BINARY;
    } else if (!*word || word_is(&query, ",") || word_is(&query, "-1")) {
        query.kind = QUERY_MARKER;
    } else if (is_address(word, end)) {
        query.kind = QUERY_ADDRESS;
        query.number = strtoull(word, NULL, 16);
    } else {
        query.kind = *word == '+' ? QUERY_FILE_ADDRESS : QUERY_SYMBOL;
        end = end_of_symbol(word, end);
        query.word_length = (size_t)(end - word);
        parse_offset(&query, skip_whitespace(end));
    }
    return query;
}

int gnu_query_quoted_length(struct gnu_query query)
{
    enum { QUOTE_LIMIT = 200 };
    return (int)MIN(query.word_length, QUOTE_LIMIT);
}
