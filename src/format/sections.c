/* Lays out a file's sections for DWARF's addresses, and matches them with its debug file's. */
#include "base/layout.h"
#include "base/sort.h"
#include "base/span_map.h"
#include "base/vec.h"
#include "format/format.h"
#include "format/object.h"
#include "format/symbol.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

/* The DWARF of discarded code has addresses near 0, so the layout starts above those. */
enum { LAYOUT_START = 1 << 24, SMALL_LAYOUT_START = 16 };

/* Each DWARF range in an overlay is compared with every overlay, so overlays beyond this number
 * count as ordinary sections. */
enum { OVERLAY_LIMIT = 1024 };

static void assign_addresses(struct object *object)
{
    uint64_t flat_address =
        object->machine->has_short_addresses ? SMALL_LAYOUT_START : LAYOUT_START;
    for (size_t i = 0; i < object->layout.section_count; i++) {
        struct section *section = &object->layout.sections[i];
        section->flat_address = flat_address;
        section->dwarf_address =
            object->dwarf_is_relocated
                ? flat_address
                : section->address - (section->is_code ? object->code_origin : 0);
        /* The gap keeps a symbol at a section's end out of the next one. */
        if (section->is_allocated)
            flat_address += section->size + 1;
    }
}

/* `starts` has the address and the index of each section, in order of address. */
static void find_overlays(struct object *object, const keyed_vec *starts)
{
    uint64_t furthest_end = 0;
    for (size_t i = 0; i < starts->count && object->overlays.count < OVERLAY_LIMIT; i++) {
        struct section *section = &object->layout.sections[starts->items[i].value];
        uint64_t end = section->address + section->size;
        section->is_overlay = section->address < furthest_end ||
                              (i + 1 < starts->count && starts->items[i + 1].key < end);
        if (section->is_overlay)
            VEC_PUSH(&object->overlays) = section;
        furthest_end = MAX(furthest_end, end);
    }
}

void object_map_sections(struct object *object)
{
    assign_addresses(object);
    struct span_builder spans = {0};
    keyed_vec starts = {0};
    for (uint32_t index = 0; index < object->layout.section_count; index++) {
        const struct section *section = &object->layout.sections[index];
        /* .tbss takes no room, so it seems to overlap what follows it. */
        if (!section->is_allocated || section->size == 0 || section->is_thread_local)
            continue;
        uint64_t start = section->dwarf_address;
        span_builder_add(&spans, start, start + section->size, !section->is_code, index);
        VEC_PUSH(&starts) = (struct keyed){section->address, index};
    }
    object->code_map = span_builder_finish(&spans, &object->arena);
    if (!object->dwarf_is_relocated) {
        sort_keyed(starts.items, starts.count);
        find_overlays(object, &starts);
    }
    VEC_FREE(&starts);
    span_builder_free(&spans);
}

const struct section *object_match_section(const struct object *object, const struct object *other,
                                           const struct section *section)
{
    /* Names need not be unique, but stripping rarely changes the order. */
    const struct layout *layout = &object->layout;
    size_t index = layout_section_index(&other->layout, section);
    if (index < layout->section_count && strcmp(layout->sections[index].name, section->name) == 0)
        return &layout->sections[index];
    return object->format->find_section ? object->format->find_section(object, section->name)
                                        : layout_find_section(layout, section->name);
}

void object_share_layout(const struct object *object, struct object *debug_file)
{
    for (size_t i = 0; i < debug_file->layout.section_count; i++) {
        struct section *section = &debug_file->layout.sections[i];
        const struct section *original = object_match_section(object, debug_file, section);
        section->flat_address = original ? original->flat_address : 0;
        if (debug_file->dwarf_is_relocated)
            section->dwarf_address = section->flat_address;
    }
}

const struct section *symbol_table_section(const struct symbol_table *table,
                                           const struct section *section)
{
    if (section && table->source != table->binary)
        section = object_match_section(table->binary, table->source, section);
    return section && section->is_allocated ? section : NULL;
}
