/* A line table without its discarded code, searchable by address. Units may share one, as all the
 * units of an assembler file do, so it does not change once it is read. */
#ifndef RESOLVE_LIVE_LINES_H
#define RESOLVE_LIVE_LINES_H

#include "dwarf/lines.h"
#include "dwarf/names.h"
#include "object/symbols.h"

struct live_lines {
    uint64_t key;
    struct once loaded;
    struct line_table table; /* Its sequences are sorted by start, then longest, then latest. */

    /* The sequences that start at zero come first. It takes a unit's functions to judge them, so
     * they are not in the map. */
    size_t count_at_zero;
    uint64_t room_at_zero; /* Code at zero cannot be live if it runs into the next sequence. */
    struct span_map by_address;

    uint64_t suspect_end; /* how far the discarded code could reach */
};

/* The tables read so far. Set the first three members and zero the rest. */
struct line_cache {
    const struct object *object;
    struct symbols *symbols;
    pthread_mutex_t lock;
    struct table tables;
};

/* Any thread may ask. */
const struct live_lines *live_lines_get(struct line_cache *cache, const struct unit *unit,
                                        struct workspace *workspace);

/* How many twins are compared with a function. */
enum { TWIN_LIMIT = 4096 };

/* Sequences that claim the same address. */
struct rivals {
    const struct sequence *first;
    size_t count;
};

/* Returns those at zero that fit the room there. */
struct rivals live_lines_at_zero(const struct live_lines *lines);

/* Returns up to `limit` sequences that cover exactly what `first` does, starting with it. Identical
 * code folding leaves such twins. */
struct rivals live_lines_twins(const struct live_lines *lines, const struct sequence *first,
                               size_t limit);

/* Picks the rival that opens most like the declared function. There must be at least one. */
const struct sequence *rivals_choose(struct rivals rivals, struct declaration function);

#endif
