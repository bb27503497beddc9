#include "cli/gnu/syntax.h"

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

struct gnu_query gnu_query_parse(struct line line)
{
    /* Nearly every line is an address and nothing else, and that needs only one pass. */
    if (ISXDIGIT(*line.text)) {
        char *rest;
        uint64_t number = strtoull(line.text, &rest, 16);
        if (rest == line.text + line.length)
            return (struct gnu_query){.kind = QUERY_ADDRESS,
                                      .word = line.text,
                                      .word_length = line.length,
                                      .number = number};
    }

    char *word = skip_whitespace(skip_byte_order_mark(line.text));
    char *end = word;
    while (*end && *end != '+' && !ISSPACE(*end))
        end++;
    struct gnu_query query = {.word = word, .word_length = (size_t)(end - word)};

    if (strlen(line.text) != line.length) {
        query.kind = QUERY_BINARY;
    } else if (!*word || word_is(&query, ",") || word_is(&query, "-1")) {
        query.kind = QUERY_MARKER;
    } else if (ISDIGIT(*word) || (ISXDIGIT(*word) && !strchr(end, '+'))) {
        /* GNU's rule: "add" is a number and "add+0" a symbol. Trailing text is ignored. */
        query.kind = QUERY_ADDRESS;
        query.number = strtoull(word, NULL, 16);
    } else {
        query.kind = *word == '+' ? QUERY_FILE_ADDRESS : QUERY_SYMBOL;
        parse_offset(&query, skip_whitespace(end));
    }
    return query;
}

int gnu_query_quoted_length(struct gnu_query query)
{
    enum { QUOTE_LIMIT = 200 };
    return (int)MIN(query.word_length, QUOTE_LIMIT);
}
