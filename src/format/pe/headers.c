#include "format/pe/headers.h"

#include "base/vec.h"
#include "format/stored.h"
#include "machine/machine.h"
#include "pdb/pdb.h"

#include <stddef.h>
#include <sys/param.h>

enum { SIGNATURE_POINTER = 0x3c, FILE_HEADER_SIZE = 20, MAGIC_64 = 0x20b };
enum { SECTION_NAME_SIZE = 8, IS_CODE = 0x20, IS_EXECUTABLE = 0x20000000 };
#define IS_WRITABLE 0x80000000

/* Offsets in the file header, the optional header, and an entry of the debug directory. */
enum {
    FILE_MACHINE = 0,
    FILE_SECTION_COUNT = 2,
    FILE_TIME_STAMP = 4,
    FILE_SYMBOL_COUNT = 12,
    FILE_OPTIONAL_SIZE = 16
};
enum { IMAGE_BASE_32 = 28, IMAGE_BASE_64 = 24, DIRECTORY_COUNT_32 = 92, DIRECTORY_COUNT_64 = 108 };
enum { DEBUG_TYPE = 12, DEBUG_DATA_SIZE = 16, DEBUG_DATA_OFFSET = 24 };

const struct conventions pe_conventions = {
    .libbfd_names_code = true, .omits_discriminators = true, .has_relative_addresses = true};

struct section_header {
    struct cursor name;
    uint32_t size, rva, stored_size, offset, flags;
};

static struct section_header take_section_header(struct cursor *headers)
{
    struct cursor bytes = cursor_take(headers, PE_SECTION_HEADER_SIZE);
    struct section_header header = {.name = cursor_take(&bytes, SECTION_NAME_SIZE)};
    header.size = cursor_u32(&bytes);
    header.rva = cursor_u32(&bytes);
    header.stored_size = cursor_u32(&bytes);
    header.offset = cursor_u32(&bytes);
    cursor_skip(&bytes, 12); /* the relocations and the line numbers */
    header.flags = cursor_u32(&bytes);
    return header;
}

static struct cursor bytes_at_rva(struct cursor file, struct cursor headers, uint32_t rva,
                                  uint32_t size)
{
    while (cursor_left(&headers) > 0) {
        struct section_header section = take_section_header(&headers);
        if (rva - section.rva < section.stored_size)
            return cursor_part(file, (uint64_t)section.offset + (rva - section.rva), size);
    }
    return cursor_make(NULL, 0, 0, false);
}

/* The old NB10 record has a time in place of RSDS's GUID. */
static void read_codeview_record(struct cursor record, struct pe_headers *headers)
{
    if (CURSOR_MATCH(&record, "RSDS")) {
        const uint8_t *guid = cursor_take(&record, PDB_GUID_SIZE).at;
        headers->age = cursor_u32(&record);
        headers->guid = record.failed ? NULL : guid;
    } else if (!CURSOR_MATCH(&record, "NB10") || !cursor_skip(&record, 12)) {
        return;
    }
    const char *name = cursor_string(&record);
    headers->pdb_name = name && *name ? name : NULL;
}

static void read_debug_directory(struct cursor file, struct cursor optional,
                                 struct pe_headers *headers)
{
    enum { DEBUG_DIRECTORY = 6, ENTRY_SIZE = 28, CODEVIEW = 2 };
    cursor_skip(&optional, headers->is_64_bit ? DIRECTORY_COUNT_64 : DIRECTORY_COUNT_32);
    if (cursor_u32(&optional) <= DEBUG_DIRECTORY)
        return;
    cursor_skip(&optional, (uint64_t)8 * DEBUG_DIRECTORY);
    uint32_t rva = cursor_u32(&optional), size = cursor_u32(&optional);
    struct cursor entries = bytes_at_rva(file, headers->section_headers, rva, size);
    while (cursor_left(&entries) > 0) {
        struct cursor entry = cursor_take(&entries, ENTRY_SIZE);
        if (cursor_peek(entry, DEBUG_TYPE, 4) == CODEVIEW) {
            read_codeview_record(cursor_part(file, cursor_peek(entry, DEBUG_DATA_OFFSET, 4),
                                             cursor_peek(entry, DEBUG_DATA_SIZE, 4)),
                                 headers);
            return;
        }
    }
}

