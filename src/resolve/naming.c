#include "resolve/naming.h"

#include <stdio.h>

/* True if the symbol is the source name, or has it mangled: after its length. */
static bool symbol_spells(const struct symbol *symbol, const char *name)
{
    char component[256];
    int length = (int)strcspn(name, "<");
    snprintf(component, sizeof component, "%d%.*s", length, length, name);
    return strcmp(symbol->name, name) == 0 || strstr(symbol->name, component);
}

/* For a function whose DWARF has no linkage name, GNU prints its symbol, which tells more. Folded
 * functions share an address, so there the symbol has to be this function's. */
static const char *name_from_symbol(struct symbols *symbols, const struct symbol *nearest,
                                    const struct unit_answer *answer)
{
    const char *name = answer->scope->name;
    struct symbol_group aliases = symbols_starting_at(symbols, nearest->section, nearest->value);
    if (aliases.count == 1)
        return answer->is_folded ? name : nearest->name;

    const struct symbol *match = NULL;
    size_t match_count = 0;
    for (size_t i = 0; i < aliases.count; i++) {
        const struct symbol *alias = symbol_group_member(aliases, i);
        if (alias->size == nearest->size && symbol_spells(alias, name)) {
            /* A debug file repeats the symbols of the file itself. */
            match_count += !match || strcmp(match->name, alias->name) != 0;
            match = alias;
        }
    }
    if (match_count == 1)
        return match->name;
    return answer->is_folded ? name : nearest->name;
}

static struct frame innermost_frame(const struct unit_answer *answer, struct symbols *symbols,
                                    struct place place)
{
    const struct scope *scope = answer->scope;
    struct frame frame = {
        .function = scope ? scope->name : NULL,
        .file = answer->file,
        .line = answer->row.line,
        .column = answer->row.column,
        .discriminator = answer->row.discriminator,
    };

    bool is_inlined = scope && scope_caller(scope);
    if (scope && (scope->name_is_final || (is_inlined && answer->file)))
        return frame;
    const struct symbol *symbol = symbols_find(symbols, place.section, place.offset);
    if (!symbol)
        return frame;
    if (!answer->file)
        frame.file = symbol->file;
    /* If the symbol ends before the place, the function's own was stripped. */
    bool is_neighbour = symbol->size != 0 && place.offset - symbol->value >= symbol->size;
    if (!is_inlined && !frame.function)
        frame.function = symbol->name;
    else if (!is_inlined && !is_neighbour)
        frame.function = name_from_symbol(symbols, symbol, answer);
    return frame;
}

void naming_from_unit(struct unit_index *index, const struct unit_answer *answer,
                      struct symbols *symbols, struct place place, struct frames *frames)
{
    frames->items[0] = innermost_frame(answer, symbols, place);
    frames->count = 1;
    for (const struct scope *call = answer->scope; call && scope_caller(call);
         call = scope_caller(call)) {
        struct frame caller = {
            .function = scope_caller(call)->name,
            .file = call->has_call_file ? unit_index_path(index, answer, call->call_file) : NULL,
            .line = call->call_line,
            .column = call->call_column,
        };
        if (!frames_add_caller(frames, caller))
            break;
    }
}

void naming_from_symbols(struct symbols *symbols, struct place place, struct frames *frames)
{
    const struct symbol *symbol = symbols_find(symbols, place.section, place.offset);
    frames->count = 0;
    if (symbol)
        frames->items[frames->count++] =
            (struct frame){.function = symbol->name, .file = symbol->file};
}
