#include "resolve/unit_index.h"

#include "base/parallel.h"
#include "base/trie.h"
#include "dwarf/aranges.h"
#include "dwarf/ranges.h"
#include "resolve/liveness.h"

enum {
    THREADED_BATCH = 64, /* A smaller batch does not repay starting threads. */
    MANY_UNITS = 1000,
};

/* A unit that a trie can lead to. The trie's values index an array of these. */
struct claimant {
    uint64_t offset;
    struct unit_tables *tables; /* NULL until it is asked */
    bool declares_nothing;
    bool borrows_lines; /* An earlier unit has the same line table. */
};

struct unit_index {
    struct workspace workspaces[PARALLEL_MAX_WORKERS]; /* The first is the calling thread's. */
    struct unit_sources sources;
    struct line_cache line_cache;
    struct table tables_by_offset;

    VEC(struct claimant) claimants;
    keyed_vec all_units; /* once the last tier is built */
    struct span_builder claims;
    struct trie tries[TIER_COUNT];
    unsigned built_tiers;
    bool asked_before;
    const struct probe *focus; /* If set, claims on other addresses are left out. */

    /* The batch being resolved: its probes by unit, and where each unit's group starts. */
    struct probe *probes;
    keyed_vec by_unit;
    VEC(size_t) group_starts;
};

struct unit_index *unit_index_open(struct debug_info *info, struct symbols *symbols)
{
    struct unit_index *index = pages_reserve(sizeof *index);
    index->line_cache = (struct line_cache){info->object, symbols, PTHREAD_MUTEX_INITIALIZER, {0}};
    index->sources = (struct unit_sources){info, symbols, &index->line_cache};
    return index;
}

void unit_index_close(struct unit_index *index)
{
    table_free(&index->tables_by_offset);
    table_free(&index->line_cache.tables);
    VEC_FREE(&index->claimants);
    VEC_FREE(&index->all_units);
    VEC_FREE(&index->by_unit);
    VEC_FREE(&index->group_starts);
    for (size_t i = 0; i < PARALLEL_MAX_WORKERS; i++)
        workspace_free(&index->workspaces[i]);
    pages_release(index, sizeof *index);
}

/* Call before the workers start: the hash table has no lock. */
static void attach_tables(struct unit_index *index, struct claimant *claimant)
{
    if (!claimant->tables)
        claimant->tables = table_intern(&index->tables_by_offset, claimant->offset,
                                        &index->workspaces[0].arena, sizeof *claimant->tables);
}

/* As in GNU, the first unit in the file wins. Claims at zero may be of discarded code, so they come
 * last; of those the longest comes first, as one that is too long is the easiest to expose. */
static void add_claim(struct unit_index *index, size_t claimant, uint64_t low, uint64_t high)
{
    uint64_t rank =
        liveness_starts_at_zero(low) ? UINT64_MAX - high : index->claimants.items[claimant].offset;
    if (liveness_is_in_code(index->sources.info->object, low, high))
        span_builder_add(&index->claims, low, high, rank, (uint32_t)claimant);
}

static void add_arange(void *context, uint64_t unit_offset, uint64_t low, uint64_t high)
{
    struct unit_index *index = context;
    if (index->focus && (index->focus->address < low || index->focus->address >= high))
        return;
    if (index->claimants.count == 0 || VEC_LAST(&index->claimants).offset != unit_offset)
        VEC_PUSH(&index->claimants) = (struct claimant){.offset = unit_offset};
    add_claim(index, index->claimants.count - 1, low, high);
}

static void add_root(struct unit_index *index, uint64_t offset)
{
    struct workspace *workspace = &index->workspaces[0];
    struct unit *unit = unit_at(&index->sources.info->dwarf, offset, workspace);
    struct die root;
    if (!unit || !unit->has_code || !unit_read_root(unit, workspace, &root))
        return;
    ranges_read(unit, &root, workspace);
    VEC_PUSH(&index->claimants) =
        (struct claimant){.offset = offset, .declares_nothing = workspace->ranges.count == 0};
    for (size_t i = 0; i < workspace->ranges.count; i++)
        add_claim(index, index->claimants.count - 1, workspace->ranges.items[i].low,
                  workspace->ranges.items[i].high);
}

