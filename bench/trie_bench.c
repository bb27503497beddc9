/* Times the trie against binary search over the same flattened ranges.
 *
 *     trie_bench FILE
 *
 * Takes the ranges from FILE's .debug_aranges. Prints their count, the trie's bytes, and the
 * nanoseconds that a look-up takes in the trie and by binary search. */
#include "base/arena.h"
#include "base/log.h"
#include "base/problem.h"
#include "base/settings.h"
#include "base/span_map.h"
#include "base/trie.h"
#include "changes/stamps.h"
#include "cli/diag.h"
#include "dwarf/aranges.h"
#include "format/object.h"
#include "source/debug_info.h"
#include "source/dwarf/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LOOKUPS = 4000000 };

static void add_range(void *ranges, uint64_t unit_offset, uint64_t low, uint64_t high)
{
    if (low != 0)
        span_builder_add(ranges, low, high, unit_offset, (uint32_t)unit_offset);
}

/* Returns the nanoseconds for each look-up, and a checksum of the results. */
static double time_lookups(const struct trie *trie, const uint64_t *addresses, bool use_trie,
                           uint64_t *sum)
{
    clock_t started = clock();
    *sum = 0;
    for (size_t i = 0; i < LOOKUPS; i++)
        *sum += use_trie ? trie_find(trie, addresses[i]) : span_map_find(&trie->map, addresses[i]);
    return (double)(clock() - started) * 1e9 / CLOCKS_PER_SEC / LOOKUPS;
}

int main(int argc, char **argv)
{
    struct log_sink log = diag_log_sink(false);
    struct error error;
    struct object *object = argc == 2 ? object_open(argv[1], NULL, &log, &error) : NULL;
    if (!object)
        diag_fatal("usage: trie_bench FILE");
    struct settings settings = {.log = log};
    struct resolver_context context = {.search.settings = &settings};
    struct stamps stamps;
    stamps_init(&stamps, NULL);
    struct debug_info info;
    debug_info_open(&info, object, &context, &stamps);
    struct span_builder ranges = {0};
    struct dwarf_files *dwarf = info.dwarf_object ? dwarf_files_open(&info) : NULL;
    if (dwarf)
        aranges_visit(&dwarf->main, add_range, &ranges);
    size_t count = ranges.spans.count;
    if (count == 0)
        diag_fatal("%s has no .debug_aranges", argv[1]);

    struct arena arena = {0};
    uint64_t *addresses = arena_alloc(&arena, LOOKUPS, sizeof *addresses);
    unsigned short seed[3] = {1, 2, 3};
    for (size_t i = 0; i < LOOKUPS; i++) {
        const struct span *span = &ranges.spans.items[(size_t)nrand48(seed) % count];
        addresses[i] = span->low + (uint64_t)nrand48(seed) % (span->high - span->low);
    }
    struct trie trie = trie_build(&ranges, &arena);

    uint64_t trie_sum;
    uint64_t search_sum;
    double trie_time = time_lookups(&trie, addresses, true, &trie_sum);
    double search_time = time_lookups(&trie, addresses, false, &search_sum);
    if (trie_sum != search_sum)
        diag_fatal("the trie and binary search disagree");
    printf("%zu %zu %.1f %.1f\n", count, trie.bytes, trie_time, search_time);

    arena_free(&arena);
    span_builder_free(&ranges);
    dwarf_files_close(dwarf);
    debug_info_close(&info);
    stamps_clear(&stamps);
    object_close(object);
    return EXIT_SUCCESS;
}
