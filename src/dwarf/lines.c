#include "dwarf/lines.h"

enum { OPCODE_COUNT = 256 };

struct program {
    const struct unit *unit;
    struct workspace *workspace;
    sequence_filter *keep;
    void *keep_context;

    uint8_t instruction_size, operations_per_instruction;
    uint8_t opcode_base;
    const uint8_t *operand_counts;
    /* What each special opcode adds; a table spares two divisions a row. */
    struct {
        uint8_t operations;
        int16_t lines;
    } special[OPCODE_COUNT];
};

/* The state machine, for one sequence. */
struct machine {
    uint64_t address;
    uint32_t operation_index;
    uint32_t file, line, column, discriminator;

    struct sequence sequence;
    uint64_t last_address; /* of the previous row */
    bool in_order;
};

static void tabulate_special_opcodes(struct program *program, int line_base, int line_range)
{
    uint8_t operations = 0;
    int lines = 0;
    for (unsigned opcode = program->opcode_base; opcode < OPCODE_COUNT; opcode++) {
        program->special[opcode].operations = operations;
        program->special[opcode].lines = (int16_t)(line_base + lines);
        if (++lines == line_range) {
            lines = 0;
            operations++;
        }
    }
}

/* Reads the header, and leaves the cursor at the first opcode. */
static bool read_header(struct program *program, struct cursor *cursor, uint8_t offset_size,
                        struct path_table *paths)
{
    struct encoding encoding = {cursor_u16(cursor), program->unit->encoding.address_size,
                                offset_size};
    if (encoding.version >= 5)
        cursor_skip(cursor, 2); /* the sizes of addresses and segments */
    struct cursor header = cursor_take(cursor, cursor_uint(cursor, offset_size));

    program->instruction_size = cursor_u8(&header);
    program->operations_per_instruction = encoding.version >= 4 ? cursor_u8(&header) : 1;
    cursor_u8(&header); /* default_is_stmt: any row answers */
    int8_t line_base = (int8_t)cursor_u8(&header);
    uint8_t line_range = cursor_u8(&header);
    program->opcode_base = cursor_u8(&header);
    program->operand_counts = header.at;
    if (encoding.version < 2 || encoding.version > 5 || line_range == 0 ||
        program->opcode_base == 0 || !cursor_skip(&header, program->opcode_base - 1))
        return false;
    tabulate_special_opcodes(program, line_base, line_range);
    return paths_begin(paths, program->unit, &header, encoding, program->workspace);
}

ALWAYS_INLINE uint32_t fit(uint64_t value, unsigned bits, uint32_t otherwise)
{
    return value >> bits == 0 ? (uint32_t)value : otherwise;
}

ALWAYS_INLINE void advance(const struct program *program, struct machine *machine,
                           uint64_t operations)
{
    if (__builtin_expect(program->operations_per_instruction > 1, 0)) {
        operations += machine->operation_index;
        machine->operation_index = operations % program->operations_per_instruction;
        operations /= program->operations_per_instruction;
    }
    machine->address += operations * program->instruction_size;
}

ALWAYS_INLINE void emit_row(struct workspace *workspace, struct machine *machine)
{
    struct sequence *sequence = &machine->sequence;
    if (__builtin_expect(sequence->row_count == 0, 0)) {
        sequence->low = machine->address;
        sequence->opening_file = machine->file;
        sequence->opening_line = machine->line;
        sequence->row_count = 1;
    } else {
        /* A row at the same address overwrites its predecessor. */
        sequence->row_count += machine->address != machine->last_address;
        machine->in_order &= machine->address >= machine->last_address;
    }
    size_t end = (size_t)sequence->first_row + sequence->row_count;
    VEC_RESERVE(&workspace->rows, end);
    workspace->rows.items[end - 1] =
        (struct row){(uint32_t)machine->address, machine->line, machine->discriminator,
                     machine->file, machine->column};
    machine->last_address = machine->address;
    machine->discriminator = 0;
}

