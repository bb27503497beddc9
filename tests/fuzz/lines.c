/* Fuzzes line programs and their lists of files. */
#include "dwarf/lines.h"
#include "fuzz.h"

static uint64_t reach_next(void *context, uint64_t address, uint64_t next)
{
    (void)context;
    return next == UINT64_MAX ? address + (address < next) : next;
}

static bool keep_all(void *context, uint64_t low, uint64_t high)
{
    (void)context;
    fuzz_require(low < high);
    return true;
}

static void read_lines(struct unit *unit, struct scratch *scratch)
{
    struct line_table table;
    lines_read(&table, unit, keep_all, reach_next, NULL, scratch);
    for (size_t i = 0; i < table.sequence_count; i++) {
        const struct sequence *sequence = &table.sequences[i];
        struct row row = lines_find(&table, sequence, sequence->high - 1);
        fuzz_touch(paths_get(&table.paths, row.file, dwarf_arena(unit->file, scratch)));

        keyed_vec addresses = {0};
        lines_list_addresses(&table, sequence, &addresses);
        fuzz_require(addresses.count > 0 && addresses.items[0].key == sequence->low);
        VEC_FREE(&addresses);
    }
    for (uint32_t file = 0; file <= table.paths.file_count; file++)
        fuzz_touch(paths_get(&table.paths, file, dwarf_arena(unit->file, scratch)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_each_unit(data, size, read_lines);
    return 0;
}
