#include "index/row_set.h"

#include "index/packed_table.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct row_search {
    const struct row_set *set;
    const uint64_t *values;
};

static bool is_same_row(const void *context, uint32_t number)
{
    const struct row_search *search = context;
    unsigned width = search->set->column_count;
    return memcmp(search->set->values.items + (size_t)(number - 1) * width, search->values,
                  width * sizeof(uint64_t)) == 0;
}

uint32_t row_set_intern(struct row_set *set, const uint64_t *values)
{
    uint32_t fresh = (uint32_t)set->index.count + 1;
    uint32_t number = hash_index_intern(&set->index, values, set->column_count * sizeof *values,
                                        is_same_row, &(struct row_search){set, values}, fresh);
    for (unsigned i = 0; number == fresh && i < set->column_count; i++)
        VEC_PUSH(&set->values) = values[i];
    return number - 1;
}

void row_set_finish(struct row_set *set, byte_vec *output)
{
    packed_table_write(output, set->values.items, set->index.count, set->column_count);
    VEC_FREE(&set->values);
    hash_index_free(&set->index);
}
