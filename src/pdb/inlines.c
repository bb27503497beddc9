/* A function's inlined calls. Each has a small program, its "binary annotations", that gives the
 * lines of its code. */
#include "base/arena.h"
#include "base/cursor.h"
#include "base/log.h"
#include "base/sort.h"
#include "base/span_map.h"
#include "base/threads.h"
#include "base/vec.h"
#include "pdb/file.h"
#include "pdb/module.h"
#include "pdb/types.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

enum annotation {
    END_OF_ANNOTATIONS,
    SET_OFFSET,
    SET_PART,
    ADD_ROW,
    END_ROW,
    SET_FILE,
    ADVANCE_LINE,
    SET_LINE_COUNT,
    SET_RANGE_KIND,
    SET_COLUMN,
    SET_COLUMN_COUNT,
    ADVANCE_LINE_AND_ADD_ROW,
    ADD_ROW_OF_LENGTH,
    SET_END_COLUMN,
};

struct scope {
    uint32_t site; /* the innermost enclosing inline site, or SPAN_NONE */
    size_t part;
};

struct site_reader {
    struct pdb *pdb;
    const struct module_tables *tables;
    const struct pdb_function *function;
    VEC(struct inline_site) sites;
    VEC(struct pdb_row) rows;
};

struct line_state {
    const struct function_part *part;
    uint32_t offset; /* in the part */
    struct pdb_row row;
    bool is_open; /* The latest row lasts until the next. */
};

/* Takes a big-endian number, whose first bits say whether it has one, two or four bytes. */
static uint32_t take_compressed(struct cursor *cursor)
{
    uint32_t value = cursor_u8(cursor);
    if (value < 0x80)
        return value;
    unsigned more = value < 0xc0 ? 1 : 3;
    if (value >= 0xe0)
        cursor_fail(cursor);
    for (value &= 0x3f; more > 0; more--)
        value = value << 8 | cursor_u8(cursor);
    return value;
}

/* The sign is in the lowest bit. */
static uint32_t to_signed(uint32_t value)
{
    return value & 1 ? -(value >> 1) : value >> 1;
}

static uint64_t address_in(const struct function_part *part, uint64_t offset)
{
    return MIN(part->start + offset, part->end);
}

static void end_row(struct site_reader *reader, struct line_state *state, uint64_t offset)
{
    if (state->is_open) {
        struct pdb_row *row = &VEC_LAST(&reader->rows);
        row->end = address_in(state->part, offset);
        if (row->end <= row->start)
            reader->rows.count--;
    }
    state->is_open = false;
}

static void add_row(struct site_reader *reader, struct line_state *state, uint32_t distance)
{
    state->offset += distance;
    end_row(reader, state, state->offset);
    state->row.start = address_in(state->part, state->offset);
    VEC_PUSH(&reader->rows) = state->row;
    state->is_open = true;
}

/* Returns false on damage. An unterminated row has no known length, and is dropped. */
static bool run_annotations(struct site_reader *reader, struct line_state *state,
                            struct cursor program)
{
    const struct pdb_function *function = reader->function;
    for (uint32_t code; cursor_left(&program) > 0 && (code = take_compressed(&program));) {
        uint32_t operand = take_compressed(&program);
        switch (code) {
        case SET_OFFSET:
            state->offset = operand;
            break;
        case SET_PART:
            end_row(reader, state, 0);
            if (operand >= function->part_count)
                return false;
            state->part = &reader->tables->parts[function->first_part + operand];
            state->offset = 0;
            break;
        case ADD_ROW:
            add_row(reader, state, operand);
            break;
        case ADVANCE_LINE_AND_ADD_ROW:
            state->row.line += to_signed(operand >> 4);
            add_row(reader, state, operand & 0xf);
            break;
        case ADD_ROW_OF_LENGTH: /* The next distance counts from the row's start. */
            add_row(reader, state, take_compressed(&program));
            end_row(reader, state, (uint64_t)state->offset + operand);
            break;
        case END_ROW:
            state->offset += operand;
            end_row(reader, state, state->offset);
            break;
        case SET_FILE:
            state->row.file = pdb_module_file_name(reader->pdb, reader->tables, operand);
            break;
        case ADVANCE_LINE:
            state->row.line += to_signed(operand);
            break;
        case SET_COLUMN:
            state->row.column = operand <= UINT16_MAX ? (uint16_t)operand : 0;
            break;
        default:
            if (code > SET_END_COLUMN)
                cursor_fail(&program);
        }
    }
    end_row(reader, state, 0);
    return !program.failed;
}

