#include "source/dwarf/overlays.h"

#include "base/arena.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/span_map.h"
#include "base/threads.h"
#include "base/valid_length.h"
#include "base/vec.h"
#include "dwarf/abbrev.h"
#include "dwarf/die.h"
#include "dwarf/functions.h"
#include "dwarf/lines.h"
#include "dwarf/names.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"
#include "format/object.h"
#include "format/symbol.h"
#include "source/dwarf/discarded_code.h"
#include "source/dwarf/live_lines.h"
#include "symbols/symbols.h"

#include <assert.h>
#include <libiberty.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A function's range, or a line sequence. */
struct piece {
    uint64_t low, high;
    struct unit_tables *tables;
    const char *unit_name;         /* without its directory, or NULL */
    const struct section *section; /* NULL until it is assigned */

    /* NULL for a function; the members below are for functions only */
    const struct sequence *sequence;
    struct function function;
    struct function_name name;
    struct declaration declaration;
};

struct pieces {
    VEC(struct piece) all;
    struct span_map by_flat_address;
};

struct overlays {
    struct unit_cache *cache;
    const struct object *object;
    struct pieces functions, sequences;
    struct arena arena;
};

/* The bits of a score for assigning a piece to a section, from the weakest to the strongest. */
enum evidence {
    STARTS_AT_SYMBOL = 1 << 0,
    ENDS_WITH_SECTION = 1 << 1,
    SEQUENCE_FILLS_SECTION = 1 << 2,
    HAS_SYMBOLS_SIZE = 1 << 3,
    IS_VACANT = 1 << 4, /* No piece with better evidence starts there. */
    IS_EXECUTABLE = 1 << 5,
    IN_SYMBOLS_FILE = 1 << 6,
    CLOSENESS_UNIT = 1 << 7, /* multiplied by the first row's closeness to the declaration */
    ENDS_WITH_FUNCTION = 1 << 26,
    IS_IDENTIFIED = 1 << 27, /* a function by its symbol, or a sequence by its unit's function */
    FITS = 1 << 28,
    STARTS_INSIDE = 1 << 29,
};

enum { CLOSEST = ENDS_WITH_FUNCTION / CLOSENESS_UNIT - 1 };

static uint64_t flat_address_of(const struct section *section, uint64_t address)
{
    return section->flat_address + (address - section->address);
}

static struct piece *piece_at(const struct pieces *pieces, const struct section *section,
                              uint64_t address)
{
    uint32_t index = span_map_find(&pieces->by_flat_address, flat_address_of(section, address));
    return index == SPAN_NONE ? NULL : &pieces->all.items[index];
}

static bool touches_overlay(const struct object *object, uint64_t low, uint64_t high)
{
    const struct section *first = object_code_section(object, low);
    const struct section *last = object_code_section(object, high - 1);
    return (first && first->is_overlay) || (last && last->is_overlay);
}

static const char *name_of_unit(struct unit *unit, struct scratch *scratch)
{
    struct die root;
    const char *path =
        unit_read_root(unit, scratch, &root) ? unit_string_field(unit, &root, FIELD_NAME) : NULL;
    return path ? lbasename(path) : NULL;
}

struct collector {
    struct overlays *overlays;
    struct scratch *scratch;
};

static void collect_unit(void *context, struct unit_tables *tables, bool shares_earlier_lines)
{
    const struct collector *collector = context;
    struct overlays *overlays = collector->overlays;
    struct scratch *scratch = collector->scratch;
    if (!tables->unit)
        return;
    struct unit *full_unit = unit_tables_full_unit(tables, overlays->cache, scratch);
    const char *unit_name = name_of_unit(full_unit, scratch);

    struct function_list list = unit_tables_list_functions(tables, overlays->cache, scratch);
    for (size_t i = 0; i < list.count; i++) {
        struct function_range range = list.items[i];
        if (touches_overlay(overlays->object, range.low, range.high))
            VEC_PUSH(&overlays->functions.all) = (struct piece){
                .low = range.low,
                .high = range.high,
                .tables = tables,
                .unit_name = unit_name,
                .function.die_offset = range.die_offset,
                .name = names_read(full_unit, range.die_offset, scratch),
                .declaration =
                    names_read_declaration(full_unit, range.die_offset, DECLARED_FUNCTION, scratch),
            };
    }
    const struct line_table *table = &tables->lines->table;
    for (size_t i = 0; !shares_earlier_lines && i < table->sequence_count; i++) {
        const struct sequence *sequence = &table->sequences[i];
        if (touches_overlay(overlays->object, sequence->low, sequence->high))
            VEC_PUSH(&overlays->sequences.all) = (struct piece){.low = sequence->low,
                                                                .high = sequence->high,
                                                                .tables = tables,
                                                                .unit_name = unit_name,
                                                                .sequence = sequence};
    }
}

