#include "dwarf/scopes.h"

#include "base/arena.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/sort.h"
#include "base/vec.h"
#include "dwarf/abbrev.h"
#include "dwarf/die.h"
#include "dwarf/file.h"
#include "dwarf/lines.h"
#include "dwarf/names.h"
#include "dwarf/ranges.h"

/* The enclosing scope's index while inside a nested function, which has a tree of its own. */
#define OTHER_FUNCTION UINT32_MAX

/* Adds a scope that `caller` encloses, and returns its index. The first scope has no caller. */
static uint32_t add_scope(const struct unit *unit, const struct die *die, uint64_t offset,
                          uint32_t caller, struct scratch *scratch)
{
    uint32_t index = (uint32_t)scratch->scopes.count;
    uint64_t column = die_number(die, FIELD_CALL_COLUMN);
    VEC_PUSH(&scratch->scopes) = (struct scope){
        .die_offset = offset,
        .caller_distance = index - caller,
        .call_file = (uint32_t)die_number(die, FIELD_CALL_FILE),
        .call_line = (uint32_t)die_number(die, FIELD_CALL_LINE),
        .call_column = column <= UINT16_MAX ? (uint16_t)column : 0,
        .has_call_file = die_has(die, FIELD_CALL_FILE),
    };
    struct range_list ranges = ranges_read(unit, die, scratch);
    ranges_merge_touching(&ranges);
    for (size_t i = 0; i < ranges.count; i++) {
        struct range range = ranges.items[i];
        span_builder_add(&scratch->spans, range.low, range.high, range.high - range.low, index);
    }
    return index;
}

static void add_call_site(const struct unit *unit, const struct die *die, struct scratch *scratch)
{
    uint64_t address;
    if (die_has(die, FIELD_LOW_PC) && unit_address(unit, die->values[FIELD_LOW_PC], &address))
        VEC_PUSH(&scratch->return_addresses) = unit_convert_address(unit, address);
}

ALWAYS_INLINE void read_tree(struct scope_tree *tree, struct unit *unit, uint64_t die_offset,
                             bool with_call_sites, struct scratch *scratch)
{
    struct die_reader reader = unit_reader(unit, die_offset, scratch);
    scratch->scopes.count = scratch->enclosing_scopes.count = 0;
    uint32_t enclosing = 0;
    uint64_t fetched = 0;
    uint64_t offset;
    do {
        die_prefetch(&reader, &fetched);
        offset = cursor_offset(&reader.cursor);
        const struct abbrev *abbrev = die_begin(&reader);
        if (!abbrev) {
            if (scratch->enclosing_scopes.count > 0)
                enclosing = scratch->enclosing_scopes.items[--scratch->enclosing_scopes.count];
            continue;
        }

        uint32_t inner = abbrev->kind == DIE_FUNCTION ? OTHER_FUNCTION : enclosing;
        if (offset == die_offset || (abbrev->kind == DIE_INLINED && enclosing != OTHER_FUNCTION)) {
            struct die die;
            die_read(&reader, abbrev, &die);
            inner = add_scope(unit, &die, offset, enclosing, scratch);
        } else if (with_call_sites && abbrev_is_call_site(abbrev)) {
            struct die die;
            die_read(&reader, abbrev, &die);
            add_call_site(unit, &die, scratch);
        } else {
            tree->encloses_functions |= abbrev->kind == DIE_FUNCTION && abbrev->has_code;
            die_skip(&reader, abbrev);
        }
        if (abbrev->has_children) {
            VEC_PUSH(&scratch->enclosing_scopes) = enclosing;
            enclosing = inner;
        }
    } while (scratch->enclosing_scopes.count > 0 && cursor_left(&reader.cursor) > 0);

    if (reader.cursor.failed)
        dwarf_damaged(unit->file, DEBUG_INFO, offset, "bad entry");
    dwarf_charge(unit->file, DEBUG_INFO, die_offset, offset - die_offset);
    tree->scopes = VEC_COPY(&scratch->scopes, dwarf_arena(unit->file, scratch));
    tree->by_address = span_builder_finish(&scratch->spans, dwarf_arena(unit->file, scratch));
}

void scopes_read(struct scope_tree *tree, struct unit *unit, uint64_t die_offset,
                 struct scratch *scratch)
{
    *tree = (struct scope_tree){0};
    if (!dwarf_charge(unit->file, DEBUG_INFO, die_offset, 0))
        return;
    if (!unit->file->reads_call_sites) {
        read_tree(tree, unit, die_offset, false, scratch);
        return;
    }
    scratch->return_addresses.count = 0;
    read_tree(tree, unit, die_offset, true, scratch);
    if (scratch->return_addresses.count > 0) {
        tree->call_count = (uint32_t)VEC_SORT(&scratch->return_addresses, true);
        tree->return_addresses =
            VEC_COPY(&scratch->return_addresses, dwarf_arena(unit->file, scratch));
    }
}

static const struct scope_details *read_details(struct unit *unit, uint64_t die_offset,
                                                const char *name, const struct scope_files *files,
                                                struct scratch *scratch)
{
    struct declaration function =
        names_read_declaration(unit, die_offset, DECLARED_FUNCTION, scratch);
    struct arena *arena = dwarf_arena(unit->file, scratch);
    struct scope_details *details = ARENA_NEW(arena, struct scope_details);
    *details = (struct scope_details){
        .name = name,
        .source_name = function.name,
        .line = function.line,
        .has_low_pc = function.has_low_pc,
        .low_pc = function.low_pc,
    };
    if (function.file_unit) {
        const struct path_table *paths =
            function.file_unit == unit
                ? files->own
                : lines_get_paths(files->others, function.file_unit, scratch);
        if (paths_have(paths, function.file))
            details->file = paths_get(paths, function.file, arena);
    }
    return details;
}

const struct scope *scopes_find(struct scope_tree *tree, struct unit *unit, uint64_t address,
                                const struct scope_files *files, struct scratch *scratch)
{
    uint32_t index = span_map_find(&tree->by_address, address);
    if (index == SPAN_NONE)
        return NULL;
    /* The outermost scope is its own caller here, which ends the loop. */
    for (struct scope *scope = &tree->scopes[index]; !scope->is_named;
         scope -= scope->caller_distance) {
        struct function_name name = names_read(unit, scope->die_offset, scratch);
        scope->has_details = files != NULL;
        if (files)
            scope->details = read_details(unit, scope->die_offset, name.text, files, scratch);
        else
            scope->name = name.text;
        scope->overrides_symbol = name.overrides_symbol;
        scope->is_named = true;
    }
    return &tree->scopes[index];
}
