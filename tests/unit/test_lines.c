/* Writes random line programs while keeping the rows that they mean, and reads them back. */
#include "dwarf/lines.h"
#include "dwarf/sequence_bounds.h"
#include "suites.h"

enum { OPCODE_COUNT = 3000, START = 1 << 20, LENGTH_SIZE = 4 };

struct meant_row {
    uint64_t address;
    struct row row;
};

struct writer {
    uint8_t instruction_size, operations_per_instruction, first_special, line_range;
    int8_t line_base;
    bool steps_back;
    bool has_vendor_opcode; /* in place of DW_LNS_set_prologue_end, with an operand */

    VEC(uint8_t) bytes;
    struct meant_row state;
    uint64_t operation_index;
    VEC(struct meant_row) rows;
};

static void put(struct writer *writer, uint64_t value, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        VEC_PUSH(&writer->bytes) = (uint8_t)(value >> 8 * i);
}

/* Writes a random LEB128 number, mostly a short one, and returns it. */
static int64_t put_number(struct writer *writer, bool is_signed)
{
    unsigned digits = 1 + (random_bits(2) == 0) + (random_bits(5) == 0);
    int64_t value = (int64_t)random_bits(7 * digits);
    for (unsigned i = 0; i < digits; i++)
        put(writer, (value >> 7 * i & 0x7f) | (i + 1 < digits ? 0x80 : 0), 1);
    return is_signed && value >> (7 * digits - 1) ? value - (INT64_C(1) << 7 * digits) : value;
}

static void put_header(struct writer *writer)
{
    /* Opcodes 13 and 14 are unknown ones. */
    static const uint8_t operand_counts[] = {0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 2, 0};
    put(writer, 0, LENGTH_SIZE);
    put(writer, 4, 2);
    put(writer, 6 + (writer->first_special - 1) + 2, 4);
    put(writer, writer->instruction_size, 1);
    put(writer, writer->operations_per_instruction, 1);
    put(writer, true, 1);
    put(writer, (uint8_t)writer->line_base, 1);
    put(writer, writer->line_range, 1);
    put(writer, writer->first_special, 1);
    for (int i = 0; i < writer->first_special - 1; i++)
        put(writer,
            i + 1 == DW_LNS_set_prologue_end ? writer->has_vendor_opcode : operand_counts[i], 1);
    put(writer, 0, 2); /* no directories, no files */
}

static void advance(struct writer *writer, uint64_t operations)
{
    operations += writer->operation_index;
    writer->state.address +=
        operations / writer->operations_per_instruction * writer->instruction_size;
    writer->operation_index = operations % writer->operations_per_instruction;
}

static void add_row(struct writer *writer)
{
    VEC_PUSH(&writer->rows) = writer->state;
    writer->state.row.discriminator = 0;
}

static void put_address(struct writer *writer, uint64_t address)
{
    put(writer, DW_LNE_set_address << 16 | 9 << 8, 3);
    put(writer, address, 8);
    writer->state.address = address;
    writer->operation_index = 0;
}

static void put_extended(struct writer *writer)
{
    if (random_bits(4) == 0) {
        put_address(writer,
                    writer->steps_back ? START + random_bits(12) : writer->state.address + 5);
        return;
    }
    size_t size_at = writer->bytes.count + 1;
    put(writer, DW_LNE_set_discriminator << 16, 3);
    writer->state.row.discriminator = (uint32_t)put_number(writer, false);
    writer->bytes.items[size_at] = (uint8_t)(writer->bytes.count - size_at - 1);
}

