#include "pdb/module.h"

#include "base/answer.h"
#include "base/log.h"
#include "base/sort.h"
#include "base/vec.h"
#include "pdb/msf.h"
#include "pdb/pdb.h"

#include <string.h>

enum { CODEVIEW_C13 = 4 };
enum {
    DEBUG_S_LINES = 0xf2,
    DEBUG_S_FILECHKSMS = 0xf4,
    DEBUG_S_INLINEELINES = 0xf6,
    DEBUG_S_CROSSSCOPEIMPORTS = 0xf7,
    DEBUG_S_CROSSSCOPEEXPORTS = 0xf8,
};

struct module_reader {
    VEC(struct pdb_function) functions;
    VEC(struct function_part) parts;
    VEC(struct pdb_lines) line_tables;
    VEC(struct inlinee) inlinees;
    VEC(struct import_list) imports;
    keyed_vec exports;
};

static void add_part(struct module_reader *reader, uint64_t start, uint64_t size)
{
    VEC_PUSH(&reader->parts) =
        (struct function_part){start, start + size, reader->functions.count - 1};
    VEC_LAST(&reader->functions).part_count++;
}

static void add_function(struct module_reader *reader, struct cursor records, const char *name,
                         uint64_t entry)
{
    if (reader->functions.count > 0)
        VEC_LAST(&reader->functions).records.end = records.at;
    VEC_PUSH(&reader->functions) =
        (struct pdb_function){name, entry, records, .first_part = reader->parts.count};
}

static bool part_holds(const struct function_part *part, uint64_t address)
{
    return address >= part->start && address < part->end;
}

/* An S_SEPCODE record usually follows its function's. A stray one becomes a nameless function whose
 * entry is an address in its parent, and name_stray_parts names it later. */
static void add_separated_code(struct module_reader *reader, struct cursor records,
                               struct cursor body)
{
    enum { SIZE = 8, OFFSET = 16, PARENT_OFFSET = 20, SECTION = 24, PARENT_SECTION = 26 };
    uint64_t start = make_address(cursor_peek(body, SECTION, 2), cursor_peek(body, OFFSET, 4));
    uint64_t parent =
        make_address(cursor_peek(body, PARENT_SECTION, 2), cursor_peek(body, PARENT_OFFSET, 4));
    if (reader->functions.count == 0 ||
        (!part_holds(&reader->parts.items[VEC_LAST(&reader->functions).first_part], parent) &&
         !part_holds(&VEC_LAST(&reader->parts), parent)))
        add_function(reader, records, NULL, parent);
    add_part(reader, start, cursor_peek(body, SIZE, 4));
}

static bool list_functions(struct module_reader *reader, struct cursor records)
{
    enum { LINKS_SIZE = 12 }; /* to the parent, the end and the next */
    while (cursor_left(&records) > 0) {
        struct cursor here = records;
        struct record record = take_record(&records);
        uint64_t start, size;
        switch (record.kind) {
        case S_GPROC32:
        case S_LPROC32:
        case S_GPROC32_ID:
        case S_LPROC32_ID:
            size = cursor_peek(record.body, LINKS_SIZE, 4);
            cursor_skip(&record.body, LINKS_SIZE + 16); /* the size, two offsets and the type */
            start = take_address(&record.body);
            break;
        case S_THUNK32:
            cursor_skip(&record.body, LINKS_SIZE);
            start = take_address(&record.body);
            size = cursor_u16(&record.body);
            break;
        case S_SEPCODE:
            add_separated_code(reader, here, record.body);
            continue;
        default:
            continue;
        }
        add_function(reader, here, cursor_string_at(record.body, 1), start);
        add_part(reader, start, size);
    }
    return !records.failed;
}

static void add_line_table(struct module_reader *reader, struct cursor body)
{
    enum { HAS_COLUMNS = 1 };
    uint64_t start = take_address(&body);
    bool has_columns = cursor_u16(&body) & HAS_COLUMNS;
    uint64_t size = cursor_u32(&body);
    if (size > 0)
        VEC_PUSH(&reader->line_tables) =
            (struct pdb_lines){start, start + size, has_columns, .blocks = body};
}

static void add_inlinees(struct module_reader *reader, struct cursor body)
{
    bool lists_other_files = cursor_u32(&body) != 0;
    while (cursor_left(&body) > 0) {
        struct inlinee inlinee = {.id = cursor_u32(&body)};
        inlinee.file = cursor_u32(&body);
        inlinee.line = cursor_u32(&body);
        if (lists_other_files)
            cursor_skip(&body, 4 * (uint64_t)cursor_u32(&body));
        if (!body.failed)
            VEC_PUSH(&reader->inlinees) = inlinee;
    }
}

static void add_imports(struct module_reader *reader, struct cursor body)
{
    while (cursor_left(&body) > 0) {
        uint32_t name = cursor_u32(&body);
        struct cursor local_ids = cursor_take(&body, 4 * (uint64_t)cursor_u32(&body));
        VEC_PUSH(&reader->imports) = (struct import_list){name, local_ids};
    }
}

