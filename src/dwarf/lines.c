#include "dwarf/lines.h"

#include "base/compiler.h"
#include "base/threads.h"
#include "base/vec.h"
#include "dwarf/form.h"
#include "dwarf/line_skip.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* A row gets a mark if it lies more than this many bytes of program after the last mark. */
    MARK_SPACING = SKIP_SIZE,
    LARGE_PROGRAM_SIZE = 1024, /* A smaller program may not repay building the skip table. */
};

struct line_parser {
    struct line_table *table;
    struct scratch *scratch;
    const struct line_skip_table *skip_table; /* or NULL */
    sequence_filter *keep;
    row_limit *limit;
    void *context;
};

/* What one run over a sequence found. Its marks are the last in the scratch. */
struct run {
    struct cursor rest;
    uint64_t low, high;
    struct row opening;
    bool ended, in_order;
    bool jumps; /* It sets the address again after its first row. */
};

static struct line_machine start_machine(struct cursor sequence)
{
    return (struct line_machine){.cursor = sequence, .row = {.file = 1, .line = 1}};
}

static bool opens_with_address(struct cursor program, const struct line_opcodes *opcodes)
{
    struct line_machine machine = start_machine(program);
    return line_machine_run(&machine, opcodes, NULL) == LINE_ROW && machine.addresses_set > 0;
}

/* Chooses where the program starts. The header's declared length leaves room for a vendor's fields,
 * but some producers get it wrong. GNU ignores that length, and starts after the files. */
static struct cursor find_program(struct cursor declared, struct cursor after_files,
                                  const struct line_opcodes *opcodes)
{
    if (declared.failed || declared.at <= after_files.at)
        return after_files;
    return !opens_with_address(declared, opcodes) && opens_with_address(after_files, opcodes)
               ? after_files
               : declared;
}

/* Leaves `cursor` where the header says the program is, and `header` at the list of directories. */
static bool read_opcodes(struct line_opcodes *opcodes, const struct dwarf_file *file,
                         struct encoding *encoding, struct cursor *cursor, struct cursor *header)
{
    encoding->version = cursor_u16(cursor);
    if (encoding->version >= 5)
        cursor_skip(cursor, 2); /* the sizes of addresses and segments */
    uint64_t header_size = cursor_uint(cursor, encoding->offset_size);
    *header = *cursor;
    cursor_skip(cursor, header_size);

    opcodes->instruction_size = cursor_u8(header);
    opcodes->operations_per_instruction = encoding->version >= 4 ? cursor_u8(header) : 1;
    cursor_u8(header); /* default_is_stmt: look-ups ignore is_stmt */
    opcodes->line_base = (int8_t)cursor_u8(header);
    opcodes->line_range = cursor_u8(header);
    opcodes->first_special = cursor_u8(header);
    opcodes->operand_counts = header->at;
    if (encoding->version < 2 || encoding->version > 5 || opcodes->line_range == 0 ||
        opcodes->first_special == 0 || !cursor_skip(header, opcodes->first_special - 1))
        return false;
    opcodes->range_reciprocal = line_range_reciprocal(opcodes->line_range);
    opcodes->address_rule = file->address_rule;
    return true;
}

/* Reads all but the sequences. */
static bool read_header(struct line_table *table, const struct unit *unit, struct cursor cursor,
                        uint8_t offset_size, struct scratch *scratch)
{
    struct encoding encoding = {0, unit->encoding.address_size, offset_size};
    struct cursor header;
    if (!read_opcodes(&table->opcodes, unit->file, &encoding, &cursor, &header) ||
        !paths_begin(&table->paths, unit, &header, encoding, scratch))
        return false;
    table->program = find_program(cursor, header, &table->opcodes);
    return true;
}

bool lines_find_program(const struct dwarf_file *file, uint64_t offset,
                        struct line_opcodes *opcodes, struct cursor *program)
{
    struct encoding encoding = {0};
    struct cursor header;
    *program = dwarf_record(file, DEBUG_LINE, offset, &encoding.offset_size);
    if (!read_opcodes(opcodes, file, &encoding, program, &header) || program->failed)
        return false;
    /* dsymutil gives a unit without code just the end of a sequence. */
    struct cursor rest = *program;
    CURSOR_MATCH(&rest, "\0\1\1");
    return cursor_left(&rest) == 0 || opens_with_address(*program, opcodes);
}

