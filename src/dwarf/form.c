#include "dwarf/form.h"

#include <sys/param.h>

static uint64_t read_number(struct cursor *cursor, uint64_t form, struct encoding encoding)
{
    uint64_t start = cursor_offset(cursor);
    switch (form) {
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return cursor_uleb(cursor);
    case DW_FORM_sdata:
        return (uint64_t)cursor_sleb(cursor);
    case FORM_LLVM_ADDRX_OFFSET: {
        uint64_t index = cursor_uleb(cursor);
        return MIN(index, UINT32_MAX) << 32 | cursor_u32(cursor);
    }
    case DW_FORM_string:
        cursor_string(cursor);
        return start;
    case DW_FORM_block:
    case DW_FORM_exprloc:
        cursor_skip(cursor, cursor_uleb(cursor));
        return 0;
    case DW_FORM_block1:
        cursor_skip(cursor, cursor_u8(cursor));
        return 0;
    case DW_FORM_block2:
        cursor_skip(cursor, cursor_u16(cursor));
        return 0;
    case DW_FORM_block4:
        cursor_skip(cursor, cursor_u32(cursor));
        return 0;
    default:
        break;
    }

    int size = form_size(form, encoding);
    if (size >= 1 && size <= 8)
        return cursor_uint(cursor, (unsigned)size);
    if (size == FORM_SIZE_VARIES)
        cursor_fail(cursor);
    else
        cursor_skip(cursor, (uint64_t)size);
    return 0;
}

struct value form_read(struct cursor *cursor, uint64_t form, struct encoding encoding)
{
    while (form == DW_FORM_indirect)
        form = cursor_uleb(cursor);
    return (struct value){read_number(cursor, form, encoding), (uint16_t)form};
}

bool form_is_constant(uint16_t form)
{
    switch (form) {
    case DW_FORM_data1:
    case DW_FORM_data2:
    case DW_FORM_data4:
    case DW_FORM_data8:
    case DW_FORM_udata:
    case DW_FORM_sdata:
    case DW_FORM_implicit_const:
        return true;
    default:
        return false;
    }
}