static void add_exports(struct module_reader *reader, struct cursor body)
{
    while (cursor_left(&body) > 0) {
        uint32_t local_id = cursor_u32(&body);
        VEC_PUSH(&reader->exports) = (struct keyed){local_id, cursor_u32(&body)};
    }
}

static bool list_subsections(struct module_reader *reader, struct cursor subsections,
                             struct cursor *files)
{
    while (cursor_left(&subsections) > 0) {
        uint32_t kind = cursor_u32(&subsections);
        struct cursor body = cursor_take(&subsections, cursor_u32(&subsections));
        skip_padding(&subsections);
        if (kind == DEBUG_S_LINES)
            add_line_table(reader, body);
        else if (kind == DEBUG_S_INLINEELINES)
            add_inlinees(reader, body);
        else if (kind == DEBUG_S_CROSSSCOPEIMPORTS)
            add_imports(reader, body);
        else if (kind == DEBUG_S_CROSSSCOPEEXPORTS)
            add_exports(reader, body);
        else if (kind == DEBUG_S_FILECHKSMS && cursor_left(files) == 0)
            *files = body;
    }
    return !subsections.failed;
}

static void name_stray_parts(struct module_tables *tables)
{
    for (size_t i = 0; i < tables->function_count; i++) {
        struct pdb_function *stray = &tables->functions[i];
        if (stray->name)
            continue;
        size_t passed = count_records_up_to(tables->sorted_parts, tables->sorted_part_count,
                                            sizeof *tables->parts, stray->entry);
        if (passed == 0 || !part_holds(&tables->sorted_parts[passed - 1], stray->entry))
            continue;
        const struct pdb_function *parent =
            &tables->functions[tables->sorted_parts[passed - 1].function];
        stray->name = parent->name;
        stray->entry = parent->entry;
    }
}

/* Functions that the linker has folded into one all keep their records and their line tables. At
 * each address we keep the first record and the first line table, which belong to the same
 * function. */
static void keep_tables(struct pdb *pdb, struct module_reader *reader, struct module_tables *tables)
{
    tables->functions = PDB_KEEP(pdb, &reader->functions);
    tables->function_count = reader->functions.count;
    tables->parts = PDB_KEEP(pdb, &reader->parts);
    VEC_SORT(&reader->parts, true);
    tables->sorted_parts = PDB_KEEP(pdb, &reader->parts);
    tables->sorted_part_count = reader->parts.count;
    tables->line_table_count = VEC_SORT(&reader->line_tables, true);
    tables->line_tables = PDB_KEEP(pdb, &reader->line_tables);
    tables->inlinee_count = VEC_SORT(&reader->inlinees, true);
    tables->inlinees = PDB_KEEP(pdb, &reader->inlinees);
    tables->import_count = reader->imports.count;
    tables->imports = PDB_KEEP(pdb, &reader->imports);
    tables->export_count = VEC_SORT(&reader->exports, true);
    tables->exports = PDB_KEEP(pdb, &reader->exports);
    name_stray_parts(tables);
}

static struct module_tables *read_tables(struct pdb *pdb, const struct pdb_module *module)
{
    struct module_tables tables = {.records = msf_read(module->stream, 0, module->symbols_size),
                                   .files = cursor_make(NULL, 0, 0, false)};
    struct cursor subsections =
        msf_read(module->stream, (uint64_t)module->symbols_size + module->old_lines_size,
                 module->lines_size);
    /* Compilers of before 2002 wrote other records. */
    if (cursor_left(&tables.records) > 0 && cursor_u32(&tables.records) != CODEVIEW_C13)
        tables.records.at = tables.records.end;

    struct module_reader reader = {0};
    tables.is_damaged = !list_functions(&reader, tables.records);
    tables.is_damaged |= !list_subsections(&reader, subsections, &tables.files);
    if (tables.is_damaged)
        damage_report(pdb->damage, "the list of modules", (uint64_t)(module - pdb->modules.items),
                      "bad records in this module");
    keep_tables(pdb, &reader, &tables);
    VEC_FREE(&reader.functions);
    VEC_FREE(&reader.parts);
    VEC_FREE(&reader.line_tables);
    VEC_FREE(&reader.inlinees);
    VEC_FREE(&reader.imports);
    VEC_FREE(&reader.exports);
    return pdb_keep(pdb, &tables, 1, sizeof tables);
}

struct module_tables *pdb_module_read(struct pdb *pdb, struct pdb_module *module)
{
    if (once_begin(&module->read)) {
        module->tables = read_tables(pdb, module);
        once_end(&module->read);
    }
    return module->tables;
}

/* Returns 0 unless the modules of this name that export the local ID agree on its number in the ID
 * stream. */
static uint32_t find_export(struct pdb *pdb, const char *module_name, uint32_t local_id)
{
    enum { NAMESAKE_LIMIT = 16 };
    uint64_t found = 0;
    struct pdb_module *module;
    for (size_t rank = 0; (module = pdb_find_module(pdb, module_name, rank)); rank++) {
        if (rank == NAMESAKE_LIMIT)
            return 0;
        const struct module_tables *tables = pdb_module_read(pdb, module);
        size_t at = search_keyed(tables->exports, tables->export_count, local_id);
        if (at == tables->export_count || tables->exports[at].key != local_id)
            continue;
        if (found != 0 && found != tables->exports[at].value)
            return 0;
        found = tables->exports[at].value;
    }
    return (uint32_t)found;
}