static unsigned weigh_symbols(struct symbols *symbols, const struct piece *piece,
                              const struct section *section)
{
    struct symbol_group here = symbols_starting_at(symbols, section, piece->low - section->address);
    unsigned best = 0;
    for (size_t i = 0; i < here.count; i++) {
        const struct symbol *symbol = symbol_group_member(here, i);
        if (!symbol_names_code(symbol))
            continue;
        unsigned weight = STARTS_AT_SYMBOL;
        if (symbol->size == piece->high - piece->low)
            weight |= HAS_SYMBOLS_SIZE;
        if (symbol->file && piece->unit_name &&
            strcmp(lbasename(symbol->file), piece->unit_name) == 0)
            weight |= IN_SYMBOLS_FILE;
        if (symbol_is_of_function(symbol, &piece->name))
            weight |= IS_IDENTIFIED;
        best = MAX(best, weight);
    }
    return best;
}

/* Scores a sequence by the functions in the section, which are assigned first. */
static unsigned weigh_functions(const struct pieces *functions, const struct piece *piece,
                                const struct section *section)
{
    const struct piece *first = piece_at(functions, section, piece->low);
    if (!first || first->tables->lines != piece->tables->lines)
        return 0;
    uint64_t mismatch = sequence_mismatch(piece->sequence, &first->declaration);
    unsigned weight = IS_IDENTIFIED | (CLOSEST - (unsigned)MIN(mismatch, CLOSEST)) * CLOSENESS_UNIT;
    const struct piece *last = piece_at(functions, section, piece->high - 1);
    if (last && last->tables->lines == piece->tables->lines && last->high == piece->high)
        weight |= ENDS_WITH_FUNCTION;
    return weight;
}

/* True if the section is filled exactly by the piece's sequence. For a function, that is the
 * sequence of its unit at its address. */
static bool has_filling_sequence(const struct piece *piece, const struct section *section)
{
    const struct live_lines *lines = piece->tables->lines;
    const struct sequence *sequence = piece->sequence;
    uint32_t index = span_map_find(&lines->by_address, piece->low);
    if (!sequence && index != SPAN_NONE)
        sequence = &lines->table.sequences[index];
    return sequence && sequence->low == section->address &&
           sequence->high - sequence->low == section->size;
}

/* Returns the evidence, without IS_VACANT, or 0 if the piece is not at the section's addresses. */
static unsigned weigh(const struct overlays *overlays, const struct piece *piece,
                      const struct section *section)
{
    uint64_t end = section->address + section->size;
    if (piece->low >= end || piece->high <= section->address)
        return 0;
    if (piece->low < section->address)
        return section->is_code ? IS_EXECUTABLE : 0;
    unsigned weight = STARTS_INSIDE | weigh_symbols(overlays->cache->symbols, piece, section);
    weight |= piece->high <= end ? FITS : 0;
    weight |= piece->high == end ? ENDS_WITH_SECTION : 0;
    weight |= section->is_code ? IS_EXECUTABLE : 0;
    weight |= has_filling_sequence(piece, section) ? SEQUENCE_FILLS_SECTION : 0;
    return weight | (piece->sequence ? weigh_functions(&overlays->functions, piece, section) : 0);
}

/* A flat address, and whether a piece that starts there has been assigned. */
struct start {
    uint64_t address;
    bool is_taken;
};

static struct start *start_in(struct overlays *overlays, struct table *starts,
                              const struct piece *piece, const struct section *section)
{
    return table_intern(starts, flat_address_of(section, piece->low), &overlays->arena,
                        sizeof(struct start));
}

/* Sets the piece's section to the first with the best evidence, and returns that evidence. */
static unsigned choose_section(struct overlays *overlays, struct piece *piece, struct table *starts)
{
    unsigned best = 0;
    for (size_t i = 0; i < overlays->object->overlays.count; i++) {
        const struct section *section = overlays->object->overlays.items[i];
        unsigned weight = weigh(overlays, piece, section);
        if (weight == 0 || (weight | IS_VACANT) <= best)
            continue;
        if (!start_in(overlays, starts, piece, section)->is_taken)
            weight |= IS_VACANT;
        if (weight > best) {
            best = weight;
            piece->section = section;
        }
    }
    return best;
}

