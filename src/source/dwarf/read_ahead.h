/* Prefetches units on a spare processor, for a client that asks one address at a time and often
 * needs a new unit. Each unit that the client waits for allows a few more to be prefetched, so the
 * work stops when the queries do. It changes no answer. */
#ifndef SOURCE_DWARF_READ_AHEAD_H
#define SOURCE_DWARF_READ_AHEAD_H

#include "source/dwarf/unit_index.h"
#include "source/dwarf/unit_tables.h"

struct read_ahead;

/* Covers the units that the index knows by now. Returns NULL if there is only one processor. */
struct read_ahead *read_ahead_open(struct unit_cache *cache, const struct unit_index *index);

/* Accepts NULL. */
void read_ahead_close(struct read_ahead *ahead);

/* Says that the client is waiting for a unit to be read. */
void read_ahead_note_wait(struct read_ahead *ahead);

#endif
