#include "modules/query_address.h"

#include "base/compiler.h"
#include "base/cursor.h"
#include "format/object.h"
#include "machine/machine.h"

uint64_t strip_return_address(const struct module *module, uint64_t address, uint64_t bias)
{
    const struct object *object = module->object;
    if (!object->machine->strip_return_address || object->layout.is_relocatable ||
        machine_follows_code(&object->layout, address - bias))
        return address;
    return object->machine->strip_return_address(&object->layout, address, bias);
}

struct object_site {
    struct return_site site;
    struct object *object;
    struct query_address target;
};

static uint32_t instruction_before(const struct return_site *site, uint64_t distance)
{
    const struct object_site *own = (const struct object_site *)site;
    struct query_address target = own->target;
    target.value -= distance;
    struct cursor code =
        object_code_at(own->object, first_position_of(&own->object->layout, target));
    return cursor_u32(&code);
}

static uint64_t distance_to_call(struct object *object, struct query_address returned_to)
{
    struct object_site own = {{returned_to.value, instruction_before}, object, returned_to};
    return object->machine->distance_to_call ? object->machine->distance_to_call(&own.site) : 1;
}

struct query_address locate_call(struct module *module, struct query_address returned_to)
{
    if (returned_to.kind == ADDRESS_NOWHERE)
        return returned_to;
    uint64_t distance = distance_to_call(module->object, returned_to);
    if (returned_to.value < distance || module->object->code_is_damaged)
        return (struct query_address){0};
    returned_to.value -= distance;
    return returned_to;
}

struct query_address locate_from_symbol(struct module *module, const struct symbol *symbol,
                                        uint64_t address, bool is_return)
{
    struct object *object = module->object;
    const struct section *section = symbol->section;
    if (is_return) {
        /* A return address can lie just past the section, and must still be counted in it. */
        address -= distance_to_call(
            object, section ? address_in_section(section, address - section->address)
                            : linked_address(address));
        if (object->code_is_damaged)
            return (struct query_address){0};
    }
    if (section && address - section->address < section->size)
        return address_in_section(section, address - section->address);

    /* An address outside the symbol's section is meaningful only in a linked file. */
    bool is_imported = symbol->kind == SYMBOL_UNDEFINED && symbol_address(symbol) == 0;
    return object->layout.is_relocatable || is_imported ? (struct query_address){0}
                                                        : linked_address(address);
}

/* Tries base 0, then the four default image bases of Windows linkers. */
struct query_address locate_with_any_base(const struct layout *layout, uint64_t address)
{
    static const uint64_t bases[] = {0, 0x180000000, 0x140000000, 0x10000000, 0x400000};
    bool lacks_base = layout->conventions.has_relative_addresses && layout->load_base == 0;
    for (size_t i = 0; lacks_base && i < COUNT_OF(bases); i++)
        if (layout_next_position(layout, address - bases[i], NULL).section)
            return linked_address(address - bases[i]);
    return linked_address(address);
}

struct query_address locate_file_offset(const struct layout *layout, uint64_t offset)
{
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct segment *segment = &layout->segments[i];
        if (offset - segment->offset < segment->file_size)
            return linked_address(segment->address + (offset - segment->offset));
    }
    return (struct query_address){0};
}
