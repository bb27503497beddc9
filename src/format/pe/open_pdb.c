/* A PDB as an object. It has a copy of its program's section headers but not the image base, so its
 * addresses are RVAs. */
#include "base/image.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/problem.h"
#include "format/format.h"
#include "format/object.h"
#include "format/pe/headers.h"
#include "format/stored.h"
#include "format/symbol.h"
#include "pdb/file.h"
#include "pdb/pdb.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pdb_file {
    struct stored_file stored;
    struct pdb *pdb;
};

static enum open_result refuse(const struct object *object, enum pdb_kind kind, struct error *error)
{
    static const char *const descriptions[] = {
        [PDB_TOO_OLD] = OLD_PDB,
        [PDB_FASTLINK] = ("a PDB from /DEBUG:FASTLINK, which leaves the information in the object "
                          "files; link with /DEBUG:FULL"),
        [PDB_ONLY_TYPES] = "a compiler's PDB, which has only types; give the linker's",
        [PDB_MANAGED] = "a PDB that describes .NET code",
    };
    if (kind == PDB_DAMAGED)
        error_set(error, PROBLEM_BAD_HEADERS, .subject = object->path, .detail = "PDB");
    else
        error_set(error, PROBLEM_FOREIGN_FORMAT, .subject = object->path,
                  .detail = descriptions[kind]);
    return OPEN_FAILED;
}

static enum open_result open_pdb(struct object *object, const struct object_choice *choice,
                                 struct error *error)
{
    enum { MACHINE_X86 = 0x14c, MACHINE_ARM = 0x1c4 };
    struct pdb_file *file = stored_file_create(object, sizeof *file);
    if (choice->target)
        return OPEN_OTHER_FORMAT;
    struct pdb_header header;
    file->pdb = pdb_open(image_cursor(&object->image), &object->damage, &header);
    if (!file->pdb)
        return refuse(object, header.kind, error);
    struct pe_headers headers = {
        .machine = header.machine,
        .is_64_bit = header.machine != MACHINE_X86 && header.machine != MACHINE_ARM,
        .section_headers = header.section_headers,
        .guid = header.guid,
        .age = header.age,
    };
    pe_describe(object, &headers, NULL);
    return OPEN_DONE;
}

static void close_pdb(struct object *object)
{
    pdb_close(object_pdb(object));
    stored_file_close(object);
}

struct pdb *object_pdb(const struct object *object)
{
    return object->format == &pdb_format ? ((const struct pdb_file *)object->state)->pdb : NULL;
}

static enum symbol_kind classify(const struct pdb_symbol *symbol, const struct section *section)
{
    if (symbol->kind == PDB_FUNCTION)
        return SYMBOL_FUNCTION;
    if (symbol->kind == PDB_PUBLIC && (section->is_code || symbol->size == 0))
        return SYMBOL_LABEL;
    return SYMBOL_DATA;
}

static void scan_symbols(const struct symbol_table *table, struct symbol_scan scan)
{
    struct pdb *pdb = object_pdb(table->source);
    const struct layout *layout = &table->binary->layout;
    size_t count;
    const struct pdb_symbol *symbols = pdb_symbols(pdb, &count);
    for (size_t i = 0; i < count; i++) {
        uint32_t rva = pdb_rva_of(pdb, symbols[i].address);
        struct section_offset start = layout_next_position(layout, layout->load_base + rva, NULL);
        if (rva && start.section)
            scan.visit(scan.context,
                       &(struct symbol){symbols[i].name, .section = start.section,
                                        .value = start.offset, .size = symbols[i].size,
                                        .kind = classify(&symbols[i], start.section)});
    }
}

static struct symbol_table *open_symbols(struct object *source, struct object *binary,
                                         enum symbol_table_kind kind)
{
    static const struct symbol_table_methods methods = {.scan = scan_symbols,
                                                        .close = symbol_table_free};
    if (kind != SYMBOLS_MAIN)
        return NULL;
    struct symbol_table *table = memory_zeroed(1, sizeof *table);
    *table = (struct symbol_table){&methods, source, binary, .is_in_place = true, .is_full = true};
    return table;
}

const struct format pdb_format = {
    .has_magic = pdb_has_magic,
    .open = open_pdb,
    .close = close_pdb,
    .open_symbols = open_symbols,
};
