#include "symbolize/location.h"

#include "base/mappings.h"
#include "symbolize/load_bias.h"

#include <stdbool.h>
#include <stddef.h>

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

struct location location_of_file_offset(const struct layout *layout, uint64_t offset)
{
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct segment *segment = &layout->segments[i];
        if (offset - segment->offset < segment->file_size)
            return location_of_address(segment->address + (offset - segment->offset));
    }
    return (struct location){0};
}

struct location location_in_mapping(const struct layout *layout, uint64_t address,
                                    uint64_t mapping_start, uint64_t mapping_size,
                                    const uint64_t *file_offset)
{
    struct mapping mapping = {
        .start = mapping_start,
        .end = mapping_start + mapping_size,
        .offset = file_offset ? *file_offset - (address - mapping_start) : 0,
        .content = CONTENT_CODE,
        .is_file = true,
        .has_offset = file_offset != NULL,
    };
    struct mappings alone = {.all = {&mapping, 1, 1}};
    mappings_finish(&alone);
    uint64_t bias;
    if (!mappings_find(&alone, address) || !load_bias_find(layout, &alone, &mapping, &bias))
        return (struct location){0};
    return location_of_address(address - bias);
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
