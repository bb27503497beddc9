#include "index/saved_layout.h"

#include "base/bytes.h"
#include "base/cursor.h"
#include "base/vec.h"
#include "index/format.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    FILE_IS_ELF = 1,
    FILE_IS_COFF = 2,
    FILE_IS_RELOCATABLE = 4,
    FILE_IS_32_BIT = 8,
    FILE_IS_BIG_ENDIAN = 16,
    FILE_HAS_FIXED_ADDRESS = 32,
    FILE_HAS_LOAD_BASE = 64,
    FILE_HAS_DWARF = 128,
};

enum {
    SECTION_IS_ALLOCATED = 1,
    SECTION_IS_CODE = 2,
    SECTION_IS_WRITABLE = 4,
    SECTION_IS_OVERLAY = 8,
};

enum { SEGMENT_HAS_OFFSET = 1, SEGMENT_IS_CODE = 2, SEGMENT_IS_WRITABLE = 4 };

/* A record starts with its size, so that a later version can add fields at its end. */
static void end_record(byte_vec *output, byte_vec *record)
{
    bytes_put_block(output, record->items, record->count);
    record->count = 0;
}

static void put_file(byte_vec *record, const struct saved_layout *saved)
{
    const struct layout *layout = &saved->layout;
    bytes_put_uleb(record, (layout->is_elf ? FILE_IS_ELF : 0) |
                               (layout->is_coff ? FILE_IS_COFF : 0) |
                               (layout->is_relocatable ? FILE_IS_RELOCATABLE : 0) |
                               (layout->address_mask == UINT32_MAX ? FILE_IS_32_BIT : 0) |
                               (saved->big_endian ? FILE_IS_BIG_ENDIAN : 0) |
                               (layout->has_fixed_address ? FILE_HAS_FIXED_ADDRESS : 0) |
                               (layout->has_load_base ? FILE_HAS_LOAD_BASE : 0) |
                               (saved->has_dwarf ? FILE_HAS_DWARF : 0));
    bytes_put_uleb(record, layout->elf_machine);
    bytes_put_uleb(record, layout->elf_flags);
    bytes_put_uleb(record, layout->has_load_base ? layout->load_base : 0);
    bytes_put_uleb(record, (uint8_t)saved->leading_char);
    bytes_put_uleb(record, layout->section_count);
    bytes_put_uleb(record, layout->segment_count);
    bytes_put_block(record, layout->build_id, layout->build_id_size);
}

/* The counts that it gives are only claims. */
static bool take_file(struct cursor record, struct saved_layout *saved)
{
    uint64_t flags = cursor_uleb(&record);
    struct layout *layout = &saved->layout;
    *layout = (struct layout){
        .is_elf = flags & FILE_IS_ELF,
        .is_coff = flags & FILE_IS_COFF,
        .is_relocatable = flags & FILE_IS_RELOCATABLE,
        .address_mask = flags & FILE_IS_32_BIT ? UINT32_MAX : UINT64_MAX,
        .has_fixed_address = flags & FILE_HAS_FIXED_ADDRESS,
        .has_load_base = flags & FILE_HAS_LOAD_BASE,
    };
    saved->big_endian = flags & FILE_IS_BIG_ENDIAN;
    saved->has_dwarf = flags & FILE_HAS_DWARF;
    layout->elf_machine = (uint16_t)cursor_uleb(&record);
    layout->elf_flags = (uint32_t)cursor_uleb(&record);
    layout->load_base = cursor_uleb(&record);
    saved->leading_char = (char)cursor_uleb(&record);
    layout->section_count = (size_t)cursor_uleb(&record);
    layout->segment_count = (size_t)cursor_uleb(&record);
    struct cursor build_id = cursor_block(&record);
    layout->build_id_size = cursor_left(&build_id);
    layout->build_id = layout->build_id_size > 0 ? build_id.at : NULL;
    return !record.failed;
}

