/* The syntax of one line of GNU's input. */
#ifndef CLI_GNU_SYNTAX_H
#define CLI_GNU_SYNTAX_H

#include "cli/input.h"

#include <stddef.h>
#include <stdint.h>

enum gnu_query_kind {
    QUERY_ADDRESS,
    QUERY_SYMBOL,
    QUERY_FILE_ADDRESS, /* +0x1234: a link-time address, as backtrace_symbols prints it */
    QUERY_MARKER,       /* a blank line, or what clients send to find the end of an answer */
    QUERY_BINARY,       /* not text */
};

struct gnu_query {
    enum gnu_query_kind kind;
    uint64_t number; /* the address, or the offset from the symbol */
    uint64_t size;   /* from symbol+offset/size, or 0 */
    char *word;      /* the first word; for a symbol, its name */
    size_t word_length;
};

/* Removes any colour codes and Unicode spaces from the line, in place, and then parses it. */
struct gnu_query gnu_query_parse(struct line *line);

/* Returns how much of the word a message should quote, for "%.*s". */
int gnu_query_quoted_length(struct gnu_query query);

#endif
