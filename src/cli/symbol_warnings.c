#include "cli/symbol_warnings.h"

#include "base/layout.h"
#include "cli/diag.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

enum { WARNING_LIMIT = 20, LISTED_LIMIT = 8 };

struct warned_symbol {
    uint64_t place;
};

/* Returns whether to warn of this symbol, and records it. */
static bool is_due(struct symbol_warnings *warnings, struct table *warned,
                   const struct module_symbol *symbol, const char *subject)
{
    size_t count = table_size(warned);
    if (count > WARNING_LIMIT && !warnings->is_unlimited)
        return false;
    const struct section *section = symbol->section;
    uint64_t place = symbol->address + (section ? section->linear - section->address : 0);
    table_intern(warned, place, &warnings->arena, sizeof(struct warned_symbol));
    if (table_size(warned) == count)
        return false;
    if (count < WARNING_LIMIT || warnings->is_unlimited)
        return true;
    diag_print("warning: there are more %s; --explain shows them all", subject);
    return false;
}

/* Gives the symbol's place in a form that can be asked for. */
static const char *describe(const struct layout *layout, const struct module_symbol *symbol,
                            struct arena *arena)
{
    const struct section *section = symbol->section;
    const char *place = layout->is_relocatable && section
                            ? arena_printf(arena, "%.100s+0x%" PRIx64, section->name,
                                           symbol->address - section->address)
                            : arena_printf(arena, "0x%" PRIx64, symbol->address);
    return symbol->file ? arena_printf(arena, "%s (%.100s)", place, symbol->file) : place;
}

static void warn_of_others(const struct layout *layout, struct query query,
                           const struct symbol_choice *choice)
{
    struct arena arena = {0};
    const char *others = describe(layout, &choice->others[0], &arena);
    for (size_t i = 1; i < MIN(choice->other_count, LISTED_LIMIT); i++)
        others =
            arena_printf(&arena, "%s, %s", others, describe(layout, &choice->others[i], &arena));
    if (choice->other_count > LISTED_LIMIT)
        others =
            arena_printf(&arena, "%s and %zu more", others, choice->other_count - LISTED_LIMIT);
    diag_print("warning: '%.*s' is ambiguous: using the symbol at %s, not %s",
               query_quoted_length(query), query.word, describe(layout, &choice->symbol, &arena),
               others);
    arena_free(&arena);
}

void symbol_warnings_give(struct symbol_warnings *warnings, const struct module *module,
                          struct query query, const struct symbol_choice *choice)
{
    if (choice->size_is_wrong &&
        is_due(warnings, &warnings->wrong_size, &choice->symbol, "sizes that do not fit"))
        diag_print("warning: no symbol '%.*s' has size 0x%" PRIx64 "; %s is probably another build",
                   query_quoted_length(query), query.word, query.size, module_path(module));
    if (choice->other_count > 0 &&
        is_due(warnings, &warnings->ambiguous, &choice->symbol, "ambiguous symbols"))
        warn_of_others(module_layout(module), query, choice);
}

void symbol_warnings_free(struct symbol_warnings *warnings)
{
    table_free(&warnings->ambiguous);
    table_free(&warnings->wrong_size);
    arena_free(&warnings->arena);
}
