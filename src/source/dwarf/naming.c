#include "source/dwarf/naming.h"

#include "dwarf/paths.h"
#include "dwarf/scopes.h"
#include "format/symbol.h"
#include "source/dwarf/discarded_code.h"
#include "symbols/symbols.h"

#include <stdbool.h>
#include <string.h>

static bool symbol_spells(const struct symbol *symbol, const char *name)
{
    return strcmp(symbol->name, name) == 0 || symbol_has_mangled_name(symbol, name);
}

/* For a function whose DWARF has no linkage name, GNU prints its symbol, which has the scope and
 * the parameters. Where functions were folded, several symbols share the address, and we use one
 * only if it contains this function's name. */
static const char *name_from_symbol(struct symbols *symbols, const struct symbol *nearest,
                                    const char *name, bool is_folded)
{
    struct symbol_group aliases = symbols_starting_at(symbols, nearest->section, nearest->value);
    if (aliases.count == 1)
        return is_folded ? name : nearest->name;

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
    return is_folded ? name : nearest->name;
}

/* Returns the name of the function that was not inlined, or of code that has no function. */
static const char *outermost_name(const struct unit_answer *answer, const struct scope *function,
                                  struct symbols *symbols, struct section_offset position)
{
    if (function && function->overrides_symbol)
        return scope_name(function);
    const char *name = function ? scope_name(function) : NULL;
    const struct symbol *symbol = symbols_find(symbols, position.section, position.offset);
    if (!symbol)
        return name;
    if (!name)
        return symbol->name;
    /* If the symbol ends before the position, the function's own was stripped. */
    return symbol_ends_before(symbol, position.offset)
               ? name
               : name_from_symbol(symbols, symbol, name, answer->is_folded);
}

static const char *name_of(const struct unit_answer *answer, const struct scope *scope,
                           struct symbols *symbols, struct section_offset position)
{
    return scope && scope_caller(scope) ? scope_name(scope)
                                        : outermost_name(answer, scope, symbols, position);
}

/* Without a row, GNU takes the file from the symbol, unless the DWARF's name overrides the
 * symbol. */
static const char *innermost_file(const struct unit_answer *answer, struct symbols *symbols,
                                  struct section_offset position)
{
    if (answer->file || (answer->scope && answer->scope->overrides_symbol))
        return answer->file;
    const struct symbol *symbol = symbols_find(symbols, position.section, position.offset);
    return symbol ? symbol->file : NULL;
}

/* The outermost frame's start comes from the symbol, because a function's cold part has a symbol of
 * its own. */
static struct function_details details_of(const struct unit_cache *cache, const struct scope *scope,
                                          struct section_offset position)
{
    struct function_details details = {0};
    if (scope) {
        const struct scope_details *known = scope->details;
        details = (struct function_details){.source_name = known->source_name,
                                            .file = known->file,
                                            .line = known->line,
                                            .has_start = known->has_low_pc};
        if (details.has_start)
            details.start = known->low_pc - position.section->dwarf_address;
        if (scope_caller(scope))
            return details;
    }
    const struct symbol *symbol = symbols_find(cache->symbols, position.section, position.offset);
    if (symbol && !(scope && symbol_ends_before(symbol, position.offset))) {
        details.has_start = true;
        details.start = symbol->value;
    }
    return details;
}

static void add_details(const struct unit_cache *cache, const struct scope *scope,
                        struct section_offset position, struct frames *frames)
{
    while (frames->selection == FRAMES_OUTERMOST && scope && scope_caller(scope))
        scope = scope_caller(scope);
    for (size_t i = 0; i < frames->count; i++) {
        frames->details[i] = details_of(cache, scope, position);
        scope = scope ? scope_caller(scope) : NULL;
    }
}

void naming_make_frames(const struct unit_cache *cache, const struct unit_answer *answer,
                        struct section_offset position, struct frames *frames, struct arena *arena)
{
    frames_start(frames, (struct frame){
                             .function = name_of(answer, answer->scope, cache->symbols, position),
                             .file = innermost_file(answer, cache->symbols, position),
                             .line = answer->row.line,
                             .column = answer->row.column,
                             .discriminator = answer->row.discriminator,
                         });

    frames->comp_dir = answer->tables->comp_dir;

    const struct path_table *paths = &answer->tables->lines->table.paths;
    for (const struct scope *call = answer->scope; call && scope_caller(call);
         call = scope_caller(call)) {
        /* Naming a caller can load the symbols, so name it only once its frame is accepted. */
        struct frame caller = {
            .file = call->has_call_file ? paths_get(paths, call->call_file, arena) : NULL,
            .line = call->call_line,
            .column = call->call_column,
        };
        if (!frames_add_caller(frames, caller))
            break;
        frames->items[frames->count - 1].function =
            name_of(answer, scope_caller(call), cache->symbols, position);
    }
    if (cache->gives_function_details)
        add_details(cache, answer->scope, position, frames);
}
