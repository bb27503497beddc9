#include "dwarf/sequence_bounds.h"

#include "base/byte_vector.h"
#include "base/cursor.h"
#include "base/sort.h"
#include "base/threads.h"
#include "dwarf/line_machine.h"
#include "dwarf/lines.h"

#include <dwarf.h>
#include <stdatomic.h>
#include <sys/param.h>

/* An address is preceded by three bytes: a zero, the length, and DW_LNE_set_address. */
enum { PREFIX_SIZE = 3, PART_SIZE = 1 << 20 };

struct start_search {
    struct dwarf_file *file;
    struct cursor section;
    uint8_t address_size;
    address_visitor *visit;
    void *context;
};

/* memmem takes several times as long for so short a pattern. */
static void search_part(void *context, size_t part, size_t worker)
{
    (void)worker;
    const struct start_search *search = context;
    uint8_t size = search->address_size, length = 1 + size;
    size_t total = cursor_left(&search->section), end = MIN((part + 1) * PART_SIZE, total);
    for (size_t at = part * PART_SIZE; at < end; at += VECTOR_SIZE) {
        uint8_t padded[VECTOR_SIZE + PREFIX_SIZE];
        const uint8_t *bytes =
            vector_pad(search->section.at + at, total - at, padded, sizeof padded);
        for (uint64_t hits = vector_bits(
                 (byte_vector)((vector_load(bytes) == 0) & (vector_load(bytes + 1) == length) &
                               (vector_load(bytes + 2) == DW_LNE_set_address)));
             hits; hits &= hits - 1) {
            struct cursor operand = search->section;
            cursor_skip(&operand, at + (size_t)__builtin_ctzll(hits) + PREFIX_SIZE);
            uint64_t address = cursor_uint(&operand, size);
            if (!operand.failed)
                search->visit(search->context,
                              address_convert(search->file->address_rule, address, size));
        }
    }
}

void sequence_bounds_visit_starts(struct dwarf_file *file, uint8_t size, address_visitor *visit,
                                  void *context)
{
    struct start_search search = {file, dwarf_cursor(file, DEBUG_LINE, 0), size, visit, context};
    parallel_for(howmany(cursor_left(&search.section), PART_SIZE), true, search_part, &search);
}

enum { BLOCK_SIZE = 64, LOOK_AHEAD = 3, LEB128_MORE = 0x80 };

/* A bit for each byte of a block, for what it would do if it were an opcode. */
struct block {
    uint64_t takes_number; /* A discriminator counts as two such opcodes: 0 2, and 4 N. */
    uint64_t is_large;     /* a special opcode, or a digit that does not end its number */
    uint64_t is_rare;      /* It may set the address, end the sequence or advance far. */
};

static struct block classify(const uint8_t *bytes)
{
    struct block block = {0};
#pragma GCC unroll 4
    for (size_t i = 0; i < BLOCK_SIZE; i += VECTOR_SIZE) {
        byte_vector byte = vector_load(bytes + i), next = vector_load(bytes + i + 1);
        byte_vector is_discriminator =
            (byte_vector)((next == 2) & (vector_load(bytes + i + 2) == DW_LNE_set_discriminator)) &
            ~vector_load(bytes + i + 3);
        byte_vector is_rare = ((byte_vector)(byte == 0) & ~is_discriminator) |
                              ((byte_vector)(byte == DW_LNS_advance_pc) & next) |
                              (byte_vector)(byte == DW_LNS_fixed_advance_pc) |
                              (byte_vector)(byte == DW_LNS_set_isa);
        block.takes_number |=
            vector_bits((byte_vector)((byte <= DW_LNS_set_column) & (byte != DW_LNS_copy))) << i;
        block.is_large |= vector_bits(byte) << i;
        block.is_rare |= vector_bits(is_rare) << i;
    }
    return block;
}

/* Returns the bytes that an operand follows. A byte that takes a number turns that from false to
 * true, or as an operand back to false. A large byte leaves it as it was, and any other clears it.
 * So it is the parity of the bytes that take a number, since the last one that cleared it. */
static uint64_t find_operands(struct block block, bool starts_in_operand)
{
    uint64_t keeps = block.takes_number | block.is_large;
    uint64_t parity = block.takes_number ^ starts_in_operand;
#pragma GCC unroll 6
    for (unsigned shift = 1; shift < BLOCK_SIZE; shift *= 2)
        parity ^= parity << shift;
    /* The carry runs through each stretch that follows an odd parity. */
    uint64_t is_inverted = (keeps + ((parity & ~keeps) << 1)) ^ keeps;
    return (parity ^ is_inverted) & keeps;
}

