/* A file's segments. A debug-only copy has lost their offsets, some of which can be worked out. */
#include "base/layout.h"
#include "base/vec.h"
#include "format/bfd/file.h"
#include "format/bfd/libbfd.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static bool is_debug_only(const struct bfd_file *file)
{
    bool has_code = false;
    for (size_t i = 0; i < file->object->layout.section_count; i++) {
        const asection *section = file->sections[i];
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

/* A segment's offset equals its address modulo the alignment, and linkers take the first such
 * offset that is free. Sets that offset, and returns true if it is certain: either a later one
 * would leave a wider gap in the file than in memory, or the segment starts in mid-page, which
 * linkers do only to avoid padding. */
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

void bfd_file_set_segments(struct bfd_file *file, segment_vec *segments)
{
    if (!are_intact(segments->items, segments->count) && is_debug_only(file))
        restore_offsets(segments->items, segments->count);
    file->object->layout.segments = VEC_COPY(segments, &file->object->arena);
    file->object->layout.segment_count = segments->count;
    VEC_FREE(segments);
}

void bfd_file_segments_from_sections(struct bfd_file *file)
{
    struct layout *layout = &file->object->layout;
    if (layout->is_relocatable)
        return;
    segment_vec segments = {0};
    for (size_t i = 0; i < layout->section_count; i++) {
        const struct section *section = &layout->sections[i];
        const asection *source = file->sections[i];
        if (section->is_allocated && section->size > 0)
            VEC_PUSH(&segments) = (struct segment){
                .address = section->address,
                .size = section->size,
                .offset = (uint64_t)source->filepos,
                .file_size = source->flags & SEC_HAS_CONTENTS ? source->size : 0,
                .has_offset = true,
                .is_code = section->is_code,
                .is_writable = section->is_writable,
            };
    }
    bfd_file_set_segments(file, &segments);
    uint64_t end;
    layout->has_load_base = layout_extent(layout, &layout->load_base, &end);
    layout->load_base &= -(uint64_t)SMALLEST_PAGE_SIZE;
}
