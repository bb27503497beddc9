#include "resolve/discarded_code.h"

#include "base/layout.h"
#include "object/symbol_table.h"

#include <stddef.h>
#include <string.h>

/* Addends are offsets in one input section, so they are small. */
enum { LIKELY_ADDEND_LIMIT = 1 << 20 };

uint64_t discarded_code_zone(const struct object *object)
{
    return object->linked_by_gold ? LIKELY_ADDEND_LIMIT : 0;
}

bool range_is_in_code(const struct object *object, uint64_t low, uint64_t high)
{
    const struct section *section = object_code_section(object, low);
    if (!section || section->is_code)
        return section != NULL;
    /* Firmware can run a function from a data section. A live one never starts at 0, and never runs
     * past the end of the section. */
    return !range_starts_at_zero(low) &&
           high - object_dwarf_address(object, section) <= section->size;
}

/* True for the function's own symbol, and for a clone's such as name.isra.0. */
static bool is_symbol_of(const struct symbol *symbol, const char *name)
{
    size_t length = strlen(name);
    return strncmp(symbol->name, name, length) == 0 &&
           (symbol->name[length] == '\0' || symbol->name[length] == '.');
}

static bool confirms_function(const struct symbol *symbol, uint64_t low, uint64_t high,
                              const struct function_name *name)
{
    if (!symbol_names_code(symbol) || (symbol->size != 0 && symbol->size != high - low))
        return false;
    /* So many discarded functions start at 0 that one can have the symbol's size by chance. There
     * the name must match too. */
    bool is_distinctive = symbol->size != 0 && !range_starts_at_zero(low);
    return is_distinctive || !name->overrides_symbol || is_symbol_of(symbol, name->text);
}

static bool splits_a_function(struct symbols *symbols, const struct section *section,
                              uint64_t offset)
{
    const struct symbol *symbol =
        offset < section->size ? symbols_find(symbols, section, offset) : NULL;
    return symbol && offset > symbol->value && offset - symbol->value < symbol->size;
}

enum verdict discarded_code_judge(const struct object *object, struct symbols *symbols,
                                  uint64_t low, uint64_t high, const struct function_name *name)
{
    const struct section *section = object_code_section(object, low);
    uint64_t offset = low - object_dwarf_address(object, section);
    struct symbol_group here = symbols_starting_at(symbols, section, offset);

    bool is_taken = false;
    for (size_t i = 0; i < here.count; i++) {
        const struct symbol *symbol = symbol_group_member(here, i);
        if (name && confirms_function(symbol, low, high, name))
            return VERDICT_LIVE;
        is_taken |= symbol->kind == SYMBOL_DATA || (name && symbol->kind == SYMBOL_FUNCTION);
    }
    if (is_taken || splits_a_function(symbols, section, offset) ||
        splits_a_function(symbols, section, offset + (high - low)))
        return VERDICT_DEAD;
    /* Live code at 0 has a symbol, unless symbols were stripped. */
    if (range_starts_at_zero(low) && (name || here.count == 0) && symbols_are_complete(symbols))
        return VERDICT_DEAD;
    return VERDICT_UNKNOWN;
}
