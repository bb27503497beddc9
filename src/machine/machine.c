#include "machine/machine.h"

#include <safe-ctype.h>

const struct machine machine_unknown;

#define LIST_MACHINE(name) &machine_##name,
static const struct machine *const machines[] = {MACHINES(LIST_MACHINE)};

const struct machine *machine_from_elf(uint16_t number, uint32_t flags, uint8_t os_abi)
{
    for (size_t i = 0; i < COUNT_OF(machines) && number != EM_NONE; i++) {
        const struct machine *machine = machines[i];
        for (size_t j = 0; j < COUNT_OF(machine->elf_numbers); j++)
            if (machine->elf_numbers[j] == number &&
                (!machine->is_elf_variant || machine->is_elf_variant(flags, os_abi)))
                return machine;
    }
    return &machine_unknown;
}

const struct machine *machine_from_pe(uint16_t number)
{
    for (size_t i = 0; i < COUNT_OF(machines) && number != 0; i++)
        if (machines[i]->pe_number == number)
            return machines[i];
    return &machine_unknown;
}

const struct machine *machine_from_macho(uint32_t number)
{
    for (size_t i = 0; i < COUNT_OF(machines) && number != 0; i++)
        if (machines[i]->macho_number == number)
            return machines[i];
    return &machine_unknown;
}

const struct relocation_kind *machine_relocation(const struct machine *machine, uint32_t type)
{
    static const struct relocation_kind none = {0, RELOCATION_KEEP, 0}; /* on every machine */
    for (size_t i = 0; i < machine->relocation_count; i++)
        if (machine->relocations[i].type == type)
            return &machine->relocations[i];
    return type == none.type ? &none : NULL;
}

bool machine_is_mapping_symbol(const char *name)
{
    return name[0] == '$' && ISLOWER(name[1]) && (!name[2] || name[2] == '.');
}

bool machine_follows_code(const struct layout *layout, uint64_t address)
{
    const struct section *section = layout_next_position(layout, address - 1, NULL).section;
    return section && section->is_code;
}
