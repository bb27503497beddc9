#include "source/dwarf/unit_index.h"

#include "base/arena.h"
#include "base/image.h"
#include "base/memory.h"
#include "base/span_map.h"
#include "base/threads.h"
#include "base/trie.h"
#include "base/valid_length.h"
#include "base/vec.h"
#include "dwarf/aranges.h"
#include "dwarf/die.h"
#include "dwarf/file.h"
#include "dwarf/functions.h"
#include "dwarf/ranges.h"
#include "dwarf/scratch.h"
#include "dwarf/sequence_bounds.h"
#include "dwarf/unit.h"
#include "format/object.h"
#include "source/debug_info.h"
#include "source/dwarf/discarded_code.h"
#include "symbols/symbols.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

/* From these sizes on, reading all the line tables or all the roots repays starting threads. */
enum { THREADED_LINES_SIZE = 1 << 20, THREADED_ROOTS_SIZE = 32 << 20 };

/* This many scans of the line tables cost about as much as building TIER_LINES. */
enum { LINE_SCAN_LIMIT = 8 };

/* A unit that a trie can lead to. The trie's values index an array of these. */
struct unit_entry {
    uint64_t offset;
    bool declares_no_ranges;
    bool is_hidden; /* Its ranges overlap another unit's, which may take precedence. */
};

/* A unit whose lines were read for TIER_LINES. */
struct loaded_unit {
    uint32_t entry;
    struct unit_tables *tables;
    bool shares_earlier_lines;
};

struct unit_index {
    struct unit_cache *cache;
    VEC(struct unit_entry) entries;
    VEC(struct loaded_unit) loaded;
    struct span_builder claims; /* of the tier being built */
    struct trie tries[TIER_COUNT];
    unsigned built_tiers;

    VEC(uint64_t) partial_units; /* and type units: those whose roots have no code */
    atomic_bool *has_sequence;   /* for each section, or NULL until it is needed */
    unsigned line_scan_count;
    address_vec rangeless; /* units that declare no ranges; listed by the first line scan */
    keyed_vec listed;      /* the offsets of the units in .debug_aranges, once they are needed */
    bool has_listed;
};

struct unit_index *unit_index_open(struct unit_cache *cache)
{
    struct unit_index *index = memory_zeroed(1, sizeof *index);
    index->cache = cache;
    return index;
}

void unit_index_close(struct unit_index *index)
{
    VEC_FREE(&index->entries);
    VEC_FREE(&index->loaded);
    VEC_FREE(&index->partial_units);
    VEC_FREE(&index->listed);
    VEC_FREE(&index->rangeless);
    free(index->has_sequence);
    free(index);
}

/* The lowest rank wins. As in GNU, that is the first unit in the file. A claim at zero may be for
 * discarded code, so those come last, the longest first: if it is too long, its unit's tables will
 * show that it is dead, and the next tier is asked. */
static uint64_t claim_rank(uint64_t unit_offset, uint64_t low, uint64_t high)
{
    return range_starts_at_zero(low) ? UINT64_MAX - high : unit_offset;
}

static void add_claim(struct unit_index *index, size_t entry, uint64_t low, uint64_t high)
{
    if (range_is_in_code(index->cache->info->object, low, high))
        span_builder_add(&index->claims, low, high,
                         claim_rank(index->entries.items[entry].offset, low, high),
                         (uint32_t)entry);
}

static void add_arange(void *context, uint64_t unit_offset, uint64_t low, uint64_t high)
{
    struct unit_index *index = context;
    if (index->entries.count == 0 || VEC_LAST(&index->entries).offset != unit_offset)
        VEC_PUSH(&index->entries) = (struct unit_entry){.offset = unit_offset};
    add_claim(index, index->entries.count - 1, low, high);
}

/* Returns false if the unit is damaged, or of a kind that has no code. */
static bool read_root_ranges(struct unit *unit, struct range_list *ranges, struct scratch *scratch)
{
    struct die root;
    if (!unit || !unit->has_code || !unit_read_root(unit, scratch, &root))
        return false;
    *ranges = ranges_read(unit, &root, scratch);
    return true;
}