/* Returns how many bytes come before the first rare opcode. */
static size_t count_common_bytes(struct cursor program)
{
    size_t size = cursor_left(&program);
    bool is_in_operand = false;
    for (size_t at = 0; at < size; at += BLOCK_SIZE) {
        uint8_t padded[BLOCK_SIZE + LOOK_AHEAD];
        const uint8_t *bytes = vector_pad(program.at + at, size - at, padded, sizeof padded);
        struct block block = classify(bytes);
        uint64_t precedes_operand = find_operands(block, is_in_operand);
        uint64_t stops = block.is_rare & ~(precedes_operand << 1 | is_in_operand);
        if (stops)
            return MIN(at + (size_t)__builtin_ctzll(stops), size);
        is_in_operand = precedes_operand >> (BLOCK_SIZE - 1);
    }
    return size;
}

/* Skips the common opcodes at the cursor, and returns the most that they add to the address. */
static uint64_t skip_common_opcodes(struct cursor *program, const struct line_opcodes *opcodes)
{
    size_t count = count_common_bytes(*program);
    cursor_skip(program, count);
    return (uint64_t)count * opcodes->instruction_size *
           MAX(line_special_operations(opcodes, UINT8_MAX), LEB128_MORE / 2);
}

struct extent {
    uint64_t low, high;
};

static struct extent with_reach(struct extent extent)
{
    return (struct extent){extent.low, extent.high + MIN(~extent.high, HIGHEST_ROW_REACH)};
}

/* Takes one sequence off the program, and runs only its rare opcodes. Returns an extent that holds
 * all that it covers. */
static struct extent estimate_sequence(struct cursor *program, const struct line_opcodes *opcodes)
{
    struct line_machine machine = {.cursor = *program};
    struct extent extent = {UINT64_MAX, 0};
    uint64_t skipped = 0; /* how far the true address may be above the machine's */
    bool steps_back = false;
    enum line_event event;
    do {
        uint64_t previous = machine.address;
        machine.addresses_set = 0;
        event = line_machine_run(&machine, opcodes, NULL);
        if (machine.addresses_set > 0)
            skipped = 0;
        if (event == LINE_ROW) {
            extent.low = MIN(extent.low, machine.address);
            skipped += skip_common_opcodes(&machine.cursor, opcodes);
        }
        steps_back |= machine.address < previous || machine.address + skipped < skipped;
        extent.high = MAX(extent.high, machine.address + skipped);
    } while (event == LINE_ROW);
    *program = machine.cursor;
    return steps_back ? (struct extent){0, UINT64_MAX} : with_reach(extent);
}

/* Takes one sequence off the program, and runs all of it. */
static struct extent measure_sequence(struct cursor *program, const struct line_opcodes *opcodes)
{
    struct line_machine machine = {.cursor = *program};
    struct extent extent = {UINT64_MAX, 0};
    bool is_in_order = true;
    enum line_event event;
    do {
        event = line_machine_run(&machine, opcodes, NULL);
        is_in_order &= machine.address >= extent.high;
        extent.high = MAX(extent.high, machine.address);
        if (event == LINE_ROW)
            extent.low = MIN(extent.low, machine.address);
    } while (event == LINE_ROW);
    *program = machine.cursor;
    return is_in_order && event == LINE_SEQUENCE_END ? extent : with_reach(extent);
}

static bool has_address(const struct cover_search *search, struct extent extent)
{
    size_t first = search_keyed(search->addresses->items, search->addresses->count, extent.low);
    return first < search->addresses->count && search->addresses->items[first].key < extent.high;
}

/* Only the few sequences that start not far below an address are run. */
static bool table_may_cover(const struct cover_search *search, uint64_t offset)
{
    struct cursor program;
    struct line_opcodes opcodes;
    if (!lines_find_program(search->file, offset, &opcodes, &program))
        return true;
    bool can_skip = line_opcodes_are_standard(&opcodes) &&
                    opcodes.first_special > DW_LNS_fixed_advance_pc &&
                    opcodes.first_special <= DW_LNS_set_isa + 1;
    while (cursor_left(&program) > 0) {
        struct cursor rest = program;
        if (can_skip && !has_address(search, estimate_sequence(&rest, &opcodes)))
            program = rest;
        else if (has_address(search, measure_sequence(&program, &opcodes)))
            return true;
    }
    return false;
}

/* Each worker takes the next table itself, since listing them all first would fault in the whole
 * section on one thread. */
void sequence_bounds_search(struct cover_search *search)
{
    size_t size = search->file->sections[DEBUG_LINE]->size;
    for (size_t offset; !search->may_cover && (offset = search->next_table) < size;) {
        struct cursor table = dwarf_record(search->file, DEBUG_LINE, offset, &(uint8_t){0});
        if (!table.failed &&
            !atomic_compare_exchange_strong(&search->next_table, &offset, dwarf_record_end(&table)))
            continue;
        /* Zeros are a linker's padding. */
        if (table.failed || (cursor_left(&table) > 0 && table_may_cover(search, offset)))
            search->may_cover = true;
    }
}
