/* One module of a PDB: its functions and line tables, each of which is decoded when it is first
 * asked. */
#ifndef PDB_MODULE_H
#define PDB_MODULE_H

#include "base/cursor.h"
#include "base/sort.h"
#include "base/span_map.h"
#include "base/threads.h"
#include "pdb/file.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Like the other tables here, an array of these is sorted by its first member. */
struct pdb_row {
    uint64_t start, end;
    const char *file;
    uint32_t line; /* 0 if the compiler hid it */
    uint16_t column;
    bool is_continuation; /* It starts one byte late: see settle_ties. */
};

struct pdb_rows {
    const struct pdb_row *items;
    size_t count;
};

/* A function's own line table, in which inlined code has the line of its outermost call. */
struct pdb_lines {
    uint64_t start, end;
    bool has_columns;
    struct cursor blocks;
    struct once read;
    struct pdb_rows rows;
};

struct inline_site {
    const char *name, *file; /* of the function that is called */
    uint32_t line;
    uint32_t parent; /* an earlier site, or SPAN_NONE */
    size_t first_row, row_count;
};

/* A range of a function's code. It has several if the compiler has moved its cold code away, and in
 * `parts` those follow the main one. */
struct function_part {
    uint64_t start, end;
    size_t function;
};

struct pdb_function {
    const char *name;
    uint64_t entry;
    struct cursor records; /* from its S_*PROC32 or like record up to the next function's */
    size_t first_part, part_count;

    struct once read;
    const struct inline_site *sites;
    struct pdb_rows site_rows; /* sorted within each site */
    struct span_map innermost; /* from an address to its innermost site */
};

/* Where a function that is inlined starts in the source. */
struct inlinee {
    uint64_t id;
    uint32_t file, line;
};

/* The IDs that a module imports from one other module, in the exporter's numbering. */
struct import_list {
    uint32_t module_name; /* for pdb_name_at */
    struct cursor local_ids;
};

struct module_tables {
    struct cursor records, files;
    struct pdb_function *functions;
    size_t function_count;
    const struct function_part *parts, *sorted_parts;
    size_t sorted_part_count;
    struct pdb_lines *line_tables;
    size_t line_table_count;
    const struct inlinee *inlinees;
    size_t inlinee_count;
    const struct import_list *imports;
    size_t import_count;
    const struct keyed *exports; /* from a local ID to one of the ID stream */
    size_t export_count;
    bool is_damaged;
};

/* Reads the module's tables on first use. If it is damaged, they have what precedes the damage. */
struct module_tables *pdb_module_read(struct pdb *pdb, struct pdb_module *module);

struct pdb_rows pdb_module_read_lines(struct pdb *pdb, const struct module_tables *tables,
                                      struct pdb_lines *table);

/* Fills in the function's inlined calls. */
void pdb_module_read_sites(struct pdb *pdb, const struct module_tables *tables,
                           struct pdb_function *function);

/* Returns the ID stream's number for an ID in the module's records, or 0 if that is unknown. */
uint32_t pdb_module_resolve_id(struct pdb *pdb, const struct module_tables *tables, uint32_t id);

/* Returns the path of the file with this offset in the module's list, or NULL. */
const char *pdb_module_file_name(struct pdb *pdb, const struct module_tables *tables,
                                 uint32_t file);

#endif