/* Some assemblers step backwards within a sequence, which DWARF forbids and GNU accepts. */
static void sort_rows(struct sequence *sequence, struct row *rows)
{
    size_t count = sequence->row_count;
    struct keyed *order = memory_resize(NULL, count, sizeof *order);
    struct row *unsorted =
        memcpy(memory_resize(NULL, count, sizeof *rows), rows, count * sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        int32_t distance = (int32_t)(rows[i].address - (uint32_t)sequence->low);
        order[i] = (struct keyed){sequence->low + (uint64_t)distance, i};
    }
    sort_keyed(order, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = unsorted[order[i].value];
    sequence->low = order[0].key;
    free(unsorted);
    free(order);
}

/* Stores the sequence if it is wanted. Returns false if it is too large to store. */
static bool end_sequence(const struct program *program, struct sequence sequence, uint64_t end,
                         bool in_order)
{
    struct workspace *workspace = program->workspace;
    sequence.high = end;
    if (sequence.row_count == 0 || sequence.low >= end ||
        !program->keep(program->keep_context, sequence.low, end))
        return true;
    if (!in_order)
        sort_rows(&sequence, &workspace->rows.items[sequence.first_row]);
    if (sequence.high - sequence.low > UINT32_MAX)
        return false;
    workspace->rows.count += sequence.row_count;
    VEC_PUSH(&workspace->sequences) = sequence;
    return true;
}

/* Returns true if the opcode ends the sequence. */
ALWAYS_INLINE bool run_extended_opcode(const struct program *program, struct machine *machine,
                                       struct cursor *cursor)
{
    struct cursor operands = cursor_take(cursor, cursor_uleb(cursor));
    switch (cursor_u8(&operands)) {
    case DW_LNE_end_sequence:
        return true;
    case DW_LNE_set_address:
        if (cursor_left(&operands) < 1 || cursor_left(&operands) > sizeof(uint64_t))
            cursor_fail(cursor);
        else
            machine->address = cursor_uint(&operands, (unsigned)cursor_left(&operands));
        machine->operation_index = 0;
        break;
    case DW_LNE_set_discriminator:
        machine->discriminator = (uint32_t)cursor_uleb(&operands);
        break;
    case DW_LNE_define_file:
        paths_define_file(operands, program->workspace);
        break;
    default:
        break;
    }
    return false;
}

/* Runs opcodes up to the end of one sequence. Returns false on damage. */
static bool run_sequence(const struct program *program, struct cursor *position)
{
    struct workspace *workspace = program->workspace;
    struct cursor cursor = *position;
    struct machine machine = {.file = 1,
                              .line = 1,
                              .sequence.first_row = (uint32_t)workspace->rows.count,
                              .in_order = true};
    bool ended = false;

    while (!ended && cursor_left(&cursor) > 0) {
        uint8_t opcode = cursor_u8(&cursor);
        if (opcode >= program->opcode_base) {
            advance(program, &machine, program->special[opcode].operations);
            machine.line += (uint32_t)program->special[opcode].lines;
            emit_row(workspace, &machine);
            continue;
        }
        switch (opcode) {
        case 0:
            ended = run_extended_opcode(program, &machine, &cursor);
            break;
        case DW_LNS_copy:
            emit_row(workspace, &machine);
            break;
        case DW_LNS_advance_pc:
            advance(program, &machine, cursor_uleb(&cursor));
            break;
        case DW_LNS_advance_line:
            machine.line += (uint32_t)cursor_sleb(&cursor);
            break;
        case DW_LNS_set_file:
            machine.file = fit(cursor_uleb(&cursor), ROW_FILE_BITS, (1U << ROW_FILE_BITS) - 1);
            break;
        case DW_LNS_set_column:
            machine.column = fit(cursor_uleb(&cursor), ROW_COLUMN_BITS, 0);
            break;
        case DW_LNS_negate_stmt:
            break;
        case DW_LNS_const_add_pc:
            advance(program, &machine, program->special[OPCODE_COUNT - 1].operations);
            break;
        case DW_LNS_fixed_advance_pc:
            machine.address += cursor_u16(&cursor);
            machine.operation_index = 0;
            break;
        default:
            for (unsigned left = program->operand_counts[opcode - 1]; left > 0; left--)
                cursor_uleb(&cursor);
        }
    }
    *position = cursor;
    if (!ended)
        return !cursor.failed && machine.sequence.row_count == 0;
    return end_sequence(program, machine.sequence, machine.address, machine.in_order);
}

void lines_read(struct line_table *table, const struct unit *unit, sequence_filter *keep,
                void *context, struct workspace *workspace)
{
    *table = (struct line_table){0};
    if (!unit->has_lines)
        return;
    uint8_t offset_size;
    struct cursor cursor = dwarf_record(unit->file, DEBUG_LINE, unit->line_offset, &offset_size);
    if (!dwarf_charge(unit->file, DEBUG_LINE, unit->line_offset, cursor_left(&cursor)))
        return;

    struct program program = {
        .unit = unit, .workspace = workspace, .keep = keep, .keep_context = context};
    if (cursor_left(&cursor) > UINT32_MAX ||
        !read_header(&program, &cursor, offset_size, &table->paths)) {
        dwarf_damaged(unit->file, DEBUG_LINE, unit->line_offset, "bad line table header");
        return;
    }

    workspace->rows.count = workspace->sequences.count = 0;
    while (cursor_left(&cursor) > 0) {
        uint64_t offset = cursor_offset(&cursor);
        if (!run_sequence(&program, &cursor))
            dwarf_damaged(unit->file, DEBUG_LINE, offset, "bad line sequence");
    }
    paths_finish(&table->paths, workspace);
    table->rows = VEC_COPY(&workspace->rows, &workspace->arena);
    table->sequences = VEC_COPY(&workspace->sequences, &workspace->arena);
    table->sequence_count = workspace->sequences.count;
}

const struct row *lines_find(const struct line_table *table, const struct sequence *sequence,
                             uint64_t address)
{
    const struct row *row = &table->rows[sequence->first_row];
    for (size_t count = sequence->row_count; count > 1; count -= count / 2)
        row = sequence_row_address(sequence, row + count / 2) <= address ? row + count / 2 : row;
    return row;
}
