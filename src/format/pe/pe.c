/* PE images and COFF objects. libbfd reads them, but for three fields that its interface hides. */
#include "base/cursor.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/problem.h"
#include "format/bfd/file.h"
#include "format/format.h"
#include "format/object.h"
#include "machine/machine.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    SIGNATURE_POINTER = 0x3c,
    MACHINE = 4, /* from the signature */
    OPTIONAL_HEADER_SIZE = 20,
    OPTIONAL_HEADER = 24,
    MAGIC_64 = 0x20b,
    IMAGE_BASE_32 = 28, /* from the optional header */
    IMAGE_BASE_64 = 24,
    SECTION_HEADER_SIZE = 40,
    VIRTUAL_SIZE = 8, /* from a section's header */
};

static bool find_signature(const struct image *image, struct cursor *header)
{
    *header = cursor_make(image->data, image->size, 0, false);
    cursor_skip(header, cursor_peek(*header, SIGNATURE_POINTER, 4));
    return cursor_left(header) >= OPTIONAL_HEADER && memcmp(header->at, "PE\0", 4) == 0;
}

/* Returns false for a COFF file that is no PE image. */
static bool find_image_base(const struct image *image, uint64_t *base)
{
    struct cursor header;
    if (!find_signature(image, &header))
        return false;
    cursor_skip(&header, OPTIONAL_HEADER);
    *base = cursor_peek(header, 0, 2) == MAGIC_64 ? cursor_peek(header, IMAGE_BASE_64, 8)
                                                  : cursor_peek(header, IMAGE_BASE_32, 4);
    return true;
}

/* Returns the size in memory of a PE image's section, counted from 1, or else 0. */
static uint32_t virtual_size(const struct image *image, unsigned section_number)
{
    struct cursor header;
    if (section_number == 0 || !find_signature(image, &header))
        return 0;
    cursor_skip(&header, OPTIONAL_HEADER + cursor_peek(header, OPTIONAL_HEADER_SIZE, 2));
    cursor_skip(&header, (uint64_t)(section_number - 1) * SECTION_HEADER_SIZE);
    return (uint32_t)cursor_peek(header, VIRTUAL_SIZE, 4);
}

static const struct machine *find_machine(const struct image *image)
{
    struct cursor header;
    return machine_from_pe(
        find_signature(image, &header) ? (uint16_t)cursor_peek(header, MACHINE, 2) : 0);
}

static bool has_magic(struct cursor start)
{
    return CURSOR_MATCH(&start, "MZ");
}

static bool may_start(const uint8_t *start, size_t size)
{
    struct cursor header;
    return find_signature(&(struct image){.data = start, .size = size}, &header);
}

static enum open_result open_pe(struct object *object, const struct object_choice *choice,
                                struct error *error)
{
    struct bfd_file *file = bfd_file_create(object, choice->target, sizeof *file);
    if (!bfd_file_recognise(file, false, NULL, error))
        return OPEN_FAILED;
    /* Recognising a file can mean reading all of it, so it is not offered again. */
    if (bfd_get_flavour(file->bfd) != bfd_target_coff_flavour) {
        bfd_file_open_as_other(file);
        return OPEN_DONE;
    }

    bfd_file_describe(file);
    struct layout *layout = &object->layout;
    layout->conventions = (struct conventions){
        .libbfd_names_code = true, .omits_discriminators = true, .has_relative_addresses = true};
    object->machine = find_machine(&object->image);
    object->dwarf_is_readable = !layout->is_relocatable;
    /* libbfd gives a section the size of its bytes in the file, and a debug file may keep none. */
    for (size_t i = 0; i < layout->section_count; i++)
        if (layout->sections[i].size == 0 && layout->sections[i].is_allocated)
            layout->sections[i].size =
                virtual_size(&object->image, (unsigned)file->sections[i]->target_index);
    object_map_sections(object);
    bfd_file_load_by_section(file);
    if (!layout->is_relocatable && find_image_base(&object->image, &layout->load_base))
        layout->has_load_base = true;
    return OPEN_DONE;
}

const struct format pe_format = {BFD_FILE_METHODS, .has_magic = has_magic, .may_start = may_start,
                                 .open = open_pe, .open_symbols = bfd_file_open_symbols};
