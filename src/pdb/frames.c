/* Finds an address's frames: its section contribution gives the module, which gives the function,
 * the line table and the inlined calls. */
#include "base/answer.h"
#include "base/sort.h"
#include "base/span_map.h"
#include "base/valid_length.h"
#include "pdb/file.h"
#include "pdb/module.h"
#include "pdb/pdb.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

/* Returns the index of the last record that starts at or before the address, or SIZE_MAX. Parts,
 * line tables and rows all begin with their start and their end. */
static size_t find_last_before(const void *records, size_t count, size_t size, uint64_t address,
                               uint64_t *valid_length)
{
    size_t passed = count_records_up_to(records, count, size, address);
    for (size_t i = passed > 0 ? passed - 1 : 0; i < MIN(passed + 1, count); i++) {
        const uint64_t *extent = (const void *)((const char *)records + i * size);
        valid_length_stop_at(valid_length, address, extent[0]);
        valid_length_stop_at(valid_length, address, extent[1]);
    }
    return passed - 1;
}

static const struct pdb_row *find_row(struct pdb_rows rows, uint64_t address,
                                      uint64_t *valid_length)
{
    if (rows.count == 0)
        return NULL;
    size_t found =
        find_last_before(rows.items, rows.count, sizeof *rows.items, address, valid_length);
    return found != SIZE_MAX && address < rows.items[found].end ? &rows.items[found] : NULL;
}

static struct pdb_rows find_lines(struct pdb *pdb, const struct module_tables *tables,
                                  uint64_t address, uint64_t *valid_length)
{
    size_t found = find_last_before(tables->line_tables, tables->line_table_count,
                                    sizeof *tables->line_tables, address, valid_length);
    if (found == SIZE_MAX || address >= tables->line_tables[found].end)
        return (struct pdb_rows){0};
    return pdb_module_read_lines(pdb, tables, &tables->line_tables[found]);
}

/* Returns false if the list takes no more frames. */
static bool add_frame(struct frames *frames, const struct pdb_row *row,
                      struct function_details function)
{
    struct frame frame = {function.source_name, function.file, .line = 0};
    if (row)
        frame = (struct frame){function.source_name, row->file, row->line, .column = row->column};
    if (frames->count == 0)
        frames_start(frames, frame);
    else if (!frames_add_caller(frames, frame))
        return false;
    frames->details[frames->count - 1] = function;
    return true;
}

/* Returns false if the list takes no more frames. */
static bool add_inlined_frames(const struct pdb_function *function, uint64_t address,
                               struct frames *frames, uint64_t *valid_length)
{
    valid_length_stop_in_map(valid_length, address, &function->innermost);
    for (uint32_t index = span_map_find(&function->innermost, address); index != SPAN_NONE;) {
        const struct inline_site *site = &function->sites[index];
        struct pdb_rows rows = {function->site_rows.items + site->first_row, site->row_count};
        if (!add_frame(frames, find_row(rows, address, valid_length),
                       (struct function_details){site->name, site->file, .line = site->line}))
            return false;
        index = site->parent;
    }
    return true;
}

static struct function_details describe_entry(struct pdb *pdb, const char *name, uint64_t entry)
{
    uint32_t rva = name ? pdb_rva_of(pdb, entry) : 0;
    return (struct function_details){name, .has_start = rva != 0, .start = rva};
}

/* A public symbol has no size. It must not name another module's code, nor reach past the end of a
 * function, so it has to start at or after `earliest`. */
static struct function_details describe_public(struct pdb *pdb, uint64_t address, uint64_t earliest,
                                               uint64_t *valid_length)
{
    struct pdb_symbol public = pdb_find_public(pdb, address, valid_length);
    return describe_entry(pdb, public.address >= earliest ? public.name : NULL, public.address);
}

bool pdb_find_code(struct pdb *pdb, uint64_t address, struct frames *frames,
                   enum reason_kind *reason, uint64_t *valid_length)
{
    static const struct module_tables no_tables;
    frames->count = 0;
    *reason = REASON_NOT_IN_PDB;
    struct contribution contribution = pdb_find_contribution(pdb, address, valid_length);
    if (address >= contribution.end)
        return false;
    const struct module_tables *tables =
        contribution.module ? pdb_module_read(pdb, contribution.module) : &no_tables;
    size_t found = find_last_before(tables->sorted_parts, tables->sorted_part_count,
                                    sizeof *tables->parts, address, valid_length);
    const struct function_part *part = found == SIZE_MAX ? NULL : &tables->sorted_parts[found];
    const struct pdb_row *row =
        find_row(find_lines(pdb, tables, address, valid_length), address, valid_length);
    if (row)
        *reason = REASON_LINE_ZERO;
    else if (tables->is_damaged)
        *reason = REASON_DAMAGED;

    if (!part || address >= part->end) {
        struct function_details public = describe_public(
            pdb, address, MAX(contribution.start, part ? part->end : 0), valid_length);
        return (row || public.source_name) && add_frame(frames, row, public);
    }
    struct pdb_function *function = &tables->functions[part->function];
    pdb_module_read_sites(pdb, tables, function);
    if (!add_inlined_frames(function, address, frames, valid_length))
        return true;
    struct function_details details = describe_entry(pdb, function->name, function->entry);
    /* clang 14 leaves out the first row of a function that starts with an inlined call. */
    struct pdb_rows own = find_lines(pdb, tables, function->entry, &(uint64_t){1});
    if (own.count > 0) {
        details.file = own.items[0].file;
        details.line = own.items[0].start == function->entry ? own.items[0].line : 0;
    }
    add_frame(frames, row, details);
    return true;
}

static void visit_starts(struct pdb_rows rows, void (*visit)(void *, uint64_t), void *context)
{
    for (size_t i = 0; visit && i < rows.count; i++)
        if (rows.items[i].start < rows.items[i].end && !rows.items[i].is_continuation)
            visit(context, rows.items[i].start);
}

void pdb_visit_rows(struct pdb *pdb, size_t module, void (*visit)(void *context, uint64_t address),
                    void *context)
{
    const struct module_tables *tables = pdb_module_read(pdb, &pdb->modules.items[module]);
    for (size_t i = 0; i < tables->line_table_count; i++)
        visit_starts(pdb_module_read_lines(pdb, tables, &tables->line_tables[i]), visit, context);
    for (size_t i = 0; i < tables->sorted_part_count; i++) {
        const struct function_part *part = &tables->sorted_parts[i];
        struct pdb_function *function = &tables->functions[part->function];
        pdb_module_read_sites(pdb, tables, function);
        if (part->start == tables->parts[function->first_part].start)
            visit_starts(function->site_rows, visit, context);
    }
}
