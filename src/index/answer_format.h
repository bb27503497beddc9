/* The columns of the tables that hold an index's answers, and the codes in them. Columns can be
 * added at the end of a table, and nothing here can be renumbered. */
#ifndef INDEX_ANSWER_FORMAT_H
#define INDEX_ANSWER_FORMAT_H

#include "base/answer.h"

#include <stdint.h>

/* INDEX_FUNCTIONS: a function, with a stretch of the lines of one file that its code comes from. */
enum function_column {
    FUNCTION_NAME,
    FUNCTION_FILE,
    FUNCTION_BASE_LINE, /* Lines are stored as distances from it, which keeps them small. */
    FUNCTION_SOURCE_NAME,
    FUNCTION_DECLARED_FILE,
    FUNCTION_DECLARED_LINE,
    FUNCTION_COLUMN_COUNT,
};

/* INDEX_CONTEXTS: what an answer has beside its frames. */
enum context_column {
    CONTEXT_COMP_DIR,
    CONTEXT_REASON,
    CONTEXT_REASON_FILE,
    CONTEXT_REASON_BUILD_ID,
    CONTEXT_FOUND_OTHER_BUILD,
    CONTEXT_COLUMN_COUNT,
};

/* INDEX_BLOCK_DIRECTORY. A block ends where the next one starts. */
enum directory_column { DIRECTORY_KEY, DIRECTORY_OFFSET, DIRECTORY_COLUMN_COUNT };

/* A block's first table: the ranges over which the answer stays the same. */
enum range_column {
    RANGE_START, /* from the block's key */
    RANGE_SCOPE,
    RANGE_LINE,
    RANGE_COLUMN,
    RANGE_DISCRIMINATOR,
    RANGE_IS_ROW,
    RANGE_COLUMN_COUNT,
};

/* Its second: the functions and inlined calls that those are in. */
enum scope_column {
    SCOPE_FUNCTION, /* a row counted from 1; 0 for an answer with no frames */
    SCOPE_CALLER,   /* how many rows back; 0 for none */
    SCOPE_CALL_LINE,
    SCOPE_CALL_COLUMN,
    SCOPE_START, /* see start_encode */
    SCOPE_CONTEXT,
    SCOPE_VARIABLE_START, /* as SCOPE_START; 0 if it is no variable */
    SCOPE_VARIABLE_SIZE,
    SCOPE_COLUMN_COUNT,
};

/* INDEX_ROW_ORDER has two tables of one column: the sections that have rows, and then the context
 * whose reason says why there is nothing to list. */
enum { ROW_ORDER_COLUMN_COUNT = 1 };

/* A start lies near its block, on either side. 0 is left for a scope that has none. */
static inline uint64_t start_encode(uint64_t start, uint64_t block_key)
{
    return start >= block_key ? 2 * (start - block_key) + 1 : 2 * (block_key - start);
}

static inline uint64_t start_decode(uint64_t code, uint64_t block_key)
{
    return code % 2 ? block_key + code / 2 : block_key - code / 2;
}

uint64_t reason_encode(enum reason_kind kind);

/* A reason from a later release comes back as the vaguest that we have. */
enum reason_kind reason_decode(uint64_t code);

#endif
