#include "modules/code.h"

#include "base/c_string.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "format/symbol.h"
#include "machine/machine.h"
#include "source/resolver.h"
#include "source/source.h"
#include "symbols/symbols.h"
#include "symbols/trampolines.h"

static uint64_t without_mode_bit(const struct module *module, uint64_t address)
{
    return address & ~(uint64_t)module->object->machine->mode_bit;
}

static struct section_offset position_of(const struct module *module, uint64_t address)
{
    return layout_next_position(module_layout(module), address, NULL);
}

static enum call_evidence call_ends_at(struct module *module, uint64_t address)
{
    struct section_offset last_byte = position_of(module, address - 1);
    if (module_layout(module)->is_relocatable ||
        (last_byte.section && last_byte.section->is_overlay))
        return CALL_UNKNOWN;
    enum call_evidence evidence = object_find_call(module->object, last_byte);
    return evidence == CALL_UNKNOWN && resolver_lists_call(module_resolver(module), last_byte)
               ? CALL_PRESENT
               : evidence;
}

enum call_evidence code_follows_call(struct module *module, uint64_t address)
{
    return call_ends_at(module, without_mode_bit(module, address));
}

enum call_evidence code_is_in_call(struct module *module, uint64_t address)
{
    const struct machine *machine = module->object->machine;
    enum call_evidence evidence = CALL_UNKNOWN;
    for (unsigned distance = 1; distance <= machine->longest_step_back && evidence != CALL_PRESENT;
         distance++)
        if (((address + distance) & (machine->instruction_alignment - 1U)) == 0)
            evidence = call_ends_at(module, address + distance);
    return evidence;
}

bool code_has_trampoline(struct module *module, uint64_t address, unsigned distance)
{
    for (unsigned step = 0; step <= distance && module->object->machine->trampoline_count > 0;
         step++)
        if (trampoline_is_at(module->object, module_symbols(module),
                             position_of(module, without_mode_bit(module, address + step))))
            return true;
    return false;
}

struct function_place code_find_function(struct module *module, uint64_t address)
{
    struct section_offset position = position_of(module, without_mode_bit(module, address));
    const struct symbol *symbol =
        position.section ? symbols_find(module_symbols(module), position.section, position.offset)
                         : NULL;
    return symbol ? (struct function_place){true, position.offset - symbol->value, symbol->size}
                  : (struct function_place){0};
}

bool code_splits_instruction(struct module *module, uint64_t start, uint64_t offset)
{
    enum { LONGEST_WALK = 1 << 16 }; /* in bytes */
    bool (*take_instruction)(struct cursor *) = module->object->machine->take_instruction;
    struct object *binary =
        take_instruction && offset <= LONGEST_WALK ? module_binary(module) : NULL;
    if (!binary)
        return false;
    struct cursor code = object_code_at(binary, layout_next_position(&binary->layout, start, NULL));
    size_t size = cursor_left(&code);
    while (size - cursor_left(&code) < offset)
        if (!take_instruction(&code))
            return false;
    return size - cursor_left(&code) > offset;
}

bool code_is_of_function(struct module *module, uint64_t address, const char *name,
                         struct answer *answer)
{
    answer->frames.selection = FRAMES_ALL;
    answer->frames.count = 0;
    answer->position = position_of(module, address);
    if (answer->position.section)
        resolver_find(module_resolver(module), answer, NO_TICKET);
    for (size_t i = 0; i < answer->frames.count; i++)
        if (strings_are_equal(answer->frames.items[i].function, name))
            return true;
    return false;
}