/* Runs one sequence, and adds a mark about every MARK_SPACING bytes. */
static struct run mark_some_rows(const struct line_parser *parser, struct cursor start)
{
    struct scratch *scratch = parser->scratch;
    const struct line_opcodes opcodes = parser->table->opcodes;
    struct line_machine machine = start_machine(start);
    enum line_event event = line_machine_run(&machine, &opcodes, scratch);
    struct run run = {.low = machine.address, .opening = machine.row, .in_order = true};

    machine.addresses_set = 0;
    uint64_t previous = machine.address;
    for (size_t covered = 0; event == LINE_ROW;
         event = line_machine_run(&machine, &opcodes, scratch)) {
        run.in_order &= machine.address >= previous;
        size_t offset = (size_t)(machine.cursor.at - parser->table->program.at);
        if (offset > covered) {
            uint64_t address = machine.address;
            VEC_PUSH(&scratch->line_marks) =
                (struct line_mark){(uint32_t)address, (uint32_t)offset, machine.row};
            covered = offset + MARK_SPACING;
            if (parser->skip_table)
                line_skip_rows(parser->skip_table, &machine);
            run.in_order &= machine.address >= address; /* unless it wrapped round */
        }
        previous = machine.address;
    }
    run.rest = machine.cursor;
    run.high = machine.address;
    run.ended = event == LINE_SEQUENCE_END;
    run.jumps = machine.addresses_set > 0;
    return run;
}

/* Stores a sequence with the marks [first, end), if it is wanted. Returns false on damage. */
static bool store_sequence(const struct line_parser *parser, uint64_t low, uint64_t high,
                           struct row opening, size_t first, size_t end)
{
    if (low >= high || !parser->keep(parser->context, low, high) || first == end)
        return true;
    if (high - low > UINT32_MAX)
        return false;
    VEC_PUSH(&parser->scratch->sequences) = (struct sequence){.low = low,
                                                              .high = high,
                                                              .first_mark = (uint32_t)first,
                                                              .mark_count = (uint32_t)(end - first),
                                                              .opening_file = opening.file,
                                                              .opening_line = opening.line};
    return true;
}

static bool is_code(const struct line_parser *parser, uint64_t address)
{
    return address < UINT64_MAX && parser->limit(parser->context, address, address + 1) > address;
}

/* Linkers give discarded code the address 0, 1, -1 or -2, in 32 or 64 bits. */
static bool is_tombstone(uint64_t address)
{
    return (uint32_t)address <= 1 || (uint32_t)address >= UINT32_MAX - 1;
}

/* Runs a sequence a second time, and adds a mark for every row. Returns the rows' addresses as
 * keys, with their indexes as values. Rows whose DW_LNE_set_address names no live code are left
 * out. */
static keyed_vec mark_all_rows(const struct line_parser *parser, struct cursor start)
{
    struct scratch *scratch = parser->scratch;
    keyed_vec rows = {0};
    struct line_machine machine = start_machine(start);
    machine.addresses_set = 1;
    bool is_live = false;
    while (line_machine_run(&machine, &parser->table->opcodes, NULL) == LINE_ROW) {
        if (machine.addresses_set > 0) {
            is_live = is_code(parser, machine.address);
            /* gold leaves offsets in the discarded section, and later ones may reach live code. */
            if (!is_live && rows.count == 0 && !is_tombstone(machine.address))
                break;
        }
        machine.addresses_set = 0;
        if (!is_live)
            continue;
        if (rows.count > 0 && VEC_LAST(&rows).key == machine.address) {
            VEC_LAST(&scratch->line_marks).row = machine.row;
            continue;
        }
        size_t position = rows.count;
        VEC_PUSH(&rows) = (struct keyed){machine.address, position};
        VEC_PUSH(&scratch->line_marks) =
            (struct line_mark){(uint32_t)machine.address, LINE_NO_RESUME, machine.row};
    }
    return rows;
}

/* Stores a sequence for each run of sorted rows whose code is contiguous. `first` is the index of
 * the first row's mark, and `end` is the address of DW_LNE_end_sequence, or 0 if there was none. */
static bool store_parts(const struct line_parser *parser, keyed_vec rows, size_t first,
                        uint64_t end)
{
    const struct line_mark *marks = &parser->scratch->line_marks.items[first];
    bool intact = true;
    size_t opening = 0;
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t address = rows.items[i].key;
        uint64_t next = i + 1 < rows.count ? rows.items[i + 1].key : UINT64_MAX;
        uint64_t high =
            parser->limit(parser->context, address, address < end ? MIN(next, end) : next);
        if (i + 1 == rows.count && address >= end)
            high = address + MIN(high - address, HIGHEST_ROW_REACH);
        /* What starts at 0 or 1 may be discarded code, which can only be judged as a whole. */
        if (i + 1 < rows.count && (high == next || rows.items[opening].key <= 1))
            continue;
        intact &= store_sequence(parser, rows.items[opening].key, high, marks[opening].row,
                                 first + opening, first + i + 1);
        opening = i + 1;
    }
    return intact;
}