static void put_opcode(struct writer *writer, uint8_t opcode)
{
    struct row *row = &writer->state.row;
    if (opcode == 0) {
        put_extended(writer);
        return;
    }
    put(writer, opcode, 1);
    if (opcode >= writer->first_special) {
        advance(writer, (opcode - writer->first_special) / writer->line_range);
        row->line += writer->line_base + (opcode - writer->first_special) % writer->line_range;
        add_row(writer);
    } else if (opcode == DW_LNS_copy) {
        add_row(writer);
    } else if (opcode == DW_LNS_advance_pc) {
        advance(writer, put_number(writer, false));
    } else if (opcode == DW_LNS_advance_line) {
        row->line += put_number(writer, true);
    } else if (opcode == DW_LNS_set_file) {
        row->file = put_number(writer, false);
    } else if (opcode == DW_LNS_set_column) {
        row->column = put_number(writer, false);
    } else if (opcode == DW_LNS_const_add_pc) {
        advance(writer, (UINT8_MAX - writer->first_special) / writer->line_range);
    } else if (opcode == DW_LNS_fixed_advance_pc) {
        put(writer, 300, 2);
        writer->state.address += 300;
        writer->operation_index = 0;
    } else if (opcode == DW_LNS_set_isa ||
               (opcode == DW_LNS_set_prologue_end && writer->has_vendor_opcode)) {
        put_number(writer, false);
    } else if (opcode == 13) {
        put_number(writer, false);
        put_number(writer, false);
    }
}

/* Returns the end of its one sequence, which is far off unless `ends_near`. */
static uint64_t put_program(struct writer *writer, unsigned opcode_count, bool ends_near)
{
    put_header(writer);
    writer->state.row = (struct row){.file = 1, .line = 1};
    put_address(writer, START);
    put_opcode(writer, DW_LNS_copy);
    for (unsigned i = 0; i < opcode_count; i++) {
        uint64_t kinds = random_bits(3) ? DW_LNS_fixed_advance_pc : 16;
        put_opcode(writer, (uint8_t)(random_bits(2) ? random_bits(8) % kinds : random_bits(8)));
    }
    if (ends_near)
        put_opcode(writer, DW_LNS_const_add_pc);
    else
        put_address(writer, INT32_MAX);
    put(writer, DW_LNE_end_sequence << 16 | 1 << 8, 3);
    uint32_t length = htole32(writer->bytes.count - LENGTH_SIZE);
    memcpy(writer->bytes.items, &length, sizeof length);
    return writer->state.address;
}

static struct row meant_at(const struct writer *writer, uint64_t address)
{
    const struct meant_row *best = writer->rows.items;
    for (const struct meant_row *row = best; row < writer->rows.items + writer->rows.count; row++)
        if (row->address <= address && row->address >= best->address)
            best = row;
    return best->row;
}

static uint64_t reach_next(void *context, uint64_t address, uint64_t next)
{
    (void)context;
    return next == UINT64_MAX ? address + (address < next) : next;
}

static bool keep_all(void *context, uint64_t low, uint64_t high)
{
    (void)context;
    return low < high;
}

static void check_table(const struct writer *writer, const struct line_table *table)
{
    keyed_vec meant = {0};
    VEC_RESERVE(&meant, writer->rows.count);
    size_t wrong = 0;
    for (size_t i = 0; i < writer->rows.count; i++) {
        uint64_t address = writer->rows.items[i].address;
        VEC_PUSH(&meant) = (struct keyed){.key = address};
        address -= address > START && random_bits(1);
        struct row found = lines_find(table, table->sequences, address);
        struct row expected = meant_at(writer, address);
        wrong += memcmp(&found, &expected, sizeof found) != 0;
    }
    ck_assert_uint_eq(wrong, 0);

    keyed_vec listed = {0};
    lines_list_addresses(table, table->sequences, &listed);
    size_t count = sort_keyed_unique(meant.items, meant.count);
    ck_assert_uint_eq(sort_keyed_unique(listed.items, listed.count), count);
    for (size_t i = 0; i < count; i++)
        wrong += listed.items[i].key != meant.items[i].key;
    ck_assert_uint_eq(wrong, 0);
    VEC_FREE(&listed);
    VEC_FREE(&meant);
}

