#include "dwarf/aranges.h"

#include "base/blob.h"
#include "base/cursor.h"
#include "dwarf/address.h"

#include <stdbool.h>
#include <stddef.h>

/* Returns false on damage. */
static bool visit_set(const struct dwarf_file *file, struct cursor set, uint64_t set_offset,
                      unsigned offset_size, aranges_visitor *visit, void *context)
{
    uint16_t version = cursor_u16(&set);
    uint64_t unit_offset = cursor_uint(&set, offset_size);
    unsigned address_size = cursor_u8(&set);
    unsigned segment_size = cursor_u8(&set);
    if (set.failed)
        return false;
    /* Only version 2 exists, but some compilers write their unit's version. Skipping a set loses
     * nothing, as the unit's root DIE has the same ranges. */
    if (version < 2 || version > 5 || dwarf_is_padding(set))
        return true;
    if (address_size < 1 || address_size > 8)
        return false;

    unsigned tuple_size = segment_size + 2 * address_size;
    uint64_t header_size = cursor_offset(&set) - set_offset;
    cursor_skip(&set, (tuple_size - header_size % tuple_size) % tuple_size);
    /* Discarded code can look like the terminator, so the set's length decides where it ends. */
    while (cursor_left(&set) >= tuple_size) {
        cursor_skip(&set, segment_size);
        uint64_t low =
            address_convert(file->address_rule, cursor_uint(&set, address_size), address_size);
        uint64_t high = low + cursor_uint(&set, address_size);
        if (low < high)
            visit(context, unit_offset, low, high);
    }
    return true;
}

void aranges_visit(struct dwarf_file *file, aranges_visitor *visit, void *context)
{
    size_t size = blob_whole(file->sections[DEBUG_ARANGES]);
    for (uint64_t offset = 0; offset < size;) {
        uint8_t offset_size;
        struct cursor set = dwarf_record(file, DEBUG_ARANGES, offset, &offset_size);
        bool is_padding =
            dwarf_is_padding(set.failed ? dwarf_cursor(file, DEBUG_ARANGES, offset) : set);
        if (!is_padding && !visit_set(file, set, offset, offset_size, visit, context))
            dwarf_damaged(file, DEBUG_ARANGES, offset, "bad address range set");
        if (set.failed)
            return;
        offset = dwarf_record_end(&set);
    }
}
