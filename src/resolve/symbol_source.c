#include "resolve/symbol_source.h"

#include "base/answer.h"
#include "base/memory.h"
#include "dwarf/scratch.h"
#include "object/symbol_table.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct symbol_source {
    struct source source;
    struct symbols *symbols;
    struct data_symbols *data_symbols;
};

static bool find(struct source *base, struct answer *answer, struct scratch_pool *scratch)
{
    (void)scratch;
    const struct symbol_source *source = (struct symbol_source *)base;
    const struct symbol *symbol = data_symbols_find(source->data_symbols, answer->place);
    if (symbol)
        answer->variable = (struct variable_extent){true, symbol->value, symbol->size};
    else
        symbol = symbols_find(source->symbols, answer->place.section, answer->place.offset);
    if (!symbol)
        return false;
    frames_start(&answer->frames, (struct frame){.function = symbol->name, .file = symbol->file});
    answer->frames.details[0] =
        (struct function_details){.has_start = true, .start = symbol->value};
    return true;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the reach already ends with the symbol. */
static bool find_range(struct source *source, struct answer *answer, uint64_t *reach,
                       struct scratch_pool *scratch)
{
    (void)reach;
    return find(source, answer, scratch);
}

static void close_source(struct source *source)
{
    free(source);
}

struct source *symbol_source_open(struct symbols *symbols, struct data_symbols *data_symbols)
{
    static const struct source_methods methods = {
        .find = find, .find_range = find_range, .close = close_source};
    struct symbol_source *source = memory_zeroed(1, sizeof *source);
    *source = (struct symbol_source){{&methods}, symbols, data_symbols};
    return &source->source;
}
