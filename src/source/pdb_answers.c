/* Answers from a Windows program's PDB. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/hash.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/threads.h"
#include "format/object.h"
#include "format/symbol.h"
#include "pdb/file.h"
#include "pdb/pdb.h"
#include "source/debug_info.h"
#include "source/row_set.h"
#include "source/source.h"
#include "symbols/symbols.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct pdb_source {
    struct source source;
    struct debug_info *info;
    struct pdb *pdb;

    bool has_read_checksums;
    struct table checksums; /* keyed by the pointer to the path */
    struct arena arena;
};

static bool find_code(const struct pdb_source *source, struct answer *answer,
                      uint64_t *valid_length)
{
    const struct section *section = answer->position.section;
    uint64_t section_rva = section->address - source->info->object->layout.load_base;
    uint64_t address = pdb_address_of(
        source->pdb, (uint32_t)(section_rva + answer->position.offset), valid_length);
    struct frames *frames = &answer->frames;
    enum reason_kind reason = REASON_NOT_IN_PDB;
    bool is_found =
        address != 0 && pdb_find_code(source->pdb, address, frames, &reason, valid_length);
    answer->reason.kind = is_found && frames_have_line(frames) ? REASON_NONE : reason;
    if (!is_found)
        return false;
    struct function_details *outermost = &frames->details[frames->count - 1];
    outermost->start -= section_rva;
    outermost->has_start &= outermost->start < section->size;
    outermost->start = outermost->has_start ? outermost->start : 0;
    return true;
}

/* A PDB has no line for a variable. */
static bool find_variable(const struct pdb_source *source, struct answer *answer)
{
    const struct symbol *symbol = symbols_find_data(source->info->symbols, answer->position);
    if (!symbol)
        return false;
    answer->variable = (struct variable_extent){true, symbol->value, symbol->size};
    frames_start(&answer->frames, (struct frame){.function = symbol->name});
    answer->frames.details[0] =
        (struct function_details){.has_start = true, .start = symbol->value};
    return true;
}

/* The later sources would read all the symbols and know no more, so even an empty answer counts as
 * found. The exception is `always_use_bfd`, where libbfd must still read the DWARF. */
static bool find_range(struct source *base, struct answer *answer, uint64_t *valid_length)
{
    const struct pdb_source *source = (struct pdb_source *)base;
    answer->frames.count = 0;
    bool is_found = answer->position.section->is_code ? find_code(source, answer, valid_length)
                                                      : find_variable(source, answer);
    return is_found || !source->info->settings->always_use_bfd;
}

/* Any worker can look up code in `recall`, so this only claims the positions that are in code. */
static void look_ahead(struct source *base, const struct batch *batch)
{
    (void)base;
    for (size_t i = 0; i < batch->count; i++)
        batch->is_claimed[i] |= batch->positions[i].section->is_code;
}

static bool find(struct source *base, struct answer *answer, size_t ticket)
{
    (void)ticket;
    return find_range(base, answer, &(uint64_t){1});
}

static bool recall(struct source *base, struct answer *answer, size_t ticket, size_t worker)
{
    (void)ticket;
    (void)worker;
    return answer->position.section->is_code &&
           find_code((struct pdb_source *)base, answer, &(uint64_t){1});
}

static void preload_module(void *pdb, size_t module, size_t worker)
{
    (void)worker;
    pdb_visit_rows(pdb, module, NULL, NULL);
}

static void preload(struct source *base, struct progress *progress)
{
    (void)progress;
    struct pdb *pdb = ((struct pdb_source *)base)->pdb;
    parallel_for(pdb_module_count(pdb), true, preload_module, pdb);
}

struct row_lister {
    const struct pdb_source *source;
    struct row_set rows;
};

static void add_row(void *context, uint64_t address)
{
    struct row_lister *lister = context;
    const struct layout *layout = &lister->source->info->object->layout;
    uint32_t rva = pdb_rva_of(lister->source->pdb, address);
    struct section_offset row = layout_next_position(layout, layout->load_base + rva, NULL);
    if (rva && row.section)
        row_set_add_position(&lister->rows, row);
}

static struct reason visit_rows(struct source *base, position_visitor *visit, void *context)
{
    const struct pdb_source *source = (struct pdb_source *)base;
    struct row_lister lister = {.source = source};
    preload(base, NULL);
    for (size_t i = 0; i < pdb_module_count(source->pdb); i++)
        pdb_visit_rows(source->pdb, i, add_row, &lister);
    bool is_empty = lister.rows.blocks.count == 0;
    row_set_visit(&lister.rows, &source->info->object->layout, visit, context);
    row_set_free(&lister.rows);
    return (struct reason){.kind = is_empty ? REASON_NOT_IN_PDB : REASON_NONE};
}

static void visit_checksums(struct source *base, checksum_visitor *visit, void *context)
{
    pdb_visit_checksums(((struct pdb_source *)base)->pdb, visit, context);
}

struct known_checksum {
    uint64_t key;
    struct source_checksum checksum;
};

/* As in an index, a path with two different checksums gets a checksum of all ones, which matches no
 * file. */
static void add_checksum(void *context, const char *file, struct source_checksum checksum)
{
    struct pdb_source *source = context;
    struct known_checksum *known =
        table_intern(&source->checksums, (uintptr_t)file, &source->arena, sizeof *known);
    if (!source_checksum_is_known(known->checksum))
        known->checksum = checksum;
    else if (memcmp(&known->checksum, &checksum, sizeof checksum) != 0)
        memset(&known->checksum, 0xff, sizeof checksum);
}

static struct source_checksum find_checksum(struct source *base, const char *file)
{
    struct pdb_source *source = (struct pdb_source *)base;
    if (!source->has_read_checksums)
        visit_checksums(base, add_checksum, source);
    source->has_read_checksums = true;
    const struct known_checksum *known = table_find(&source->checksums, (uintptr_t)file);
    return known ? known->checksum : (struct source_checksum){0};
}

static void close_source(struct source *base)
{
    struct pdb_source *source = (struct pdb_source *)base;
    table_free(&source->checksums);
    arena_free(&source->arena);
    free(source);
}

struct source *pdb_source_open(struct debug_info *info)
{
    static const struct source_methods methods = {
        .lookup = {.find = find, .find_checksum = find_checksum},
        .batch = {.look_ahead = look_ahead, .recall = recall},
        .export = {.preload = preload,
                   .find_range = find_range,
                   .visit_rows = visit_rows,
                   .visit_checksums = visit_checksums},
        .close = close_source,
    };
    if (!info->pdb_object)
        return NULL;
    struct pdb_source *source = memory_zeroed(1, sizeof *source);
    *source = (struct pdb_source){
        {&methods, .has_own_names = true}, info, .pdb = object_pdb(info->pdb_object)};
    info->has_lines = true;
    info->no_line_reason = REASON_NOT_IN_PDB;
    info->size += info->pdb_object->image.size;
    return &source->source;
}
