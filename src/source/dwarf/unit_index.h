/* The CU range trie: finds the unit that claims an address, reading as few units as it can.
 *
 * There are four tiers, each costlier to build and consulted only when those before it fail.
 * Every look-up goes through them in the same order, so no answer depends on an earlier one. */
#ifndef SOURCE_DWARF_UNIT_INDEX_H
#define SOURCE_DWARF_UNIT_INDEX_H

#include "base/layout.h"
#include "base/sort.h"
#include "source/dwarf/unit_tables.h"

#include <stdbool.h>
#include <stdint.h>

enum tier {
    TIER_ARANGES, /* what .debug_aranges lists */
    TIER_ROOTS,   /* what the units that it omits declare in their root DIEs */
    TIER_LINES,   /* what the line tables of all units cover */
    TIER_HIDDEN,  /* the functions of partial units, and of units whose claims overlap */
    TIER_COUNT,
};

/* The unit offset that means "no unit". */
#define NO_UNIT UINT64_MAX

struct unit_index;

struct unit_index *unit_index_open(struct unit_cache *cache);
void unit_index_close(struct unit_index *index);

/* False if the tier cannot answer for the address, so that it need not be built. The earlier tiers
 * must have been tried. */
bool unit_index_may_answer(struct unit_index *index, enum tier tier, const struct section *section,
                           uint64_t address);

/* True if TIER_LINES is sure to have no unit for the addresses, of which there must be some. They
 * are the keys and are sorted. It costs a small part of building that tier, so it tries only the
 * first few times. */
bool unit_index_rules_out_lines(struct unit_index *index, const keyed_vec *addresses);

/* Builds the tries up to this tier's, if that is not done yet. */
void unit_index_build(struct unit_index *index, enum tier tier, bool use_threads);

/* Returns the offset of the unit that claims the address in a tier that is built. */
uint64_t unit_index_find(const struct unit_index *index, enum tier tier, uint64_t address);

/* Shortens the valid length to that of the tier's claim, or of the gap between its claims. */
void unit_index_limit(const struct unit_index *index, enum tier tier, uint64_t address,
                      uint64_t *valid_length);

/* Appends each of the tier's claims: its unit's offset as the key, and its start as the value. */
void unit_index_list_claims(const struct unit_index *index, enum tier tier, keyed_vec *claims);

/* Returns what TIER_ARANGES would, without building it. For one address this is far quicker. */
uint64_t unit_index_scan_aranges(const struct unit_index *index, uint64_t address);

/* The same for TIER_ROOTS. It reads no further than the first unit that is sure to win. */
uint64_t unit_index_scan_roots(struct unit_index *index, uint64_t address);

/* Returns the offsets of the units found by the tiers built so far, as sorted keys. The caller
 * frees the result. */
keyed_vec unit_index_list_units(const struct unit_index *index);

typedef void unit_visitor(void *context, struct unit_tables *tables, bool shares_earlier_lines);

/* Loads the lines of every unit that can have code, and visits them in the order of the file. */
void unit_index_visit(struct unit_index *index, unit_visitor *visit, void *context);

#endif
