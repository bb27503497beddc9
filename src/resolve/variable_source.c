#include "resolve/variable_source.h"

#include "base/answer.h"
#include "base/arena.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/threads.h"
#include "dwarf/file.h"
#include "dwarf/names.h"
#include "dwarf/path_cache.h"
#include "dwarf/paths.h"
#include "dwarf/scratch.h"
#include "dwarf/types.h"
#include "dwarf/unit.h"
#include "object/object.h"
#include "object/symbol_table.h"
#include "object/symbols.h"
#include "resolve/discarded_code.h"
#include "resolve/reach.h"
#include "resolve/variable_index.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* How many variables at one address are compared. Linkers merge equal constants. */
enum { CANDIDATE_LIMIT = 256 };

struct variable_source {
    struct source source;
    struct unit_cache *cache;
    struct data_symbols *data_symbols;
    bool is_indexed;
    struct variable_index index;
};

struct variable_details {
    struct declaration declaration;
    const struct section *section; /* whose symbols gave the rest */
    uint64_t size;
    bool has_size;
    bool has_own_symbol;
};

/* One look-up. */
struct search {
    struct variable_source *source;
    struct place place;
    uint64_t section_address; /* in DWARF's terms */
    uint64_t *reach;
    struct scratch *scratch;
};

static struct arena *arena_of(const struct search *search)
{
    return dwarf_arena(&search->source->cache->info->dwarf, search->scratch);
}

/* Compilers decorate a variable's symbol in many ways, but keep its name within it. */
static bool is_symbol_of(const struct symbol *symbol, const struct declaration *declaration)
{
    const char *name = declaration->linkage_name ? declaration->linkage_name : declaration->name;
    return name && strstr(symbol->name, name);
}

/* A variable's own symbol knows its size best: a weak default can be overridden by a larger one. */
static void find_size(const struct search *search, const struct variable *variable,
                      struct variable_details *details)
{
    uint64_t offset = variable->location.address - search->section_address;
    struct symbol_group here =
        symbols_starting_at(search->source->cache->symbols, search->place.section, offset);
    for (size_t i = 0; i < here.count && details->size == 0; i++) {
        const struct symbol *symbol = symbol_group_member(here, i);
        if (is_symbol_of(symbol, &details->declaration)) {
            details->has_own_symbol = true;
            details->size = symbol->size;
        }
    }
    if (details->size == 0)
        details->size = variable->location.piece_size;
    const struct declaration *declaration = &details->declaration;
    details->has_size =
        details->size > 0 || types_size(declaration->type_unit, declaration->type_offset,
                                        search->scratch, &details->size);
}

/* Overlays give an address several sections, and the details are for the one that is asked. */
static struct variable_details *details_of(const struct search *search, struct variable *variable)
{
    if (!variable->details)
        variable->details = ARENA_NEW(arena_of(search), struct variable_details);
    struct variable_details *details = variable->details;
    if (details->section != search->place.section) {
        *details = (struct variable_details){
            .section = search->place.section,
            .declaration = names_read_declaration(variable->unit, variable->location.die_offset,
                                                  DECLARED_VARIABLE, search->scratch)};
        find_size(search, variable, details);
    }
    return details;
}

/* A linker leaves a discarded variable where it leaves discarded code. There, only a symbol can
 * show that a variable is live. */
static bool is_discarded(const struct search *search, const struct variable *variable)
{
    const struct unit_cache *cache = search->source->cache;
    uint64_t address = variable->location.address;
    if (variable->details->has_own_symbol || !symbols_are_complete(cache->symbols))
        return false;
    return range_starts_at_zero(address) || address < discarded_code_zone(cache->info->object);
}

/* How well a variable explains the place. */
enum fit { FIT_NONE, FIT_EMPTY, FIT_COVERS, FIT_COVERS_WITH_SYMBOL };

static enum fit fit_of(const struct search *search, struct variable *variable,
                       const struct symbol *covering)
{
    const struct variable_details *details = details_of(search, variable);
    const struct declaration *declaration = &details->declaration;
    if (is_discarded(search, variable) || (!declaration->name && !declaration->linkage_name))
        return FIT_NONE;
    uint64_t start = variable->location.address - search->section_address;
    uint64_t into = search->place.offset - start;
    reach_stop_at(search->reach, into, 1);
    reach_stop_at(search->reach, into, details->size);
    bool covers = details->has_size ? into < details->size
                                    : into == 0 || (covering && covering->value == start);
    if (!covers)
        return into == 0 ? FIT_EMPTY : FIT_NONE;
    return details->has_own_symbol ? FIT_COVERS_WITH_SYMBOL : FIT_COVERS;
}

