#include "symbols/trampolines.h"

#include "base/c_string.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/log.h"
#include "base/vec.h"
#include "format/symbol.h"
#include "machine/machine.h"

#include <stdint.h>
#include <string.h>

/* These are the names in glibc and in musl. */
static bool names_trampoline(const struct layout *layout, const char *name)
{
    static const char *const names[] = {"__restore_rt", "__restore", "__default_rt_sa_restorer",
                                        "__default_sa_restorer"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (starts_with(name, names[i]) && symbol_name_length(layout, name) == strlen(names[i]))
            return true;
    return false;
}

bool trampoline_is_at(struct object *object, struct symbols *symbols,
                      struct section_offset position)
{
    bool is_trampoline = false;
    if (!position.section || !position.section->is_code ||
        object_lists_trampoline(object, position, &is_trampoline))
        return is_trampoline;

    struct cursor code = object_code_at(object, position);
    if (cursor_left(&code) == 0) {
        struct symbol_group here = symbols_starting_at(symbols, position.section, position.offset);
        for (size_t i = 0; i < here.count && !is_trampoline; i++)
            is_trampoline = names_trampoline(&object->layout, symbol_group_member(here, i)->name);
    }
    for (size_t i = 0; i < object->machine->trampoline_count && !is_trampoline; i++) {
        const struct trampoline *known = &object->machine->trampolines[i];
        is_trampoline =
            cursor_left(&code) >= known->size && memcmp(code.at, known->code, known->size) == 0;
    }
    return is_trampoline;
}

static void search_code(const struct trampoline *known, struct cursor code, uint64_t flat_address,
                        keyed_vec *found)
{
    for (const uint8_t *at = code.at;
         (at = memmem(at, (size_t)(code.end - at), known->code, known->size)); at++)
        VEC_PUSH(found) = (struct keyed){.key = flat_address + (uint64_t)(at - code.at)};
}

void trampolines_list(struct object *object, struct symbols *symbols, keyed_vec *found)
{
    uint64_t budget = reread_limit(object->image.size); /* Sections can overlap. */
    for (size_t i = 0; i < object->layout.section_count; i++) {
        const struct section *section = &object->layout.sections[i];
        struct cursor code = object_code_at(object, (struct section_offset){section, 0});
        if (!section->is_allocated || cursor_left(&code) > budget)
            continue;
        budget -= cursor_left(&code);
        for (size_t j = 0; j < object->machine->trampoline_count; j++)
            search_code(&object->machine->trampolines[j], code, section->flat_address, found);
    }

    const symbol_vec *all = symbols_all(symbols);
    for (size_t i = 0; i < all->count; i++) {
        const struct symbol *symbol = &all->items[i];
        if (symbol->section && symbol->section->is_code &&
            names_trampoline(&object->layout, symbol->name) &&
            trampoline_is_at(object, symbols,
                             (struct section_offset){symbol->section, symbol->value}))
            VEC_PUSH(found) = (struct keyed){.key = symbol_flat_address(symbol)};
    }
}
