/* One function's tree of inlined calls. */
#ifndef DWARF_SCOPES_H
#define DWARF_SCOPES_H

#include "base/span_map.h"
#include "dwarf/line_sharing.h"
#include "dwarf/paths.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is unknown is NULL or 0. */
struct scope_details {
    const char *name, *source_name;
    const char *file; /* of its declaration */
    uint32_t line;
    bool has_low_pc;
    uint64_t low_pc;
};

/* The function, or a call that was inlined into it. */
struct scope {
    union {
        uint64_t die_offset; /* until it is named */
        const char *name;
        const struct scope_details *details; /* in place of the name, if has_details is set */
    };
    uint32_t caller_distance; /* how many scopes back the caller is; 0 if not inlined */
    uint32_t call_file, call_line;
    uint16_t call_column; /* 0 if it does not fit */
    bool has_call_file : 1;
    bool is_named : 1;
    bool has_details : 1;
    bool overrides_symbol : 1;
};

struct scope_tree {
    struct scope *scopes;
    struct span_map by_address;
    const uint64_t *return_addresses; /* ascending; none unless the file reads call sites */
    uint32_t call_count;
    bool encloses_functions; /* Nested functions have trees of their own. */
};

/* Reads the tree of the function at `die_offset`. */
void scopes_read(struct scope_tree *tree, struct unit *unit, uint64_t die_offset,
                 struct scratch *scratch);

/* Where the files of declarations are looked up. */
struct scope_files {
    const struct path_table *own; /* of the scope's unit */
    struct line_sharing *others;  /* for lines_get_paths */
};

/* Returns the scope with the smallest range around the address, or NULL. That scope and its callers
 * are named, and get details too if `files` is not NULL. For one tree, pass `files` always or
 * never. */
const struct scope *scopes_find(struct scope_tree *tree, struct unit *unit, uint64_t address,
                                const struct scope_files *files, struct scratch *scratch);

static inline const char *scope_name(const struct scope *scope)
{
    return scope->has_details ? scope->details->name : scope->name;
}

static inline const struct scope *scope_caller(const struct scope *scope)
{
    return scope->caller_distance ? scope - scope->caller_distance : NULL;
}

#endif
