#include "dwarf/scopes.h"

#include "dwarf/names.h"
#include "dwarf/ranges.h"

/* Stands for the enclosing scope inside a nested function, which has a tree of its own. */
#define OTHER_FUNCTION UINT32_MAX

/* Adds a scope that `caller` encloses, and returns its index. The first scope has no caller. */
static uint32_t add_scope(const struct unit *unit, const struct die *die, uint64_t offset,
                          uint32_t caller, struct workspace *workspace)
{
    uint32_t index = (uint32_t)workspace->scopes.count;
    uint64_t column = die_number(die, FIELD_CALL_COLUMN);
    VEC_PUSH(&workspace->scopes) = (struct scope){
        .die_offset = offset,
        .caller_distance = index - caller,
        .call_file = (uint32_t)die_number(die, FIELD_CALL_FILE),
        .call_line = (uint32_t)die_number(die, FIELD_CALL_LINE),
        .call_column = column <= UINT16_MAX ? (uint16_t)column : 0,
        .has_call_file = die_has(die, FIELD_CALL_FILE),
    };
    ranges_read(unit, die, workspace);
    ranges_merge_touching(workspace);
    for (size_t i = 0; i < workspace->ranges.count; i++) {
        struct range range = workspace->ranges.items[i];
        span_builder_add(&workspace->spans, range.low, range.high, range.high - range.low, index);
    }
    return index;
}

void scopes_read(struct scope_tree *tree, struct unit *unit, uint64_t die_offset,
                 struct workspace *workspace)
{
    *tree = (struct scope_tree){0};
    if (!dwarf_charge(unit->file, DEBUG_INFO, die_offset, 0))
        return;

    struct die_reader reader = unit_reader(unit, die_offset, workspace);
    workspace->scopes.count = workspace->enclosing_scopes.count = 0;
    uint32_t enclosing = 0;
    uint64_t fetched = 0;
    uint64_t offset;
    do {
        die_prefetch(&reader, &fetched);
        offset = cursor_offset(&reader.cursor);
        const struct abbrev *abbrev = die_begin(&reader);
        if (!abbrev) {
            if (workspace->enclosing_scopes.count > 0)
                enclosing = workspace->enclosing_scopes.items[--workspace->enclosing_scopes.count];
            continue;
        }

        uint32_t inner = abbrev->kind == DIE_FUNCTION ? OTHER_FUNCTION : enclosing;
        if (offset == die_offset || (abbrev->kind == DIE_INLINED && enclosing != OTHER_FUNCTION)) {
            struct die die;
            die_read(&reader, abbrev, &die);
            inner = add_scope(unit, &die, offset, enclosing, workspace);
        } else {
            tree->encloses_functions |= abbrev->kind == DIE_FUNCTION && abbrev->has_code;
            die_skip(&reader, abbrev);
        }
        if (abbrev->has_children) {
            VEC_PUSH(&workspace->enclosing_scopes) = enclosing;
            enclosing = inner;
        }
    } while (workspace->enclosing_scopes.count > 0 && cursor_left(&reader.cursor) > 0);

    if (reader.cursor.failed)
        dwarf_damaged(unit->file, DEBUG_INFO, offset, "bad entry");
    dwarf_charge(unit->file, DEBUG_INFO, die_offset, offset - die_offset);
    tree->scopes = VEC_COPY(&workspace->scopes, &workspace->arena);
    tree->by_address = span_builder_finish(&workspace->spans, &workspace->arena);
}

const struct scope *scopes_find(struct scope_tree *tree, struct unit *unit, uint64_t address,
                                struct workspace *workspace)
{
    uint32_t index = span_map_find(&tree->by_address, address);
    if (index == SPAN_NONE)
        return NULL;
    /* The outermost scope is its own caller here, which ends the loop. */
    for (struct scope *scope = &tree->scopes[index]; !scope->is_named;
         scope -= scope->caller_distance) {
        struct function_name name = names_read(unit, scope->die_offset, workspace);
        scope->name = name.text;
        scope->name_is_final = name.is_final;
        scope->is_named = true;
    }
    return &tree->scopes[index];
}