/* A sequence that the linker may have discarded is live if its unit's tables accept it, or if it
 * starts and ends with live functions of its unit. */
static bool is_discarded(const struct piece *piece, unsigned weight)
{
    const struct unit_tables *tables = piece->tables;
    if (!piece->sequence || piece->sequence == tables->at_zero ||
        (weight & IS_IDENTIFIED && weight & ENDS_WITH_FUNCTION))
        return false;
    return range_starts_at_zero(piece->low) ||
           (span_map_find(&tables->lines->by_address, piece->low) == SPAN_NONE &&
            span_map_find(&tables->confirmed, piece->low) == SPAN_NONE);
}

/* Assigns the pieces to sections, those with the highest score first. */
static void assign(struct overlays *overlays, struct pieces *pieces, struct span_builder *spans)
{
    struct table starts = {0};
    keyed_vec order = {0};
    for (size_t i = 0; i < pieces->all.count; i++)
        VEC_PUSH(&order) =
            (struct keyed){~choose_section(overlays, &pieces->all.items[i], &starts), i};
    sort_keyed(order.items, order.count);

    for (size_t i = 0; i < order.count; i++) {
        struct piece *piece = &pieces->all.items[order.items[i].value];
        unsigned weight = choose_section(overlays, piece, &starts);
        const struct section *section = piece->section;
        if (!section || is_discarded(piece, weight))
            continue;
        start_in(overlays, &starts, piece, section)->is_taken = true;
        uint64_t low = MAX(piece->low, section->address);
        uint64_t high = MIN(piece->high, section->address + section->size);
        /* A nested function lies within its parent, and so must win by being smaller. */
        uint64_t rank = piece->sequence ? i : high - low;
        span_builder_add(spans, flat_address_of(section, low), flat_address_of(section, high), rank,
                         (uint32_t)order.items[i].value);
    }
    pieces->by_flat_address = span_builder_finish(spans, &overlays->arena);
    VEC_FREE(&order);
    table_free(&starts);
}

struct overlays *overlays_open(struct unit_cache *cache, struct unit_index *index)
{
    struct overlays *overlays = memory_zeroed(1, sizeof *overlays);
    overlays->cache = cache;
    overlays->object = cache->info->object;
    struct scratch *scratch = unit_cache_scratch(cache, MAIN_WORKER);
    unit_index_visit(index, collect_unit, &(struct collector){overlays, scratch});
    assign(overlays, &overlays->functions, &scratch->spans);
    assign(overlays, &overlays->sequences, &scratch->spans);
    return overlays;
}

void overlays_close(struct overlays *overlays)
{
    if (!overlays)
        return;
    VEC_FREE(&overlays->functions.all);
    VEC_FREE(&overlays->sequences.all);
    arena_free(&overlays->arena);
    free(overlays);
}

struct unit_choice overlays_choose(struct overlays *overlays, struct section_offset position,
                                   uint64_t *valid_length)
{
    assert(position.section->is_overlay);
    uint64_t flat_address = position_flat_address(position);
    valid_length_stop_in_map(valid_length, flat_address, &overlays->functions.by_flat_address);
    valid_length_stop_in_map(valid_length, flat_address, &overlays->sequences.by_flat_address);

    uint64_t address = position_address(position);
    struct piece *function = piece_at(&overlays->functions, position.section, address);
    const struct piece *rows = piece_at(&overlays->sequences, position.section, address);
    struct unit_choice choice = {0};
    if (rows)
        choice = (struct unit_choice){.tables = rows->tables, .sequence = rows->sequence};
    if (function && (!rows || function->tables->lines == rows->tables->lines)) {
        choice.tables = function->tables;
        choice.function = &function->function;
    }
    return choice;
}

void overlays_list_rows(const struct overlays *overlays, struct row_set *rows)
{
    keyed_vec addresses = {0};
    for (size_t i = 0; i < overlays->sequences.all.count; i++) {
        const struct piece *piece = &overlays->sequences.all.items[i];
        const struct section *section = piece->section;
        addresses.count = 0;
        if (section)
            lines_list_addresses(&piece->tables->lines->table, piece->sequence, &addresses);
        for (size_t j = 0; j < addresses.count; j++) {
            uint64_t address = addresses.items[j].key;
            if (address - section->address < section->size &&
                piece_at(&overlays->sequences, section, address) == piece)
                row_set_add(rows, flat_address_of(section, address));
        }
    }
    VEC_FREE(&addresses);
}
