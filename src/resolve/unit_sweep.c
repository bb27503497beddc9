#include "resolve/unit_sweep.h"

#include "dwarf/file.h"
#include "dwarf/paths.h"
#include "resolve/reach.h"

static void find_scope_end(struct unit_sweep *sweep, uint64_t address)
{
    uint64_t reach = UINT64_MAX - address;
    if (sweep->choice.function)
        reach_stop_in_map(&reach, address, &sweep->choice.function->tree->by_address);
    sweep->scope_end = address + reach;
}

void unit_sweep_start(struct unit_sweep *sweep, const struct unit_cache *cache,
                      struct unit_choice choice, uint64_t address, uint64_t *reach,
                      struct scratch *scratch)
{
    sweep->choice = choice;
    sweep->answer = (struct unit_answer){0};
    unit_tables_answer(cache, choice, address, &sweep->answer, scratch);
    find_scope_end(sweep, address);
    if (choice.sequence)
        line_cursor_start(&sweep->rows, &choice.tables->lines->table, choice.sequence, address);
    else
        reach_stop_at(reach, address, sweep->scope_end);
}

void unit_sweep_advance(struct unit_sweep *sweep, const struct unit_cache *cache, uint64_t address,
                        uint64_t *reach, struct scratch *scratch)
{
    if (!sweep->choice.sequence)
        return;
    struct unit_answer *answer = &sweep->answer;
    if (address >= sweep->scope_end) {
        answer->scope = unit_tables_scope(cache, sweep->choice, address, scratch);
        find_scope_end(sweep, address);
    }
    line_cursor_advance(&sweep->rows, address);
    if (sweep->rows.row.file != answer->row.file)
        answer->file = paths_get(&sweep->rows.table->paths, sweep->rows.row.file,
                                 dwarf_arena(&cache->info->dwarf, scratch));
    answer->row = sweep->rows.row;
    reach_stop_at(reach, address, sweep->scope_end);
    reach_stop_at(reach, address, sweep->rows.end);
}
