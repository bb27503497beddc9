#include "dwarf/functions.h"

#include "base/cursor.h"
#include "base/vec.h"
#include "dwarf/abbrev.h"
#include "dwarf/die.h"
#include "dwarf/file.h"
#include "dwarf/ranges.h"

static void add_function(const struct unit *unit, const struct die *die, uint64_t offset,
                         struct scratch *scratch)
{
    struct range_list ranges = ranges_read(unit, die, scratch);
    for (size_t i = 0; i < ranges.count; i++) {
        struct range range = ranges.items[i];
        VEC_PUSH(&scratch->functions) = (struct function_range){range.low, range.high, offset};
    }
}

static void scan_inlined_calls(struct unit *unit, struct scratch *scratch)
{
    struct die_reader reader = unit_reader(unit, unit->root_offset, scratch);
    VEC(uint64_t) outer_functions = {0};
    uint64_t function = 0; /* the offset of the enclosing function, or 0 */
    while (cursor_left(&reader.cursor) > 0) {
        uint64_t offset = cursor_offset(&reader.cursor);
        const struct abbrev *abbrev = die_begin(&reader);
        if (!abbrev) {
            if (outer_functions.count > 0)
                function = outer_functions.items[--outer_functions.count];
            continue;
        }
        bool is_call = abbrev->kind == DIE_INLINED;
        uint64_t owner = abbrev->kind == DIE_FUNCTION || (is_call && !function) ? offset : function;
        if (is_call && abbrev->has_code) {
            struct die die;
            die_read(&reader, abbrev, &die);
            add_function(unit, &die, owner, scratch);
        } else {
            die_skip(&reader, abbrev);
        }
        if (abbrev->has_children) {
            VEC_PUSH(&outer_functions) = function;
            function = owner;
        }
    }
    VEC_FREE(&outer_functions);
}

struct function_list functions_scan(struct unit *unit, enum scan_depth depth,
                                    struct scratch *scratch)
{
    scratch->functions.count = 0;
    if (!dwarf_charge(unit->file, DEBUG_INFO, unit->offset, unit->end - unit->offset))
        return (struct function_list){0};
    if (depth == SCAN_INLINED) {
        scan_inlined_calls(unit, scratch);
        return (struct function_list){scratch->functions.items, scratch->functions.count, false};
    }

    struct die_reader reader = unit_reader(unit, unit->root_offset, scratch);
    bool jumped = false;
    uint64_t fetched = 0;
    uint64_t offset = unit->root_offset;
    while (cursor_left(&reader.cursor) > 0) {
        die_prefetch(&reader, &fetched);
        offset = cursor_offset(&reader.cursor);
        const struct abbrev *abbrev = die_begin(&reader);
        if (!abbrev)
            continue;
        bool may_jump = depth == SCAN_OUTER && abbrev->has_children &&
                        (abbrev->kind == DIE_OTHER || abbrev->kind == DIE_FUNCTION);
        if (abbrev->has_code && abbrev->kind == DIE_FUNCTION) {
            struct die die;
            die_read(&reader, abbrev, &die);
            add_function(unit, &die, offset, scratch);
            jumped |= may_jump && die_jump_over_children(&reader, &die);
        } else if (may_jump) {
            jumped |= die_skip_with_children(&reader, abbrev);
        } else {
            die_skip(&reader, abbrev);
        }
    }
    if (reader.cursor.failed)
        dwarf_damaged(unit->file, DEBUG_INFO, offset, "bad entry");
    return (struct function_list){scratch->functions.items, scratch->functions.count, jumped};
}
