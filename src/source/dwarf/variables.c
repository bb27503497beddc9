#include "source/dwarf/variables.h"

#include "base/arena.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/valid_length.h"
#include "dwarf/address_search.h"
#include "dwarf/file.h"
#include "dwarf/lines.h"
#include "dwarf/names.h"
#include "dwarf/paths.h"
#include "dwarf/scratch.h"
#include "dwarf/types.h"
#include "dwarf/unit.h"
#include "dwarf/variables.h"
#include "format/symbol.h"
#include "source/debug_info.h"
#include "source/dwarf/discarded_code.h"
#include "symbols/symbols.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Scanning a smaller .debug_info takes less time than starting a thread. */
enum { THREADED_INFO_SIZE = 1 << 20 };

/* On a smaller .debug_info, address_search gains nothing measurable. A search starts SEARCH_MARGIN
 * bytes below the address that is asked, so that it nearly always finds a variable. */
enum { SEARCHED_INFO_SIZE = 2 << 20, SEARCH_MARGIN = 1024 };

/* How many variables at one address are compared. Linkers merge equal constants. */
enum { CANDIDATE_LIMIT = 256 };

struct variable_details {
    struct declaration declaration;
    const struct section *section; /* the section whose symbols gave the members below */
    uint64_t size;
    bool has_size;
    bool has_own_symbol;
};

struct variable {
    struct unit *unit;
    const struct variable_location *location;
    struct variable_details *details; /* NULL until they are read */
};

/* The variables that start at one address, in the order of the file. */
struct variable_group {
    struct variable *items;
    size_t count;
};

struct unit_scan {
    struct unit_tables *tables;
    struct variable_list found;
    struct variable_details *details; /* for each that was found, or NULL */
};

struct scan_job {
    struct unit_cache *cache;
    struct unit_scan *units;
    bool reads_details;
};

/* The scan touches the whole section once, so it need not stay in memory. Releasing pages
 * interrupts the other threads, so it is done a window at a time, one window behind the scan, as
 * other threads may still be reading there. */
static void release_behind(const struct unit_cache *cache, const struct unit *unit)
{
    enum { WINDOW = 4 << 20 };
    const struct image *image = &cache->info->dwarf_object->image;
    const uint8_t *info = unit->file->sections[DEBUG_INFO]->data;
    size_t first = (size_t)MAX(unit->offset / WINDOW, 1) - 1;
    size_t end = (size_t)MAX(unit->end / WINDOW, 1) - 1;
    if (first < end && (uintptr_t)info - (uintptr_t)image->data < image->size)
        image_evict(image, info + first * WINDOW, (end - first) * WINDOW);
}

/* Also reads the paths that the answer will need. */
static struct declaration read_declaration(const struct unit_cache *cache, struct unit *unit,
                                           const struct variable_location *location,
                                           struct scratch *scratch)
{
    struct declaration declaration =
        names_read_declaration(unit, location->die_offset, DECLARED_VARIABLE, scratch);
    if (declaration.file_unit)
        lines_get_paths(cache->declaration_paths, declaration.file_unit, scratch);
    return declaration;
}

static void scan_unit(void *context, size_t index, size_t worker)
{
    const struct scan_job *job = context;
    struct unit_scan *scan = &job->units[index];
    struct scratch *scratch = unit_cache_scratch(job->cache, worker);
    struct unit *full_unit = unit_tables_full_unit(scan->tables, job->cache, scratch);
    if (!full_unit)
        return;
    struct arena *arena = dwarf_arena(full_unit->file, scratch);
    scan->found = variables_scan(full_unit, scratch);
    scan->found.items = VEC_COPY(&scan->found, arena);
    if (job->reads_details)
        scan->details = arena_alloc(arena, scan->found.count, sizeof *scan->details);
    for (size_t i = 0; scan->details && i < scan->found.count; i++)
        scan->details[i].declaration =
            read_declaration(job->cache, full_unit, &scan->found.items[i], scratch);
    release_behind(job->cache, full_unit);
}

static bool is_worth_threads(const struct unit_cache *cache)
{
    return cache->files->main.sections[DEBUG_INFO]->size >= THREADED_INFO_SIZE;
}

static void list_by_address(struct variable_index *index, const struct unit_scan *units,
                            size_t unit_count)
{
    size_t count = 0;
    for (size_t i = 0; i < unit_count; i++)
        count += units[i].found.count;
    struct keyed *order = memory_resize(NULL, count, sizeof *order), *next = order;
    for (size_t i = 0; i < unit_count; i++)
        for (size_t j = 0; j < units[i].found.count; j++)
            *next++ = (struct keyed){units[i].found.items[j].address, (uint64_t)i << 32 | j};
    sort_keyed(order, count);

    VEC_RESERVE(&index->variables, count);
    VEC_RESERVE(&index->addresses, count);
    for (size_t i = 0; i < count; i++) {
        const struct unit_scan *scan = &units[order[i].value >> 32];
        size_t in_unit = (uint32_t)order[i].value;
        index->variables.items[i] =
            (struct variable){scan->tables->full_unit, &scan->found.items[in_unit],
                              scan->details ? &scan->details[in_unit] : NULL};
        index->addresses.items[i] = order[i].key;
    }
    index->variables.count = index->addresses.count = count;
    free(order);
}

