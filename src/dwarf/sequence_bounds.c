#include "dwarf/sequence_bounds.h"

#include "base/cursor.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/vec.h"
#include "dwarf/line_machine.h"
#include "dwarf/lines.h"

#include <dwarf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* An address is preceded by three bytes: a zero, the length, and DW_LNE_set_address. */
enum { PREFIX_SIZE = 3 };

typedef uint8_t byte_vector __attribute__((vector_size(16)));

static byte_vector load_vector(const uint8_t *bytes)
{
    byte_vector vector;
    memcpy(&vector, bytes, sizeof vector);
    return vector;
}

/* True if the prefix starts at any of a vector's worth of bytes. */
static bool has_prefix(const uint8_t *bytes, const uint8_t *prefix)
{
    byte_vector hits =
        (byte_vector)((load_vector(bytes) == prefix[0]) & (load_vector(bytes + 1) == prefix[1]) &
                      (load_vector(bytes + 2) == prefix[2]));
    uint64_t halves[2];
    memcpy(halves, &hits, sizeof halves);
    return (halves[0] | halves[1]) != 0;
}

/* memmem takes several times as long for so short a pattern. */
void sequence_bounds_visit_starts(struct dwarf_file *file, uint8_t size, address_visitor *visit,
                                  void *context)
{
    const uint8_t prefix[PREFIX_SIZE] = {0, 1 + size, DW_LNE_set_address};
    size_t opcode_size = PREFIX_SIZE + size;
    struct cursor cursor = dwarf_cursor(file, DEBUG_LINE, 0);
    while (cursor_left(&cursor) >= opcode_size) {
        while (cursor_left(&cursor) >= sizeof(byte_vector) + opcode_size &&
               !has_prefix(cursor.at, prefix))
            cursor.at += sizeof(byte_vector);
        for (size_t i = 0; i < sizeof(byte_vector) && cursor_left(&cursor) >= opcode_size; i++) {
            struct cursor operand = cursor;
            if (memcmp(cursor.at++, prefix, PREFIX_SIZE) == 0 && cursor_skip(&operand, PREFIX_SIZE))
                visit(context,
                      address_convert(file->address_rule, cursor_uint(&operand, size), size));
        }
    }
}

enum { TABLE_STATE_COUNT = 8 }; /* as many as a word has bytes */

/* Fast-forwards a line machine's address alone. With no line, file or column to track, it needs
 * fewer states than line_skip.c and runs about twice as fast. Zero it before the first
 * prepare_table. */
struct address_table {
    struct line_opcodes opcodes;
    uint64_t next_states[UINT8_MAX + 1]; /* for each byte, a byte for each state */
    uint8_t operations[UINT8_MAX + 1][TABLE_STATE_COUNT];
};

/* How the next byte is interpreted. In the last three states, the full line machine must take over
 * at the start of the opcode, which is one, two or three bytes back. */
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

/* Fills in the table, unless it was last prepared for equivalent opcodes. */
static void prepare_table(struct address_table *address_table, const struct line_opcodes *opcodes)
{
    struct line_opcodes last = address_table->opcodes;
    address_table->opcodes = *opcodes;
    if (last.first_special == opcodes->first_special && last.line_range == opcodes->line_range &&
        memcmp(last.operand_counts, opcodes->operand_counts, last.first_special - 1U) == 0)
        return;
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        address_table->next_states[byte] = 0;
        for (enum state state = OPCODE; state < STOP_ONE_BACK; state++) {
            uint64_t next = state_after(opcodes, state, (uint8_t)byte);
            address_table->next_states[byte] |= next * CHAR_BIT << state * CHAR_BIT;
        }
        address_table->operations[byte][OPCODE] = operations_of_opcode(opcodes, (uint8_t)byte);
        address_table->operations[byte][OPERATION_COUNT] = byte & LEB128_MORE ? 0 : (uint8_t)byte;
    }
}

/* Moves the machine up to the next opcode that is rare, sets the address or ends the sequence.
 * After that, only the addresses of its rows are valid. */
