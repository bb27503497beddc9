#include "dwarf/split.h"

#include "base/arena.h"
#include "base/blob.h"
#include "base/cursor.h"
#include "base/log.h"

#include <dwarf.h>
#include <stddef.h>

enum { GNU_INDEX_VERSION = 2, STANDARD_INDEX_VERSION = 5, INDEX_COLUMN_LIMIT = 16 };

/* .debug_cu_index: a hash table from IDs to rows, and each row's part of each section. */
struct package_index {
    uint32_t version, column_count, row_count, slot_count;
    struct cursor ids, rows, columns, offsets, sizes;
};

struct unit *split_find_unit(struct dwarf_file *dwo, const struct unit *skeleton,
                             struct scratch *scratch)
{
    size_t count;
    const uint64_t *offsets = dwarf_unit_offsets(dwo, &count);
    /* Type units come first, so search from the end. */
    while (count > 0) {
        struct unit *unit = unit_at(dwo, offsets[--count], scratch);
        if (unit && unit->has_code && unit->dwo_id == skeleton->dwo_id) {
            unit->skeleton = skeleton;
            return unit;
        }
    }
    return NULL;
}

static bool read_index(const struct dwarf_file *package, struct package_index *index)
{
    struct cursor cursor = dwarf_cursor(package, DEBUG_CU_INDEX, 0);
    /* GNU's version takes four bytes; DWARF 5's takes two, then padding. */
    index->version = cursor_u32(&cursor);
    if (package->big_endian && index->version != GNU_INDEX_VERSION)
        index->version >>= 16;
    index->column_count = cursor_u32(&cursor);
    index->row_count = cursor_u32(&cursor);
    index->slot_count = cursor_u32(&cursor);
    if ((index->version != GNU_INDEX_VERSION && index->version != STANDARD_INDEX_VERSION) ||
        index->column_count > INDEX_COLUMN_LIMIT ||
        (index->slot_count & (index->slot_count - 1)) != 0)
        return false;

    uint64_t row_size = index->column_count * sizeof(uint32_t);
    index->ids = cursor_take(&cursor, (uint64_t)index->slot_count * sizeof(uint64_t));
    index->rows = cursor_take(&cursor, (uint64_t)index->slot_count * sizeof(uint32_t));
    index->columns = cursor_take(&cursor, row_size);
    index->offsets = cursor_take(&cursor, index->row_count * row_size);
    index->sizes = cursor_take(&cursor, index->row_count * row_size);
    return !cursor.failed;
}

static uint64_t element(struct cursor array, uint64_t position, unsigned size)
{
    return cursor_peek(array, position * size, size);
}

/* Returns the ID's row, counted from 1, or 0. */
static uint64_t find_row(struct dwarf_file *package, const struct package_index *index, uint64_t id)
{
    if (!dwarf_charge(package, DEBUG_CU_INDEX, 0, 0))
        return 0;
    uint64_t stride = id >> 32 | 1;
    uint64_t found = 0;
    uint64_t probes = 0;
    while (probes < index->slot_count) {
        uint64_t slot = (id + probes++ * stride) & (index->slot_count - 1);
        uint64_t row = element(index->rows, slot, sizeof(uint32_t));
        if (row == 0 || element(index->ids, slot, sizeof(uint64_t)) == id) {
            found = row;
            break;
        }
    }
    /* In a table with no empty slot, each ID that is absent costs a walk over all of it. */
    dwarf_charge(package, DEBUG_CU_INDEX, 0, probes * sizeof(uint64_t));
    return found;
}

/* Returns DEBUG_SECTION_COUNT for a column that we do not read. */
static enum dwarf_section_id section_of_column(uint64_t column, uint32_t version)
{
    switch (column) {
    case DW_SECT_INFO:
        return DEBUG_INFO;
    case DW_SECT_ABBREV:
        return DEBUG_ABBREV;
    case DW_SECT_STR_OFFSETS:
        return DEBUG_STR_OFFSETS;
    case DW_SECT_RNGLISTS: /* GNU's version has macros here. */
        return version == STANDARD_INDEX_VERSION ? DEBUG_RNGLISTS : DEBUG_SECTION_COUNT;
    default:
        return DEBUG_SECTION_COUNT;
    }
}

static void init_view(struct dwarf_file *view, const struct dwarf_file *package,
                      struct damage *damage, struct blob *const parts[DEBUG_SECTION_COUNT])
{
    dwarf_file_init(view, package->arenas, damage, package->big_endian, true);
    for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++)
        if (parts[id])
            view->sections[id] = parts[id];
}

static bool starts_with_unit(const struct dwarf_file *package,
                             struct blob *const parts[DEBUG_SECTION_COUNT], uint64_t dwo_id,
                             struct scratch *scratch)
{
    struct damage unreported = {.found = true}; /* Suppresses reports about a wrong offset. */
    struct dwarf_file view;
    init_view(&view, package, &unreported, parts);
    const struct unit *unit = unit_at(&view, 0, scratch);
    bool matches = unit && unit->dwo_id == dwo_id;
    dwarf_file_destroy(&view);
    return matches;
}

/* The index has only the low 32 bits of an offset. Where .debug_info.dwo is larger than that, this
 * moves the unit's part on by 4 GiB at a time until the unit is there. */
static void unwrap_info_offset(const struct dwarf_file *package,
                               struct blob *const parts[DEBUG_SECTION_COUNT], uint64_t dwo_id,
                               struct scratch *scratch)
{
    const uint64_t period = UINT64_C(1) << 32;
    struct blob *info = parts[DEBUG_INFO];
    struct cursor rest = dwarf_cursor(package, DEBUG_INFO,
                                      (uint64_t)(info->data - package->sections[DEBUG_INFO]->data));
    while (cursor_skip(&rest, period) && cursor_left(&rest) >= info->size &&
           !starts_with_unit(package, parts, dwo_id, scratch))
        blob_init(info, rest.at, info->size);
}

bool split_view_package(struct dwarf_file *package, uint64_t dwo_id, struct dwarf_file *dwo,
                        struct scratch *scratch)
{
    struct package_index index;
    if (!read_index(package, &index))
        return dwarf_damaged(package, DEBUG_CU_INDEX, 0, "bad package index");
    uint64_t row = find_row(package, &index, dwo_id);
    if (row == 0)
        return false;

    struct blob *parts[DEBUG_SECTION_COUNT] = {[DEBUG_STR] = package->sections[DEBUG_STR]};
    for (uint64_t column = 0; column < index.column_count; column++) {
        enum dwarf_section_id id =
            section_of_column(element(index.columns, column, sizeof(uint32_t)), index.version);
        if (id == DEBUG_SECTION_COUNT)
            continue;
        uint64_t cell = (row - 1) * index.column_count + column;
        struct cursor section =
            dwarf_cursor(package, id, element(index.offsets, cell, sizeof(uint32_t)));
        struct cursor part = cursor_take(&section, element(index.sizes, cell, sizeof(uint32_t)));
        if (row > index.row_count || part.failed)
            return dwarf_damaged(package, DEBUG_CU_INDEX, cursor_offset(&index.offsets),
                                 "a unit lies outside the package");
        parts[id] = ARENA_NEW(dwarf_arena(package, scratch), struct blob);
        blob_init(parts[id], part.at, cursor_left(&part));
    }

    if (parts[DEBUG_INFO] && parts[DEBUG_INFO]->size > 0)
        unwrap_info_offset(package, parts, dwo_id, scratch);
    init_view(dwo, package, package->damage, parts);
    return true;
}
