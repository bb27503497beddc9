#include "dwarf/lines.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "base/vec.h"
#include "dwarf/form.h"
#include "dwarf/line_skimmer.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MARK_SPACING = SKIM_SIZE,    /* A row gets a mark if it lies more bytes after the last one. */
    SKIMMED_PROGRAM_SIZE = 1024, /* A smaller one may not repay the skimmer's table. */
};

struct line_parser {
    struct line_table *table;
    struct scratch *scratch;
    const struct line_skimmer *skimmer; /* or NULL */
    sequence_filter *keep;
    void *keep_context;
};

/* What one run over a sequence found. Its marks are the last in the scratch. */
struct run {
    struct cursor rest;
    uint64_t low, high;
    struct row opening;
    bool ended, in_order;
};

/* Leaves `cursor` at the program, and `header` at the lists of directories and files. */
static bool read_opcodes(struct line_opcodes *opcodes, struct encoding *encoding,
                         struct cursor *cursor, struct cursor *header)
{
    encoding->version = cursor_u16(cursor);
    if (encoding->version >= 5)
        cursor_skip(cursor, 2); /* the sizes of addresses and segments */
    *header = cursor_take(cursor, cursor_uint(cursor, encoding->offset_size));

    opcodes->instruction_size = cursor_u8(header);
    opcodes->operations_per_instruction = encoding->version >= 4 ? cursor_u8(header) : 1;
    cursor_u8(header); /* default_is_stmt: any row answers */
    opcodes->line_base = (int8_t)cursor_u8(header);
    opcodes->line_range = cursor_u8(header);
    opcodes->first_special = cursor_u8(header);
    opcodes->operand_counts = header->at;
    if (encoding->version < 2 || encoding->version > 5 || opcodes->line_range == 0 ||
        opcodes->first_special == 0 || !cursor_skip(header, opcodes->first_special - 1))
        return false;
    opcodes->range_reciprocal = line_range_reciprocal(opcodes->line_range);
    return true;
}

/* Reads all but the sequences. */
static bool read_header(struct line_table *table, const struct unit *unit, struct cursor cursor,
                        uint8_t offset_size, struct scratch *scratch)
{
    struct encoding encoding = {0, unit->encoding.address_size, offset_size};
    struct cursor header;
    table->program = cursor;
    return read_opcodes(&table->opcodes, &encoding, &table->program, &header) &&
           paths_begin(&table->paths, unit, &header, encoding, scratch);
}

bool lines_find_program(const struct dwarf_file *file, uint64_t offset,
                        struct line_opcodes *opcodes, struct cursor *program)
{
    struct encoding encoding = {0};
    struct cursor header;
    *program = dwarf_record(file, DEBUG_LINE, offset, &encoding.offset_size);
    return read_opcodes(opcodes, &encoding, program, &header);
}

static struct line_machine start_machine(struct cursor sequence)
{
    return (struct line_machine){.cursor = sequence, .row = {.file = 1, .line = 1}};
}

static struct run mark_some_rows(const struct line_parser *parser, struct cursor start)
{
    struct scratch *scratch = parser->scratch;
    const struct line_opcodes opcodes = parser->table->opcodes;
    struct line_machine machine = start_machine(start);
    enum line_event event = line_machine_run(&machine, &opcodes, scratch);
    struct run run = {.low = machine.address, .opening = machine.row, .in_order = true};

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
            if (parser->skimmer)
                line_skimmer_run(parser->skimmer, &machine);
            run.in_order &= machine.address >= address; /* unless it wrapped round */
        }
        previous = machine.address;
    }
    run.rest = machine.cursor;
    run.high = machine.address;
    run.ended = event == LINE_SEQUENCE_END;
    return run;
}

/* Runs the sequence a second time, and replaces its marks, which start at `first`. */
static void mark_all_rows(const struct line_parser *parser, struct cursor start, size_t first)
{
    struct scratch *scratch = parser->scratch;
    scratch->line_marks.count = first;
    struct line_machine machine = start_machine(start);
    while (line_machine_run(&machine, &parser->table->opcodes, NULL) == LINE_ROW) {
        struct line_mark mark = {(uint32_t)machine.address, LINE_NO_RESUME, machine.row};
        if (scratch->line_marks.count > first &&
            VEC_LAST(&scratch->line_marks).address == mark.address)
            scratch->line_marks.count--;
        VEC_PUSH(&scratch->line_marks) = mark;
    }
}

