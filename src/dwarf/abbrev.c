#include "dwarf/abbrev.h"

#include "base/arena.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/threads.h"
#include "base/vec.h"

#include <dwarf.h>
#include <pthread.h>

enum { ABBREV_ATTRIBUTE_LIMIT = 256 };

struct shared_table {
    uint64_t key;
    struct once compiled;
    struct abbrev_table table;
};

/* Which attributes a table reads: those that describe code; those and the return addresses of call
 * sites; or every `enum field` of every DIE. */
enum detail { DETAIL_CODE, DETAIL_CALL_SITES, DETAIL_ALL };

static enum die_kind kind_of_tag(uint64_t tag)
{
    switch (tag) {
    case DW_TAG_compile_unit:
    case DW_TAG_skeleton_unit:
        return DIE_CODE_UNIT;
    case DW_TAG_partial_unit:
    case DW_TAG_type_unit:
        return DIE_SHARED_UNIT;
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_common_block:
        return DIE_NAMESPACE;
    case DW_TAG_subprogram:
    case DW_TAG_entry_point:
        return DIE_FUNCTION;
    case DW_TAG_inlined_subroutine:
        return DIE_INLINED;
    default:
        return DIE_OTHER;
    }
}

static enum die_kind detailed_kind_of_tag(uint64_t tag)
{
    switch (tag) {
    case DW_TAG_array_type:
        return DIE_ARRAY_TYPE;
    case DW_TAG_subrange_type:
        return DIE_SUBRANGE_TYPE;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return DIE_POINTER_TYPE;
    default:
        return kind_of_tag(tag);
    }
}

static enum field field_of_attribute(uint64_t attribute, enum die_kind kind)
{
    static const uint8_t standard[] = {
        [DW_AT_sibling] = FIELD_SIBLING,
        [DW_AT_name] = FIELD_NAME,
        [DW_AT_linkage_name] = FIELD_LINKAGE_NAME,
        [DW_AT_low_pc] = FIELD_LOW_PC,
        [DW_AT_high_pc] = FIELD_HIGH_PC,
        [DW_AT_ranges] = FIELD_RANGES,
        [DW_AT_abstract_origin] = FIELD_ABSTRACT_ORIGIN,
        [DW_AT_specification] = FIELD_SPECIFICATION,
        [DW_AT_call_file] = FIELD_CALL_FILE,
        [DW_AT_call_line] = FIELD_CALL_LINE,
        [DW_AT_call_column] = FIELD_CALL_COLUMN,
        [DW_AT_decl_file] = FIELD_DECL_FILE,
        [DW_AT_decl_line] = FIELD_DECL_LINE,
        [DW_AT_stmt_list] = FIELD_STMT_LIST,
        [DW_AT_comp_dir] = FIELD_COMP_DIR,
        [DW_AT_language] = FIELD_LANGUAGE,
        [DW_AT_str_offsets_base] = FIELD_STR_OFFSETS_BASE,
        [DW_AT_addr_base] = FIELD_ADDR_BASE,
        [DW_AT_rnglists_base] = FIELD_RNGLISTS_BASE,
        [DW_AT_dwo_name] = FIELD_DWO_NAME,
    };

    if (kind == DIE_OTHER || kind == DIE_NAMESPACE)
        return attribute == DW_AT_sibling ? FIELD_SIBLING : FIELD_IGNORED;
    switch (attribute) {
    case DW_AT_MIPS_linkage_name:
        return FIELD_LINKAGE_NAME;
    case DW_AT_GNU_addr_base:
        return FIELD_ADDR_BASE;
    case DW_AT_GNU_ranges_base:
        return FIELD_GNU_RANGES_BASE;
    case DW_AT_GNU_dwo_name:
        return FIELD_DWO_NAME;
    case DW_AT_GNU_dwo_id:
        return FIELD_DWO_ID;
    default:
        return attribute < COUNT_OF(standard) ? standard[attribute] : FIELD_IGNORED;
    }
}

static enum field detailed_field_of_attribute(uint64_t attribute)
{
    switch (attribute) {
    case DW_AT_type:
        return FIELD_TYPE;
    case DW_AT_byte_size:
        return FIELD_BYTE_SIZE;
    case DW_AT_count:
        return FIELD_ELEMENT_COUNT;
    case DW_AT_lower_bound:
        return FIELD_LOWER_BOUND;
    case DW_AT_upper_bound:
        return FIELD_UPPER_BOUND;
    default:
        return field_of_attribute(attribute, DIE_FUNCTION);
    }
}

static bool is_return_address(uint64_t tag, uint64_t attribute)
{
    return (tag == DW_TAG_call_site && attribute == DW_AT_call_return_pc) ||
           (tag == DW_TAG_GNU_call_site && attribute == DW_AT_low_pc);
}

/* Compiles the declaration after a code. Neighbouring ignored attributes merge into one gap. */
ALWAYS_INLINE bool compile_abbrev(struct cursor *cursor, struct encoding encoding,
                                  enum detail detail, struct scratch *scratch)
{
    struct abbrev abbrev = {.first_step = (uint32_t)scratch->steps.count,
                            .sibling_at = ABBREV_VARIES};
    uint64_t tag = cursor_uleb(cursor);
    abbrev.kind = detail == DETAIL_ALL ? detailed_kind_of_tag(tag) : kind_of_tag(tag);
    abbrev.has_children = cursor_u8(cursor);

