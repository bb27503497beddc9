/* Reads the pclntab, the Go runtime's table of functions and lines, from Go 1.18 on. It locates
 * code by its offset from the start of Go's text. */
#ifndef GO_TABLE_H
#define GO_TABLE_H

#include "base/arena.h"
#include "base/cursor.h"
#include "base/log.h"
#include "base/sort.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GO_TABLE_NAME "Go's table"

/* Linkers for some machines split a large text, and may put stubs of their own between the parts. A
 * part covers the text's offsets from `offset` to `end`, and starts at `address`. */
struct go_text_part {
    uint64_t offset, end, address;
};

struct go_table {
    bool has_start_lines; /* from Go 1.20 on, which also made the inlined calls smaller */
    uint8_t instruction_size, word_size;
    uint32_t function_count;
    struct cursor names, files;                 /* funcnametab and filetab; each ends in a NUL */
    struct cursor unit_files, steps, functions; /* cutab, pctab and functab */

    const uint32_t *mended_starts; /* NULL unless functab is out of order */
    struct damage *damage;

    /* The header lacks these, so the caller fills them in from the runtime's moduledata. */
    struct cursor function_data;
    const struct go_text_part *parts;
    size_t part_count;
};

/* Returns false unless the bytes start with a header that we know. */
bool go_table_read_header(struct go_table *table, struct cursor bytes);

/* Call this after reading the header. A list of functions that is out of order is reported, and
 * replaced by one from the functions' own records. The arguments must outlive the table. */
void go_table_check_order(struct go_table *table, struct damage *damage, struct arena *arena);

/* True if the inlined calls of the first functions decode plausibly from the table's
 * `function_data`. */
bool go_table_has_sound_calls(const struct go_table *table);

/* Returns where a function starts. The index `function_count` gives where the last one ends. */
static inline uint32_t go_function_offset(const struct go_table *table, uint32_t index)
{
    if (table->mended_starts)
        return table->mended_starts[index];
    return (uint32_t)cursor_peek(table->functions, 8 * (uint64_t)index, 4);
}

/* Returns the last function that starts at or before an offset, or else 0. */
uint32_t go_table_find_function(const struct go_table *table, uint64_t offset);

/* Returns the address of an offset in the text, or 0 if no part covers it. */
uint64_t go_table_address(const struct go_table *table, uint64_t offset);

/* Returns NULL if the name lies outside the table. */
const char *go_function_name(const struct go_table *table, uint32_t index);

/* A function, with its pc-value tables decoded. Zero is no function. In each table, an entry's
 * value applies up to its key, which is an offset in the function. */
struct go_function {
    uint32_t offset, size;
    const char *name;
    uint32_t first_line, first_file;
    struct cursor inlined_calls;
    keyed_vec files, lines, calls;
};

/* Decodes a function into `function`, reusing the memory that it already has. If functab and the
 * function records disagree on its bounds, it reports damage and decodes no lines. */
void go_function_read(struct go_function *function, const struct go_table *table, uint32_t index);
void go_function_free(struct go_function *function);

/* What a function's tables say of one instruction. What is unknown is NULL or 0. */
struct go_place {
    const char *file;
    uint32_t line;
    int32_t call; /* the index of the innermost inlined call, or -1 */
    uint32_t end; /* the offset up to which the members above are valid */
};

struct go_place go_function_place(const struct go_function *function, const struct go_table *table,
                                  uint32_t offset);

struct go_call {
    const char *name;       /* of the function that was inlined; NULL if the call is damaged */
    uint32_t first_line;    /* of that function, or 0 */
    uint32_t caller_offset; /* of an instruction whose file and line are those of the call */
};

struct go_call go_function_call(const struct go_function *function, const struct go_table *table,
                                int32_t index);

#endif
