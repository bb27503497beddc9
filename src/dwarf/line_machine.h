/* DWARF's state machine for line programs. It is all inline: this is a hot loop. */
#ifndef DWARF_LINE_MACHINE_H
#define DWARF_LINE_MACHINE_H

#include "base/compiler.h"
#include "base/cursor.h"
#include "dwarf/address.h"
#include "dwarf/paths.h"
#include "dwarf/scratch.h"

#include <dwarf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a line table says about an address. */
struct row {
    uint32_t file, line, column, discriminator;
};

/* What a program's header says about its opcodes. */
struct line_opcodes {
    const uint8_t *operand_counts;
    uint8_t instruction_size, operations_per_instruction;
    uint8_t first_special;
    int8_t line_base;
    uint8_t line_range;
    uint32_t range_reciprocal; /* from line_range_reciprocal */
    enum address_rule address_rule;
};

/* DWARF 2 leaves these two opcodes to vendors, who may have given them operands. */
static inline bool line_opcodes_are_standard(const struct line_opcodes *opcodes)
{
    for (unsigned opcode = DW_LNS_set_prologue_end; opcode <= DW_LNS_set_epilogue_begin; opcode++)
        if (opcode < opcodes->first_special && opcodes->operand_counts[opcode - 1] != 0)
            return false;
    return true;
}

struct line_machine {
    struct cursor cursor;
    uint64_t address;
    uint32_t operation_index;
    uint32_t addresses_set; /* how often DW_LNE_set_address has run */
    struct row row;
};

enum line_event { LINE_ROW, LINE_SEQUENCE_END, LINE_PROGRAM_END };

enum { RECIPROCAL_BITS = 16 };

/* Multiplying by this reciprocal spares a division for each row, and is exact for any opcode. */
static inline uint32_t line_range_reciprocal(uint8_t line_range)
{
    return (1U << RECIPROCAL_BITS) / line_range + 1;
}

ALWAYS_INLINE uint32_t line_special_operations(const struct line_opcodes *opcodes, uint8_t opcode)
{
    return (uint32_t)(opcode - opcodes->first_special) * opcodes->range_reciprocal >>
           RECIPROCAL_BITS;
}

ALWAYS_INLINE int32_t line_special_lines(const struct line_opcodes *opcodes, uint8_t opcode)
{
    return opcodes->line_base + opcode - opcodes->first_special -
           (int32_t)line_special_operations(opcodes, opcode) * opcodes->line_range;
}

ALWAYS_INLINE void line_machine_advance(struct line_machine *machine,
                                        const struct line_opcodes *opcodes, uint64_t operations)
{
    if (__builtin_expect(opcodes->operations_per_instruction > 1, 0)) {
        operations += machine->operation_index;
        machine->operation_index = operations % opcodes->operations_per_instruction;
        operations /= opcodes->operations_per_instruction;
    }
    machine->address += operations * opcodes->instruction_size;
}

ALWAYS_INLINE void line_machine_set_address(struct line_machine *machine,
                                            const struct line_opcodes *opcodes,
                                            struct cursor operand)
{
    size_t size = cursor_left(&operand);
    if (size < 1 || size > sizeof(uint64_t))
        cursor_fail(&machine->cursor);
    else
        machine->address = address_convert(opcodes->address_rule,
                                           cursor_uint(&operand, (unsigned)size), (unsigned)size);
    machine->operation_index = 0;
    machine->addresses_set++;
}

/* Returns true if the opcode ends the sequence. */
ALWAYS_INLINE bool line_machine_run_extended(struct line_machine *machine,
                                             const struct line_opcodes *opcodes,
                                             struct scratch *files)
{
    struct cursor operands = cursor_block(&machine->cursor);
    switch (cursor_u8(&operands)) {
    case DW_LNE_end_sequence:
        return true;
    case DW_LNE_set_address:
        line_machine_set_address(machine, opcodes, operands);
        break;
    case DW_LNE_set_discriminator:
        machine->row.discriminator = (uint32_t)cursor_uleb(&operands);
        break;
    case DW_LNE_define_file:
        if (files)
            paths_define_file(operands, files);
        break;
    default:
        break;
    }
    return false;
}

/* A number that is too large names no file. */
ALWAYS_INLINE uint32_t line_read_file(struct cursor *cursor)
{
    uint64_t file = cursor_uleb(cursor);
    return file <= UINT32_MAX ? (uint32_t)file : UINT32_MAX;
}

ALWAYS_INLINE uint32_t line_read_column(struct cursor *cursor)
{
    uint64_t column = cursor_uleb(cursor);
    return column <= UINT32_MAX ? (uint32_t)column : 0;
}

/* Runs up to the next event. DW_LNE_define_file adds to the list of files in `files`, unless that
 * scratch is NULL. */
ALWAYS_INLINE enum line_event line_machine_run(struct line_machine *machine,
                                               const struct line_opcodes *opcodes,
                                               struct scratch *files)
{
    struct cursor *cursor = &machine->cursor;
    machine->row.discriminator = 0;
    while (cursor_left(cursor) > 0) {
        uint8_t opcode = cursor_u8(cursor);
        if (opcode >= opcodes->first_special) {
            line_machine_advance(machine, opcodes, line_special_operations(opcodes, opcode));
            machine->row.line += (uint32_t)line_special_lines(opcodes, opcode);
            return LINE_ROW;
        }
        switch (opcode) {
        case 0:
            if (line_machine_run_extended(machine, opcodes, files))
                return LINE_SEQUENCE_END;
            break;
        case DW_LNS_copy:
            return LINE_ROW;
        case DW_LNS_advance_pc:
            line_machine_advance(machine, opcodes, cursor_uleb(cursor));
            break;
        case DW_LNS_advance_line:
            machine->row.line += (uint32_t)cursor_sleb(cursor);
            break;
        case DW_LNS_set_file:
            machine->row.file = line_read_file(cursor);
            break;
        case DW_LNS_set_column:
            machine->row.column = line_read_column(cursor);
            break;
        case DW_LNS_negate_stmt:
        case DW_LNS_set_basic_block:
            break;
        case DW_LNS_const_add_pc:
            line_machine_advance(machine, opcodes, line_special_operations(opcodes, UINT8_MAX));
            break;
        case DW_LNS_fixed_advance_pc:
            machine->address += cursor_u16(cursor);
            machine->operation_index = 0;
            break;
        default:
            for (unsigned left = opcodes->operand_counts[opcode - 1]; left > 0; left--)
                cursor_uleb(cursor);
        }
    }
    return LINE_PROGRAM_END;
}

#endif
