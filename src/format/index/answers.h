/* The answers in an index: their tables, a reader for any thread, and a writer. A table can get
 * more columns at its end. */
#ifndef FORMAT_INDEX_ANSWERS_H
#define FORMAT_INDEX_ANSWERS_H

#include "base/answer.h"
#include "base/layout.h"
#include "base/sort.h"
#include "format/index/file.h"
#include "format/index/tables.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* INDEX_FUNCTIONS: a row for each function, source file and run of lines in that file. */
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

/* A block's second table: the functions and inlined calls that its ranges are in. */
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

/* INDEX_ROW_ORDER has two tables of one column: the sections that have line-table rows, and then
 * the context whose reason explains an empty listing. */

/* Encodes the start of a function or variable as a zigzag distance from its block's key, as it may
 * lie on either side. The code 0 is left to mean no start. */
static inline uint64_t start_encode(uint64_t start, uint64_t block_key)
{
    return start >= block_key ? 2 * (start - block_key) + 1 : 2 * (block_key - start);
}

static inline uint64_t start_decode(uint64_t code, uint64_t block_key)
{
    return code % 2 ? block_key + code / 2 : block_key - code / 2;
}

uint64_t reason_encode(enum reason_kind kind);

struct answer_reader {
    const struct index_file *file;
    bool is_intact; /* The headers of the tables could be read. */
    struct packed_table functions, contexts, directory;
};

void answer_reader_open(struct answer_reader *reader, const struct index_file *file);

/* An open block, which covers the keys from `key` to `end_key`. A key is a flat address. Zero is no
 * block. */
struct answer_block {
    uint64_t key, end_key;
    struct packed_table ranges, scopes;
};

/* Sets all that the index has for answer->position, with the details of functions if they are
 * wanted. Returns false on damage, and then the answer must be discarded. The caller keeps `block`
 * between look-ups, so that a neighbouring position needs no search for its block. */
bool answer_reader_find(const struct answer_reader *reader, struct answer_block *block,
                        struct answer *answer, bool wants_details);

/* Returns the key at which the answer for `key` ends. The block must cover `key`. */
uint64_t answer_block_range_end(const struct answer_block *block, uint64_t key);

typedef bool frame_test(const void *context, const struct frame *frame);

/* For each block in which some frame's function and file pass the test, appends its start and end
 * keys as an item's `key` and `value`. Returns false on damage. */
bool answer_reader_list_blocks(const struct answer_reader *reader, frame_test *passes,
                               const void *context, keyed_vec *ranges);

/* Visits the positions at which a line table had a row, and sets `reason`, which explains an empty
 * listing. Returns false on damage. */
bool answer_reader_visit_rows(const struct answer_reader *reader, const struct layout *layout,
                              position_visitor *visit, void *context, struct reason *reason);

struct answer_writer;

struct answer_writer *answer_writer_create(struct index_writer *index);

/* Adds the answer that applies from its position up to the next one added. The positions must
 * ascend by their flat address. The answer has all its frames, with details, and its strings must
 * last until the writer is finished. */
void answer_writer_add(struct answer_writer *writer, const struct answer *answer, bool is_row);

/* Adds a section that has rows, in the order in which they are to be listed. */
void answer_writer_add_row_section(struct answer_writer *writer, size_t section_number);

/* Completes the index's sections, and frees the writer. The reason says why the module has no rows
 * to list, if that is so. */
void answer_writer_finish(struct answer_writer *writer, const struct reason *reason_for_no_rows);

#endif
