/* One thread's memory: an arena for the tables that it builds, and buffers to build them in.
 * Tables stay valid, for all threads, until the workspace is freed. Zero is an empty workspace. */
#ifndef DWARF_WORKSPACE_H
#define DWARF_WORKSPACE_H

#include "base/span_map.h"

struct workspace {
    _Alignas(64) struct arena arena; /* Neighbours in an array must not share a cache line. */
    struct span_builder spans;

    VEC(struct abbrev) abbrevs;
    VEC(struct abbrev_step) steps;
    keyed_vec abbrev_codes;
    VEC(struct range) ranges;
    VEC(struct path_entry) path_entries;
    VEC(struct line_mark) line_marks;
    struct line_skimmer *line_skimmer;
    VEC(struct sequence) sequences;
    VEC(struct function_range) functions;
    VEC(struct scope) scopes;
    VEC(uint32_t) enclosing_scopes;
};

void workspace_free(struct workspace *workspace);

#endif
