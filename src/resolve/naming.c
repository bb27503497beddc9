#include "resolve/naming.h"

#include "base/arena.h"
#include "base/arena_pool.h"
#include "base/parallel.h"
#include "dwarf/paths.h"
#include "dwarf/scopes.h"
#include "object/symbol_table.h"
#include "object/symbols.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

/* True if the symbol is the source name, or contains it as mangling does: after its length. */
static bool symbol_spells(const struct symbol *symbol, const char *name)
{
    char component[256];
    int length = (int)strcspn(name, "<");
    snprintf(component, sizeof component, "%d%.*s", length, length, name);
    return strcmp(symbol->name, name) == 0 || strstr(symbol->name, component);
}

/* For a function whose DWARF has no linkage name, GNU prints its symbol, which has the scope and
 * the parameters. Where functions were folded, several symbols share the address, and we use one
 * only if it spells this function's name. */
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
    if (scope && (scope->overrides_symbol || (is_inlined && answer->file)))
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

void naming_make_frames(const struct unit_cache *cache, const struct unit_answer *answer,
                        struct place place, struct frames *frames)
{
    const struct path_table *paths = &answer->tables->lines->table.paths;
    struct arena *arena = arena_pool_get(&cache->info->arenas, MAIN_WORKER);
    frames_start(frames, innermost_frame(answer, cache->symbols, place));
    for (const struct scope *call = answer->scope; call && scope_caller(call);
         call = scope_caller(call)) {
        struct frame caller = {
            .function = scope_caller(call)->name,
            .file = call->has_call_file ? paths_get(paths, call->call_file, arena) : NULL,
            .line = call->call_line,
            .column = call->call_column,
        };
        if (!frames_add_caller(frames, caller))
            break;
    }
}