/* Reads a sequence that is not one ascending run of rows. DWARF forbids that, but assemblers step
 * backwards, BOLT moves the parts of a function apart, and some compilers write one sequence for
 * several sections, of which the linker may discard the first. */
static bool read_scattered_sequence(const struct line_parser *parser, struct cursor start,
                                    const struct run *run)
{
    struct scratch *scratch = parser->scratch;
    size_t first = scratch->line_marks.count;
    keyed_vec rows = mark_all_rows(parser, start);
    if (run->ended && rows.count > 0 && VEC_LAST(&rows).key == run->high) {
        rows.count--; /* The last row covers nothing. */
        scratch->line_marks.count--;
    }
    bool intact = true;
    if (rows.count > 0) {
        sort_keyed(rows.items, rows.count);
        sort_rearrange(&scratch->line_marks.items[first], sizeof(struct line_mark), rows.items,
                       rows.count);
        intact = store_parts(parser, rows, first, run->ended ? run->high : 0);
    }
    VEC_FREE(&rows);
    return intact;
}

static bool is_scattered(const struct line_parser *parser, const struct run *run)
{
    if (run->ended && run->in_order && run->low <= run->high)
        return run->jumps && !is_code(parser, run->low);
    /* A sequence that only wraps round from a tombstone of -1 is too common to run twice. */
    return run->jumps || is_code(parser, run->low);
}

/* Stores what is wanted of the sequence at the cursor. Returns false on damage. */
static bool read_sequence(const struct line_parser *parser, struct cursor *cursor)
{
    struct scratch *scratch = parser->scratch;
    size_t first = scratch->line_marks.count;
    size_t stored = scratch->sequences.count;
    struct cursor start = *cursor;
    struct run run = mark_some_rows(parser, start);
    *cursor = run.rest;
    if (scratch->line_marks.count == first)
        return !cursor->failed || dwarf_is_padding(start);

    bool intact = !cursor->failed;
    if (is_scattered(parser, &run)) {
        scratch->line_marks.count = first;
        intact &= read_scattered_sequence(parser, start, &run);
    } else {
        /* A VLIW program cannot be resumed, as a mark has no operation index. */
        if (parser->table->opcodes.operations_per_instruction > 1) {
            scratch->line_marks.count = first;
            free(mark_all_rows(parser, start).items);
        }
        intact &= store_sequence(parser, run.low, run.high, run.opening, first,
                                 scratch->line_marks.count);
    }
    if (scratch->sequences.count == stored)
        scratch->line_marks.count = first;
    return intact;
}

static bool begin_table(struct line_table *table, const struct unit *unit, struct scratch *scratch)
{
    *table = (struct line_table){0};
    if (!unit->has_lines)
        return false;
    uint8_t offset_size;
    struct cursor record = dwarf_record(unit->file, DEBUG_LINE, unit->line_offset, &offset_size);
    if (!dwarf_charge(unit->file, DEBUG_LINE, unit->line_offset, 0))
        return false;
    bool has_header = cursor_left(&record) <= UINT32_MAX &&
                      read_header(table, unit, record, offset_size, scratch);
    /* Only the header is charged here. A caller that runs the program charges for that. */
    uint64_t header_size = cursor_left(&record) - cursor_left(&table->program);
    if (!dwarf_charge(unit->file, DEBUG_LINE, unit->line_offset, header_size))
        return false;
    return has_header ||
           dwarf_damaged(unit->file, DEBUG_LINE, unit->line_offset, "bad line table header");
}

void lines_read(struct line_table *table, const struct unit *unit, sequence_filter *keep,
                row_limit *limit, void *context, struct scratch *scratch)
{
    if (!begin_table(table, unit, scratch) ||
        !dwarf_charge(unit->file, DEBUG_LINE, unit->line_offset, cursor_left(&table->program)))
        return;

    struct line_parser parser = {table, scratch, NULL, keep, limit, context};
    if (cursor_left(&table->program) >= LARGE_PROGRAM_SIZE)
        parser.skip_table = line_skip_table_get(&table->opcodes, scratch);
    scratch->line_marks.count = scratch->sequences.count = 0;
    for (struct cursor cursor = table->program; cursor_left(&cursor) > 0;) {
        uint64_t offset = cursor_offset(&cursor);
        if (!read_sequence(&parser, &cursor))
            dwarf_damaged(unit->file, DEBUG_LINE, offset, "bad line sequence");
    }
    paths_finish(&table->paths, scratch);
    table->marks = VEC_COPY(&scratch->line_marks, dwarf_arena(unit->file, scratch));
    table->sequences = VEC_COPY(&scratch->sequences, dwarf_arena(unit->file, scratch));
    table->sequence_count = scratch->sequences.count;
}

