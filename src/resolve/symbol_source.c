#include "resolve/symbol_source.h"

#include "base/answer.h"
#include "base/memory.h"
#include "dwarf/scratch.h"
#include "object/symbol_table.h"

#include <stdbool.h>
#include <stdlib.h>

struct symbol_source {
    struct source source;
    struct symbols *symbols;
};

static bool find(struct source *source, struct answer *answer, struct scratch_pool *scratch)
{
    (void)scratch;
    struct symbols *symbols = ((struct symbol_source *)source)->symbols;
    const struct symbol *symbol =
        symbols_find(symbols, answer->place.section, answer->place.offset);
    if (symbol)
        frames_start(&answer->frames,
                     (struct frame){.function = symbol->name, .file = symbol->file});
    return symbol != NULL;
}

static void close_source(struct source *source)
{
    free(source);
}

struct source *symbol_source_open(struct symbols *symbols)
{
    static const struct source_methods methods = {.find = find, .close = close_source};
    struct symbol_source *source = memory_zeroed(1, sizeof *source);
    *source = (struct symbol_source){{&methods}, symbols};
    return &source->source;
}
