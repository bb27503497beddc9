/* Line tables. A unit's program is run once, to find its sequences and to leave a mark every 64
 * bytes or so. A look-up resumes it from the nearest mark: storing every row would cost far
 * more. */
#ifndef DWARF_LINES_H
#define DWARF_LINES_H

#include "base/cursor.h"
#include "base/sort.h"
#include "dwarf/file.h"
#include "dwarf/line_machine.h"
#include "dwarf/line_sharing.h"
#include "dwarf/paths.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A row, with all that the line machine needs to resume after it. */
struct line_mark {
    uint32_t address;   /* the low 32 bits; the sequence gives the rest */
    uint32_t resume_at; /* an offset in the program */
    struct row row;
};

/* `resume_at` in a sequence that has a mark for every row. It is past any program's end. */
#define LINE_NO_RESUME UINT32_MAX

/* Rows for contiguous code. */
struct sequence {
    uint64_t low, high;
    uint32_t first_mark, mark_count;
    /* The sequence's first row, even if a later row has the same address. It normally opens a
     * function. */
    uint32_t opening_file, opening_line;
};

struct line_table {
    struct path_table paths;
    struct line_opcodes opcodes;
    struct cursor program;
    const struct line_mark *marks;
    struct sequence *sequences; /* in the program's order */
    size_t sequence_count;
};

/* Says whether to store the sequence for [low, high). */
typedef bool sequence_filter(void *context, uint64_t low, uint64_t high);

/* The highest row of a sequence that is not contiguous may have no end of its own. It then covers
 * at most this much. */
enum { HIGHEST_ROW_REACH = 64 << 10 };

/* Returns where the code of the row at `address` ends, in a sequence that is not contiguous. That
 * is `next`, the following row's address, unless other code comes first. It is `address` if no live
 * code is there. `next` is UINT64_MAX for the highest row. */
typedef uint64_t row_limit(void *context, uint64_t address, uint64_t next);

/* Reads the unit's table. A sequence whose code lies in several places is split into several. The
 * rows before any damage are kept. */
void lines_read(struct line_table *table, const struct unit *unit, sequence_filter *keep,
                row_limit *limit, void *context, struct scratch *scratch);

/* Returns only the table's files, which is enough for a declaration, and caches them in `known`. A
 * split unit gets its skeleton's. A damaged header gives an empty list. */
const struct path_table *lines_get_paths(struct line_sharing *known, const struct unit *unit,
                                         struct scratch *scratch);

/* Finds the program of the table at `offset`, without its unit. Returns false, and reports no
 * damage, unless the header is valid and its length leads to what looks like a program. */
bool lines_find_program(const struct dwarf_file *file, uint64_t offset,
                        struct line_opcodes *opcodes, struct cursor *program);

/* Returns the last row at or before an address within the sequence. */
struct row lines_find(const struct line_table *table, const struct sequence *sequence,
                      uint64_t address);

/* An iterator that gives the same rows as lines_find, for addresses that do not descend. */
struct line_cursor {
    struct row row;
    uint64_t end; /* where the next row starts, or the sequence ends */

    const struct line_table *table;
    const struct sequence *sequence;
    const struct line_mark *next_mark;
    uint64_t next_mark_address;  /* UINT64_MAX after the last mark */
    struct line_machine machine; /* at the next row before that mark, or else at UINT64_MAX */
};

void line_cursor_start(struct line_cursor *cursor, const struct line_table *table,
                       const struct sequence *sequence, uint64_t address);
void line_cursor_advance(struct line_cursor *cursor, uint64_t address);

/* Appends each address at which the sequence has a row, as a key. Some may come twice. */
void lines_list_addresses(const struct line_table *table, const struct sequence *sequence,
                          keyed_vec *addresses);

#endif
