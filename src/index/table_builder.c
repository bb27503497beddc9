#include "index/table_builder.h"

#include "index/packed_table.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct row_search {
    const struct table_builder *builder;
    const uint64_t *values;
};

static bool is_same_row(const void *context, uint32_t number)
{
    const struct row_search *search = context;
    unsigned width = search->builder->column_count;
    return memcmp(search->builder->values.items + (size_t)(number - 1) * width, search->values,
                  width * sizeof(uint64_t)) == 0;
}

uint32_t table_builder_intern(struct table_builder *builder, const uint64_t *values)
{
    uint32_t fresh = (uint32_t)builder->index.count + 1;
    uint32_t number =
        hash_index_intern(&builder->index, values, builder->column_count * sizeof *values,
                          is_same_row, &(struct row_search){builder, values}, fresh);
    for (unsigned i = 0; number == fresh && i < builder->column_count; i++)
        VEC_PUSH(&builder->values) = values[i];
    return number - 1;
}

void table_builder_finish(struct table_builder *builder, byte_vec *output)
{
    packed_table_write(output, builder->values.items, builder->index.count, builder->column_count);
    VEC_FREE(&builder->values);
    hash_index_free(&builder->index);
}
