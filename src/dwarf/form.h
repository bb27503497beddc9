/* Attribute forms: their sizes, and reading their raw values. */
#ifndef DWARF_FORM_H
#define DWARF_FORM_H

#include "base/compiler.h"
#include "base/cursor.h"

#include <dwarf.h>
#include <stdbool.h>
#include <stdint.h>

/* An index into .debug_addr, and an offset from that address. <dwarf.h> lacks it. */
enum { FORM_LLVM_ADDRX_OFFSET = 0x2001 };

/* What the sizes of forms depend on. */
struct encoding {
    uint16_t version;
    uint8_t address_size;
    uint8_t offset_size;
};

/* A value as it is stored. For DW_FORM_string, `number` is the text's offset in its section. For
 * FORM_LLVM_ADDRX_OFFSET, the index is its upper half and the offset its lower. */
struct value {
    uint64_t number;
    uint16_t form;
};

enum { FORM_SIZE_VARIES = -1 };

ALWAYS_INLINE int form_size(uint64_t form, struct encoding encoding)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return encoding.address_size;
    case DW_FORM_ref_addr:
        return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return encoding.offset_size;
    default:
        return FORM_SIZE_VARIES;
    }
}

/* Reads a value of any form; blocks are skipped. An unknown form fails the cursor. */
struct value form_read(struct cursor *cursor, uint64_t form, struct encoding encoding);

bool form_is_constant(uint16_t form);

#endif
