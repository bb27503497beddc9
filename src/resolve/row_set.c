#include "resolve/row_set.h"

#include "base/layout.h"
#include "base/threads.h"
#include "base/vec.h"
#include "resolve/unit_tables.h"

#include <stdbool.h>

enum { THREADED_UNIT_COUNT = 16 };

struct listed_unit {
    const struct unit_tables *tables;
    bool shares_earlier_lines;
    struct row_set rows;
};

struct listing_job {
    const struct object *object;
    VEC(struct listed_unit) units;
};

static void add_block(struct row_set *set, struct keyed block)
{
    if (set->blocks.count > 0 && VEC_LAST(&set->blocks).key == block.key)
        VEC_LAST(&set->blocks).value |= block.value;
    else
        VEC_PUSH(&set->blocks) = block;
}

void row_set_add(struct row_set *set, uint64_t address)
{
    uint64_t bit = address % ROW_BLOCK_SIZE;
    add_block(set, (struct keyed){address - bit, UINT64_C(1) << bit});
}

static void note_unit(void *context, struct unit_tables *tables, bool shares_earlier_lines)
{
    struct listing_job *job = context;
    VEC_PUSH(&job->units) =
        (struct listed_unit){.tables = tables, .shares_earlier_lines = shares_earlier_lines};
}

static void list_unit(void *context, size_t position, size_t worker)
{
    (void)worker;
    const struct listing_job *job = context;
    struct listed_unit *unit = &job->units.items[position];
    keyed_vec addresses = {0};
    unit_tables_list_rows(unit->tables, unit->shares_earlier_lines, &addresses);
    struct row_set rows = {0};
    for (size_t i = 0; i < addresses.count; i++) {
        uint64_t address = addresses.items[i].key;
        const struct section *section = object_code_section(job->object, address);
        if (section && !section->is_overlay)
            row_set_add(&rows,
                        section->linear + (address - object_dwarf_address(job->object, section)));
    }
    unit->rows = rows;
    VEC_FREE(&addresses);
}

void row_set_add_units(struct row_set *set, const struct object *object, struct unit_index *index,
                       struct scratch_pool *scratch)
{
    struct listing_job job = {.object = object};
    unit_index_visit(index, scratch, note_unit, &job);
    parallel_for(job.units.count, job.units.count >= THREADED_UNIT_COUNT, list_unit, &job);
    for (size_t i = 0; i < job.units.count; i++) {
        struct row_set *rows = &job.units.items[i].rows;
        for (size_t j = 0; j < rows->blocks.count; j++)
            add_block(set, rows->blocks.items[j]);
        row_set_free(rows);
    }
    VEC_FREE(&job.units);
}

void row_set_finish(struct row_set *set)
{
    size_t count = set->blocks.count;
    sort_keyed(set->blocks.items, count);
    set->blocks.count = 0;
    for (size_t i = 0; i < count; i++)
        add_block(set, set->blocks.items[i]);
}

void row_set_free(struct row_set *set)
{
    VEC_FREE(&set->blocks);
}

void row_set_seek(struct row_set *set, uint64_t address)
{
    set->position =
        search_keyed(set->blocks.items, set->blocks.count, address - address % ROW_BLOCK_SIZE);
}