/* Replaces the variables with those of these units. */
static void index_units(struct variable_index *index, const uint64_t *offsets, size_t count)
{
    struct unit_cache *cache = index->cache;
    struct unit_scan *units = memory_zeroed(count, sizeof *units);
    for (size_t i = 0; i < count; i++)
        units[i].tables = unit_cache_get(cache, offsets[i]);
    parallel_for(count, is_worth_threads(cache), scan_unit,
                 &(struct scan_job){cache, units, index->expects_all});
    list_by_address(index, units, count);
    free(units);
}

void variable_index_free(struct variable_index *index)
{
    VEC_FREE(&index->variables);
    VEC_FREE(&index->addresses);
}

/* Returns the variables that start nearest to a DWARF address, at or below it. */
static struct variable_group find_nearest(const struct variable_index *index, uint64_t address)
{
    const uint64_t *addresses = index->addresses.items;
    size_t end = count_up_to(addresses, index->addresses.count, address);
    if (end == 0)
        return (struct variable_group){0};
    uint64_t start = addresses[end - 1];
    size_t first = start > 0 ? count_up_to(addresses, end, start - 1) : 0;
    return (struct variable_group){&index->variables.items[first], end - first};
}

/* Indexes only the units that can matter for the addresses from `start` to `last`. Returns false if
 * that is not enough: the search may be unusable, or the nearest variable below `start` may be in
 * another unit. */
static bool index_some_units(struct variable_index *index, uint64_t section_address, uint64_t start,
                             uint64_t last)
{
    const struct debug_info *info = index->cache->info;
    struct dwarf_file *dwarf = &index->cache->files->main;
    uint64_t first = start - MIN(start - section_address, SEARCH_MARGIN);
    /* The search compares four bytes, so it would miss the two-byte addresses of a small
     * machine. */
    bool may_be_short = first <= UINT16_MAX && info->object->layout.address_mask != UINT64_MAX;
    address_vec units = {0};
    bool is_found = dwarf->sections[DEBUG_INFO]->size >= SEARCHED_INFO_SIZE && !may_be_short &&
                    !dwarf->variable_base &&
                    address_search(dwarf, &info->dwarf_object->image, first, last, &units);
    if (is_found)
        index_units(index, units.items, units.count);
    VEC_FREE(&units);
    struct variable_group nearest = find_nearest(index, start);
    return is_found && (first == section_address ||
                        (nearest.count > 0 && nearest.items->location->address >= first));
}

static void index_all_units(struct variable_index *index)
{
    size_t count;
    const uint64_t *offsets = dwarf_unit_offsets(&index->cache->files->main, &count);
    index_units(index, offsets, count);
    index->is_whole = true;
}

static void prepare(struct variable_index *index, uint64_t section_address, uint64_t start,
                    uint64_t last)
{
    if (!index->may_search || !index_some_units(index, section_address, start, last))
        index_all_units(index);
    index->may_search = false;
}

/* One look-up. */
struct variable_search {
    struct variable_index *index;
    struct section_offset position;
    uint64_t section_address; /* in DWARF's terms */
    uint64_t *valid_length;
    struct scratch *scratch;
};

static struct arena *arena_of(const struct variable_search *search)
{
    return dwarf_arena(&search->index->cache->files->main, search->scratch);
}

static const char *name_of(const struct declaration *declaration)
{
    return declaration->linkage_name ? declaration->linkage_name : declaration->name;
}

/* Compilers decorate a variable's symbol in many ways, but keep its name within it. */
static bool is_symbol_of(const struct symbol *symbol, const struct declaration *declaration)
{
    const char *name = name_of(declaration);
    return name && strstr(symbol->name, name);
}

/* Prefers the size of the variable's own symbol: a larger definition can override a weak one. */
static void find_size(const struct variable_search *search, const struct variable *variable,
                      struct variable_details *details)
{
    uint64_t offset = variable->location->address - search->section_address;
    struct symbol_group here =
        symbols_starting_at(search->index->cache->symbols, search->position.section, offset);
    for (size_t i = 0; i < here.count && details->size == 0; i++) {
        const struct symbol *symbol = symbol_group_member(here, i);
        if (is_symbol_of(symbol, &details->declaration)) {
            details->has_own_symbol = true;
            details->size = symbol->size;
        }
    }
    if (details->size == 0)
        details->size = variable->location->piece_size;
    const struct declaration *declaration = &details->declaration;
    details->has_size =
        details->size > 0 || types_size(declaration->type_unit, declaration->type_offset,
                                        search->scratch, &details->size);
}

/* Overlays give an address several sections, and the details are for the one that is asked. */
static struct variable_details *details_of(const struct variable_search *search,
                                           struct variable *variable)
{
    if (!variable->details) {
        variable->details = ARENA_NEW(arena_of(search), struct variable_details);
        variable->details->declaration = names_read_declaration(
            variable->unit, variable->location->die_offset, DECLARED_VARIABLE, search->scratch);
    }
    struct variable_details *details = variable->details;
    if (details->section != search->position.section) {
        *details =
            (struct variable_details){details->declaration, .section = search->position.section};
        find_size(search, variable, details);
    }
    return details;
}

