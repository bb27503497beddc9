#include "resolve/variable_index.h"

#include "base/image.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"
#include "dwarf/file.h"

#include <stdlib.h>

/* A smaller .debug_info is scanned before a thread could start. */
enum { THREADED_SIZE = 1 << 20 };

struct unit_scan {
    struct unit_tables *tables;
    struct variable_list found;
};

struct scan_job {
    const struct unit_cache *cache;
    struct unit_scan *units;
    struct scratch_pool *scratch;
};

static void scan_unit(void *context, size_t position, size_t worker)
{
    const struct scan_job *job = context;
    struct unit_scan *scan = &job->units[position];
    struct scratch *scratch = scratch_pool_get(job->scratch, worker);
    struct unit *body = unit_tables_body(scan->tables, job->cache, scratch);
    if (!body)
        return;
    scan->found = variables_scan(body, scratch);
    scan->found.items = VEC_COPY(&scan->found, dwarf_arena(body->file, scratch));

    /* The scan touches the whole section once, so it need not stay in memory. */
    const struct image *image = &job->cache->info->dwarf_object->image;
    const uint8_t *start = body->file->sections[DEBUG_INFO]->data + body->offset;
    if ((uintptr_t)start - (uintptr_t)image->data < image->size)
        image_evict(image, start, (size_t)(body->end - body->offset));
}

static void sort_by_address(struct variable_index *index)
{
    size_t count = index->variables.count;
    struct keyed *order = memory_resize(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct keyed){index->variables.items[i].location.address, i};
    sort_keyed(order, count);
    sort_rearrange(index->variables.items, sizeof *index->variables.items, order, count);
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&index->addresses) = order[i].key;
    free(order);
}

void variable_index_build(struct variable_index *index, struct unit_cache *cache,
                          struct scratch_pool *scratch)
{
    struct dwarf_file *dwarf = &cache->info->dwarf;
    size_t count;
    const uint64_t *offsets = dwarf_unit_offsets(dwarf, &count);
    struct unit_scan *units = memory_zeroed(count, sizeof *units);
    for (size_t i = 0; i < count; i++)
        units[i].tables = unit_cache_get(cache, offsets[i]);
    parallel_for(count, dwarf->sections[DEBUG_INFO]->size >= THREADED_SIZE, scan_unit,
                 &(struct scan_job){cache, units, scratch});

    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < units[i].found.count; j++)
            VEC_PUSH(&index->variables) =
                (struct variable){units[i].tables->body, units[i].found.items[j], NULL};
    free(units);
    if (index->variables.count > 0)
        sort_by_address(index);
}

void variable_index_free(struct variable_index *index)
{
    VEC_FREE(&index->variables);
    VEC_FREE(&index->addresses);
}

struct variable_group variable_index_nearest(const struct variable_index *index, uint64_t address)
{
    const uint64_t *addresses = index->addresses.items;
    size_t end = count_up_to(addresses, index->addresses.count, address);
    if (end == 0)
        return (struct variable_group){0};
    uint64_t start = addresses[end - 1];
    size_t first = start > 0 ? count_up_to(addresses, end, start - 1) : 0;
    return (struct variable_group){&index->variables.items[first], end - first};
}
