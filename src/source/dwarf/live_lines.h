/* A line table without its discarded code, searchable by address. Units may share one, as all the
 * units of an assembler file do, so it does not change once it is read. */
#ifndef SOURCE_DWARF_LIVE_LINES_H
#define SOURCE_DWARF_LIVE_LINES_H

#include "base/span_map.h"
#include "dwarf/lines.h"
#include "dwarf/names.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"
#include "format/object.h"
#include "symbols/symbols.h"

#include <stddef.h>
#include <stdint.h>

struct live_lines {
    struct line_table table; /* Its sequences are sorted by start, then longest, then latest. */

    /* The sequences that start at zero come first. Which of them is live depends on a unit's
     * functions, so they are not in the map. */
    size_t count_at_zero;
    /* The start of the lowest sequence in the map. Code at zero that runs past it cannot be
     * live. */
    uint64_t room_at_zero;
    struct span_map by_address;

    /* The indexes of the sequences that conflict with the symbols. Whether they are live also
     * depends on a unit's functions, so they are not in the map either. */
    const uint32_t *doubtful;
    size_t doubtful_count;

    uint64_t discarded_end; /* No sequence that may be discarded reaches past here. */
};

/* The tables read so far. */
struct line_cache;

/* `object` is the binary, whose sections and symbols tell which code is live. */
struct line_cache *line_cache_open(const struct object *object, struct symbols *symbols);
void line_cache_close(struct line_cache *cache);

/* Returns the unit's table, which is read on first use. Thread-safe. */
const struct live_lines *live_lines_get(struct line_cache *cache, const struct unit *unit,
                                        struct scratch *scratch);

/* Sequences that claim the same address. */
struct candidates {
    const struct sequence *first;
    size_t count;
};

/* Returns the sequences that start at zero and end at or before room_at_zero. */
struct candidates live_lines_at_zero(const struct live_lines *lines);

/* Returns up to `limit` sequences that cover exactly what `first` does, starting with it. Identical
 * code folding leaves one for each function that was merged. */
struct candidates live_lines_folded(const struct live_lines *lines, const struct sequence *first,
                                    size_t limit);

/* Returns how far the sequence's first row is from the declaration, in less than 33 bits. */
uint64_t sequence_mismatch(const struct sequence *sequence, const struct declaration *function);

/* Picks the candidate whose first row is closest to the declaration. There must be at least one. */
const struct sequence *candidates_choose(struct candidates candidates,
                                         const struct declaration *function);

#endif
