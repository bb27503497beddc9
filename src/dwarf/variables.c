#include "dwarf/variables.h"

#include "base/cursor.h"
#include "base/vec.h"
#include "dwarf/abbrev.h"
#include "dwarf/die.h"
#include "dwarf/file.h"

#include <dwarf.h>
#include <stdbool.h>

static void add_location(const struct unit *unit, struct scratch *scratch, uint64_t address,
                         uint64_t piece_size, uint64_t die_offset)
{
    VEC_PUSH(&scratch->variables) =
        (struct variable_location){unit->file->variable_base + address, piece_size, die_offset};
}

/* Understands an address, plus any constants, whole or in pieces. Any other operation means that
 * the variable is on the stack, thread-local, or a value that is not in memory. */
static void evaluate(const struct unit *unit, struct cursor expression, uint64_t die_offset,
                     struct scratch *scratch)
{
    uint64_t address = 0;
    bool has_address = false;
    while (cursor_left(&expression) > 0) {
        switch (cursor_u8(&expression)) {
        case DW_OP_addr:
            address =
                unit_convert_address(unit, cursor_uint(&expression, unit->encoding.address_size));
            has_address = true;
            break;
        case DW_OP_addrx:
        case DW_OP_GNU_addr_index:
            has_address = unit_indexed_address(unit, cursor_uleb(&expression), &address);
            address = unit_convert_address(unit, address);
            break;
        case DW_OP_plus_uconst:
            address += cursor_uleb(&expression);
            break;
        case DW_OP_piece: {
            uint64_t size = cursor_uleb(&expression);
            if (has_address && size > 0)
                add_location(unit, scratch, address, size, die_offset);
            has_address = false;
            break;
        }
        default:
            return;
        }
    }
    if (has_address && !expression.failed)
        add_location(unit, scratch, address, 0, die_offset);
}

/* Returns an empty cursor for a location list, as such a variable has no fixed address. */
static struct cursor expression_at(struct cursor cursor, uint16_t form)
{
    switch (form) {
    case DW_FORM_exprloc:
    case DW_FORM_block:
        return cursor_block(&cursor);
    case DW_FORM_block1:
        return cursor_take(&cursor, cursor_u8(&cursor));
    case DW_FORM_block2:
        return cursor_take(&cursor, cursor_u16(&cursor));
    case DW_FORM_block4:
        return cursor_take(&cursor, cursor_u32(&cursor));
    default:
        return cursor_take(&cursor, 0);
    }
}

/* Takes a copy of the reader, which stays at the start of the attributes. */
static void read_variable(const struct unit *unit, struct die_reader reader,
                          const struct abbrev *abbrev, uint64_t die_offset, struct scratch *scratch)
{
    const struct abbrev_step *step = &reader.table.steps[abbrev->first_step];
    for (; step->field != FIELD_LOCATION; step++)
        die_run_step(&reader, step);
    cursor_skip(&reader.cursor, step->gap);
    evaluate(unit, expression_at(reader.cursor, step->form), die_offset, scratch);
}

/* What the first byte of a DIE says, if the DIE is small, has a fixed size and is no variable with
 * a location. For any other DIE, all three are 0. */
struct strides {
    uint8_t sizes[UINT8_MAX + 1];
    int8_t depth_changes[UINT8_MAX + 1];
    uint8_t siblings[UINT8_MAX + 1]; /* where a type's four-byte DW_AT_sibling lies, if anywhere */
};

/* A type only declares its static members, so we jump over it. A type inside a function can define
 * methods too, and those can have static variables. */
static bool is_skipped_outside_functions(const struct abbrev *abbrev)
{
    return abbrev->has_children && abbrev->kind == DIE_OTHER;
}

static void list_strides(const struct abbrev_table *table, struct strides *strides)
{
    *strides = (struct strides){.sizes = {1}, .depth_changes = {-1}};
    for (unsigned code = 1; code <= INT8_MAX; code++) {
        const struct abbrev *abbrev = abbrev_find(table, code);
        if (!abbrev || abbrev->size >= UINT8_MAX || abbrev->has_location)
            continue;
        strides->sizes[code] = (uint8_t)(1 + abbrev->size);
        strides->depth_changes[code] = (int8_t)abbrev->has_children;
        if (is_skipped_outside_functions(abbrev) && abbrev->sibling_at != ABBREV_VARIES)
            strides->siblings[code] = (uint8_t)(1 + abbrev->sibling_at);
    }
}

/* Skips the DIEs that have a stride, and returns the new depth. Inside a function the kinds of DIE
 * are unpredictable, so this does not branch on them. */
ALWAYS_INLINE size_t skip_in_function(struct cursor *cursor, const struct strides *strides,
                                      size_t depth)
{
    while (depth > 0 && cursor_left(cursor) > UINT8_MAX && strides->sizes[*cursor->at]) {
        cursor_prefetch(cursor, 1);
        depth += (size_t)strides->depth_changes[*cursor->at];
        cursor->at += strides->sizes[*cursor->at];
    }
    return depth;
}

/* The same outside functions, where it stops at a DIE whose children must be read. */
ALWAYS_INLINE void skip_types(struct die_reader *reader, const struct strides *strides)
{
    struct cursor *cursor = &reader->cursor;
    while (cursor_left(cursor) > UINT8_MAX) {
        cursor_prefetch(cursor, 4); /* This covers most jumps, for less than die_prefetch. */
        uint8_t code = *cursor->at;
        if (strides->sizes[code] && !strides->depth_changes[code])
            cursor->at += strides->sizes[code];
        else if (!strides->siblings[code] ||
                 !die_jump(reader, cursor_peek(*cursor, strides->siblings[code], sizeof(uint32_t))))
            return;
    }
}

struct variable_list variables_scan(struct unit *unit, struct scratch *scratch)
{
    scratch->variables.count = 0;
    if (!dwarf_charge(unit->file, DEBUG_INFO, unit->offset, unit->end - unit->offset))
        return (struct variable_list){0};

    struct die_reader reader = unit_reader(unit, unit->root_offset, scratch);
    size_t depth_in_function = 0;
    uint64_t offset = unit->root_offset;
    struct strides strides;
    list_strides(&reader.table, &strides);
    while (cursor_left(&reader.cursor) > 0) {
        depth_in_function = skip_in_function(&reader.cursor, &strides, depth_in_function);
        if (depth_in_function == 0)
            skip_types(&reader, &strides);
        offset = cursor_offset(&reader.cursor);
        if (cursor_left(&reader.cursor) == 0) /* A jump can lead to the end. */
            break;
        const struct abbrev *abbrev = die_begin(&reader);
        if (!abbrev) {
            depth_in_function -= depth_in_function > 0;
            continue;
        }
        if (abbrev->has_location)
            read_variable(unit, reader, abbrev, offset, scratch);
        if (depth_in_function == 0 && is_skipped_outside_functions(abbrev)) {
            die_skip_with_children(&reader, abbrev);
            continue;
        }
        die_skip(&reader, abbrev);
        depth_in_function +=
            abbrev->has_children && (depth_in_function > 0 || abbrev->kind == DIE_FUNCTION);
    }
    if (reader.cursor.failed)
        dwarf_damaged(unit->file, DEBUG_INFO, offset, "bad entry");
    return (struct variable_list){scratch->variables.items, scratch->variables.count};
}
