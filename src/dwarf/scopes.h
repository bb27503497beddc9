/* One function's tree of inlined calls. */
#ifndef DWARF_SCOPES_H
#define DWARF_SCOPES_H

#include "base/span_map.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"

#include <stdbool.h>
#include <stdint.h>

/* The function, or a call that was inlined into it. */
struct scope {
    union {
        uint64_t die_offset; /* until it is named */
        const char *name;
    };
    uint32_t caller_distance; /* how many scopes back the caller is; 0 if not inlined */
    uint32_t call_file, call_line;
    uint16_t call_column; /* 0 if it does not fit */
    bool has_call_file : 1;
    bool is_named : 1;
    bool overrides_symbol : 1;
};

struct scope_tree {
    struct scope *scopes;
    struct span_map by_address;
    bool encloses_functions; /* They have trees of their own. */
};

/* Reads the tree of the function at `die_offset`. */
void scopes_read(struct scope_tree *tree, struct unit *unit, uint64_t die_offset,
                 struct scratch *scratch);

/* Returns the scope with the smallest range around the address, or NULL. That scope and its
 * callers are named. */
const struct scope *scopes_find(struct scope_tree *tree, struct unit *unit, uint64_t address,
                                struct scratch *scratch);

static inline const struct scope *scope_caller(const struct scope *scope)
{
    return scope->caller_distance ? scope - scope->caller_distance : NULL;
}

#endif