struct shared_paths {
    struct shared_line_table key;
    struct path_table paths;
};

const struct path_table *lines_get_paths(struct line_sharing *known, const struct unit *unit,
                                         struct scratch *scratch)
{
    unit = unit_linked(unit);
    struct shared_paths *shared = line_sharing_get(known, unit, sizeof *shared, scratch);
    if (once_begin(&shared->key.loaded)) {
        struct line_table table;
        if (begin_table(&table, unit, scratch)) {
            shared->paths = table.paths;
            paths_finish(&shared->paths, scratch);
        }
        once_end(&shared->key.loaded);
    }
    return &shared->paths;
}

static uint64_t address_of(const struct sequence *sequence, const struct line_mark *mark)
{
    return sequence->low + (uint32_t)(mark->address - (uint32_t)sequence->low);
}

/* Returns a machine for the rows between this mark and the next. */
ALWAYS_INLINE struct line_machine resume(const struct line_table *table,
                                         const struct sequence *sequence,
                                         const struct line_mark *mark)
{
    struct cursor rest = table->program;
    cursor_skip(&rest, mark->resume_at);
    return (struct line_machine){.cursor =
                                     cursor_take(&rest, MIN(cursor_left(&rest), MARK_SPACING)),
                                 .address = address_of(sequence, mark),
                                 .row = mark->row};
}

ALWAYS_INLINE const struct line_mark *find_mark(const struct line_table *table,
                                                const struct sequence *sequence, uint64_t address)
{
    const struct line_mark *mark = &table->marks[sequence->first_mark];
    for (size_t count = sequence->mark_count; count > 1; count -= count / 2)
        mark = address_of(sequence, mark + count / 2) <= address ? mark + count / 2 : mark;
    return mark;
}

struct row lines_find(const struct line_table *table, const struct sequence *sequence,
                      uint64_t address)
{
    struct line_machine machine = resume(table, sequence, find_mark(table, sequence, address));
    struct row row;
    do
        row = machine.row;
    while (line_machine_run(&machine, &table->opcodes, NULL) == LINE_ROW &&
           machine.address <= address);
    return row;
}

static void pass_mark(struct line_cursor *cursor)
{
    const struct sequence *sequence = cursor->sequence;
    const struct line_mark *end =
        &cursor->table->marks[sequence->first_mark] + sequence->mark_count;
    cursor->machine = resume(cursor->table, sequence, cursor->next_mark++);
    cursor->next_mark_address =
        cursor->next_mark < end ? address_of(sequence, cursor->next_mark) : UINT64_MAX;
}

void line_cursor_start(struct line_cursor *cursor, const struct line_table *table,
                       const struct sequence *sequence, uint64_t address)
{
    cursor->table = table;
    cursor->sequence = sequence;
    cursor->next_mark = find_mark(table, sequence, address);
    pass_mark(cursor);
    cursor->row = cursor->machine.row;
    line_cursor_advance(cursor, address);
}

void line_cursor_advance(struct line_cursor *cursor, uint64_t address)
{
    while (cursor->next_mark_address <= address)
        pass_mark(cursor);
    struct line_machine *machine = &cursor->machine;
    while (machine->address <= address) {
        cursor->row = machine->row;
        if (line_machine_run(machine, &cursor->table->opcodes, NULL) != LINE_ROW)
            machine->address = UINT64_MAX;
    }
    cursor->end = MIN(MIN(machine->address, cursor->next_mark_address), cursor->sequence->high);
}

void lines_list_addresses(const struct line_table *table, const struct sequence *sequence,
                          keyed_vec *addresses)
{
    for (size_t i = 0; i < sequence->mark_count; i++) {
        struct line_machine machine =
            resume(table, sequence, &table->marks[sequence->first_mark + i]);
        do
            if (addresses->count == 0 || VEC_LAST(addresses).key != machine.address)
                VEC_PUSH(addresses) = (struct keyed){.key = machine.address};
        while (line_machine_run(&machine, &table->opcodes, NULL) == LINE_ROW);
    }
}