static void add_root(struct unit_index *index, uint64_t offset, struct scratch *scratch)
{
    struct unit *unit = unit_at(&index->cache->files->main, offset, scratch);
    struct range_list ranges;
    if (unit && !unit->has_code)
        VEC_PUSH(&index->partial_units) = offset;
    if (!read_root_ranges(unit, &ranges, scratch))
        return;
    VEC_PUSH(&index->entries) =
        (struct unit_entry){.offset = offset, .declares_no_ranges = ranges.count == 0};
    for (size_t i = 0; i < ranges.count; i++)
        add_claim(index, index->entries.count - 1, ranges.items[i].low, ranges.items[i].high);
}

/* The value for each unit is the index of its first entry. */
keyed_vec unit_index_list_units(const struct unit_index *index)
{
    keyed_vec units = {0};
    VEC_RESERVE(&units, index->entries.count);
    for (size_t i = 0; i < index->entries.count; i++)
        units.items[i] = (struct keyed){index->entries.items[i].offset, i};
    units.count = sort_keyed_unique(units.items, index->entries.count);
    return units;
}

static bool is_listed(const keyed_vec *units, uint64_t offset)
{
    size_t at = search_keyed(units->items, units->count, offset);
    return at < units->count && units->items[at].key == offset;
}

static void add_listed(void *context, uint64_t unit_offset, uint64_t low, uint64_t high)
{
    (void)low;
    (void)high;
    keyed_vec *listed = context;
    if (listed->count == 0 || VEC_LAST(listed).key != unit_offset)
        VEC_PUSH(listed) = (struct keyed){.key = unit_offset};
}

/* Makes `listed`, and returns true if it seems to have most units. If those are also large, it
 * finds all units' offsets through a descriptor, so that their pages are not faulted in. */
static bool walk_past_listed(struct unit_index *index)
{
    enum { LARGE_UNIT_SIZE = 512 << 10, SMALL_UNIT_SIZE = 16 << 10 };
    struct dwarf_file *file = &index->cache->files->main;
    size_t size = file->sections[DEBUG_INFO]->size;
    keyed_vec *listed = &index->listed;
    bool is_first = !index->has_listed;
    index->has_listed = true;
    if (is_first && index->built_tiers == TIER_ROOTS) {
        *listed = unit_index_list_units(index); /* So far, all entries are from TIER_ARANGES. */
    } else if (is_first) {
        aranges_visit(file, add_listed, listed);
        listed->count = sort_keyed_unique(listed->items, listed->count);
    }
    if (size / LARGE_UNIT_SIZE >= listed->count)
        return false;
    if (is_first && size / SMALL_UNIT_SIZE >= listed->count && size >= THREADED_LINES_SIZE) {
        const struct object *object = index->cache->info->dwarf_object;
        struct image_reader reader = image_reader_open(&object->image, object->path);
        dwarf_walk_units_by(file, &reader, listed);
        image_reader_close(&reader);
    }
    return true;
}

static void add_unlisted_roots(struct unit_index *index, struct scratch *scratch)
{
    walk_past_listed(index);
    size_t count;
    const uint64_t *offsets = dwarf_unit_offsets(&index->cache->files->main, &count);
    for (size_t i = 0; i < count; i++)
        if (!is_listed(&index->listed, offsets[i]))
            add_root(index, offsets[i], scratch);
}

static void load_unit(void *context, size_t at, size_t worker)
{
    const struct unit_index *index = context;
    const struct loaded_unit *unit = &index->loaded.items[at];
    struct scratch *scratch = unit_cache_scratch(index->cache, worker);
    unit_tables_load(unit->tables, index->cache, scratch);
    if (index->entries.items[unit->entry].declares_no_ranges)
        unit_tables_functions(unit->tables, index->cache, scratch);
}

static bool has_many_lines(const struct unit_index *index)
{
    return index->cache->files->main.sections[DEBUG_LINE]->size >= THREADED_LINES_SIZE;
}

static void load_all_units(struct unit_index *index, bool use_threads)
{
    keyed_vec units = unit_index_list_units(index);
    for (size_t i = 0; i < units.count; i++)
        VEC_PUSH(&index->loaded) =
            (struct loaded_unit){.entry = (uint32_t)units.items[i].value,
                                 .tables = unit_cache_get(index->cache, units.items[i].key)};
    parallel_for(units.count, use_threads || has_many_lines(index), load_unit, index);

    /* Sorting by table keeps the order of the file among the units that share one. */
    for (size_t i = 0; i < units.count; i++)
        units.items[i] = (struct keyed){(uintptr_t)index->loaded.items[i].tables->lines, i};
    sort_keyed(units.items, units.count);
    for (size_t i = 1; i < units.count; i++)
        index->loaded.items[units.items[i].value].shares_earlier_lines =
            units.items[i].key == units.items[i - 1].key;
    VEC_FREE(&units);
}

