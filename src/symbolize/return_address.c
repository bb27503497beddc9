#include "symbolize/return_address.h"

#include "base/layout.h"
#include "machine/machine.h"
#include "symbolize/module_internal.h"

uint64_t return_address_strip(const struct module *module, uint64_t address, uint64_t bias)
{
    const struct layout *layout = module_layout(module);
    const struct machine *machine = module_object(module)->machine;
    if (!machine->strip_return_address || layout->is_relocatable ||
        machine_follows_code(layout, address - bias))
        return address;
    return machine->strip_return_address(layout, address, bias);
}

struct module_site {
    struct return_site site;
    struct module *module;
    struct location location;
};

static uint32_t instruction_before(const struct return_site *site, uint64_t distance)
{
    const struct module_site *own = (const struct module_site *)site;
    struct location location = own->location;
    location.value -= distance;
    return module_instruction_at(own->module,
                                 location_first_place(module_layout(own->module), location));
}

static uint64_t distance_to_call(struct module *module, struct location returned_to)
{
    const struct machine *machine = module_object(module)->machine;
    struct module_site own = {{returned_to.value, instruction_before}, module, returned_to};
    return machine->distance_to_call ? machine->distance_to_call(&own.site) : 1;
}

struct location return_address_to_call(struct module *module, struct location returned_to)
{
    uint64_t distance = distance_to_call(module, returned_to);
    if (returned_to.value < distance || module_code_is_damaged(module))
        return (struct location){0};
    returned_to.value -= distance;
    return returned_to;
}

/* The address can be just past the symbol's section, where it would lose track of that section. */
struct location return_address_to_call_from(struct module *module,
                                            const struct module_symbol *symbol, uint64_t address)
{
    const struct section *section = symbol->section;
    struct location returned_to = section ? location_in_section(section, address - section->address)
                                          : location_of_address(address);
    uint64_t distance = distance_to_call(module, returned_to);
    if (module_code_is_damaged(module))
        return (struct location){0};
    return location_from_symbol(module_layout(module), symbol, address - distance);
}

bool return_address_is_trampoline(struct module *module, struct location returned_to)
{
    const struct layout *layout = module_layout(module);
    returned_to.value &= ~(uint64_t)module_object(module)->machine->mode_bit;
    return module_is_trampoline(module, location_first_place(layout, returned_to));
}
