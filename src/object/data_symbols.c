#include "object/data_symbols.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

void data_symbols_init(struct data_symbols *data, struct symbols *symbols)
{
    *data = (struct data_symbols){.symbols = symbols};
}

void data_symbols_free(struct data_symbols *data)
{
    arena_free(&data->arena);
}

static void build_map(struct data_symbols *data)
{
    const symbol_vec *table = symbols_all(data->symbols);
    struct span_builder spans = {0};
    /* Of equal spans the builder keeps the last, and we want the first symbol. */
    for (size_t i = table->count; i-- > 0;) {
        const struct symbol *symbol = &table->items[i];
        const struct section *section = symbol->section;
        if (!section || symbol->value >= section->size || symbol->kind != SYMBOL_DATA)
            continue;
        uint64_t start = section->linear + symbol->value;
        uint64_t size = MIN(MAX(symbol->size, 1), section->size - symbol->value);
        span_builder_add(&spans, start, start + size, symbol->size ? symbol->size : UINT64_MAX,
                         (uint32_t)i);
    }
    data->by_address = span_builder_finish(&spans, &data->arena);
    span_builder_free(&spans);
    data->is_built = true;
}

const struct symbol *data_symbols_find(struct data_symbols *data, struct place place)
{
    if (place.section->is_code) {
        const struct symbol *code = symbols_find(data->symbols, place.section, place.offset);
        if (code && place.offset - code->value < code->size)
            return NULL;
    }
    if (!data->is_built)
        build_map(data);
    uint32_t index = span_map_find(&data->by_address, place.section->linear + place.offset);
    return index == SPAN_NONE ? NULL : &symbols_all(data->symbols)->items[index];
}