/* Chooses among the variables that start nearest to an offset in the section. Of those that fit
 * equally well, the first in the file wins, as for code. */
static struct variable *choose_near(const struct search *search, uint64_t offset,
                                    const struct symbol *covering)
{
    struct variable_group group =
        variable_index_nearest(&search->source->index, search->section_address + offset);
    if (group.count == 0 || group.items->location.address < search->section_address)
        return NULL;
    struct variable *best = NULL;
    enum fit best_fit = FIT_NONE;
    for (size_t i = 0; i < MIN(group.count, CANDIDATE_LIMIT) && best_fit != FIT_COVERS_WITH_SYMBOL;
         i++) {
        enum fit fit = fit_of(search, &group.items[i], covering);
        if (fit > best_fit) {
            best = &group.items[i];
            best_fit = fit;
        }
    }
    return best;
}

/* A split unit's files are in its skeleton's line table. */
static const struct unit *unit_with_files(const struct declaration *declaration)
{
    const struct unit *unit = declaration->file_unit;
    return unit && unit->skeleton ? unit->skeleton : unit;
}

static const char *declaring_file(const struct search *search,
                                  const struct declaration *declaration)
{
    const struct unit *unit = unit_with_files(declaration);
    if (!unit)
        return NULL;
    return paths_get(path_cache_get(search->source->cache->path_cache, unit, search->scratch),
                     declaration->file, arena_of(search));
}

static bool find_range(struct source *base, struct answer *answer, uint64_t *reach,
                       struct scratch_pool *scratch)
{
    struct variable_source *source = (struct variable_source *)base;
    struct place place = answer->place;
    const struct symbol *covering = data_symbols_find(source->data_symbols, place);
    if (place.section->is_code && !covering)
        return false;
    if (!source->is_indexed)
        variable_index_build(&source->index, source->cache, scratch);
    source->is_indexed = true;

    struct search search = {source, place,
                            object_dwarf_address(source->cache->info->object, place.section), reach,
                            scratch_pool_get(scratch, MAIN_WORKER)};
    reach_stop_at_next(reach, search.section_address + place.offset, source->index.addresses.items,
                       source->index.addresses.count);
    struct variable *variable = choose_near(&search, place.offset, covering);
    /* The nearest variable can be a small one inside the one that we want. */
    if (!variable && covering)
        variable = choose_near(&search, covering->value, covering);
    if (!variable)
        return false;

    const struct declaration *declaration = &variable->details->declaration;
    frames_start(&answer->frames,
                 (struct frame){.function = declaration->linkage_name ? declaration->linkage_name
                                                                      : declaration->name,
                                .file = declaring_file(&search, declaration),
                                .line = declaration->line});
    if (declaration->file_unit)
        answer->frames.comp_dir = unit_with_files(declaration)->comp_dir;
    answer->variable = (struct variable_extent){
        true, variable->location.address - search.section_address, variable->details->size};
    answer->frames.details[0] = (struct function_details){.source_name = declaration->name,
                                                          .file = answer->frames.items[0].file,
                                                          .line = declaration->line,
                                                          .has_start = true,
                                                          .start = answer->variable.offset};
    return true;
}

static bool find(struct source *source, struct answer *answer, struct scratch_pool *scratch)
{
    return find_range(source, answer, &(uint64_t){1}, scratch);
}

static void close_source(struct source *base)
{
    struct variable_source *source = (struct variable_source *)base;
    variable_index_free(&source->index);
    free(source);
}

struct source *variable_source_open(struct unit_cache *cache, struct data_symbols *data_symbols)
{
    static const struct source_methods methods = {
        .find = find, .find_range = find_range, .close = close_source};
    struct variable_source *source = memory_zeroed(1, sizeof *source);
    *source = (struct variable_source){
        .source = {&methods}, .cache = cache, .data_symbols = data_symbols};
    return &source->source;
}
