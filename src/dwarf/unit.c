#include "dwarf/unit.h"

#include "base/blob.h"
#include "base/cursor.h"
#include "base/hash.h"

#include <dwarf.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

static bool read_header(struct unit *unit)
{
    struct encoding *encoding = &unit->encoding;
    struct cursor cursor =
        dwarf_record(unit->file, DEBUG_INFO, unit->offset, &encoding->offset_size);
    encoding->version = cursor_u16(&cursor);
    if (encoding->version >= 5) {
        uint8_t type = cursor_u8(&cursor);
        encoding->address_size = cursor_u8(&cursor);
        unit->abbrev_offset = cursor_uint(&cursor, encoding->offset_size);
        if (type == DW_UT_skeleton || type == DW_UT_split_compile)
            unit->dwo_id = cursor_u64(&cursor);
        else if (type == DW_UT_type || type == DW_UT_split_type)
            cursor_skip(&cursor, sizeof(uint64_t) + encoding->offset_size);
    } else {
        unit->abbrev_offset = cursor_uint(&cursor, encoding->offset_size);
        encoding->address_size = cursor_u8(&cursor);
    }
    unit->root_offset = cursor_offset(&cursor);
    unit->end = dwarf_record_end(&cursor);
    return !cursor.failed && encoding->version >= 2 && encoding->version <= 5 &&
           encoding->address_size >= 1 && encoding->address_size <= 8;
}

static struct die_reader reader_with_table(const struct unit *unit, uint64_t offset,
                                           struct abbrev_table table)
{
    return (struct die_reader){dwarf_cursor_within(unit->file, DEBUG_INFO, offset, unit->end),
                               table, unit->encoding, unit->offset};
}

struct die_reader unit_reader(struct unit *unit, uint64_t offset, struct scratch *scratch)
{
    const struct abbrev_table *table = atomic_load_explicit(&unit->abbrevs, memory_order_acquire);
    if (!table) {
        table = abbrev_table_get(unit->file, unit->abbrev_offset, unit->encoding, scratch);
        atomic_store_explicit(&unit->abbrevs, table, memory_order_release);
    }
    return reader_with_table(unit, offset, *table);
}

struct die_reader unit_detailed_reader(struct unit *unit, uint64_t offset, struct scratch *scratch)
{
    return reader_with_table(
        unit, offset,
        *abbrev_table_get_detailed(unit->file, unit->abbrev_offset, unit->encoding, scratch));
}

const struct abbrev *unit_read_root(struct unit *unit, struct scratch *scratch, struct die *root)
{
    /* Without .debug_aranges, which clang omits, every unit's root is read. clang declares the
     * root's abbreviation first, so compiling that one alone is usually enough. */
    struct die_reader reader = reader_with_table(
        unit, unit->root_offset,
        abbrev_table_peek(unit->file, unit->abbrev_offset, unit->encoding, scratch));
    const struct abbrev *abbrev = die_begin(&reader);
    if (!abbrev) {
        reader = unit_reader(unit, unit->root_offset, scratch);
        abbrev = die_begin(&reader);
    }
    if (abbrev)
        die_read(&reader, abbrev, root);
    return reader.cursor.failed ? NULL : abbrev;
}

/* Split units have no DW_AT_*_base attributes: their tables start right after the section's
 * header. */
static void imply_split_bases(struct unit *unit)
{
    unsigned length_size = unit->encoding.offset_size == 8 ? 12 : 4;
    /* gcc's first DWARF 5 gave the string offsets no header. */
    uint8_t offset_size;
    struct cursor offsets = dwarf_record(unit->file, DEBUG_STR_OFFSETS, 0, &offset_size);
    bool starts_with_first_string = !offsets.failed && cursor_left(&offsets) == 0;
    unit->str_offsets_base = starts_with_first_string ? 0 : length_size + 4;
    unit->rnglists_base = length_size + 8;
}

static const char *read_comp_dir(const struct unit *unit, const struct die *root)
{
    const char *directory = unit_string_field(unit, root, FIELD_COMP_DIR);
    if (!directory || !*directory)
        return NULL;
    /* IRIX's compiler puts its host first: "host.:/directory". */
    const char *colon = memchr(directory, ':', strnlen(directory, PATH_MAX));
    bool has_host = colon && colon > directory && colon[-1] == '.' && colon[1] == '/';
    return has_host ? colon + 1 : directory;
}

static bool read_root(struct unit *unit, struct scratch *scratch)
{
    struct die root;
    const struct abbrev *abbrev = unit_read_root(unit, scratch, &root);
    if (!abbrev)
        return false;

    unit->has_code = abbrev->kind == DIE_CODE_UNIT || abbrev->has_code;
    unit->has_lines = die_has(&root, FIELD_STMT_LIST);
    unit->line_offset = die_number(&root, FIELD_STMT_LIST);
    unit->language = (uint16_t)die_number(&root, FIELD_LANGUAGE);
    unit->str_offsets_base = die_number(&root, FIELD_STR_OFFSETS_BASE);
    unit->addr_base = die_number(&root, FIELD_ADDR_BASE);
    unit->rnglists_base = die_number(&root, FIELD_RNGLISTS_BASE);
    unit->gnu_ranges_base = die_number(&root, FIELD_GNU_RANGES_BASE);
    if (die_has(&root, FIELD_DWO_ID))
        unit->dwo_id = die_number(&root, FIELD_DWO_ID);

    if (unit->file->is_split) {
        if (unit->encoding.version >= 5)
            imply_split_bases(unit);
        return true;
    }
    /* These may use indexed forms, so the bases must be set first. */
    unit->comp_dir = read_comp_dir(unit, &root);
    unit->dwo_name = unit_string_field(unit, &root, FIELD_DWO_NAME);
    if (die_has(&root, FIELD_LOW_PC))
        unit_address(unit, root.values[FIELD_LOW_PC], &unit->base_address);
    return true;
}

