#include "resolve/liveness.h"

/* Addends are offsets in one input section, so they are small. */
enum { LIKELY_ADDEND_LIMIT = 1 << 20 };

uint64_t liveness_suspect_zone(const struct object *object)
{
    return object->linked_by_gold ? LIKELY_ADDEND_LIMIT : 0;
}

bool liveness_is_in_code(const struct object *object, uint64_t low, uint64_t high)
{
    const struct section *section = object_code_section(object, low);
    if (!section || section->is_code)
        return section != NULL;
    /* Firmware runs functions from RAM. They never start at 0 or leave their section. */
    return !liveness_starts_at_zero(low) &&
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
    /* Everything discarded starts at 0, so there a matching size can be chance. */
    bool is_distinctive = symbol->size != 0 && !liveness_starts_at_zero(low);
    return is_distinctive || !name->is_final || is_symbol_of(symbol, name->text);
}

static bool splits_a_function(struct symbols *symbols, const struct section *section,
                              uint64_t offset)
{
    const struct symbol *symbol =
        offset < section->size ? symbols_find(symbols, section, offset) : NULL;
    return symbol && offset > symbol->value && offset - symbol->value < symbol->size;
}

enum verdict liveness_ask_symbols(const struct object *object, struct symbols *symbols,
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
    if (liveness_starts_at_zero(low) && (name || here.count == 0) && symbols_are_complete(symbols))
        return VERDICT_DEAD;
    return VERDICT_UNKNOWN;
}
