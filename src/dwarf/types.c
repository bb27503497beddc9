#include "dwarf/types.h"

#include "base/cursor.h"
#include "dwarf/abbrev.h"
#include "dwarf/die.h"
#include "dwarf/file.h"
#include "dwarf/form.h"

#include <dwarf.h>

enum { TYPE_CHAIN_LIMIT = 100, DIMENSION_LIMIT = 32 };

static uint64_t default_lower_bound(uint16_t language)
{
    switch (language) {
    case DW_LANG_Ada83:
    case DW_LANG_Ada95:
    case DW_LANG_Cobol74:
    case DW_LANG_Cobol85:
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
    case DW_LANG_Modula2:
    case DW_LANG_Pascal83:
    case DW_LANG_PLI:
        return 1;
    default:
        return 0;
    }
}

static bool has_constant(const struct die *die, enum field field)
{
    return die_has(die, field) && form_is_constant(die->values[field].form);
}

static bool read_length(const struct unit *unit, const struct die *subrange, uint64_t *length)
{
    if (has_constant(subrange, FIELD_ELEMENT_COUNT)) {
        *length = die_number(subrange, FIELD_ELEMENT_COUNT);
        return true;
    }
    bool has_lower = die_has(subrange, FIELD_LOWER_BOUND);
    uint64_t lower =
        has_lower ? die_number(subrange, FIELD_LOWER_BOUND) : default_lower_bound(unit->language);
    *length = die_number(subrange, FIELD_UPPER_BOUND) - lower + 1;
    return has_constant(subrange, FIELD_UPPER_BOUND) &&
           (!has_lower || has_constant(subrange, FIELD_LOWER_BOUND));
}

/* Multiplies `count` by the length of each dimension of the array whose children come next. */
static bool count_elements(const struct unit *unit, struct die_reader *reader, uint64_t *count)
{
    for (unsigned i = 0; i < DIMENSION_LIMIT; i++) {
        const struct abbrev *abbrev = die_begin(reader);
        if (!abbrev)
            return i > 0 && !reader->cursor.failed;
        struct die child;
        die_read(reader, abbrev, &child);
        uint64_t length;
        if (abbrev->kind != DIE_SUBRANGE_TYPE || !read_length(unit, &child, &length) ||
            __builtin_mul_overflow(*count, length, count))
            return false;
    }
    return false;
}

bool types_size(struct unit *unit, uint64_t die_offset, struct scratch *scratch, uint64_t *size)
{
    uint64_t count = 1;
    for (unsigned links = 0; unit && links < TYPE_CHAIN_LIMIT; links++) {
        struct die_reader reader = unit_detailed_reader(unit, die_offset, scratch);
        const struct abbrev *abbrev = die_begin(&reader);
        if (!abbrev || !dwarf_charge(unit->file, DEBUG_INFO, die_offset, 0))
            return false;
        struct die type;
        die_read(&reader, abbrev, &type);
        if (has_constant(&type, FIELD_BYTE_SIZE))
            return !__builtin_mul_overflow(count, die_number(&type, FIELD_BYTE_SIZE), size);
        if (abbrev->kind == DIE_POINTER_TYPE)
            return !__builtin_mul_overflow(count, unit->encoding.address_size, size);

        bool is_counted = abbrev->kind != DIE_ARRAY_TYPE ||
                          (abbrev->has_children && count_elements(unit, &reader, &count));
        dwarf_charge(unit->file, DEBUG_INFO, die_offset,
                     cursor_offset(&reader.cursor) - die_offset);
        if (!is_counted || !die_has(&type, FIELD_TYPE))
            return false;
        unit = unit_follow(unit, type.values[FIELD_TYPE], &die_offset, scratch);
    }
    return false;
}
