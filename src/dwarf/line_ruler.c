#include "dwarf/line_ruler.h"

#include <dwarf.h>
#include <limits.h>
#include <stddef.h>
#include <string.h>

/* What the next byte is. In the last three states the machine must take over, from so many bytes
 * back. */
enum state {
    OPCODE,
    IGNORED_NUMBER,
    OPERATION_COUNT,
    EXTENDED_SIZE,
    EXTENDED_OPCODE,
    DISCRIMINATOR,
    STOP_ONE_BACK,
    STOP_TWO_BACK,
    STOP_THREE_BACK,
};

enum { LEB128_MORE = 0x80 };

static enum state state_after_standard(const struct line_opcodes *opcodes, uint8_t opcode)
{
    switch (opcode) {
    case 0:
        return EXTENDED_SIZE;
    case DW_LNS_advance_pc:
        return OPERATION_COUNT;
    case DW_LNS_advance_line:
    case DW_LNS_set_file:
    case DW_LNS_set_column:
        return IGNORED_NUMBER;
    case DW_LNS_copy:
    case DW_LNS_negate_stmt:
    case DW_LNS_set_basic_block:
    case DW_LNS_const_add_pc:
        return OPCODE;
    case DW_LNS_fixed_advance_pc:
        return STOP_ONE_BACK;
    default:
        return opcodes->operand_counts[opcode - 1] == 0 ? OPCODE : STOP_ONE_BACK;
    }
}

static enum state state_after(const struct line_opcodes *opcodes, enum state state, uint8_t byte)
{
    switch (state) {
    case OPCODE:
        return byte >= opcodes->first_special ? OPCODE : state_after_standard(opcodes, byte);
    case IGNORED_NUMBER:
        return byte & LEB128_MORE ? IGNORED_NUMBER : OPCODE;
    case OPERATION_COUNT:
        return byte & LEB128_MORE ? STOP_TWO_BACK : OPCODE;
    case EXTENDED_SIZE:
        return byte == 2 ? EXTENDED_OPCODE : STOP_TWO_BACK;
    case EXTENDED_OPCODE:
        return byte == DW_LNE_set_discriminator ? DISCRIMINATOR : STOP_THREE_BACK;
    default:
        return OPCODE;
    }
}

static uint8_t operations_of_opcode(const struct line_opcodes *opcodes, uint8_t opcode)
{
    if (opcode >= opcodes->first_special)
        return (uint8_t)line_special_operations(opcodes, opcode);
    return opcode == DW_LNS_const_add_pc ? (uint8_t)line_special_operations(opcodes, UINT8_MAX) : 0;
}

void line_ruler_prepare(struct line_ruler *ruler, const struct line_opcodes *opcodes)
{
    struct line_opcodes last = ruler->opcodes;
    ruler->opcodes = *opcodes;
    if (last.first_special == opcodes->first_special && last.line_range == opcodes->line_range &&
        memcmp(last.operand_counts, opcodes->operand_counts, last.first_special - 1U) == 0)
        return;
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        ruler->next_states[byte] = 0;
        for (enum state state = OPCODE; state < STOP_ONE_BACK; state++) {
            uint64_t next = state_after(opcodes, state, (uint8_t)byte);
            ruler->next_states[byte] |= next * CHAR_BIT << state * CHAR_BIT;
        }
        ruler->operations[byte][OPCODE] = operations_of_opcode(opcodes, (uint8_t)byte);
        ruler->operations[byte][OPERATION_COUNT] = byte & LEB128_MORE ? 0 : (uint8_t)byte;
    }
}

void line_ruler_run(const struct line_ruler *ruler, struct line_machine *machine)
{
    const uint8_t *at = machine->cursor.at;
    const uint8_t *end = machine->cursor.end;
    uint64_t operations = 0;
    /* The state is kept as the position of its byte, so that each step waits for only one shift. */
    uint8_t shift = OPCODE;
#pragma GCC unroll 8
    for (size_t left = (size_t)(end - at); left > 0; left--) {
        uint8_t byte = *at++;
        operations += ruler->operations[byte][shift / CHAR_BIT];
        shift = (uint8_t)(ruler->next_states[byte] >> shift);
        if (shift >= STOP_ONE_BACK * CHAR_BIT) {
            at -= 1 + shift / CHAR_BIT - STOP_ONE_BACK;
            break;
        }
    }
    machine->cursor.at = at;
    line_machine_advance(machine, &ruler->opcodes, operations);
}