static struct writer random_writer(void)
{
    return (struct writer){
        .instruction_size = 1 << random_bits(2),
        .operations_per_instruction = random_bits(3) ? 1 : 3,
        .first_special = random_bits(1) ? 13 : 10 + random_bits(8) % 6,
        .line_range = random_bits(1) ? 14 : 1 + random_bits(8) % UINT8_MAX,
        .line_base = (int8_t)(random_bits(1) ? -5 : (int)random_bits(8) + INT8_MIN),
        .has_vendor_opcode = random_bits(3) == 0,
        .steps_back = random_bits(3) == 0,
    };
}

static void check_random_program(struct scratch *scratch)
{
    struct writer writer = random_writer();
    uint64_t end = put_program(&writer, OPCODE_COUNT, false);
    struct blob section;
    blob_init(&section, writer.bytes.items, writer.bytes.count);
    struct log_sink silent = {0};
    struct damage damage;
    damage_init(&damage, "generated", &silent);
    struct arena_pool arenas = {0};
    struct dwarf_file file;
    dwarf_file_init(&file, &arenas, &damage, false, false);
    file.sections[DEBUG_LINE] = &section;

    struct line_table table;
    struct unit unit = {.file = &file, .encoding = {4, 8, 4}, .has_lines = true};
    lines_read(&table, &unit, keep_all, reach_next, NULL, scratch);
    ck_assert_uint_eq(table.sequence_count, 1);
    ck_assert_uint_eq(table.sequences->low, START);
    ck_assert_uint_eq(table.sequences->high, end);
    check_table(&writer, &table);

    ck_assert(!damage.found);
    dwarf_file_destroy(&file);
    arena_pool_free(&arenas);
    VEC_FREE(&writer.bytes);
    VEC_FREE(&writer.rows);
}

START_TEST(finds_the_rows_that_were_written)
{
    random_seed(_i);
    struct scratch scratch = {0};
    for (int i = 0; i < 4; i++)
        check_random_program(&scratch);
    scratch_free(&scratch);
}
END_TEST

static bool may_cover(struct dwarf_file *file, uint64_t address)
{
    struct keyed wanted = {.key = address};
    struct cover_search search = {file, .addresses = &(keyed_vec){.items = &wanted, .count = 1}};
    sequence_bounds_search(&search);
    return search.may_cover;
}

START_TEST(bounds_a_sequence_exactly)
{
    random_seed(_i);
    size_t wrong = 0;
    for (int i = 0; i < 200; i++) {
        struct writer writer = random_writer();
        writer.steps_back = false;
        uint64_t end = put_program(&writer, random_bits(9), true);
        struct blob section;
        blob_init(&section, writer.bytes.items, writer.bytes.count);
        struct dwarf_file file;
        dwarf_file_init(&file, NULL, NULL, false, false);
        file.sections[DEBUG_LINE] = &section;
        wrong += may_cover(&file, START - 1) || may_cover(&file, end) ||
                 (end > START && !may_cover(&file, end - 1));
        dwarf_file_destroy(&file);
        VEC_FREE(&writer.bytes);
        VEC_FREE(&writer.rows);
    }
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(divides_every_special_opcode_exactly)
{
    size_t wrong = 0;
    for (unsigned range = 1; range <= UINT8_MAX; range++) {
        struct line_opcodes opcodes = {.first_special = 1,
                                       .range_reciprocal = line_range_reciprocal(range)};
        for (unsigned opcode = 1; opcode <= UINT8_MAX; opcode++)
            wrong += line_special_operations(&opcodes, opcode) != (opcode - 1) / range;
    }
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

void add_lines_tests(TCase *tests)
{
    tcase_add_loop_test(tests, finds_the_rows_that_were_written, 0, 32);
    tcase_add_loop_test(tests, bounds_a_sequence_exactly, 0, 16);
    tcase_add_test(tests, divides_every_special_opcode_exactly);
}