/* With link-time code generation, Microsoft's compiler refers to a function of another module by an
 * import. That has its top bit set, then the number of a list, and then that of an entry in it. */
uint32_t pdb_module_resolve_id(struct pdb *pdb, const struct module_tables *tables, uint32_t id)
{
    enum { LIST_SHIFT = 20, LIST_MASK = 0x7ff, ENTRY_MASK = 0xfffff };
    if (id <= INT32_MAX)
        return id;
    size_t number = id >> LIST_SHIFT & LIST_MASK;
    if (number >= tables->import_count)
        return 0;
    const struct import_list *list = &tables->imports[number];
    struct cursor entry = cursor_part(list->local_ids, 4 * (uint64_t)(id & ENTRY_MASK), 4);
    const char *module_name = entry.failed ? NULL : pdb_name_at(pdb, list->module_name);
    return module_name ? find_export(pdb, module_name, cursor_u32(&entry)) : 0;
}

const char *pdb_module_file_name(struct pdb *pdb, const struct module_tables *tables, uint32_t file)
{
    struct cursor entry = cursor_part(tables->files, file, 4);
    return entry.failed ? NULL : pdb_name_at(pdb, cursor_u32(&entry));
}

void pdb_visit_checksums(struct pdb *pdb, checksum_visitor *visit, void *context)
{
    enum { CHECKSUM_MD5 = 1 };
    for (size_t i = 0; i < pdb_module_count(pdb); i++) {
        struct cursor files = pdb_module_read(pdb, &pdb->modules.items[i])->files;
        while (cursor_left(&files) > 0) {
            uint32_t name = cursor_u32(&files);
            uint8_t size = cursor_u8(&files), kind = cursor_u8(&files);
            struct cursor digest = cursor_take(&files, size);
            skip_padding(&files);
            struct source_checksum checksum;
            bool is_md5 = kind == CHECKSUM_MD5 && cursor_left(&digest) == sizeof checksum;
            const char *path = is_md5 ? pdb_name_at(pdb, name) : NULL;
            if (path) {
                memcpy(&checksum, digest.at, sizeof checksum);
                visit(context, path, checksum);
            }
        }
    }
}

typedef VEC(struct pdb_row) row_vec;

/* A block has the lines of one file, and then their columns. */
static bool take_block(struct pdb *pdb, const struct module_tables *tables,
                       const struct pdb_lines *table, struct cursor *blocks, row_vec *rows)
{
    enum { HEADER_SIZE = 12, LINE_MASK = 0xffffff, STEP_INTO = 0xfeefee, STEP_OVER = 0xf00f00 };
    const char *file = pdb_module_file_name(pdb, tables, cursor_u32(blocks));
    uint32_t count = cursor_u32(blocks);
    struct cursor block = cursor_take(blocks, (uint64_t)cursor_u32(blocks) - HEADER_SIZE);
    struct cursor lines = cursor_take(&block, 8 * (uint64_t)count);
    while (cursor_left(&lines) > 0) {
        uint64_t start = table->start + cursor_u32(&lines);
        uint32_t line = cursor_u32(&lines) & LINE_MASK;
        uint16_t column = table->has_columns ? (uint16_t)cursor_u32(&block) : 0;
        VEC_PUSH(rows) =
            (struct pdb_row){start, table->end, file,
                             line == STEP_INTO || line == STEP_OVER ? 0 : line, .column = column};
    }
    return !block.failed;
}

/* Of several rows at one address, the first applies to that byte, as in LLVM, so that a function's
 * entry has its opening line. The last row applies from the next byte on. */
static void settle_ties(row_vec *rows)
{
    size_t kept = 0;
    for (size_t first = 0, next = 0; first < rows->count; first = next) {
        while (next < rows->count && rows->items[next].start == rows->items[first].start)
            next++;
        struct pdb_row last = rows->items[next - 1];
        rows->items[kept++] = rows->items[first];
        last.start++;
        last.is_continuation = true;
        if (next - first > 1 && (next == rows->count || last.start < rows->items[next].start))
            rows->items[kept++] = last;
    }
    rows->count = kept;
}

struct pdb_rows pdb_module_read_lines(struct pdb *pdb, const struct module_tables *tables,
                                      struct pdb_lines *table)
{
    if (once_begin(&table->read)) {
        row_vec rows = {0};
        for (struct cursor blocks = table->blocks; cursor_left(&blocks) > 0;)
            if (!take_block(pdb, tables, table, &blocks, &rows))
                damage_report(pdb->damage, "a module's lines", cursor_offset(&table->blocks),
                              "bad line table");
        if (rows.count > 1) {
            VEC_SORT(&rows, false);
            settle_ties(&rows);
        }
        table->rows = (struct pdb_rows){PDB_KEEP(pdb, &rows), rows.count};
        VEC_FREE(&rows);
        once_end(&table->read);
    }
    return table->rows;
}
