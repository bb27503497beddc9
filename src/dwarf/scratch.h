/* Buffers that one worker builds tables in. Nothing in them outlasts the call that filled them,
 * unless that call returns a view of them, so one worker's scratch serves any number of files. */
#ifndef DWARF_SCRATCH_H
#define DWARF_SCRATCH_H

#include "base/answer.h"
#include "base/sort.h"
#include "base/span_map.h"
#include "base/threads.h"
#include "base/vec.h"

#include <stddef.h>
#include <stdint.h>

/* A zeroed scratch is empty, and belongs to the main worker. */
struct scratch {
    size_t worker; /* which arena of a pool this worker may use */
    struct span_builder spans;

    VEC(struct abbrev) abbrevs;
    VEC(struct abbrev_step) steps;
    keyed_vec abbrev_codes;
    VEC(struct range) ranges;
    VEC(struct path_entry) path_entries;
    VEC(struct source_checksum) checksums;
    VEC(struct line_mark) line_marks;
    struct line_skip_table *line_skip_table;
    VEC(struct sequence) sequences;
    VEC(struct function_range) functions;
    VEC(struct variable_location) variables;
    VEC(struct scope) scopes;
    VEC(uint32_t) enclosing_scopes;
    address_vec return_addresses;
};

void scratch_free(struct scratch *scratch);

/* The scratch of all workers, each made on first use. Zero is an empty pool. */
struct scratch_pool {
    struct scratch *by_worker[PARALLEL_MAX_WORKERS];
};

struct scratch *scratch_pool_get(struct scratch_pool *pool, size_t worker);
void scratch_pool_free(struct scratch_pool *pool);

#endif
