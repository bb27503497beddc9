/* Answers from the symbol table: a name, perhaps a file, and no line. */
#include "symbols/symbols.h"
#include "base/answer.h"
#include "base/c_string.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/vec.h"
#include "format/symbol.h"
#include "source/debug_info.h"
#include "source/source.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct symbol_source {
    struct source source;
    struct symbols *symbols;
};

static void look_ahead(struct source *base, const struct batch *batch)
{
    size_t left = 0;
    for (size_t i = 0; i < batch->count; i++)
        left += !batch->is_claimed[i];
    symbols_expect(((struct symbol_source *)base)->symbols, left);
}

static void give_symbol(const struct symbol *symbol, struct frames *frames)
{
    /* objtool appends a kernel's __pfx_ padding symbols, so they follow an unrelated STT_FILE. */
    const char *file = symbol->file && starts_with(symbol->name, "__pfx_") ? NULL : symbol->file;
    frames_start(frames, (struct frame){.function = symbol->name, .file = file});
    frames->details[0] = (struct function_details){.has_start = true, .start = symbol->value};
}

/* Answers only inside a function's symbol. Anywhere else an earlier source may know a variable,
 * which only `find` can look for. */
static bool recall(struct source *base, struct answer *answer, size_t ticket, size_t worker)
{
    (void)ticket;
    (void)worker;
    struct section_offset position = answer->position;
    const struct symbol *symbol = position.section->is_code
                                      ? symbols_find(((struct symbol_source *)base)->symbols,
                                                     position.section, position.offset)
                                      : NULL;
    if (!symbol || position.offset - symbol->value >= symbol->size)
        return false;
    give_symbol(symbol, &answer->frames);
    return true;
}

static bool find(struct source *base, struct answer *answer, size_t ticket)
{
    (void)ticket;
    const struct symbol_source *source = (struct symbol_source *)base;
    const struct symbol *symbol = symbols_find_data(source->symbols, answer->position);
    if (symbol)
        answer->variable = (struct variable_extent){true, symbol->value, symbol->size};
    else
        symbol = symbols_find(source->symbols, answer->position.section, answer->position.offset);
    if (symbol)
        give_symbol(symbol, &answer->frames);
    return symbol != NULL;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the length already ends with the symbol. */
static bool find_range(struct source *source, struct answer *answer, uint64_t *valid_length)
{
    (void)valid_length;
    return find(source, answer, NO_TICKET);
}

static void close_source(struct source *source)
{
    free(source);
}

/* Other sources take some function names from symbols, so these ranges cover those too. */
static bool narrow(struct source *base, const struct code_filter *filter, keyed_vec *ranges)
{
    const symbol_vec *all = symbols_all(((struct symbol_source *)base)->symbols);
    for (size_t i = 0; i < all->count && filter->identifier_count > 0; i++) {
        const struct symbol *symbol = &all->items[i];
        bool may_match = false;
        for (size_t j = 0; j < filter->identifier_count && !may_match; j++)
            may_match = !filter->identifiers[j] || strstr(symbol->name, filter->identifiers[j]);
        if (!may_match || symbol_extent(symbol) == 0 || !symbol->section->is_code ||
            !filter->wants_function(filter->context, symbol->name))
            continue;
        /* A symbol also names the padding after it. */
        struct symbols *symbols = ((struct symbol_source *)base)->symbols;
        uint64_t end = symbol->value + symbol_extent(symbol);
        end += symbols_named_length(symbols, (struct section_offset){symbol->section, end - 1}) - 1;
        VEC_PUSH(ranges) =
            (struct keyed){symbol_flat_address(symbol), symbol->section->flat_address + end};
    }
    return true;
}

struct source *symbol_source_open(struct debug_info *info)
{
    static const struct source_methods methods = {
        .lookup = {.find = find},
        .batch = {.look_ahead = look_ahead, .recall = recall},
        .export = {.find_range = find_range, .narrow = narrow},
        .close = close_source,
    };
    struct symbol_source *source = memory_zeroed(1, sizeof *source);
    *source = (struct symbol_source){{.methods = &methods}, info->symbols};
    return &source->source;
}
