/* The syntax of one line of input. */
#ifndef CLI_QUERY_H
#define CLI_QUERY_H

#include <stddef.h>
#include <stdint.h>

#define WHITESPACE " \t\n\v\f\r"

/* A line without its ending. A NUL follows it, and others may be in it. */
struct line {
    char *text;
    size_t length;
};

enum query_kind {
    QUERY_ADDRESS,
    QUERY_SYMBOL,
    QUERY_FILE_ADDRESS, /* +0x1234: a link-time address, as backtrace_symbols prints it */
    QUERY_MARKER,       /* a blank line, or what clients send to find the end of an answer */
    QUERY_BINARY,       /* not text */
};

struct query {
    enum query_kind kind;
    uint64_t number; /* the address, or the offset from the symbol */
    uint64_t size;   /* from symbol+offset/size, or 0 */
    char *word;      /* the first word; for a symbol, its name */
    size_t word_length;
};

struct query query_parse(struct line line);

/* Returns how much of the word a message should quote, for "%.*s". */
int query_quoted_length(struct query query);

char *skip_byte_order_mark(char *text);

#endif
