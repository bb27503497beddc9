#include "go/table.h"

#include "base/compiler.h"
#include "base/vec.h"

#include <sys/param.h>

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
#define NO_DATA UINT32_MAX

/* Offsets in a function's record, which is the runtime's _func. The record ends with its count of
 * funcdata. After it come the offsets of its pcdata tables, and then those of its funcdata. */
enum {
    START = 0,
    NAME = 4,
    FILE_TABLE = 20,
    LINE_TABLE = 24,
    TABLE_COUNT = 28,
    FIRST_FILE = 32,
    FIRST_LINE = 36
};
enum { RECORD_SIZE_1_18 = 40, RECORD_SIZE_1_20 = 44 };
enum { CALL_TABLE = 2, CALL_DATA = 3 }; /* PCDATA_InlTreeIndex and FUNCDATA_InlTree */

static struct cursor strings_between(struct cursor bytes, uint64_t start, uint64_t end)
{
    return cursor_whole_strings(cursor_part(bytes, start, end - start));
}

static const char *string_at(struct cursor strings, uint64_t offset)
{
    return offset < cursor_left(&strings) ? (const char *)strings.at + offset : NULL;
}

bool go_table_read_header(struct go_table *table, struct cursor bytes)
{
    struct cursor header = bytes;
    uint32_t magic = cursor_u32(&header);
    uint16_t padding = cursor_u16(&header);
    *table = (struct go_table){.has_start_lines = magic == MAGIC_1_20};
    table->instruction_size = cursor_u8(&header);
    unsigned word_size = table->word_size = cursor_u8(&header);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding != 0 ||
        table->instruction_size == 0 || (word_size != 4 && word_size != 8))
        return false;

    uint64_t count = cursor_uint(&header, word_size);
    cursor_skip(&header, 2 * (uint64_t)word_size); /* the count of files, and textStart */
    uint64_t starts[5];
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        starts[i] = cursor_uint(&header, word_size);
    table->names = strings_between(bytes, starts[0], starts[1]);
    table->unit_files = cursor_part(bytes, starts[1], starts[2] - starts[1]);
    table->files = strings_between(bytes, starts[2], starts[3]);
    table->steps = cursor_part(bytes, starts[3], starts[4] - starts[3]);
    table->functions = cursor_part(bytes, starts[4], cursor_left(&bytes) - starts[4]);
    table->function_count = (uint32_t)count;
    return !header.failed && !table->names.failed && !table->unit_files.failed &&
           !table->files.failed && !table->steps.failed && count > 0 &&
           count < MIN(cursor_left(&table->functions) / 8, UINT32_MAX);
}

uint32_t go_table_find_function(const struct go_table *table, uint64_t offset)
{
    uint32_t first = 0;
    for (uint32_t count = table->function_count; count > 1; count -= count / 2)
        if (go_function_offset(table, first + count / 2) <= offset)
            first += count / 2;
    return first;
}

uint64_t go_table_address(const struct go_table *table, uint64_t offset)
{
    for (const struct go_text_part *part = table->parts; part < table->parts + table->part_count;
         part++)
        if (offset >= part->offset && offset < part->end)
            return part->address + (offset - part->offset);
    return 0;
}

static struct cursor record_of(const struct go_table *table, uint32_t index)
{
    struct cursor record = table->functions;
    cursor_skip(&record, cursor_peek(record, 8 * (uint64_t)index + 4, 4));
    return record;
}

/* A function's record repeats the start that functab gives it. */
static uint32_t recorded_start(const struct go_table *table, uint32_t index)
{
    return index < table->function_count ? (uint32_t)cursor_peek(record_of(table, index), START, 4)
                                         : go_function_offset(table, index);
}

static bool has_sound_start(const struct go_table *table, uint32_t index)
{
    return go_function_offset(table, index) == recorded_start(table, index);
}

/* Rebuilds the starts from the functions' records. A start that is out of order there too is
 * replaced by the previous one. */
static const uint32_t *mend_starts(const struct go_table *table, struct arena *arena)
{
    uint32_t *starts = arena_alloc(arena, (size_t)table->function_count + 1, sizeof *starts);
    uint32_t previous = 0;
    for (uint32_t i = 0; i <= table->function_count; i++) {
        uint32_t start = recorded_start(table, i);
        if (has_sound_start(table, i) || start <= recorded_start(table, i + 1))
            previous = MAX(previous, start);
        starts[i] = previous;
    }
    return starts;
}

void go_table_check_order(struct go_table *table, struct damage *damage, struct arena *arena)
{
    table->damage = damage;
    struct cursor list = table->functions;
    for (uint32_t i = 0, previous = 0; i <= table->function_count; i++) {
        uint32_t start = cursor_u32(&list);
        if (start < previous) {
            damage_report(damage, GO_TABLE_NAME, previous, "the functions are out of order");
            table->mended_starts = mend_starts(table, arena);
            return;
        }
        previous = start;
        cursor_skip(&list, sizeof(uint32_t)); /* the offset of its record */
    }
}

const char *go_function_name(const struct go_table *table, uint32_t index)
{
    return string_at(table->names, cursor_peek(record_of(table, index), NAME, 4));
}

static unsigned record_size(const struct go_table *table)
{
    return table->has_start_lines ? RECORD_SIZE_1_20 : RECORD_SIZE_1_18;
}

/* Returns the offset of a function's inlined calls in the table's `function_data`, or NO_DATA. */
static uint64_t calls_offset(const struct go_table *table, struct cursor record)
{
    unsigned size = record_size(table);
    uint64_t list = size + 4 * cursor_peek(record, TABLE_COUNT, 4);
    bool has_entry = cursor_peek(record, size - 1, 1) > CALL_DATA;
    return has_entry ? cursor_peek(record, list + 4 * (uint64_t)CALL_DATA, 4) : NO_DATA;
}