/* Returns the offset of each unit that has a claimant, in order, with the first one's position. */
static keyed_vec claimed_units(const struct unit_index *index)
{
    keyed_vec units = {0};
    VEC_RESERVE(&units, index->claimants.count);
    for (size_t i = 0; i < index->claimants.count; i++)
        units.items[i] = (struct keyed){index->claimants.items[i].offset, i};
    units.count = sort_keyed_unique(units.items, index->claimants.count);
    return units;
}

static void add_unlisted_roots(struct unit_index *index)
{
    keyed_vec listed = claimed_units(index);
    size_t count;
    const uint64_t *offsets = dwarf_unit_offsets(&index->sources.info->dwarf, &count);
    for (size_t i = 0; i < count; i++) {
        size_t position = search_keyed(listed.items, listed.count, offsets[i]);
        if (position == listed.count || listed.items[position].key != offsets[i])
            add_root(index, offsets[i]);
    }
    VEC_FREE(&listed);
}

static void add_map(struct unit_index *index, size_t claimant, const struct span_map *map)
{
    for (size_t i = 0; i + 1 < map->count; i++)
        if (map->values[i] != SPAN_NONE)
            add_claim(index, claimant, map->starts[i], map->starts[i + 1]);
}

static void load_unit(void *context, size_t position, size_t worker)
{
    struct unit_index *index = context;
    const struct claimant *claimant =
        &index->claimants.items[index->all_units.items[position].value];
    unit_tables_load(claimant->tables, &index->sources, &index->workspaces[worker]);
    if (claimant->declares_nothing)
        unit_tables_functions(claimant->tables, &index->sources, &index->workspaces[worker]);
}

struct line_use {
    uint64_t lines;
    bool is_taken;
};

/* Code can lie outside all that its unit declares: padding between functions, and assembler. */
static void add_line_tables(struct unit_index *index, bool use_threads)
{
    index->all_units = claimed_units(index);
    for (size_t i = 0; i < index->all_units.count; i++)
        attach_tables(index, &index->claimants.items[index->all_units.items[i].value]);
    parallel_for(index->all_units.count, use_threads, load_unit, index);

    struct table seen_lines = {0};
    for (size_t i = 0; i < index->all_units.count; i++) {
        size_t position = index->all_units.items[i].value;
        struct claimant *claimant = &index->claimants.items[position];
        const struct unit_tables *tables = claimant->tables;
        struct line_use *use = table_intern(&seen_lines, (uintptr_t)tables->lines,
                                            &index->workspaces[0].arena, sizeof *use);
        claimant->borrows_lines = use->is_taken;
        use->is_taken = true;

        if (!claimant->borrows_lines)
            add_map(index, position, &tables->lines->by_address);
        if (tables->at_zero)
            add_claim(index, position, tables->at_zero->low, tables->at_zero->high);
        if (claimant->declares_nothing)
            add_map(index, position, &tables->outer.by_address);
    }
    table_free(&seen_lines);
}

static const struct trie *trie_of(struct unit_index *index, enum tier tier, bool use_threads)
{
    for (; index->built_tiers <= tier; index->built_tiers++) {
        if (index->built_tiers == TIER_ARANGES)
            aranges_visit(&index->sources.info->dwarf, add_arange, index);
        else if (index->built_tiers == TIER_ROOTS)
            add_unlisted_roots(index);
        else
            add_line_tables(index, use_threads);
        index->tries[index->built_tiers] = trie_build(&index->claims, &index->workspaces[0].arena);
        span_builder_free(&index->claims);
    }
    return &index->tries[tier];
}

/* Lists the probes that the tier could answer. In order of address, they share cached tables. */
static void list_open_probes(struct unit_index *index, size_t count, enum tier tier)
{
    keyed_vec *open = &index->by_unit;
    open->count = 0;
    for (size_t i = 0; i < count; i++)
        if (!index->probes[i].answer.tables && tier < index->probes[i].tier_count)
            VEC_PUSH(open) = (struct keyed){index->probes[i].address, i};
    sort_keyed(open->items, open->count);
}

