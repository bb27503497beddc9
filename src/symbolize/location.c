#include "symbolize/location.h"

#include <elf.h>
#include <stdbool.h>

/* A jump and its delay slot. */
enum { MIPS_CALL_SIZE = 8 };

struct location location_from_symbol(const struct layout *layout,
                                     const struct module_symbol *symbol, uint64_t address)
{
    const struct section *section = symbol->section;
    if (section && address - section->address < section->size)
        return location_in_section(section, address - section->address);
    /* Outside its section, the sum means something only in a linked file. */
    bool is_imported = !symbol->is_defined && symbol->address == 0;
    return layout->is_relocatable || is_imported ? (struct location){0}
                                                 : location_of_address(address);
}

struct place location_first_place(const struct layout *layout, struct location location)
{
    if (location.kind == LOCATION_ADDRESS)
        return layout_next_place(layout, location.value, NULL);
    if (location.kind == LOCATION_OFFSET && location.section->is_allocated &&
        location.value < location.section->size)
        return (struct place){location.section, location.value};
    return (struct place){0};
}

uint64_t distance_to_call(const struct layout *layout, uint64_t return_address)
{
    uint16_t machine = layout->elf_machine;
    if (machine == EM_MIPS && return_address % 2 == 0)
        return MIPS_CALL_SIZE;
    /* On these machines the low bit is no part of the address: it names an instruction set. */
    return machine == EM_ARM || machine == EM_MIPS ? 1 + return_address % 2 : 1;
}