static void add_map(struct unit_index *index, size_t entry, const struct span_map *map)
{
    for (size_t i = 0; i + 1 < map->count; i++)
        if (map->values[i] != SPAN_NONE)
            add_claim(index, entry, map->starts[i], map->starts[i + 1]);
}

/* Code can lie outside all that its unit declares: padding between functions, and assembler. */
static void add_line_tables(struct unit_index *index, bool use_threads)
{
    load_all_units(index, use_threads);
    for (size_t i = 0; i < index->loaded.count; i++) {
        struct loaded_unit unit = index->loaded.items[i];
        const struct unit_tables *tables = unit.tables;
        if (!unit.shares_earlier_lines)
            add_map(index, unit.entry, &tables->lines->by_address);
        add_map(index, unit.entry, &tables->confirmed);
        if (tables->at_zero)
            add_claim(index, unit.entry, tables->at_zero->low, tables->at_zero->high);
        if (index->entries.items[unit.entry].declares_no_ranges)
            add_map(index, unit.entry, &tables->all.by_address);
    }
}

static void add_functions(struct unit_index *index, uint64_t offset, struct scratch *scratch)
{
    struct unit_tables *tables = unit_cache_get(index->cache, offset);
    VEC_PUSH(&index->entries) = (struct unit_entry){.offset = offset};
    add_map(index, index->entries.count - 1, unit_tables_functions(tables, index->cache, scratch));
}

/* Fills TIER_HIDDEN. TIER_LINES misses these functions if they have no rows. */
static void add_hidden_functions(struct unit_index *index, struct scratch *scratch)
{
    for (size_t i = 0, count = index->entries.count; i < count; i++)
        if (index->entries.items[i].is_hidden)
            add_functions(index, index->entries.items[i].offset, scratch);
    for (size_t i = 0; i < index->partial_units.count; i++) {
        struct unit *unit =
            unit_at(&index->cache->files->main, index->partial_units.items[i], scratch);
        if (functions_scan(unit, SCAN_OUTER, scratch).count > 0)
            add_functions(index, unit->offset, scratch);
    }
}

/* Marks the units whose claims in the tier being built overlap another unit's. */
static void mark_hidden_units(struct unit_index *index)
{
    const struct span *claims = index->claims.spans.items;
    keyed_vec order = {0};
    for (size_t i = 0; i < index->claims.spans.count; i++)
        VEC_PUSH(&order) = (struct keyed){claims[i].low, i};
    sort_keyed(order.items, order.count);

    struct unit_entry *entries = index->entries.items;
    const struct span *furthest = NULL;
    for (size_t i = 0; i < order.count; i++) {
        const struct span *claim = &claims[order.items[i].value];
        if (furthest && claim->low < furthest->high && claim->value != furthest->value)
            entries[claim->value].is_hidden = entries[furthest->value].is_hidden = true;
        if (!furthest || claim->high > furthest->high)
            furthest = claim;
    }
    VEC_FREE(&order);
}

void unit_index_build(struct unit_index *index, enum tier tier, bool use_threads)
{
    for (; index->built_tiers <= tier; index->built_tiers++) {
        if (index->built_tiers == TIER_ARANGES)
            aranges_visit(&index->cache->files->main, add_arange, index);
        else if (index->built_tiers == TIER_ROOTS)
            add_unlisted_roots(index, unit_cache_scratch(index->cache, MAIN_WORKER));
        else if (index->built_tiers == TIER_LINES)
            add_line_tables(index, use_threads);
        else
            add_hidden_functions(index, unit_cache_scratch(index->cache, MAIN_WORKER));
        if (index->built_tiers < TIER_LINES)
            mark_hidden_units(index);
        index->tries[index->built_tiers] =
            trie_build(&index->claims, arena_pool_get(&index->cache->files->arenas, MAIN_WORKER));
        span_builder_free(&index->claims);
    }
}

