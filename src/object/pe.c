#include "object/pe.h"

#include "base/cursor.h"

#include <string.h>

enum {
    SIGNATURE_POINTER = 0x3c,
    OPTIONAL_HEADER_SIZE = 20, /* from the signature */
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

bool pe_image_base(const struct image *image, uint64_t *base)
{
    struct cursor header;
    if (!find_signature(image, &header))
        return false;
    cursor_skip(&header, OPTIONAL_HEADER);
    *base = cursor_peek(header, 0, 2) == MAGIC_64 ? cursor_peek(header, IMAGE_BASE_64, 8)
                                                  : cursor_peek(header, IMAGE_BASE_32, 4);
    return true;
}

uint32_t pe_virtual_size(const struct image *image, unsigned section_number)
{
    struct cursor header;
    if (section_number == 0 || !find_signature(image, &header))
        return 0;
    cursor_skip(&header, OPTIONAL_HEADER + cursor_peek(header, OPTIONAL_HEADER_SIZE, 2));
    cursor_skip(&header, (uint64_t)(section_number - 1) * SECTION_HEADER_SIZE);
    return (uint32_t)cursor_peek(header, VIRTUAL_SIZE, 4);
}