/* A linker gives discarded variables the same addresses as discarded code. At those addresses, only
 * a symbol can show that a variable is live. */
static bool is_discarded(const struct variable_search *search, const struct variable *variable)
{
    const struct unit_cache *cache = search->index->cache;
    uint64_t address = variable->location->address;
    if (variable->details->has_own_symbol || !symbols_are_complete(cache->symbols))
        return false;
    return range_starts_at_zero(address) || address < discarded_code_zone(cache->info->object);
}

/* How well a variable matches the position, from worst to best. */
enum fit { FIT_NONE, FIT_EMPTY, FIT_COVERS, FIT_COVERS_WITH_SYMBOL };

static enum fit fit_of(const struct variable_search *search, struct variable *variable,
                       const struct symbol *covering)
{
    const struct variable_details *details = details_of(search, variable);
    if (is_discarded(search, variable) || !name_of(&details->declaration))
        return FIT_NONE;
    uint64_t start = variable->location->address - search->section_address;
    uint64_t into = search->position.offset - start;
    valid_length_stop_at(search->valid_length, into, 1);
    valid_length_stop_at(search->valid_length, into, details->size);
    bool covers = details->has_size ? into < details->size
                                    : into == 0 || (covering && covering->value == start);
    if (!covers)
        return into == 0 ? FIT_EMPTY : FIT_NONE;
    return details->has_own_symbol ? FIT_COVERS_WITH_SYMBOL : FIT_COVERS;
}

/* Chooses among the variables that start nearest to an offset in the section. Of those that fit
 * equally well, the first in the file wins, as for code. */
static struct variable *choose_near(const struct variable_search *search, uint64_t offset,
                                    const struct symbol *covering)
{
    struct variable_group group = find_nearest(search->index, search->section_address + offset);
    if (group.count == 0 || group.items->location->address < search->section_address)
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

static const char *declaring_file(const struct variable_search *search,
                                  const struct declaration *declaration)
{
    const struct unit *unit = declaration->file_unit;
    if (!unit)
        return NULL;
    return paths_get(
        lines_get_paths(search->index->cache->declaration_paths, unit, search->scratch),
        declaration->file, arena_of(search));
}

struct ahead_job {
    const struct variable_index *index;
    const struct batch *batch;
};

/* Only builds the tables that the answer will need, and brings in its pages. */
static void read_ahead(void *context, size_t index, size_t worker)
{
    const struct ahead_job *job = context;
    struct section_offset position = job->batch->positions[index];
    if (job->batch->is_claimed[index] || position.section->is_code)
        return;
    uint64_t start = position.section->dwarf_address;
    struct variable_group group = find_nearest(job->index, start + position.offset);
    if (group.count == 0 || group.items->location->address < start)
        return;
    const struct unit_cache *cache = job->index->cache;
    read_declaration(cache, group.items->unit, group.items->location,
                     unit_cache_scratch(cache, worker));
}

void variable_index_look_ahead(struct variable_index *index, const struct batch *batch)
{
    for (size_t i = 0; i < batch->count && !index->is_whole; i++)
        if (!batch->is_claimed[i] && !batch->positions[i].section->is_code)
            index_all_units(index);
    parallel_for(batch->count, is_worth_threads(index->cache), read_ahead,
                 &(struct ahead_job){index, batch});
}

bool variable_index_find(struct variable_index *index, struct answer *answer,
                         uint64_t *valid_length)
{
    struct section_offset position = answer->position;
    const struct symbol *covering = symbols_find_data(index->cache->symbols, position);
    if (position.section->is_code && !covering)
        return false;

    struct variable_search search = {index, position, position.section->dwarf_address, valid_length,
                                     unit_cache_scratch(index->cache, MAIN_WORKER)};
    if (!index->is_whole)
        prepare(index, search.section_address,
                search.section_address + (covering ? covering->value : position.offset),
                search.section_address + position.offset);
    valid_length_stop_at_next(valid_length, search.section_address + position.offset,
                              index->addresses.items, index->addresses.count);
    struct variable *variable = choose_near(&search, position.offset, covering);
    /* The nearest variable can be a small one inside the one that we want. */
    if (!variable && covering)
        variable = choose_near(&search, covering->value, covering);
    if (!variable)
        return false;

    const struct declaration *declaration = &variable->details->declaration;
    frames_start(&answer->frames, (struct frame){.function = name_of(declaration),
                                                 .file = declaring_file(&search, declaration),
                                                 .line = declaration->line});
    if (declaration->file_unit)
        answer->frames.comp_dir = unit_linked(declaration->file_unit)->comp_dir;
    answer->variable = (struct variable_extent){
        true, variable->location->address - search.section_address, variable->details->size};
    answer->frames.details[0] = (struct function_details){.source_name = declaration->name,
                                                          .file = answer->frames.items[0].file,
                                                          .line = declaration->line,
                                                          .has_start = true,
                                                          .start = answer->variable.offset};
    return true;
}