static void sort_marks(struct sequence *sequence, struct line_mark *marks)
{
    size_t count = sequence->mark_count;
    struct keyed *order = memory_resize(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        int32_t distance = (int32_t)(marks[i].address - (uint32_t)sequence->low);
        order[i] = (struct keyed){sequence->low + (uint64_t)distance, i};
    }
    sort_keyed(order, count);
    sort_rearrange(marks, sizeof *marks, order, count);
    sequence->low = order[0].key;
    free(order);
}

/* Stores the sequence at the cursor if it is wanted. Returns false on damage. */
static bool read_sequence(const struct line_parser *parser, struct cursor *cursor)
{
    struct scratch *scratch = parser->scratch;
    size_t first = scratch->line_marks.count;
    struct cursor start = *cursor;
    struct run run = mark_some_rows(parser, start);
    *cursor = run.rest;
    bool has_rows = scratch->line_marks.count > first;
    if (!run.ended || !has_rows || run.low >= run.high ||
        !parser->keep(parser->keep_context, run.low, run.high)) {
        scratch->line_marks.count = first;
        return run.ended || (!has_rows && !cursor->failed);
    }

    /* Some assemblers step backwards, which DWARF forbids and GNU accepts. Those rows need sorting.
     * Nor can a VLIW program be resumed, as a mark has no operation index. */
    if (!run.in_order || parser->table->opcodes.operations_per_instruction > 1)
        mark_all_rows(parser, start, first);
    struct sequence sequence = {.low = run.low,
                                .high = run.high,
                                .first_mark = (uint32_t)first,
                                .mark_count = (uint32_t)(scratch->line_marks.count - first),
                                .opening_file = run.opening.file,
                                .opening_line = run.opening.line};
    if (!run.in_order)
        sort_marks(&sequence, &scratch->line_marks.items[first]);
    if (sequence.high - sequence.low > UINT32_MAX)
        return false;
    VEC_PUSH(&scratch->sequences) = sequence;
    return true;
}

static bool begin_table(struct line_table *table, const struct unit *unit, struct scratch *scratch)
{
    *table = (struct line_table){0};
    if (!unit->has_lines)
        return false;
    uint8_t offset_size;
    struct cursor record = dwarf_record(unit->file, DEBUG_LINE, unit->line_offset, &offset_size);
    if (!dwarf_charge(unit->file, DEBUG_LINE, unit->line_offset, cursor_left(&record)))
        return false;
    return (cursor_left(&record) <= UINT32_MAX &&
            read_header(table, unit, record, offset_size, scratch)) ||
           dwarf_damaged(unit->file, DEBUG_LINE, unit->line_offset, "bad line table header");
}

void lines_read(struct line_table *table, const struct unit *unit, sequence_filter *keep,
                void *context, struct scratch *scratch)
{
    if (!begin_table(table, unit, scratch))
        return;

    struct line_parser parser = {table, scratch, NULL, keep, context};
    if (cursor_left(&table->program) >= SKIMMED_PROGRAM_SIZE)
        parser.skimmer = line_skimmer_get(&table->opcodes, scratch);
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

void lines_read_paths(struct path_table *paths, const struct unit *unit, struct scratch *scratch)
{
    struct line_table table;
    *paths = (struct path_table){0};
    if (!begin_table(&table, unit, scratch))
        return;
    *paths = table.paths;
    paths_finish(paths, scratch);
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

struct row lines_find(const struct line_table *table, const struct sequence *sequence,
                      uint64_t address)
{
    const struct line_mark *mark = &table->marks[sequence->first_mark];
    for (size_t count = sequence->mark_count; count > 1; count -= count / 2)
        mark = address_of(sequence, mark + count / 2) <= address ? mark + count / 2 : mark;

    struct line_machine machine = resume(table, sequence, mark);
    struct row row;
    do
        row = machine.row;
    while (line_machine_run(&machine, &table->opcodes, NULL) == LINE_ROW &&
           machine.address <= address);
    return row;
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