static void note_sequence(void *context, uint64_t address)
{
    struct unit_index *index = context;
    const struct object *object = index->cache->info->object;
    const struct section *section = object_code_section(object, address);
    if (!section)
        return;
    atomic_bool *has_sequence =
        &index->has_sequence[layout_section_index(&object->layout, section)];
    if (!*has_sequence && range_is_in_code(object, address, address + 1))
        *has_sequence = true;
}

/* A section that is not executable seldom holds code, and a variable is not worth reading every
 * line table for. So first check that some sequence starts in the section. */
static bool may_have_rows(struct unit_index *index, const struct section *section)
{
    struct debug_info *info = index->cache->info;
    if (section->is_code)
        return true;
    if (!index->has_sequence) {
        index->has_sequence =
            memory_zeroed(info->object->layout.section_count, sizeof(atomic_bool));
        /* A 32-bit file may have shorter addresses, as on AVR, or longer, as on MIPS. */
        uint8_t shortest = info->object->layout.address_mask == UINT32_MAX ? 2 : 8;
        for (uint8_t size = shortest; size <= 8; size *= 2)
            sequence_bounds_visit_starts(&index->cache->files->main, size, note_sequence, index);
    }
    return index->has_sequence[layout_section_index(&info->object->layout, section)];
}

bool unit_index_may_answer(struct unit_index *index, enum tier tier, const struct section *section,
                           uint64_t address)
{
    if (tier == TIER_HIDDEN)
        return unit_index_find(index, TIER_ARANGES, address) != NO_UNIT ||
               unit_index_find(index, TIER_ROOTS, address) != NO_UNIT;
    return tier != TIER_LINES || may_have_rows(index, section);
}

static void list_rangeless_units(struct unit_index *index, struct scratch *scratch)
{
    struct dwarf_file *file = &index->cache->files->main;
    walk_past_listed(index);
    size_t count;
    const uint64_t *offsets = dwarf_unit_offsets(file, &count);
    for (size_t i = 0; i < count; i++) {
        struct range_list ranges;
        if (!is_listed(&index->listed, offsets[i]) &&
            read_root_ranges(unit_at(file, offsets[i], scratch), &ranges, scratch) &&
            ranges.count == 0)
            VEC_PUSH(&index->rangeless) = offsets[i];
    }
}

static bool has_function(struct unit_index *index, uint64_t offset, const keyed_vec *addresses,
                         struct scratch *scratch)
{
    const struct span_map *functions =
        unit_tables_functions(unit_cache_get(index->cache, offset), index->cache, scratch);
    for (size_t i = 0; i < addresses->count && functions->count > 0; i++)
        if (span_map_find(functions, addresses->items[i].key) != SPAN_NONE)
            return true;
    return false;
}

static bool has_rangeless_function(struct unit_index *index, const keyed_vec *addresses)
{
    struct scratch *scratch = unit_cache_scratch(index->cache, MAIN_WORKER);
    if (index->line_scan_count == 0)
        list_rangeless_units(index, scratch);
    for (size_t i = 0; i < index->rangeless.count; i++)
        if (has_function(index, index->rangeless.items[i], addresses, scratch))
            return true;
    return false;
}

struct line_scan {
    struct unit_index *index;
    struct cover_search search;
};

/* While the others start on the line tables, the main worker does what cannot be shared. That
 * includes a scan of the symbols, which will probably answer and which keep what it finds. */
static void scan_lines(void *context, size_t worker)
{
    struct line_scan *scan = context;
    if (worker == MAIN_WORKER) {
        const struct unit_cache *cache = scan->index->cache;
        uint64_t address = scan->search.addresses->items[0].key;
        const struct section *section = object_code_section(cache->info->object, address);
        if (has_rangeless_function(scan->index, scan->search.addresses))
            scan->search.may_cover = true;
        else if (section && !scan->search.may_cover)
            symbols_find(cache->symbols, section, address - section->dwarf_address);
    }
    sequence_bounds_search(&scan->search);
}

bool unit_index_rules_out_lines(struct unit_index *index, const keyed_vec *addresses)
{
    if (index->built_tiers > TIER_LINES || index->line_scan_count == LINE_SCAN_LIMIT)
        return false;
    struct line_scan scan = {index, {&index->cache->files->main, .addresses = addresses}};
    parallel_team(has_many_lines(index), scan_lines, &scan);
    index->line_scan_count = scan.search.may_cover ? LINE_SCAN_LIMIT : index->line_scan_count + 1;
    return !scan.search.may_cover;
}

