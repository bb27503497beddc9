#include "dwarf/line_survey.h"

#include "base/cursor.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/vec.h"
#include "dwarf/line_machine.h"
#include "dwarf/line_ruler.h"
#include "dwarf/lines.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The opcode is the last of three bytes: a zero, the length, and DW_LNE_set_address. */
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
void line_survey_starts(struct dwarf_file *file, uint8_t size, address_visitor *visit,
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
                visit(context, cursor_uint(&operand, size));
        }
    }
}

struct surveyor {
    struct line_ruler ruler;
    keyed_vec extents; /* each from its key up to its value */
};

struct survey {
    struct dwarf_file *file;
    VEC(uint64_t) tables;
    struct surveyor workers[PARALLEL_MAX_WORKERS];
};

static const struct keyed everything = {0, UINT64_MAX};

static void survey_program(struct surveyor *surveyor, struct cursor program)
{
    while (cursor_left(&program) > 0) {
        struct line_machine machine = {.cursor = program};
        uint64_t low = UINT64_MAX;
        uint64_t high = 0;
        enum line_event event;
        do {
            event = line_machine_run(&machine, &surveyor->ruler.opcodes, NULL);
            low = MIN(low, machine.address);
            high = MAX(high, machine.address);
            if (event == LINE_ROW) {
                line_ruler_run(&surveyor->ruler, &machine);
                low = MIN(low, machine.address);
                high = MAX(high, machine.address);
            }
        } while (event == LINE_ROW);
        /* If the sequence stepped back, its highest row has no known end. */
        VEC_PUSH(&surveyor->extents) =
            (struct keyed){low, machine.address < high ? UINT64_MAX : high};
        program = machine.cursor;
    }
}

static void survey_table(void *context, size_t index, size_t worker)
{
    struct survey *survey = context;
    struct cursor program;
    struct line_opcodes opcodes;
    struct surveyor *surveyor = &survey->workers[worker];
    if (!lines_find_program(survey->file, survey->tables.items[index], &opcodes, &program)) {
        VEC_PUSH(&surveyor->extents) = everything;
        return;
    }
    line_ruler_prepare(&surveyor->ruler, &opcodes);
    survey_program(surveyor, program);
}

static void list_tables(struct survey *survey)
{
    for (uint64_t offset = 0; offset < survey->file->sections[DEBUG_LINE]->size;) {
        uint8_t offset_size;
        struct cursor table = dwarf_record(survey->file, DEBUG_LINE, offset, &offset_size);
        if (table.failed) {
            VEC_PUSH(&survey->workers[MAIN_WORKER].extents) = everything;
            return;
        }
        if (cursor_left(&table) > 0) /* Zeros are a linker's padding. */
            VEC_PUSH(&survey->tables) = offset;
        offset = cursor_offset(&table) + cursor_left(&table);
    }
}

struct span_map line_survey_extents(struct dwarf_file *file, bool use_threads,
                                    struct scratch *scratch)
{
    struct survey *survey = memory_zeroed(1, sizeof *survey);
    survey->file = file;
    list_tables(survey);
    parallel_for(survey->tables.count, use_threads, survey_table, survey);

    for (size_t worker = 0; worker < PARALLEL_MAX_WORKERS; worker++) {
        keyed_vec *extents = &survey->workers[worker].extents;
        for (size_t i = 0; i < extents->count; i++)
            span_builder_add(&scratch->spans, extents->items[i].key, extents->items[i].value, 0, 0);
        VEC_FREE(extents);
    }
    VEC_FREE(&survey->tables);
    free(survey);
    return span_builder_finish(&scratch->spans, dwarf_arena(file, scratch));
}
