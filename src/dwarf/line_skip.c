#include "dwarf/line_skip.h"

#include "base/cursor.h"
#include "base/memory.h"

#include <dwarf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The decoder's state: how the next byte is interpreted. */
enum state {
    OPCODE_AFTER_ROW,
    OPCODE,
    LINES_LOW,
    LINES_HIGH,
    OPERATIONS_LOW,
    OPERATIONS_HIGH,
    FILE_NUMBER,
    COLUMN_NUMBER,
    REST_OF_NUMBER,
    EXTENDED_SIZE,
    EXTENDED_OPCODE,
    DISCRIMINATOR,
    STATE_COUNT,
    UNUSUAL = STATE_COUNT, /* an opcode that only the full line machine can run */
};

enum { STATE_BITS = 4, STATE_MASK = (1 << STATE_BITS) - 1 };

/* What a byte does in one state. */
struct step {
    int32_t lines;
    uint32_t operations;
    enum state next;
};

/* Sums of bytes, operations and lines, in one word so that one addition updates them all. */
typedef uint64_t tally;
enum { TALLY_OPERATIONS_SHIFT = 8, TALLY_LINES_SHIFT = 32 };

struct line_skip_table {
    struct line_opcodes opcodes;
    /* For each byte, the next state of every state. They are packed in one word, so that the load
     * does not depend on the current state. */
    uint64_t next_states[UINT8_MAX + 1];
    tally tallies[STATE_COUNT][UINT8_MAX + 1];
};

static enum state state_after_standard(uint8_t opcode)
{
    switch (opcode) {
    case 0:
        return EXTENDED_SIZE;
    case DW_LNS_copy:
        return OPCODE_AFTER_ROW;
    case DW_LNS_advance_pc:
        return OPERATIONS_LOW;
    case DW_LNS_advance_line:
        return LINES_LOW;
    case DW_LNS_set_file:
        return FILE_NUMBER;
    case DW_LNS_set_column:
        return COLUMN_NUMBER;
    case DW_LNS_negate_stmt:
    case DW_LNS_set_basic_block:
    case DW_LNS_const_add_pc:
    case DW_LNS_set_prologue_end:
    case DW_LNS_set_epilogue_begin:
        return OPCODE;
    default:
        return UNUSUAL;
    }
}

static struct step step_for_opcode(const struct line_opcodes *opcodes, uint8_t opcode)
{
    if (opcode >= opcodes->first_special)
        return (struct step){line_special_lines(opcodes, opcode),
                             line_special_operations(opcodes, opcode), OPCODE_AFTER_ROW};
    if (opcode == DW_LNS_const_add_pc)
        return (struct step){0, line_special_operations(opcodes, UINT8_MAX), OPCODE};
    return (struct step){.next = state_after_standard(opcode)};
}

static struct step step_for(const struct line_opcodes *opcodes, enum state state, uint8_t byte)
{
    /* The byte as a digit of LEB128. */
    enum { BASE = 0x80 };
    bool is_last = byte < BASE;
    uint8_t digit = byte % BASE;
    int32_t signed_digit = digit < BASE / 2 ? digit : digit - BASE;

    switch (state) {
    case LINES_LOW:
        return (struct step){is_last ? signed_digit : digit, 0, is_last ? OPCODE : LINES_HIGH};
    case LINES_HIGH:
        return (struct step){signed_digit * BASE, 0, is_last ? OPCODE : UNUSUAL};
    case OPERATIONS_LOW:
        return (struct step){0, digit, is_last ? OPCODE : OPERATIONS_HIGH};
    case OPERATIONS_HIGH:
        return (struct step){0, digit * BASE, is_last ? OPCODE : UNUSUAL};
    case FILE_NUMBER:
    case COLUMN_NUMBER:
    case REST_OF_NUMBER:
        return (struct step){.next = is_last ? OPCODE : REST_OF_NUMBER};
    case EXTENDED_SIZE:
        return (struct step){.next = byte == 2 ? EXTENDED_OPCODE : UNUSUAL};
    case EXTENDED_OPCODE:
        return (struct step){.next = byte == DW_LNE_set_discriminator ? DISCRIMINATOR : UNUSUAL};
    case DISCRIMINATOR:
        return (struct step){.next = OPCODE};
    default:
        return step_for_opcode(opcodes, byte);
    }
}

static void tabulate(struct line_skip_table *skip_table)
{
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        skip_table->next_states[byte] = 0;
        for (enum state state = 0; state < STATE_COUNT; state++) {
            struct step step = step_for(&skip_table->opcodes, state, (uint8_t)byte);
            skip_table->next_states[byte] |= (uint64_t)step.next << STATE_BITS * state;
            skip_table->tallies[state][byte] = (tally)step.lines << TALLY_LINES_SHIFT |
                                               step.operations << TALLY_OPERATIONS_SHIFT | 1;
        }
    }
}

const struct line_skip_table *line_skip_table_get(const struct line_opcodes *opcodes,
                                                  struct scratch *scratch)
{
    if (!line_opcodes_are_standard(opcodes))
        return NULL;
    if (!scratch->line_skip_table)
        scratch->line_skip_table = memory_zeroed(1, sizeof *scratch->line_skip_table);
    struct line_skip_table *skip_table = scratch->line_skip_table;
    struct line_opcodes last = skip_table->opcodes;
    skip_table->opcodes = *opcodes;
    if (last.first_special != opcodes->first_special || last.line_base != opcodes->line_base ||
        last.line_range != opcodes->line_range)
        tabulate(skip_table);
    return skip_table;
}

static struct cursor cursor_after(struct cursor cursor, tally sums)
{
    cursor_skip(&cursor, (uint8_t)sums);
    return cursor;
}

void line_skip_rows(const struct line_skip_table *skip_table, struct line_machine *machine)
{
    if (cursor_left(&machine->cursor) < SKIP_SIZE)
        return;
    const uint8_t *bytes = machine->cursor.at;
    tally on_last_entry[STATE_COUNT + 1] = {0};
    tally sums = 0;
    uint64_t state = OPCODE_AFTER_ROW;
#pragma GCC unroll 4
    for (size_t i = 0; i < SKIP_SIZE; i++) {
        sums += skip_table->tallies[state][bytes[i]];
        state = skip_table->next_states[bytes[i]] >> STATE_BITS * state & STATE_MASK;
        on_last_entry[state] = sums;
        if (state == UNUSUAL)
            break;
    }

    /* The last file and column may have been set after the last row. That does no harm: the machine
     * resumes at that row, and runs the same opcodes again before it makes the next row. */
    struct cursor file = cursor_after(machine->cursor, on_last_entry[FILE_NUMBER]);
    struct cursor column = cursor_after(machine->cursor, on_last_entry[COLUMN_NUMBER]);
    if (on_last_entry[FILE_NUMBER])
        machine->row.file = line_read_file(&file);
    if (on_last_entry[COLUMN_NUMBER])
        machine->row.column = line_read_column(&column);

    tally at_row = on_last_entry[OPCODE_AFTER_ROW];
    machine->cursor = cursor_after(machine->cursor, at_row);
    machine->row.line += (uint32_t)(at_row >> TALLY_LINES_SHIFT);
    line_machine_advance(machine, &skip_table->opcodes, (uint32_t)at_row >> TALLY_OPERATIONS_SHIFT);
}