uint64_t unit_index_find(const struct unit_index *index, enum tier tier, uint64_t address)
{
    uint32_t entry = trie_find(&index->tries[tier], address);
    return entry == SPAN_NONE ? NO_UNIT : index->entries.items[entry].offset;
}

void unit_index_limit(const struct unit_index *index, enum tier tier, uint64_t address,
                      uint64_t *valid_length)
{
    valid_length_stop_in_map(valid_length, address, &index->tries[tier].map);
}

void unit_index_list_claims(const struct unit_index *index, enum tier tier, keyed_vec *claims)
{
    const struct span_map *map = &index->tries[tier].map;
    for (size_t i = 0; i < map->count; i++)
        if (map->values[i] != SPAN_NONE)
            VEC_PUSH(claims) =
                (struct keyed){index->entries.items[map->values[i]].offset, map->starts[i]};
}

struct claim_scan {
    const struct object *object;
    uint64_t address;
    uint64_t best_rank, best_unit;
};

static void consider_claim(void *context, uint64_t unit_offset, uint64_t low, uint64_t high)
{
    struct claim_scan *scan = context;
    if (scan->address < low || scan->address >= high || !range_is_in_code(scan->object, low, high))
        return;
    uint64_t rank = claim_rank(unit_offset, low, high);
    if (rank <= scan->best_rank) { /* Of equal ranks the last wins, as in the trie. */
        scan->best_rank = rank;
        scan->best_unit = unit_offset;
    }
}

uint64_t unit_index_scan_aranges(const struct unit_index *index, uint64_t address)
{
    struct debug_info *info = index->cache->info;
    struct claim_scan scan = {info->object, address, UINT64_MAX, NO_UNIT};
    aranges_visit(&index->cache->files->main, consider_claim, &scan);
    return scan.best_unit;
}

struct root_scan {
    const struct unit_cache *cache;
    const keyed_vec *listed;
    atomic_size_t next_unit;
    atomic_bool has_winner; /* A claim has been found that no later unit can beat. */
    struct claim_scan by_worker[PARALLEL_MAX_WORKERS];
};

static void scan_some_roots(void *context, size_t worker)
{
    struct root_scan *job = context;
    struct dwarf_file *file = &job->cache->files->main;
    struct scratch *scratch = unit_cache_scratch(job->cache, worker);
    struct claim_scan *scan = &job->by_worker[worker];
    uint64_t offset;
    while (!job->has_winner && dwarf_unit_offset(file, job->next_unit++, &offset)) {
        struct range_list ranges;
        if (is_listed(job->listed, offset) ||
            !read_root_ranges(unit_at(file, offset, scratch), &ranges, scratch))
            continue;
        for (size_t i = 0; i < ranges.count; i++)
            consider_claim(scan, offset, ranges.items[i].low, ranges.items[i].high);
        if (scan->best_rank == offset)
            job->has_winner = true;
    }
}

uint64_t unit_index_scan_roots(struct unit_index *index, uint64_t address)
{
    const struct unit_cache *cache = index->cache;
    struct root_scan job = {cache, .listed = &index->listed};
    struct claim_scan best = {cache->info->object, address, UINT64_MAX, NO_UNIT};
    for (size_t i = 0; i < PARALLEL_MAX_WORKERS; i++)
        job.by_worker[i] = best;

    /* The kernel would otherwise read megabytes around the few bytes that we need of each unit. */
    const struct image *image = &cache->info->dwarf_object->image;
    pages_advise(image->data, image->size, MADV_RANDOM);
    parallel_team(!walk_past_listed(index) &&
                      cache->files->main.sections[DEBUG_INFO]->size >= THREADED_ROOTS_SIZE,
                  scan_some_roots, &job);
    pages_advise(image->data, image->size, MADV_NORMAL);

    for (const struct claim_scan *own = job.by_worker; own < job.by_worker + PARALLEL_MAX_WORKERS;
         own++)
        if (own->best_rank < best.best_rank ||
            (own->best_rank == best.best_rank && own->best_unit > best.best_unit))
            best = *own;
    return best.best_unit;
}

void unit_index_visit(struct unit_index *index, unit_visitor *visit, void *context)
{
    unit_index_build(index, TIER_LINES, false);
    for (size_t i = 0; i < index->loaded.count; i++)
        visit(context, index->loaded.items[i].tables, index->loaded.items[i].shares_earlier_lines);
}
