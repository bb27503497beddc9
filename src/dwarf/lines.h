/* Line tables: a unit's line program, run once into sorted rows. */
#ifndef DWARF_LINES_H
#define DWARF_LINES_H

#include "dwarf/paths.h"

enum { ROW_FILE_BITS = 18, ROW_COLUMN_BITS = 14 };

/* The last row that the program gives for an address. */
struct row {
    uint32_t address; /* the low half; sequence_row_address gives the whole */
    uint32_t line, discriminator;
    uint32_t file : ROW_FILE_BITS;     /* All ones names no file. */
    uint32_t column : ROW_COLUMN_BITS; /* 0 if it does not fit */
};

/* Rows for contiguous code. */
struct sequence {
    uint64_t low, high;
    uint32_t first_row, row_count;
    /* The program's very first row, which normally opens a function. */
    uint32_t opening_file, opening_line;
};

struct line_table {
    struct path_table paths;
    const struct row *rows;
    struct sequence *sequences; /* in the program's order */
    size_t sequence_count;
};

/* Says whether to store the sequence for [low, high). */
typedef bool sequence_filter(void *context, uint64_t low, uint64_t high);

/* Reads the unit's table. Damage leaves the sequences that ended before it. */
void lines_read(struct line_table *table, const struct unit *unit, sequence_filter *keep,
                void *context, struct workspace *workspace);

/* Returns the row for an address within the sequence. */
const struct row *lines_find(const struct line_table *table, const struct sequence *sequence,
                             uint64_t address);

static inline uint64_t sequence_row_address(const struct sequence *sequence, const struct row *row)
{
    return sequence->low + (uint32_t)(row->address - (uint32_t)sequence->low);
}

#endif