bool pe_read_headers(struct cursor file, struct pe_headers *headers)
{
    *headers = (struct pe_headers){.section_headers = cursor_make(NULL, 0, 0, false)};
    struct cursor rest = file;
    cursor_skip(&rest, cursor_peek(file, SIGNATURE_POINTER, 4));
    if (!CURSOR_MATCH(&rest, "PE\0\0") || cursor_left(&rest) < FILE_HEADER_SIZE)
        return false;
    struct cursor header = cursor_take(&rest, FILE_HEADER_SIZE);
    struct cursor optional = cursor_take(&rest, cursor_peek(header, FILE_OPTIONAL_SIZE, 2));
    headers->machine = (uint16_t)cursor_peek(header, FILE_MACHINE, 2);
    headers->link_time = (uint32_t)cursor_peek(header, FILE_TIME_STAMP, 4);
    headers->has_symbols = cursor_peek(header, FILE_SYMBOL_COUNT, 4) > 0;
    headers->is_64_bit = cursor_peek(optional, 0, 2) == MAGIC_64;
    headers->image_base = headers->is_64_bit ? cursor_peek(optional, IMAGE_BASE_64, 8)
                                             : cursor_peek(optional, IMAGE_BASE_32, 4);
    headers->section_headers =
        cursor_take(&rest, cursor_peek(header, FILE_SECTION_COUNT, 2) * PE_SECTION_HEADER_SIZE);
    read_debug_directory(file, optional, headers);
    return true;
}

uint32_t pe_virtual_size(const struct pe_headers *headers, unsigned section_number)
{
    struct cursor rest = headers->section_headers;
    cursor_skip(&rest, ((uint64_t)section_number - 1) * PE_SECTION_HEADER_SIZE);
    return take_section_header(&rest).size;
}

/* A section name that starts with a slash refers to a name of over eight letters, as DWARF's
 * are. */
bool pe_leaves_all_to_pdb(const struct pe_headers *headers)
{
    for (struct cursor rest = headers->section_headers; cursor_left(&rest) > 0;)
        if (cursor_peek(take_section_header(&rest).name, 0, 1) == '/')
            return false;
    return headers->pdb_name && !headers->has_symbols;
}

void pe_set_build_id(const struct pe_headers *headers, struct layout *layout, struct arena *arena)
{
    static const uint8_t order[PDB_GUID_SIZE] = {3, 2, 1,  0,  5,  4,  7,  6,
                                                 8, 9, 10, 11, 12, 13, 14, 15};
    layout->link_time = headers->link_time;
    if (!headers->guid)
        return;
    uint8_t *id = arena_alloc(arena, PDB_GUID_SIZE + sizeof headers->age, 1);
    size_t size = 0;
    for (; size < PDB_GUID_SIZE; size++)
        id[size] = headers->guid[order[size]];
    for (int shift = 24; shift >= 0 && headers->age != 1; shift -= 8)
        if (headers->age >> shift != 0 || shift == 0)
            id[size++] = (uint8_t)(headers->age >> shift);
    layout->build_id = id;
    layout->build_id_size = size;
}

static void add_section(struct object *object, struct section_header header,
                        const struct cursor *file)
{
    struct stored_file *stored = object->state;
    uint32_t size = header.size ? header.size : header.stored_size;
    uint32_t stored_size = MIN(size, header.stored_size);
    struct section section = {
        arena_copy_text(&object->arena, header.name.at, SECTION_NAME_SIZE),
        (object->layout.load_base + header.rva) & object->layout.address_mask,
        size,
        .is_allocated = true,
        .is_code = header.flags & (IS_CODE | IS_EXECUTABLE),
        .is_writable = header.flags & IS_WRITABLE,
    };
    stored_file_add_section(stored, section,
                            file && stored_size ? cursor_part(*file, header.offset, stored_size)
                                                : cursor_make(NULL, 0, 0, false));
    if (size > 0)
        VEC_PUSH(&stored->segments) = (struct segment){.address = section.address,
                                                       .size = size,
                                                       .offset = header.offset,
                                                       .file_size = stored_size,
                                                       .has_offset = true,
                                                       .is_code = section.is_code,
                                                       .is_writable = section.is_writable};
}

void pe_describe(struct object *object, const struct pe_headers *headers, const struct cursor *file)
{
    object->layout = (struct layout){pe_conventions,
                                     .address_mask = headers->is_64_bit ? UINT64_MAX : UINT32_MAX,
                                     .has_load_base = true, .load_base = headers->image_base};
    object->layout.conventions.has_windows_paths = true;
    object->machine = machine_from_pe(headers->machine);
    object->dwarf_is_readable = true;
    pe_set_build_id(headers, &object->layout, &object->arena);
    struct cursor rest = headers->section_headers;
    for (size_t i = 0; i < UINT16_MAX && cursor_left(&rest) >= PE_SECTION_HEADER_SIZE; i++)
        add_section(object, take_section_header(&rest), file);
    stored_file_finish(object);
}