static void put_section(byte_vec *record, const struct section *section)
{
    bytes_put_uleb(record, (section->is_allocated ? SECTION_IS_ALLOCATED : 0) |
                               (section->is_code ? SECTION_IS_CODE : 0) |
                               (section->is_writable ? SECTION_IS_WRITABLE : 0) |
                               (section->is_overlay ? SECTION_IS_OVERLAY : 0));
    bytes_put_uleb(record, section->address);
    bytes_put_uleb(record, section->size);
    bytes_put_uleb(record, section->linear);
    bytes_put_string(record, section->name);
}

static bool take_section(struct cursor record, struct section *section)
{
    uint64_t flags = cursor_uleb(&record);
    *section = (struct section){
        .is_allocated = flags & SECTION_IS_ALLOCATED,
        .is_code = flags & SECTION_IS_CODE,
        .is_writable = flags & SECTION_IS_WRITABLE,
        .is_overlay = flags & SECTION_IS_OVERLAY,
    };
    section->address = cursor_uleb(&record);
    section->size = cursor_uleb(&record);
    section->linear = cursor_uleb(&record);
    section->name = cursor_string(&record);
    return !record.failed;
}

static void put_segment(byte_vec *record, const struct segment *segment)
{
    bytes_put_uleb(record, (segment->has_offset ? SEGMENT_HAS_OFFSET : 0) |
                               (segment->is_code ? SEGMENT_IS_CODE : 0) |
                               (segment->is_writable ? SEGMENT_IS_WRITABLE : 0));
    bytes_put_uleb(record, segment->address);
    bytes_put_uleb(record, segment->size);
    bytes_put_uleb(record, segment->alignment);
    bytes_put_uleb(record, segment->offset);
    bytes_put_uleb(record, segment->file_size);
}

static bool take_segment(struct cursor record, struct segment *segment)
{
    uint64_t flags = cursor_uleb(&record);
    *segment = (struct segment){
        .has_offset = flags & SEGMENT_HAS_OFFSET,
        .is_code = flags & SEGMENT_IS_CODE,
        .is_writable = flags & SEGMENT_IS_WRITABLE,
    };
    segment->address = cursor_uleb(&record);
    segment->size = cursor_uleb(&record);
    segment->alignment = cursor_uleb(&record);
    segment->offset = cursor_uleb(&record);
    segment->file_size = cursor_uleb(&record);
    return !record.failed;
}

void saved_layout_write(const struct saved_layout *saved, struct index_writer *writer)
{
    const struct layout *layout = &saved->layout;
    byte_vec *output = &writer->sections[INDEX_LAYOUT];
    byte_vec record = {0};
    put_file(&record, saved);
    end_record(output, &record);
    for (size_t i = 0; i < layout->section_count; i++) {
        put_section(&record, &layout->sections[i]);
        end_record(output, &record);
    }
    for (size_t i = 0; i < layout->segment_count; i++) {
        put_segment(&record, &layout->segments[i]);
        end_record(output, &record);
    }
    VEC_FREE(&record);
}

bool saved_layout_read(struct saved_layout *saved, const struct index_file *file,
                       struct arena *arena)
{
    enum { LEAST_RECORD_SIZE = 6 };
    struct index_extent extent = file->sections[INDEX_LAYOUT];
    struct layout *layout = &saved->layout;
    if (!index_is_intact(file, extent))
        return false;
    struct cursor input = index_cursor(file, extent);
    size_t room = cursor_left(&input) / LEAST_RECORD_SIZE;
    if (!take_file(cursor_block(&input), saved) || layout->section_count > room ||
        layout->segment_count > room)
        return false;

    layout->sections = arena_alloc(arena, layout->section_count, sizeof *layout->sections);
    for (size_t i = 0; i < layout->section_count; i++)
        if (!take_section(cursor_block(&input), &layout->sections[i]))
            return false;
    struct segment *segments = arena_alloc(arena, layout->segment_count, sizeof *segments);
    layout->segments = segments;
    for (size_t i = 0; i < layout->segment_count; i++)
        if (!take_segment(cursor_block(&input), &segments[i]))
            return false;
    return true;
}
