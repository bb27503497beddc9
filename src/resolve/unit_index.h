/* Finds the unit that answers for an address, reading as few units as it can.
 *
 * There are three tries, each costlier to build and consulted only when those before it fail.
 * Every look-up goes through them in the same order, so no answer depends on an earlier one. */
#ifndef RESOLVE_UNIT_INDEX_H
#define RESOLVE_UNIT_INDEX_H

#include "resolve/unit_tables.h"

enum tier {
    TIER_ARANGES, /* what .debug_aranges lists */
    TIER_ROOTS,   /* what the units that it omits declare in their root DIEs */
    TIER_LINES,   /* what the line tables of all units cover */
    TIER_COUNT,
};

struct probe {
    uint64_t address;
    unsigned tier_count; /* how many tiers to try */
    struct unit_answer answer;
};

struct unit_index *unit_index_open(struct debug_info *info, struct symbols *symbols);

/* Frees all tables too, so close it after the debug information. */
void unit_index_close(struct unit_index *index);

/* Fills in the answers, which start zeroed. A large batch is spread over all processors. */
void unit_index_resolve(struct unit_index *index, struct probe *probes, size_t count);

/* True if any unit claims the address. */
bool unit_index_covers(struct unit_index *index, uint64_t address);

/* Appends the address of every live row, as a key, in no order. */
void unit_index_list_rows(struct unit_index *index, keyed_vec *addresses);

/* Returns the path of a file of an answer's unit. */
const char *unit_index_path(struct unit_index *index, const struct unit_answer *answer,
                            uint32_t file_number);

#endif