/* True for an unreadable unit that is not damage: one of a vendor's unit type, or one without
 * entries, with which an incremental link fills a gap. */
static bool is_ignorable(const struct unit *unit)
{
    uint8_t offset_size;
    struct cursor body = dwarf_record(unit->file, DEBUG_INFO, unit->offset, &offset_size);
    if (body.failed || cursor_left(&body) == 0)
        return false;
    uint16_t version = cursor_u16(&body);
    if (version == 5 && cursor_peek(body, 0, 1) >= DW_UT_lo_user)
        return true;
    struct cursor entries =
        dwarf_cursor_within(unit->file, DEBUG_INFO, unit->root_offset, unit->end);
    return version <= 5 && !body.failed && cursor_u8(&entries) == 0;
}

struct unit *unit_at(struct dwarf_file *file, uint64_t offset, struct scratch *scratch)
{
    pthread_mutex_lock(&file->tables_lock);
    struct unit *unit =
        table_intern(&file->units, offset, dwarf_arena(file, scratch), sizeof *unit);
    pthread_mutex_unlock(&file->tables_lock);

    if (once_begin(&unit->opened)) {
        unit->file = file;
        unit->valid = read_header(unit) && read_root(unit, scratch);
        if (!unit->valid && !is_ignorable(unit))
            dwarf_damaged(file, DEBUG_INFO, offset, "bad unit header or root entry");
        once_end(&unit->opened);
    }
    return unit->valid ? unit : NULL;
}

static const char *string_at(struct dwarf_file *file, enum dwarf_section_id id, uint64_t offset)
{
    enum { USUAL_STRING_LIMIT = 4096 };
    if (!blob_is_whole(file->sections[id])) {
        struct cursor near = dwarf_cursor_within(file, id, offset, offset + USUAL_STRING_LIMIT);
        const char *text = cursor_string(&near);
        if (text)
            return text;
    }
    struct cursor cursor = dwarf_cursor(file, id, offset);
    /* If the section ends in a terminator, every string in it does. */
    if (cursor_left(&cursor) > 0 && (cursor.end[-1] == '\0' || cursor_string(&cursor)))
        return (const char *)cursor.start + offset;
    dwarf_damaged(file, id, offset, "no string here");
    return NULL;
}

const char *unit_string(const struct unit *unit, struct value value, enum dwarf_section_id home)
{
    struct dwarf_file *file = unit->file;
    uint64_t offset;
    switch (value.form) {
    case DW_FORM_string:
        return (const char *)file->sections[home]->data + value.number;
    case DW_FORM_strp:
        return string_at(file, DEBUG_STR, value.number);
    case DW_FORM_line_strp:
        return string_at(file, DEBUG_LINE_STR, value.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return file->supplement ? string_at(file->supplement, DEBUG_STR, value.number) : NULL;
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        if (!dwarf_table_entry(file, DEBUG_STR_OFFSETS, unit->str_offsets_base, value.number,
                               unit->encoding.offset_size, &offset))
            return NULL;
        return string_at(file, DEBUG_STR, offset);
    default:
        return NULL;
    }
}

const char *unit_string_field(const struct unit *unit, const struct die *die, enum field field)
{
    return die_has(die, field) ? unit_string(unit, die->values[field], DEBUG_INFO) : NULL;
}

bool unit_indexed_address(const struct unit *unit, uint64_t index, uint64_t *address)
{
    const struct unit *linked = unit_linked(unit);
    return dwarf_table_entry(linked->file, DEBUG_ADDR, linked->addr_base, index,
                             linked->encoding.address_size, address);
}

bool unit_address(const struct unit *unit, struct value value, uint64_t *address)
{
    switch (value.form) {
    case DW_FORM_addrx:
    case DW_FORM_addrx1:
    case DW_FORM_addrx2:
    case DW_FORM_addrx3:
    case DW_FORM_addrx4:
    case DW_FORM_GNU_addr_index:
        return unit_indexed_address(unit, value.number, address);
    case FORM_LLVM_ADDRX_OFFSET:
        if (!unit_indexed_address(unit, value.number >> 32, address))
            return false;
        if (!unit_is_high_tombstone(unit, *address))
            *address += (uint32_t)value.number;
        return true;
    default:
        *address = value.number;
        return true;
    }
}

static bool holds_die_at(const struct unit *unit, uint64_t offset)
{
    return unit && offset >= unit->root_offset && offset < unit->end;
}

struct unit *unit_follow(struct unit *unit, struct value reference, uint64_t *offset,
                         struct scratch *scratch)
{
    struct dwarf_file *file = unit->file;
    struct unit *target = unit;
    *offset = reference.number;
    switch (reference.form) {
    case DW_FORM_ref_sig8: /* Type units declare no function that has code. */
        return NULL;
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
    case DW_FORM_GNU_ref_alt:
        file = file->supplement;
        if (!file)
            return NULL;
        target = NULL;
        break;
    case DW_FORM_ref_addr:
        if (*offset == 0) /* The linker discarded the target. */
            return NULL;
        if (!holds_die_at(unit, *offset))
            target = NULL;
        break;
    default:
        *offset += unit->offset;
    }

    uint64_t unit_offset;
    if (!target && dwarf_unit_offset_around(file, *offset, &unit_offset))
        target = unit_at(file, unit_offset, scratch);
    if (holds_die_at(target, *offset))
        return target;
    dwarf_damaged(file, DEBUG_INFO, *offset, "a reference leads to no entry");
    return NULL;
}
