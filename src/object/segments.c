#include "object/segments.h"

#include "base/cursor.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/vec.h"
#include "object/elf_headers.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef VEC(struct segment) segment_vec;

static void read_program_headers(const struct image *image, segment_vec *segments)
{
    struct elf_header header;
    if (!elf_parse_header(image->data, image->size, &header))
        return;
    struct cursor table =
        cursor_make(image->data, image->size, header.segments_offset, header.big_endian);
    for (size_t i = 0; i < header.segment_count && !table.failed; i++) {
        struct segment segment;
        if (elf_take_segment(&header, &table, &segment) == PT_LOAD && segment.size > 0)
            VEC_PUSH(segments) = segment;
    }
}

/* PE, like most other formats, loads each section by itself. */
static void take_sections(const struct object *object, segment_vec *segments)
{
    for (size_t i = 0; i < object->layout.section_count; i++) {
        const struct section *section = &object->layout.sections[i];
        const asection *source = object->bfd_sections[i];
        if (section->is_allocated && section->size > 0)
            VEC_PUSH(segments) = (struct segment){
                .address = section->address,
                .size = section->size,
                .offset = (uint64_t)source->filepos,
                .file_size = source->flags & SEC_HAS_CONTENTS ? source->size : 0,
                .has_offset = true,
                .is_code = section->is_code,
                .is_writable = section->is_writable,
            };
    }
}

static bool is_debug_only(const struct object *object)
{
    bool has_code = false;
    for (size_t i = 0; i < object->layout.section_count; i++) {
        const asection *section = object->bfd_sections[i];
        if (!(section->flags & SEC_CODE))
            continue;
        if (section->size > 0 && (section->flags & SEC_HAS_CONTENTS))
            return false;
        has_code = true;
    }
    return has_code;
}

/* eu-strip copies the program headers as they are, while objcopy empties them. */
static bool are_intact(const struct segment *segments, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (segments[i].file_size < (segments[i].is_writable ? 1 : segments[i].size))
            return false;
    return true;
}

/* An offset equals its address modulo the alignment, and linkers take the first such offset that is
 * free. We rely on that in two cases. Either no later one is possible, as the gap would be wider in
 * the file than in memory. Or the segment starts in mid-page, which is done to avoid padding. */
static bool deduce_offset(struct segment *segment, const struct segment *previous)
{
    uint64_t alignment = segment->alignment;
    if (alignment < SMALLEST_PAGE_SIZE || (alignment & (alignment - 1)) != 0)
        return false;
    uint64_t free_offset = previous->offset + previous->size;
    uint64_t padding = (segment->address - free_offset) % alignment;
    segment->offset = free_offset + padding;
    return padding == segment->address - (previous->address + previous->size) ||
           (padding < SMALLEST_PAGE_SIZE && segment->address % SMALLEST_PAGE_SIZE != 0);
}

/* Works out what it can of where the segments lay in the file that was loaded. It starts from one
 * that holds the file's header, and stops at a writable one, of which an unknown part is .bss. */
static void restore_offsets(struct segment *segments, size_t count)
{
    bool is_known = segments[0].offset == 0 && segments[0].file_size > 0;
    for (size_t i = 0; i < count; i++) {
        struct segment *segment = &segments[i];
        is_known = is_known && !segment->is_writable &&
                   (segment == segments || deduce_offset(segment, segment - 1));
        segment->has_offset = is_known;
        segment->offset = is_known ? segment->offset : 0;
        segment->file_size = is_known ? segment->size : 0;
    }
}

void segments_describe(struct object *object)
{
    struct layout *layout = &object->layout;
    if (layout->is_relocatable)
        return;
    segment_vec segments = {0};
    if (layout->is_elf)
        read_program_headers(&object->image, &segments);
    else
        take_sections(object, &segments);
    if (!are_intact(segments.items, segments.count) && is_debug_only(object))
        restore_offsets(segments.items, segments.count);
    layout->segments = VEC_COPY(&segments, &object->arena);
    layout->segment_count = segments.count;
    VEC_FREE(&segments);
}
