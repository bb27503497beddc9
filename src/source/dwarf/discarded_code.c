#include "source/dwarf/discarded_code.h"

#include "base/layout.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* gold resolves an address in discarded code to its addend. That is an offset in one input section,
 * so it is small. */
enum { LIKELY_ADDEND_LIMIT = 1 << 20 };

/* Below LIKELY_ADDEND_LIMIT, where a range could be discarded code, it may start only EARLY_START
 * bytes before its section. Below LEAST_EARLY_START it may not start early at all. */
enum { EARLY_START = 16, LEAST_EARLY_START = 256 };

uint64_t discarded_code_zone(const struct object *object)
{
    return object->linked_by_gold ? LIKELY_ADDEND_LIMIT : 0;
}

/* Returns the executable section that the range starts just before, or NULL. GHC, for one, starts
 * a function a byte early. */
static const struct section *section_just_after(const struct object *object, uint64_t low,
                                                uint64_t high)
{
    if (low < LEAST_EARLY_START)
        return NULL;
    const struct section *section = object_code_section(object, MIN(high - 1, low + EARLY_START));
    if (low >= LIKELY_ADDEND_LIMIT && !(section && section->is_code))
        section = object_code_section(object, high - 1);
    return section && section->is_code ? section : NULL;
}

/* Firmware can run a function from any section, but a live one never runs past the end of a data
 * section. Variables at 0 are a kernel's per-processor data. */
static bool can_hold(const struct section *section, uint64_t low, uint64_t high)
{
    if (section->is_code)
        return true;
    return !(section->is_writable && range_starts_at_zero(low)) &&
           (section->is_overlay || high - section->dwarf_address <= section->size);
}

static const struct section *section_of(const struct object *object, uint64_t low, uint64_t high)
{
    const struct section *section = object_code_section(object, low);
    return section && can_hold(section, low, high) ? section
                                                   : section_just_after(object, low, high);
}

bool range_is_in_code(const struct object *object, uint64_t low, uint64_t high)
{
    return section_of(object, low, high) != NULL;
}

bool range_may_be_live(const struct object *object, struct symbols *symbols, uint64_t low,
                       uint64_t high)
{
    const struct section *section = section_of(object, low, high);
    if (!section || section->is_code || section->is_writable || section->is_overlay)
        return section != NULL;
    /* A position-independent file starts with its tables, at the low addresses that discarded code
     * is given. */
    bool expects_discarded = object->is_position_independent || low < discarded_code_zone(object);
    if (!expects_discarded && low >= LIKELY_ADDEND_LIMIT)
        return true;

    uint64_t offset = low - section->dwarf_address;
    const struct symbol *symbol = symbols_find(symbols, section, offset);
    if (!symbol)
        return !expects_discarded && !range_starts_at_zero(low) && !symbols_are_complete(symbols);
    return !expects_discarded || symbol->kind == SYMBOL_FUNCTION || symbol->value == offset;
}

bool symbol_has_mangled_name(const struct symbol *symbol, const char *name)
{
    char component[256];
    int length = (int)strcspn(name, "<");
    snprintf(component, sizeof component, "%d%.*s", length, length, name);
    return strstr(symbol->name, component) != NULL;
}

bool symbol_is_of_function(const struct symbol *symbol, const struct function_name *name)
{
    if (!name->text || !*name->text)
        return false;
    size_t length = strlen(name->text);
    if (strncmp(symbol->name, name->text, length) == 0)
        return symbol->name[length] == '\0' || symbol->name[length] == '.';
    if (name->overrides_symbol)
        return false;
    return symbol_has_mangled_name(symbol, name->text);
}

static bool confirms_function(const struct symbol *symbol, uint64_t low, uint64_t high,
                              const struct function_name *name)
{
    if (!symbol_names_code(symbol) || (symbol->size != 0 && symbol->size != high - low))
        return false;
    /* So many discarded functions start at 0 that one can have the symbol's size by chance. There
     * the name must match too. */
    bool is_distinctive = symbol->size != 0 && !range_starts_at_zero(low);
    return is_distinctive || !name->overrides_symbol || symbol_is_of_function(symbol, name);
}

/* As symbols_find, for an offset that may lie outside the section. */
static const struct symbol *nearest_symbol(struct symbols *symbols, const struct section *section,
                                           uint64_t offset)
{
    return offset < section->size ? symbols_find(symbols, section, offset) : NULL;
}

static bool splits_a_function(struct symbols *symbols, const struct section *section,
                              uint64_t offset)
{
    const struct symbol *symbol = nearest_symbol(symbols, section, offset);
    return symbol && offset > symbol->value && offset - symbol->value < symbol->size;
}

static bool is_under_own_symbol(struct symbols *symbols, const struct section *section,
                                uint64_t offset, const struct function_name *name)
{
    const struct symbol *symbol = nearest_symbol(symbols, section, offset);
    return symbol && symbol_is_of_function(symbol, name);
}

static enum verdict judge_in(const struct section *section, uint64_t start, struct symbols *symbols,
                             uint64_t low, uint64_t high, const struct function_name *name)
{
    uint64_t offset = MAX(low, start) - start;
    struct symbol_group here = symbols_starting_at(symbols, section, offset);

    bool is_taken = false;
    for (size_t i = 0; i < here.count; i++) {
        const struct symbol *symbol = symbol_group_member(here, i);
        if (name && confirms_function(symbol, low, high, name))
            return VERDICT_LIVE;
        is_taken |= symbol->kind == SYMBOL_DATA || (name && symbol->kind == SYMBOL_FUNCTION);
    }
    /* A symbol and its DWARF may disagree on the extent, but discarded code would not lie under a
     * symbol of its own name. */
    if (name && !range_starts_at_zero(low) &&
        (is_under_own_symbol(symbols, section, offset, name) ||
         is_under_own_symbol(symbols, section, high - 1 - start, name)))
        return VERDICT_LIVE;
    if (is_taken || low < start || splits_a_function(symbols, section, offset) ||
        splits_a_function(symbols, section, high - start))
        return VERDICT_DEAD;
    /* Live code at 0 has a symbol, unless symbols were stripped. */
    if (range_starts_at_zero(low) && (name || here.count == 0) && symbols_are_complete(symbols))
        return VERDICT_DEAD;
    return VERDICT_UNKNOWN;
}

enum verdict discarded_code_judge(const struct object *object, struct symbols *symbols,
                                  uint64_t low, uint64_t high, const struct function_name *name)
{
    if (object->has_only_live_code)
        return VERDICT_LIVE;
    const struct section *section = section_of(object, low, high);
    enum verdict verdict = judge_in(section, section->dwarf_address, symbols, low, high, name);
    /* The range is live if it is live in any overlay. */
    for (size_t i = 0; section->is_overlay && i < object->overlays.count; i++) {
        const struct section *other = object->overlays.items[i];
        if (low - other->address < other->size) {
            enum verdict there = judge_in(other, other->address, symbols, low, high, name);
            verdict = MAX(verdict, there);
        }
    }
    return verdict;
}