static void skip_addresses(const struct address_table *address_table, struct line_machine *machine)
{
    const uint8_t *at = machine->cursor.at;
    const uint8_t *end = machine->cursor.end;
    uint64_t operations = 0;
    /* The state is kept as the bit position of its byte in next_states, so that each step waits for
     * only one shift. */
    uint8_t shift = OPCODE;
#pragma GCC unroll 8
    for (size_t left = (size_t)(end - at); left > 0; left--) {
        uint8_t byte = *at++;
        operations += address_table->operations[byte][shift / CHAR_BIT];
        shift = (uint8_t)(address_table->next_states[byte] >> shift);
        if (shift >= STOP_ONE_BACK * CHAR_BIT) {
            at -= 1 + shift / CHAR_BIT - STOP_ONE_BACK;
            break;
        }
    }
    machine->cursor.at = at;
    line_machine_advance(machine, &address_table->opcodes, operations);
}

struct worker_bounds {
    struct address_table address_table;
    keyed_vec extents; /* each from its key up to its value */
};

struct bounds_job {
    struct dwarf_file *file;
    VEC(uint64_t) tables;
    struct worker_bounds workers[PARALLEL_MAX_WORKERS];
};

static const struct keyed everything = {0, UINT64_MAX};

static void measure_program(struct worker_bounds *bounds, struct cursor program)
{
    while (cursor_left(&program) > 0) {
        struct line_machine machine = {.cursor = program};
        uint64_t low = UINT64_MAX;
        uint64_t high = 0;
        enum line_event event;
        do {
            event = line_machine_run(&machine, &bounds->address_table.opcodes, NULL);
            high = MAX(high, machine.address);
            if (event == LINE_ROW) {
                low = MIN(low, machine.address);
                skip_addresses(&bounds->address_table, &machine);
                low = MIN(low, machine.address);
                high = MAX(high, machine.address);
            }
        } while (event == LINE_ROW);
        /* If the sequence stepped back, its highest row has no known end. */
        VEC_PUSH(&bounds->extents) =
            (struct keyed){low, machine.address < high ? UINT64_MAX : high};
        program = machine.cursor;
    }
}

static void measure_table(void *context, size_t index, size_t worker)
{
    struct bounds_job *job = context;
    struct cursor program;
    struct line_opcodes opcodes;
    struct worker_bounds *bounds = &job->workers[worker];
    if (!lines_find_program(job->file, job->tables.items[index], &opcodes, &program)) {
        VEC_PUSH(&bounds->extents) = everything;
        return;
    }
    prepare_table(&bounds->address_table, &opcodes);
    measure_program(bounds, program);
}

static void list_tables(struct bounds_job *job)
{
    for (uint64_t offset = 0; offset < job->file->sections[DEBUG_LINE]->size;) {
        uint8_t offset_size;
        struct cursor table = dwarf_record(job->file, DEBUG_LINE, offset, &offset_size);
        if (table.failed) {
            VEC_PUSH(&job->workers[MAIN_WORKER].extents) = everything;
            return;
        }
        if (cursor_left(&table) > 0) /* Zeros are a linker's padding. */
            VEC_PUSH(&job->tables) = offset;
        offset = dwarf_record_end(&table);
    }
}

struct span_map sequence_bounds_map(struct dwarf_file *file, bool use_threads,
                                    struct scratch *scratch)
{
    struct bounds_job *job = memory_zeroed(1, sizeof *job);
    job->file = file;
    list_tables(job);
    parallel_for(job->tables.count, use_threads, measure_table, job);

    for (size_t worker = 0; worker < PARALLEL_MAX_WORKERS; worker++) {
        keyed_vec *extents = &job->workers[worker].extents;
        for (size_t i = 0; i < extents->count; i++)
            span_builder_add(&scratch->spans, extents->items[i].key, extents->items[i].value, 0, 0);
        VEC_FREE(extents);
    }
    VEC_FREE(&job->tables);
    free(job);
    return span_builder_finish(&scratch->spans, dwarf_arena(file, scratch));
}
