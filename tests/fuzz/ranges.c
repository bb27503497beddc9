/* Fuzzes range lists and .debug_aranges, and the trie that they fill. */
#include "dwarf/ranges.h"
#include "base/trie.h"
#include "dwarf/aranges.h"
#include "fuzz.h"

static void add_range(void *spans, uint64_t unit_offset, uint64_t low, uint64_t high)
{
    fuzz_require(low < high);
    span_builder_add(spans, low, high, unit_offset, (uint16_t)low);
}

static void check_trie(struct scratch *scratch)
{
    struct arena arena = {0};
    struct trie trie = trie_build(&scratch->spans, &arena);
    for (size_t i = 0; i < trie.map.count; i++) {
        uint64_t start = trie.map.starts[i];
        fuzz_require(trie_find(&trie, start) == trie.map.values[i]);
        fuzz_require(trie_find(&trie, start - 1) == span_map_find(&trie.map, start - 1));
    }
    arena_free(&arena);
}

static void read_all_ranges(struct unit *unit, struct scratch *scratch)
{
    struct die_reader reader = unit_reader(unit, unit->root_offset, scratch);
    while (cursor_left(&reader.cursor) > 0) {
        const struct abbrev *abbrev = die_begin(&reader);
        if (!abbrev)
            continue;
        struct die die;
        die_read(&reader, abbrev, &die);
        struct range_list ranges = ranges_read(unit, &die, scratch);
        for (size_t i = 0; i < ranges.count; i++)
            add_range(&scratch->spans, i, ranges.items[i].low, ranges.items[i].high);
    }
    check_trie(scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_each_unit(data, size, read_all_ranges);

    struct fuzz_dwarf dwarf;
    fuzz_dwarf_open(&dwarf, data, size);
    aranges_visit(&dwarf.file, add_range, &dwarf.scratch.spans);
    check_trie(&dwarf.scratch);
    fuzz_dwarf_close(&dwarf);
    return 0;
}
