#include "dwarf/ranges.h"

#include "base/cursor.h"
#include "base/vec.h"
#include "dwarf/abbrev.h"
#include "dwarf/file.h"
#include "dwarf/form.h"

#include <dwarf.h>
#include <stdbool.h>

/* How many earlier ranges are tried for a merge. The bound keeps long lists linear. */
enum { MERGE_WINDOW = 64 };

struct list_reader {
    const struct unit *unit;
    struct scratch *scratch;
    struct cursor cursor;
    uint64_t base;
};

static void add_range(const struct unit *unit, struct scratch *scratch, uint64_t low, uint64_t high)
{
    uint64_t start = unit_convert_address(unit, low);
    uint64_t end = start + (high - low);
    if (low < high && start < end)
        VEC_PUSH(&scratch->ranges) = (struct range){start, end};
}

static void add_offsets(struct list_reader *list, uint64_t low, uint64_t high)
{
    if (!unit_is_high_tombstone(list->unit, list->base))
        add_range(list->unit, list->scratch, list->base + low, list->base + high);
}

static uint64_t read_address(struct list_reader *list)
{
    return cursor_uint(&list->cursor, list->unit->encoding.address_size);
}

static uint64_t read_indexed_address(struct list_reader *list)
{
    uint64_t address;
    if (!unit_indexed_address(list->unit, cursor_uleb(&list->cursor), &address))
        cursor_fail(&list->cursor);
    return address;
}

/* Reads one entry of .debug_ranges; returns false at the end of the list. */
static bool read_old_entry(struct list_reader *list)
{
    uint64_t low = read_address(list);
    uint64_t high = read_address(list);
    if (list->cursor.failed || (low == 0 && high == 0))
        return false;
    if (low == unit_max_address(list->unit))
        list->base = high;
    else
        add_offsets(list, low, high);
    return true;
}

/* Reads one entry of .debug_rnglists; returns false at the end of the list. */
static bool read_entry(struct list_reader *list)
{
    struct cursor *cursor = &list->cursor;
    uint64_t low = 0;
    uint64_t high = 0;
    uint8_t kind = cursor_u8(cursor);
    switch (kind) {
    case DW_RLE_end_of_list:
        return false;
    case DW_RLE_base_address:
        list->base = read_address(list);
        break;
    case DW_RLE_base_addressx:
        list->base = read_indexed_address(list);
        break;
    case DW_RLE_offset_pair:
        low = cursor_uleb(cursor);
        high = cursor_uleb(cursor);
        break;
    case DW_RLE_start_end:
        low = read_address(list);
        high = read_address(list);
        break;
    case DW_RLE_start_length:
        low = read_address(list);
        high = low + cursor_uleb(cursor);
        break;
    case DW_RLE_startx_endx:
        low = read_indexed_address(list);
        high = read_indexed_address(list);
        break;
    case DW_RLE_startx_length:
        low = read_indexed_address(list);
        high = low + cursor_uleb(cursor);
        break;
    default:
        cursor_fail(cursor);
    }
    if (cursor->failed)
        return false;
    if (kind == DW_RLE_offset_pair)
        add_offsets(list, low, high);
    else
        add_range(list->unit, list->scratch, low, high);
    return true;
}

static void read_list(const struct unit *unit, struct value where, struct scratch *scratch)
{
    bool is_old = unit->encoding.version < 5;
    enum dwarf_section_id id = is_old ? DEBUG_RANGES : DEBUG_RNGLISTS;
    /* GNU's split DWARF leaves range lists in the linked file, as gcc's DWARF 5 first did. */
    bool is_in_skeleton = unit->skeleton && (is_old || unit->file->sections[id]->size == 0);
    const struct unit *owner = is_in_skeleton ? unit->skeleton : unit;
    struct dwarf_file *file = owner->file;
    uint64_t offset = where.number;
    if (where.form == DW_FORM_rnglistx) {
        if (!dwarf_table_entry(file, id, owner->rnglists_base, where.number,
                               owner->encoding.offset_size, &offset))
            return;
        offset += owner->rnglists_base;
    } else if (is_in_skeleton) {
        offset += owner->gnu_ranges_base;
    }
    if (!dwarf_charge(file, id, offset, 0))
        return;

    struct list_reader list = {unit, scratch, dwarf_cursor(file, id, offset),
                               unit_linked(unit)->base_address};
    uint64_t start = cursor_offset(&list.cursor);
    while (is_old ? read_old_entry(&list) : read_entry(&list))
        continue;
    dwarf_charge(file, id, offset, cursor_offset(&list.cursor) - start);
    if (list.cursor.failed)
        dwarf_damaged(file, id, offset, "bad range list");
}

static void read_low_and_high(const struct unit *unit, const struct die *die,
                              struct scratch *scratch)
{
    uint64_t low;
    uint64_t high;
    if (!die_has(die, FIELD_LOW_PC) || !die_has(die, FIELD_HIGH_PC) ||
        !unit_address(unit, die->values[FIELD_LOW_PC], &low) ||
        !unit_address(unit, die->values[FIELD_HIGH_PC], &high))
        return;
    add_range(unit, scratch, low,
              form_is_constant(die->values[FIELD_HIGH_PC].form) ? low + high : high);
}

struct range_list ranges_read(const struct unit *unit, const struct die *die,
                              struct scratch *scratch)
{
    scratch->ranges.count = 0;
    if (die_has(die, FIELD_RANGES))
        read_list(unit, die->values[FIELD_RANGES], scratch);
    read_low_and_high(unit, die, scratch);
    return (struct range_list){scratch->ranges.items, scratch->ranges.count};
}

static bool extend_if_touching(struct range *range, struct range addition)
{
    if (addition.low == range->high)
        range->high = addition.high;
    else if (addition.high == range->low)
        range->low = addition.low;
    else
        return false;
    return true;
}

/* GNU tries the first range, then the others from the newest. */
static bool extend_any(struct range *ranges, size_t count, struct range addition)
{
    if (extend_if_touching(&ranges[0], addition))
        return true;
    for (size_t back = 1; back < count && back <= MERGE_WINDOW; back++)
        if (extend_if_touching(&ranges[count - back], addition))
            return true;
    return false;
}

void ranges_merge_touching(struct range_list *list)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (kept == 0 || !extend_any(list->items, kept, list->items[i]))
            list->items[kept++] = list->items[i];
    list->count = kept;
}