/* Groups those probes by the unit that the trie gives, in the order of the file, which is the order
 * in which compressed units arrive. */
static void group_by_unit(struct unit_index *index, const struct trie *trie)
{
    size_t open_count = index->by_unit.count;
    index->by_unit.count = index->group_starts.count = 0;
    for (size_t i = 0; i < open_count; i++) {
        struct keyed open = index->by_unit.items[i];
        uint32_t claimant = trie_find(trie, open.key);
        if (claimant != SPAN_NONE)
            VEC_PUSH(&index->by_unit) = (struct keyed){index->claimants.items[claimant].offset,
                                                       (uint64_t)claimant << 32 | open.value};
    }
    const struct keyed *members = index->by_unit.items;
    sort_keyed(index->by_unit.items, index->by_unit.count);
    for (size_t i = 0; i < index->by_unit.count; i++) {
        if (i == 0 || members[i].key != members[i - 1].key) {
            attach_tables(index, &index->claimants.items[members[i].value >> 32]);
            VEC_PUSH(&index->group_starts) = i;
        }
    }
    VEC_PUSH(&index->group_starts) = index->by_unit.count;
}

/* One worker has all of a unit's probes, so its tables need no lock and stay in the cache. */
static void resolve_group(void *context, size_t group, size_t worker)
{
    struct unit_index *index = context;
    const struct keyed *member = &index->by_unit.items[index->group_starts.items[group]];
    const struct keyed *end = &index->by_unit.items[index->group_starts.items[group + 1]];
    struct unit_tables *tables = index->claimants.items[member->value >> 32].tables;
    for (; member < end; member++) {
        if (member + 1 < end)
            __builtin_prefetch(&index->probes[(uint32_t)member[1].value]);
        struct probe *probe = &index->probes[(uint32_t)member->value];
        unit_tables_find(tables, &index->sources, probe->address, &probe->answer,
                         &index->workspaces[worker]);
    }
}

static void resolve_in_tier(struct unit_index *index, size_t count, enum tier tier)
{
    list_open_probes(index, count, tier);
    if (index->by_unit.count == 0)
        return;
    bool use_threads = count >= THREADED_BATCH;
    group_by_unit(index, trie_of(index, tier, use_threads));
    parallel_for(index->group_starts.count - 1, use_threads, resolve_group, index);
}

/* Many runs ask one address. A trie of only the claims on it gives the same unit, far sooner. */
static void resolve_first_address(struct unit_index *index)
{
    index->focus = index->probes;
    resolve_in_tier(index, 1, TIER_ARANGES);
    index->focus = NULL;
    index->claimants.count = index->built_tiers = 0;
}

void unit_index_resolve(struct unit_index *index, struct probe *probes, size_t count)
{
    index->probes = probes;
    if (count == 1 && !index->asked_before && index->built_tiers == 0)
        resolve_first_address(index);
    index->asked_before = true;

    size_t known_units = table_size(&index->tables_by_offset);
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        resolve_in_tier(index, count, tier);
    /* After such a batch, most of the mapped file has become tables and will not be read again. */
    const struct image *image = &index->sources.info->holder->image;
    if (count >= MANY_UNITS && table_size(&index->tables_by_offset) - known_units >= MANY_UNITS)
        image_evict(image, image->data, image->size);
}

bool unit_index_covers(struct unit_index *index, uint64_t address)
{
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        if (trie_find(trie_of(index, tier, false), address) != SPAN_NONE)
            return true;
    return false;
}

void unit_index_list_rows(struct unit_index *index, keyed_vec *addresses)
{
    trie_of(index, TIER_LINES, true);
    for (size_t i = 0; i < index->all_units.count; i++) {
        const struct claimant *claimant = &index->claimants.items[index->all_units.items[i].value];
        unit_tables_list_rows(claimant->tables, claimant->borrows_lines, addresses);
    }
}

const char *unit_index_path(struct unit_index *index, const struct unit_answer *answer,
                            uint32_t file_number)
{
    return paths_get(&answer->tables->lines->table.paths, file_number, &index->workspaces[0].arena);
}