    for (unsigned count = 0;; count++) {
        uint64_t attribute = cursor_uleb(cursor);
        uint64_t form = cursor_uleb(cursor);
        if (attribute == 0 && form == 0)
            break;
        if (count == ABBREV_ATTRIBUTE_LIMIT || form > UINT16_MAX)
            return false;
        uint32_t implicit = form == DW_FORM_implicit_const ? (uint32_t)cursor_sleb(cursor) : 0;
        enum field field = detail == DETAIL_ALL ? detailed_field_of_attribute(attribute)
                                                : field_of_attribute(attribute, abbrev.kind);
        if (detail == DETAIL_CALL_SITES && is_return_address(tag, attribute))
            field = FIELD_LOW_PC;
        int size = form_size(form, encoding);

        if (field == FIELD_IGNORED && size != FORM_SIZE_VARIES) {
            abbrev.last_gap += size;
        } else {
            /* An expression varies in size and so has a step anyway. Giving that step a field does
             * not slow the scans that ignore variables. */
            if (attribute == DW_AT_location && (tag == DW_TAG_variable || tag == DW_TAG_constant)) {
                field = FIELD_LOCATION;
                abbrev.has_location = true;
            }
            VEC_PUSH(&scratch->steps) = (struct abbrev_step){implicit, abbrev.last_gap,
                                                             (uint16_t)form, field, (int8_t)size};
            abbrev.step_count++;
            abbrev.last_gap = 0;
            abbrev.has_code |= field == FIELD_LOW_PC || field == FIELD_RANGES;
            if (field == FIELD_SIBLING && form == DW_FORM_ref4)
                abbrev.sibling_at = abbrev.size;
        }
        bool varies = size == FORM_SIZE_VARIES || abbrev.size == ABBREV_VARIES;
        abbrev.size = varies ? ABBREV_VARIES : abbrev.size + size;
    }
    if (!cursor->failed)
        VEC_PUSH(&scratch->abbrevs) = abbrev;
    return !cursor->failed;
}

/* Compiles up to `limit` abbreviations into the scratch's buffers. */
ALWAYS_INLINE struct abbrev_table compile_table(struct dwarf_file *file, uint64_t offset,
                                                struct encoding encoding, enum detail detail,
                                                size_t limit, struct scratch *scratch)
{
    keyed_vec *codes = &scratch->abbrev_codes;
    scratch->abbrevs.count = scratch->steps.count = codes->count = 0;
    VEC_RESERVE(&scratch->steps, 1);

    struct cursor cursor = dwarf_cursor(file, DEBUG_ABBREV, offset);
    if (cursor.failed)
        dwarf_damaged(file, DEBUG_ABBREV, offset, "no abbreviation table here");
    bool dense = true;
    for (uint64_t code; codes->count < limit && (code = cursor_uleb(&cursor)) != 0;) {
        if (!compile_abbrev(&cursor, encoding, detail, scratch)) {
            dwarf_damaged(file, DEBUG_ABBREV, offset, "bad or overlong abbreviation");
            break;
        }
        size_t index = codes->count;
        dense &= code == index + 1;
        VEC_PUSH(codes) = (struct keyed){code, index};
    }
    if (limit > 1 && cursor_offset(&cursor) > offset)
        dwarf_charge(file, DEBUG_ABBREV, offset, cursor_offset(&cursor) - offset);
    if (!dense)
        sort_keyed(codes->items, codes->count);
    return (struct abbrev_table){scratch->abbrevs.items, scratch->steps.items, codes->count,
                                 dense ? NULL : codes->items};
}

struct abbrev_table abbrev_table_peek(struct dwarf_file *file, uint64_t offset,
                                      struct encoding encoding, struct scratch *scratch)
{
    return compile_table(file, offset, encoding, DETAIL_CODE, 1, scratch);
}

/* Compiled sizes depend on the encoding, so only units that agree on it share a table. */
static uint64_t sharing_key(uint64_t offset, struct encoding encoding, enum detail detail)
{
    return offset << 8 | detail << 6 | (unsigned)encoding.address_size << 2 |
           (encoding.offset_size == 8) << 1 | (encoding.version == 2);
}

ALWAYS_INLINE const struct abbrev_table *get_table(struct dwarf_file *file, uint64_t offset,
                                                   struct encoding encoding, enum detail detail,
                                                   struct scratch *scratch)
{
    struct arena *arena = dwarf_arena(file, scratch);
    pthread_mutex_lock(&file->tables_lock);
    struct shared_table *shared = table_intern(
        &file->abbrev_tables, sharing_key(offset, encoding, detail), arena, sizeof *shared);
    pthread_mutex_unlock(&file->tables_lock);

    struct abbrev_table *table = &shared->table;
    if (once_begin(&shared->compiled)) {
        if (dwarf_charge(file, DEBUG_ABBREV, offset, 0)) {
            *table = compile_table(file, offset, encoding, detail, SIZE_MAX, scratch);
            table->abbrevs = VEC_COPY(&scratch->abbrevs, arena);
            table->steps = VEC_COPY(&scratch->steps, arena);
            if (table->codes)
                table->codes = VEC_COPY(&scratch->abbrev_codes, arena);
        }
        once_end(&shared->compiled);
    }
    return table;
}

const struct abbrev_table *abbrev_table_get(struct dwarf_file *file, uint64_t offset,
                                            struct encoding encoding, struct scratch *scratch)
{
    return file->reads_call_sites ? get_table(file, offset, encoding, DETAIL_CALL_SITES, scratch)
                                  : get_table(file, offset, encoding, DETAIL_CODE, scratch);
}

const struct abbrev_table *abbrev_table_get_detailed(struct dwarf_file *file, uint64_t offset,
                                                     struct encoding encoding,
                                                     struct scratch *scratch)
{
    return get_table(file, offset, encoding, DETAIL_ALL, scratch);
}