/* Decodes a pc-value table, or none if `start` is 0. The value starts at -1. Each step is a
 * zigzag-encoded change to it, and the number of instructions to which the new value applies. */
static void decode_steps(keyed_vec *decoded, const struct go_table *table, uint64_t start,
                         uint32_t size)
{
    struct cursor steps = table->steps;
    cursor_skip(&steps, start);
    decoded->count = 0;
    uint32_t value = UINT32_MAX;
    for (uint64_t end = 0; start != 0 && end < size && decoded->count <= size;) {
        uint32_t change = (uint32_t)cursor_uleb(&steps);
        if (change == 0 && (end > 0 || steps.failed))
            return;
        value += (change >> 1) ^ -(change & 1);
        end += (uint64_t)(uint32_t)cursor_uleb(&steps) * table->instruction_size;
        VEC_PUSH(decoded) = (struct keyed){MIN(end, size), value};
    }
}

void go_function_read(struct go_function *function, const struct go_table *table, uint32_t index)
{
    struct cursor record = record_of(table, index);
    uint32_t offset = function->offset = go_function_offset(table, index);
    uint32_t size = function->size = MAX(go_function_offset(table, index + 1), offset) - offset;
    if (!has_sound_start(table, index) || !has_sound_start(table, index + 1)) {
        damage_report(table->damage, GO_TABLE_NAME, offset, "a function has two starts");
        record = cursor_part(record, 0, 0);
    }
    function->name = string_at(table->names, cursor_peek(record, NAME, 4));
    function->first_file = (uint32_t)cursor_peek(record, FIRST_FILE, 4);
    function->first_line =
        table->has_start_lines ? (uint32_t)cursor_peek(record, FIRST_LINE, 4) : 0;
    uint64_t calls = calls_offset(table, record);
    function->inlined_calls = table->function_data;
    cursor_skip(&function->inlined_calls, calls);
    bool has_calls = calls != NO_DATA && cursor_peek(record, TABLE_COUNT, 4) > CALL_TABLE;
    decode_steps(&function->files, table, cursor_peek(record, FILE_TABLE, 4), size);
    decode_steps(&function->lines, table, cursor_peek(record, LINE_TABLE, 4), size);
    decode_steps(&function->calls, table,
                 has_calls ? cursor_peek(record, record_size(table) + 4 * CALL_TABLE, 4) : 0, size);
}

void go_function_free(struct go_function *function)
{
    VEC_FREE(&function->files);
    VEC_FREE(&function->lines);
    VEC_FREE(&function->calls);
}

/* Returns the value at an offset, or -1 past the table's end. Lowers `end` to where it changes. */
static int32_t value_at(const keyed_vec *steps, uint32_t offset, uint32_t *end)
{
    size_t index = search_keyed(steps->items, steps->count, (uint64_t)offset + 1);
    if (index == steps->count)
        return -1;
    *end = (uint32_t)MIN(*end, steps->items[index].key);
    return (int32_t)steps->items[index].value;
}

struct go_place go_function_place(const struct go_function *function, const struct go_table *table,
                                  uint32_t offset)
{
    struct go_place place = {.end = function->size};
    int32_t file = value_at(&function->files, offset, &place.end);
    int32_t line = value_at(&function->lines, offset, &place.end);
    place.call = value_at(&function->calls, offset, &place.end);
    struct cursor entry =
        cursor_part(table->unit_files, 4 * ((uint64_t)function->first_file + (uint32_t)file), 4);
    if (file >= 0 && line >= 0 && !entry.failed)
        place.file = string_at(table->files, cursor_u32(&entry));
    place.line = place.file ? (uint32_t)line : 0;
    return place;
}

struct go_call go_function_call(const struct go_function *function, const struct go_table *table,
                                int32_t index)
{
    enum { SIZE_1_18 = 20, NAME_1_18 = 12, SIZE_1_20 = 16, NAME_1_20 = 4 };
    uint64_t size = table->has_start_lines ? SIZE_1_20 : SIZE_1_18;
    struct cursor entry = cursor_part(function->inlined_calls, size * (uint32_t)index, size);
    cursor_skip(&entry, table->has_start_lines ? NAME_1_20 : NAME_1_18);
    uint32_t name = cursor_u32(&entry);
    struct go_call call = {.caller_offset = cursor_u32(&entry)};
    call.first_line = table->has_start_lines ? cursor_u32(&entry) : 0;
    bool starts_name = name == 0 || cursor_peek(table->names, name - 1, 1) == '\0';
    if (starts_name && !entry.failed && call.caller_offset < function->size)
        call.name = string_at(table->names, name);
    return call;
}

bool go_table_has_sound_calls(const struct go_table *table)
{
    enum { SAMPLE_SIZE = 16, FUNCTIONS_TRIED = 1024 };
    unsigned count = 0, zero_count = 0;
    for (uint32_t i = 0; i < MIN(table->function_count, FUNCTIONS_TRIED) && count < SAMPLE_SIZE;
         i++) {
        uint64_t calls = calls_offset(table, record_of(table, i));
        if (calls == NO_DATA)
            continue;
        struct go_function function = {.size = go_function_offset(table, i + 1) -
                                               go_function_offset(table, i),
                                       .inlined_calls = table->function_data};
        cursor_skip(&function.inlined_calls, calls);
        const char *name = go_function_call(&function, table, 0).name;
        if (!name)
            return false;
        count++;
        zero_count += name == string_at(table->names, 0);
    }
    return 2 * zero_count <= count; /* Zeros would decode as calls of the first function. */
}