static const struct inlinee *find_inlinee(const struct module_tables *tables, uint32_t id)
{
    size_t passed =
        count_records_up_to(tables->inlinees, tables->inlinee_count, sizeof(struct inlinee), id);
    return passed && tables->inlinees[passed - 1].id == id ? &tables->inlinees[passed - 1] : NULL;
}

/* A site's lines are relative to the first line of the inlined function, so they are unknown if the
 * module does not list that function. */
static void add_site(struct site_reader *reader, struct scope scope, struct record record)
{
    cursor_skip(&record.body, 8); /* the links to the parent and the end */
    uint32_t id = cursor_u32(&record.body);
    if (record.kind == S_INLINESITE2)
        cursor_u32(&record.body); /* how often it ran */
    const struct inlinee *inlinee = find_inlinee(reader->tables, id);
    struct inline_site site = {
        pdb_function_name(reader->pdb, pdb_module_resolve_id(reader->pdb, reader->tables, id)),
        inlinee ? pdb_module_file_name(reader->pdb, reader->tables, inlinee->file) : NULL,
        inlinee ? inlinee->line : 0, scope.site, .first_row = reader->rows.count};
    struct line_state state = {&reader->tables->parts[reader->function->first_part + scope.part],
                               .row = {.file = site.file, .line = site.line}};
    if (!run_annotations(reader, &state, record.body))
        damage_report(reader->pdb->damage, "a module's symbols", cursor_offset(&record.body),
                      "bad inlined call");
    site.row_count = reader->rows.count - site.first_row;
    if (site.row_count > 0)
        sort_records(&reader->rows.items[site.first_row], site.row_count, sizeof(struct pdb_row),
                     false);
    for (size_t i = site.first_row; i < reader->rows.count && !inlinee; i++)
        reader->rows.items[i].line = 0;
    VEC_PUSH(&reader->sites) = site;
}

static void list_sites(struct site_reader *reader)
{
    VEC(struct scope) outer = {0};
    struct scope scope = {SPAN_NONE, 0};
    size_t parts_seen = 0;
    for (struct cursor records = reader->function->records; cursor_left(&records) > 0;) {
        bool is_first = records.at == reader->function->records.at;
        struct record record = take_record(&records);
        switch (record.kind) {
        case S_INLINESITE:
        case S_INLINESITE2:
            VEC_PUSH(&outer) = scope;
            add_site(reader, scope, record);
            scope.site = (uint32_t)reader->sites.count - 1;
            break;
        case S_SEPCODE:
            VEC_PUSH(&outer) = scope;
            parts_seen += !is_first;
            scope.part = MIN(parts_seen, reader->function->part_count - 1);
            break;
        case S_BLOCK32:
        case S_WITH32:
            VEC_PUSH(&outer) = scope;
            break;
        case S_END:
        case S_PROC_ID_END:
        case S_INLINESITE_END:
            if (outer.count > 0)
                scope = outer.items[--outer.count];
            break;
        default:
            break;
        }
    }
    VEC_FREE(&outer);
}

/* A site follows the sites that enclose it, so of the rows that cover an address the last wins. */
static struct span_map map_sites(const struct site_reader *reader)
{
    struct span_builder builder = {0};
    for (uint32_t i = 0; i < reader->sites.count; i++) {
        const struct inline_site *site = &reader->sites.items[i];
        for (size_t row = site->first_row; row < site->first_row + site->row_count; row++)
            span_builder_add(&builder, reader->rows.items[row].start, reader->rows.items[row].end,
                             0, i);
    }
    struct arena arena = {0};
    struct span_map map = span_builder_finish(&builder, &arena);
    map.starts = pdb_keep(reader->pdb, map.starts, map.count, sizeof *map.starts);
    map.values = pdb_keep(reader->pdb, map.values, map.count, sizeof *map.values);
    arena_free(&arena);
    span_builder_free(&builder);
    return map;
}

void pdb_module_read_sites(struct pdb *pdb, const struct module_tables *tables,
                           struct pdb_function *function)
{
    if (!once_begin(&function->read))
        return;
    struct site_reader reader = {pdb, tables, .function = function};
    list_sites(&reader);
    if (reader.rows.count > 0) {
        function->sites = PDB_KEEP(pdb, &reader.sites);
        function->site_rows = (struct pdb_rows){PDB_KEEP(pdb, &reader.rows), reader.rows.count};
        function->innermost = map_sites(&reader);
    }
    VEC_FREE(&reader.sites);
    VEC_FREE(&reader.rows);
    once_end(&function->read);
}
