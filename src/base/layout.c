#include "base/layout.h"

#include <string.h>
#include <sys/param.h>

const struct section *layout_find_section(const struct layout *layout, const char *name)
{
    for (size_t i = 0; i < layout->section_count; i++)
        if (strcmp(layout->sections[i].name, name) == 0)
            return &layout->sections[i];
    return NULL;
}

void layout_map_sections(struct layout *layout, struct arena *arena)
{
    enum { MANY_SECTIONS = 128 };
    if (layout->section_count < MANY_SECTIONS || layout->is_relocatable)
        return;
    struct span_builder spans = {0};
    /* The sections' total size, less what the map covers: 0 unless some overlap. */
    uint64_t overlap = 0;
    bool wraps = false;
    for (size_t i = 0; i < layout->section_count; i++) {
        const struct section *section = &layout->sections[i];
        if (!section->is_allocated)
            continue;
        span_builder_add(&spans, section->address, section->address + section->size, i,
                         (uint32_t)i);
        wraps |= section->address + section->size < section->address ||
                 overlap + section->size < overlap;
        overlap += section->size;
    }
    struct span_map map = span_builder_finish(&spans, arena);
    span_builder_free(&spans);
    if (wraps)
        return;
    for (size_t i = 0; i + 1 < map.count; i++)
        overlap -= map.values[i] == SPAN_NONE ? 0 : map.starts[i + 1] - map.starts[i];
    layout->section_map = map;
    layout->has_disjoint_sections = overlap == 0;
}

struct section_offset layout_next_position(const struct layout *layout, uint64_t address,
                                           const struct section *previous)
{
    size_t first = previous ? (size_t)(previous - layout->sections) + 1 : 0;
    if (previous && layout->has_disjoint_sections)
        return (struct section_offset){0};
    if (!previous && layout->section_map.count > 0)
        first = span_map_find(&layout->section_map, address);
    for (size_t i = first; i < layout->section_count; i++) {
        const struct section *section = &layout->sections[i];
        if (address - section->address < section->size && address >= section->address &&
            section->is_allocated)
            return (struct section_offset){section, address - section->address};
    }
    return (struct section_offset){0};
}

const struct segment *layout_find_segment(const struct layout *layout, uint64_t address)
{
    for (size_t i = 0; i < layout->segment_count; i++)
        if (address - layout->segments[i].address < layout->segments[i].size)
            return &layout->segments[i];
    return NULL;
}

uint64_t layout_variable_base(const struct layout *layout)
{
    const struct section *last = layout->sections + layout->section_count;
    return layout->section_count > 0 && last[-1].is_own_memory ? last[-1].address : 0;
}

bool layout_extent(const struct layout *layout, uint64_t *low, uint64_t *high)
{
    bool found = false;
    *low = *high = 0;
    for (size_t i = 0; i < layout->section_count; i++) {
        const struct section *section = &layout->sections[i];
        if (!section->is_allocated || section->is_own_memory)
            continue;
        *low = found ? MIN(*low, section->address) : section->address;
        *high = MAX(*high, section->address + section->size);
        found = true;
    }
    return found;
}

const char *build_id_text(const uint8_t *id, size_t size, struct arena *arena)
{
    if (size == 0 || size > BUILD_ID_SIZE_LIMIT)
        return NULL;
    char *text = arena_alloc(arena, 2 * size + 1, 1);
    for (size_t i = 0; i < 2 * size; i++)
        text[i] = "0123456789abcdef"[i % 2 ? id[i / 2] % 16 : id[i / 2] / 16];
    return text;
}
